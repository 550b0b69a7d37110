"""Elk's input files."""

from itertools import groupby
from pathlib import Path

import numpy as np

from spinfer.crystal import ACTINIDES, Structure, find_neighbours
from spinfer.crystal.reading import read_text
from spinfer.dft.calculation import Calculation
from spinfer.dft.elk_orbitals import LOOPS_PER_ROUND
from spinfer.units import BOHR_IN_ANGSTROM, HARTREE_IN_EV

Blocks = dict[str, object]

_SPHERE_GAP = 0.06  # bohr; a little more than the gap below which Elk shrinks the spheres by itself
_RADIAL_MESH_LINE = 4  # of a species file: innermost radius, sphere radius, outermost radius, points

# Broyden's method is fast, but Elk does not mix the DFT+U matrix, which misleads it.
_BROYDEN: Blocks = {"mixtype": 3, "maxscl": 80}
_ADAPTIVE: Blocks = {"mixtype": 1, "amixpm": "0.1 0.6"}
_ROUGHLY: Blocks = {"epspot": 5e-5, "epsengy": 1.0, "maxscl": 25}
_ONE_ROUND: Blocks = {"epspot": 0.0, "maxscl": LOOPS_PER_ROUND}
# Elk's energy jitters by up to 1e-3 hartree however long it runs, so it is averaged over a few more small steps.
_AVERAGING: Blocks = {"mixtype": 0, "amixpm": "0.15 1.0", "epsengy": 0.0, "maxscl": 6}
REFINING_LOOPS = 240
_REFINING: Blocks = {"epspot": 3e-6, "maxscl": REFINING_LOOPS}
# Mostly a dozen loops, but UCl3 needs 18, and Ueff makes an unsettled potential diverge.
_SETTLING: Blocks = {"epspot": 5e-4, "epsengy": 1.0, "maxscl": 40}
_WEAK_UEFF = 2.0  # eV; a stronger one traps the electrons in the orbitals where it finds them
# In a larger cell, charge sloshes between the actinides at any step above about 0.03.
_LARGE_CELL_ATOMS = 8
_SMALL_STEPS: Blocks = {"amixpm": "0.02 0.6"}


def stage_inputs(calculation: Calculation, start: str) -> dict[str, str]:
    """The elk.in of each stage, in order. A stage continues from the potential that the one before left.

    The first begins with superposed, spin-polarized atoms. The "ramped" start lets them settle at Ueff = 0,
    and the "stepped" one then brings them to rest at a weak Ueff.
    With Ueff, "converge" only comes near, and "orbitals" is repeated until those are at rest.
    Without, "refine" is only for a run that "converge" left unconverged.
    """
    # What is left of the field only keeps the magnetic symmetry.
    resumed: Blocks = {"tasks": 1, "atoms": _atoms(calculation, field=1e-5)}
    structure = calculation.cell.structure
    steps = _SMALL_STEPS if len(structure) >= _LARGE_CELL_ATOMS else {}
    mixer = _ADAPTIVE | steps if calculation.ueff else _BROYDEN
    orbital_moments = "\n15" if calculation.soc else ""
    if start == "direct":
        stages = {"converge": mixer | (_ROUGHLY if calculation.ueff else {"tasks": f"0{orbital_moments}"})}
    else:
        stages = {"settle": _BROYDEN | _SETTLING | {"dft+u": _hubbard(structure, 0.0)}}
        if start == "stepped":
            weak = mixer | resumed | {"dft+u": _hubbard(structure, min(calculation.ueff / 2, _WEAK_UEFF))}
            stages |= {"weak-converge": weak | _ROUGHLY, "weak-orbitals": weak | _ONE_ROUND}
        stages["converge"] = mixer | resumed | _ROUGHLY
    if calculation.ueff:
        stages["orbitals"] = mixer | resumed | _ONE_ROUND
    stages["refine"] = mixer | resumed | _REFINING | {"tasks": f"1{orbital_moments}"}
    stages["average"] = _AVERAGING | steps | resumed
    return {name: _elk_in(calculation, changes) for name, changes in stages.items()}


def _elk_in(calculation: Calculation, changes: Blocks) -> str:
    structure, precision = calculation.cell.structure, calculation.precision
    blocks: Blocks = {
        "tasks": 0,
        "xctype": 20,  # PBE
        "spinpol": ".true.",
        "spinorb": ".true." if calculation.soc else ".false.",
        "cmagz": ".true.",
        "reducebf": 0.5,
        # Also at Ueff = 0, since only then does Elk write the 5f density matrix.
        "dft+u": _hubbard(structure, calculation.ueff),
        "rgkmax": precision.rgkmax,
        "nempty": precision.empty_states,
        "ngridk": " ".join(map(str, calculation.k_mesh)),
        "swidth": precision.smearing,
        "epspot": 1e-5,
        "epsengy": 2e-3,
        "sppath": "'./'",
        "avec": "\n".join(map(_numbers, structure.lattice / BOHR_IN_ANGSTROM)),
        "atoms": _atoms(calculation, field=0.01),
    } | changes
    if calculation.basis_follows_fermi_level:
        blocks["autolinengy"] = ".true."
    return "".join(f"{name}\n{value}\n\n" for name, value in blocks.items())


def _hubbard(structure: Structure, ueff: float) -> str:
    """The fully localized limit with J = 0, which is Dudarev's functional."""
    species = [number for number, symbol in enumerate(structure.composition, 1) if symbol in ACTINIDES]
    return "\n".join(["1 1", *(f"{number} 3 {ueff / HARTREE_IN_EV:.8f} 0.0" for number in species)])


def _atoms(calculation: Calculation, field: float) -> str:
    structure, signs = calculation.cell.structure, calculation.cell.signs
    lines = [str(len(structure.composition))]
    for symbol, group in groupby(range(len(structure)), structure.elements.__getitem__):
        sites = list(group)
        lines += [f"'{symbol}.in'", str(len(sites))]
        # The spin lines up against the field.
        lines += [_numbers(np.array([*structure.positions[i], 0, 0, -field * signs[i]])) for i in sites]
    return "\n".join(lines)


def _numbers(values: np.ndarray) -> str:
    return " ".join(f"{value + 0.0:.10f}" for value in values)


def species_files(calculation: Calculation, folder: Path) -> dict[str, str]:
    """Elk's species files from `folder`, by name, with this calculation's spheres and radial meshes."""
    structure = calculation.cell.structure
    files = {symbol: read_text(folder / f"{symbol}.in").splitlines() for symbol in structure.composition}
    largest = {symbol: float(lines[_RADIAL_MESH_LINE].split()[1]) for symbol, lines in files.items()}
    radii = sphere_radii(structure.scaled(calculation.sphere_scale), largest)
    for symbol, lines in files.items():
        innermost, _, outermost, points = lines[_RADIAL_MESH_LINE].split()[:4]
        count = round(int(points) * calculation.precision.radial_points)
        lines[_RADIAL_MESH_LINE] = f"{innermost} {radii[symbol]:.5f} {outermost} {count}"
    return {f"{symbol}.in": "\n".join(lines) + "\n" for symbol, lines in files.items()}


def sphere_radii(structure: Structure, largest: dict[str, float]) -> dict[str, float]:
    """Radii in bohr, shrunk from `largest` in pairs, the tightest contact first, until no spheres touch."""
    pairs = find_neighbours(structure, (2 * max(largest.values()) + _SPHERE_GAP) * BOHR_IN_ANGSTROM)
    symbols = list(largest)
    kind = np.array([symbols.index(symbol) for symbol in structure.elements])
    first, second = kind[pairs.first], kind[pairs.second]
    room = pairs.distances / BOHR_IN_ANGSTROM - _SPHERE_GAP
    radii = np.array(list(largest.values()))
    while len(pairs) and (fit := room / (radii[first] + radii[second])).min() < 1 - 1e-9:
        radii[list({first[fit.argmin()], second[fit.argmin()]})] *= fit.min()
    return dict(zip(symbols, radii.tolist(), strict=True))
