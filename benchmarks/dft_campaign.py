"""Compute spinfer's own actinide data set with Elk, or carry on with it.

    python benchmarks/dft_campaign.py [--workers N]     run what src/spinfer/dft/data/runs.csv still lacks
    python benchmarks/dft_campaign.py --status          what is left, and its estimated cost

The committed table is the only state. Steps go for breadth first, and within a step the cheapest runs come first.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np

from spinfer.crystal.disorder import Atom, assemble
from spinfer.dft import PRECISIONS, Calculation, Campaign, Elk, Journal
from spinfer.dft.table import SHIPPED_RUNS, read_runs
from spinfer.dft.volume import is_cubic, relaxed_twin, volume_scan
from spinfer.parallel import open_executor


def crystal(group, lengths, *atoms):
    """From a space group, one or three cell lengths, and (element, x, y, z) for each distinct atom."""
    symmetry = gemmi.SpaceGroup(group)
    gamma = 120 if symmetry.crystal_system_str() in ("trigonal", "hexagonal") else 90
    lattice = np.array(gemmi.UnitCell(*np.broadcast_to(lengths, 3), 90, 90, gamma).orth.mat.tolist()).T
    operations = list(symmetry.operations())
    positions = np.array([operation.apply_to_xyz(atom[1:]) for atom in atoms for operation in operations])
    lines = np.repeat(np.arange(len(atoms)), len(operations))
    return assemble(lattice, positions, [Atom(atom[0], atom[0]) for atom in atoms], lines)


def rock_salt(metal, partner, a):
    return crystal("F m -3 m", a, (metal, 0, 0, 0), (partner, 0.5, 0.5, 0.5))


def fluorite(metal, partner, a):
    return crystal("F m -3 m", a, (metal, 0, 0, 0), (partner, 0.25, 0.25, 0.25))


def cu3au(metal, partner, a):
    return crystal("P m -3 m", a, (metal, 0, 0, 0), (partner, 0, 0.5, 0.5))


def pbfcl(net, cap, a, c, z_uranium, z_cap):
    return crystal("P 4/n m m:1", (a, a, c), ("U", 0, 0.5, z_uranium), (net, 0, 0, 0), (cap, 0, 0.5, z_cap))


# Lattice constants from Table 2 of Ghosh et al., "Understanding magnetic properties of actinide-based compounds from
# machine learning", which misprints UN's as 4.4889. Internal coordinates from the Materials Project (CC BY 4.0).
PAPER = [
    fluorite("U", "O", 5.4682),
    crystal("P m -3 m", 4.1649, ("U", 0, 0, 0), ("O", 0.5, 0, 0)),
    rock_salt("U", "N", 4.889),
    rock_salt("U", "C", 4.9597),
    rock_salt("U", "P", 5.5869),
    rock_salt("U", "As", 5.7767),
    pbfcl("P", "P", 3.8099, 7.7639, 0.2820, 0.6399),
    pbfcl("Bi", "Bi", 4.4450, 8.9079, 0.2832, 0.6472),
    pbfcl("Sb", "Sb", 4.2719, 8.7410, 0.2772, 0.6400),
    crystal("P 63/m", (7.4429, 7.4429, 4.3210), ("U", 2 / 3, 1 / 3, 0.75), ("Cl", 0.6100, 0.7011, 0.75)),
]
# Their antiferromagnetic cells hold 22 and 28 atoms, so they are computed as ferromagnets, which U3P4 is.
PAPER_LARGE = [
    crystal("I -4 3 d", 8.2119, ("U", 0.375, 0, 0.25), ("P", 0.0803, 0.0803, 0.0803)),
    crystal(
        "C 2 m m",
        (6.7039, 11.9499, 4.1420),
        *[("U", 0.9618, 0, 0), ("U", 0.4946, 0.1737, 0), ("O", 0.5810, 0, 0), ("O", 0.9540, 0, 0.5)],
        *[("O", 0.6954, 0.3773, 0), ("O", 0.8188, 0.1691, 0), ("O", 0.4974, 0.1774, 0.5)],
    ),
]
# Lattice constants and internal coordinates from the Materials Project (CC BY 4.0; Jain et al., APL Mater. 1, 011002).
ROCK_SALTS = {
    "U": {"S": 5.612, "Se": 5.913, "Te": 6.159, "Sb": 6.199, "Bi": 6.364},
    "Np": {"C": 4.957, "N": 4.953, "P": 5.686, "As": 5.868, "Bi": 6.370, "S": 5.588, "Se": 5.849, "Te": 6.278},
    "Pu": {"N": 4.948, "P": 5.703, "As": 5.880, "Sb": 6.298},
}
SMALL = [
    *(rock_salt(metal, partner, a) for metal, partners in ROCK_SALTS.items() for partner, a in partners.items()),
    fluorite("Np", "O", 5.423),
    fluorite("Pu", "H", 5.360),
    crystal("P 6/m m m", (4.237, 4.237, 4.008), ("U", 0, 0, 0), ("Ga", 1 / 3, 2 / 3, 0.5)),
    cu3au("U", "Ga", 4.269),
    cu3au("U", "In", 4.645),
    cu3au("Np", "Al", 4.241),
]
FURTHER = [
    rock_salt("Np", "Sb", 6.277),
    *(rock_salt("Pu", partner, a) for partner, a in {"C": 4.990, "S": 5.634, "Te": 6.297, "Bi": 6.449}.items()),
    rock_salt("Pu", "Se", 5.885),
    fluorite("Pu", "O", 5.369),
    *(cu3au("U", partner, a) for partner, a in {"Ge": 4.217, "Sn": 4.677, "Ru": 3.971}.items()),
    *(cu3au("Np", partner, a) for partner, a in {"Ga": 4.240, "In": 4.659, "Pd": 4.140}.items()),
    *(cu3au("Pu", partner, a) for partner, a in {"Pd": 4.131, "Pt": 4.101}.items()),
    crystal("I 4/m m m", (3.544, 3.544, 6.018), ("U", 0, 0, 0), ("C", 0, 0, 0.3871)),
    crystal("I 4/m m m", (4.064, 4.064, 9.933), ("U", 0, 0, 0), ("Rh", 0, 0.5, 0.25), ("Si", 0, 0, 0.3806)),
    crystal("I 4/m m m", (4.172, 4.172, 10.598), ("U", 0, 0, 0), ("Pd", 0, 0.5, 0.25), ("Ge", 0, 0, 0.3855)),
    pbfcl("As", "S", 3.904, 8.385, 0.2815, 0.6295),
    pbfcl("P", "Se", 3.893, 8.591, 0.2548, 0.6294),
]
BY_FORMULA = {structure.formula: structure for structure in (*PAPER, *PAPER_LARGE, *SMALL, *FURTHER)}


def named(formulas):
    return [BY_FORMULA[formula] for formula in formulas.split()]


PAPER_UEFFS = (0, 2, 4, 6)
CHECKED = named("UP UAs")
MESH_CHECKED = named("US NpN")


def grid(structures, ueffs, socs=(True,), order="FM", axis="c", precision="quick"):
    def origin(structure):
        return "Ghosh et al., Table 2" if structure in (*PAPER, *PAPER_LARGE) else "Materials Project"

    settings = {"order": order, "axis": axis, "precision": PRECISIONS[precision]}
    return [
        Calculation.of(structure, ueff=ueff, soc=soc, origin=origin(structure), **settings)
        for structure in structures
        for ueff in ueffs
        for soc in socs
    ]


def cubic(structures):
    """The calculations whose volume is relaxed."""
    return grid([structure for structure in structures if is_cubic(structure)], [0])


def steps(rows) -> Iterator[tuple[str, list[Calculation]]]:
    """`rows()` gives the best rows so far, by key; the relaxed volumes depend on them."""

    def relaxation(name, structures):
        yield f"volume scans, {name}", [point for one in cubic(structures) for point in volume_scan(one)]
        known = rows()
        yield f"relaxed volumes, {name}", [twin for one in cubic(structures) if (twin := relaxed_twin(one, known))]

    both = (True, False)
    dense = replace(PRECISIONS["quick"], name="dense mesh", k_spacing=0.21)
    smallest, larger = named("UN UC UP UAs UO2"), named("UP2 USb2 UBi2 UCl3")
    # UO3 has no f electron and ends without a moment from either start, so its smaller cell serves.
    trioxide = named("UO3")
    yield "small cells, Ueff 0", grid(SMALL + FURTHER + smallest, [0], both)
    yield "denser mesh", [Calculation.of(one, precision=dense, origin="Materials Project") for one in MESH_CHECKED]
    yield "moments in the plane", grid(CHECKED, [0], order="AFM", axis="a")
    yield "18 small cells, Ueff 4", grid(SMALL[:17] + FURTHER[:1], [4])
    yield "the paper's smaller cells", grid(smallest, PAPER_UEFFS, both, "AFM") + grid(trioxide, PAPER_UEFFS, both)
    yield from relaxation("the paper's compounds", PAPER)
    yield "the paper's larger cells, SOC", grid(larger, PAPER_UEFFS, [True], "AFM")
    yield "the paper's larger cells, no SOC", grid(larger, PAPER_UEFFS, [False], "AFM")
    yield "U3P4 and U3O8, Ueff 0", grid(PAPER_LARGE, [0])
    yield from relaxation("the other compounds", SMALL + FURTHER)
    yield "UO3 from the antiferromagnetic start", grid(trioxide, [0], order="AFM")
    yield "U3P4 and U3O8, no SOC", grid(PAPER_LARGE, [0], [False])


def print_status(table):
    runs = read_runs(table)
    journal = Journal(table.parent, table, table, {(run["key"], run["start"]): run for run in runs})
    spent = {(run["key"], run["start"]): run["cpu_s"] for run in runs if run["status"] != "failed"}
    plan = list(steps(journal.best))
    jobs = {(one.key, start): one for _, step in plan for one, start in journal.jobs(step)}
    rate = np.median([spent[job] / one.expected_seconds for job, one in jobs.items() if job in spent])
    total = 0.0
    for name, step in plan:
        left = [one for one, start in journal.jobs(step) if (one.key, start) not in spent]
        total += (hours := rate * sum(one.expected_seconds for one in left) / 3600)
        print(f"{name:45} {len(left):4} runs left, about {hours:.1f} core-hours")
    print(f"Spent: {sum(spent.values()) / 3600:.1f} core-hours. Left: about {total:.1f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--status", action="store_true")
    parser.add_argument("--table", type=Path, default=SHIPPED_RUNS)
    parser.add_argument("--logs", type=Path, default=Path(__file__).parents[1] / "build" / "dft")
    options = parser.parse_args()
    if options.status:
        return print_status(options.table)

    def show(row):
        shown = "compound ueff_eV soc order geometry start status spin_moment orbital_moment energy_eV loops cpu_s note"
        print(*(row[name] for name in shown.split()), flush=True)

    journal = Journal(options.logs, options.table, options.logs / "moments.csv")
    with journal.locked(), open_executor(options.workers) as executor:
        campaign = Campaign(journal, Elk.find(), executor, show)
        for name, step in steps(journal.best):
            print(f"# {name}", flush=True)
            campaign.run(sorted(step, key=lambda one: one.expected_seconds))


if __name__ == "__main__":
    main()
