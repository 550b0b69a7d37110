"""Rewrite the figures at the end of docs/dft.md from the shipped data set.

    python benchmarks/dft_summary.py

The measured moments are read from ../shared/data/actinides.
"""

import sys
from pathlib import Path

import pandas as pd
from dft_campaign import PAPER, PAPER_LARGE

from spinfer.crystal import read_structure
from spinfer.dft import shipped_table
from spinfer.dft.table import SHIPPED_RUNS, read_runs, same_state

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "dft.md"
MEASURED = ROOT.parent / "shared" / "data" / "actinides"
MARK = "<!-- benchmarks/dft_summary.py writes everything below. -->"
MOMENTS = ["spin_moment", "orbital_moment", "net_moment"]
SETTINGS = ["compound", "ueff_eV", "soc", "order", "axis", "geometry", "precision"]
PAPER_FORMULAS = [structure.formula for structure in PAPER + PAPER_LARGE]


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines) if rows else "None computed."


def twins(rows, setting, usual):
    """Each row with another value of `setting`, beside the row that has the usual value and is otherwise the same."""
    rest = [name for name in SETTINGS if name != setting]
    pairs = rows[rows[setting] != usual].merge(rows[rows[setting] == usual], on=rest, suffixes=("", "_usual"))
    return [pair for _, pair in pairs.sort_values(rest).iterrows()]


def change(pair, name):
    return pair[name] - pair[f"{name}_usual"]


def contents(data, everything):
    others = data[~data.compound.isin(PAPER_FORMULAS)]
    coupled = others[others.soc].groupby("compound").agg(element=("element", "first"), top=("ueff_eV", "max"))
    with_ueff = coupled[coupled.top > 0]
    left_out = everything.query("status != 'converged' and geometry != 'scan'")
    lines = [
        ("Compounds", data.compound.nunique()),
        ("Converged rows, without scan points and checks", len(data)),
        ("Rows with spin-orbit coupling", data.soc.sum()),
        ("Rows with Ueff above 0", (data.ueff_eV > 0).sum()),
        ("Compounds beyond the paper's (of Np or Pu)", f"{len(coupled)} ({(coupled.element != 'U').sum()})"),
        ("Of those, with Ueff above 0 too", f"{len(with_ueff)} ({(with_ueff.element != 'U').sum()})"),
        ("Rows at a relaxed volume", (data.geometry == "relaxed").sum()),
        ("Unconverged calculations, left out", len(left_out)),
        ("Core-hours", f"{everything.cpu_s.sum() / 3600:.1f}"),
    ]
    return f"{table(['', 'Count'], lines)}\n\nBeyond the paper's: {', '.join(sorted(set(others.compound)))}."


def coverage(data):
    def ueffs(compound, order, soc):
        rows = data[(data.compound == compound) & (data.order == order) & (data.soc == soc)]
        return ", ".join(f"{ueff:g}" for ueff in sorted(rows.ueff_eV[rows.geometry == "given"])) or "-"

    kinds = [(order, soc) for order in ("AFM", "FM") for soc in (True, False)]
    header = ["", *(f"{order}, {'SOC' if soc else 'no SOC'}" for order, soc in kinds)]
    lines = [[compound, *(ueffs(compound, *kind) for kind in kinds)] for compound in PAPER_FORMULAS]
    return f"The Ueff values, in eV, that are there. The paper has 0, 2, 4 and 6, all AFM.\n\n{table(header, lines)}"


def against_experiment(data):
    measured = pd.read_csv(MEASURED / "ordering.csv").dropna(subset="ordered_moment_muB")
    measured["compound"] = [read_structure(MEASURED / name).formula for name in measured.structure]
    rows = data.query("soc and geometry == 'given'").merge(measured, on="compound")
    # Where both orders were computed, the measured one counts.
    rows = rows.assign(same=rows.order == rows.ordering).sort_values(["compound", "same"])
    rows = rows.drop_duplicates(["compound", "ueff_eV"], keep="last")
    ueffs = sorted(set(rows.ueff_eV))
    lines = []
    for compound, own in rows.groupby("compound"):
        cells = {row.ueff_eV: f"{row.net_moment:.2f} {row.order}" for row in own.itertuples()}
        known = f"{own.ordered_moment_muB.iloc[0]:.2f} {own.ordering.iloc[0]}"
        lines.append([compound, known, *(cells.get(ueff, "-") for ueff in ueffs)])
    errors = (rows.net_moment - rows.ordered_moment_muB).groupby(rows.ueff_eV)
    lines.append(["**Mean error**", "", *(f"{error.mean():+.2f}" for _, error in errors)])
    lines.append(["**Mean absolute error**", "", *(f"{error.abs().mean():.2f}" for _, error in errors)])
    return (
        "Net moments in muB, with spin-orbit coupling, beside the order that was computed. The measured ordered moments"
        "\nare from MAGNDATA (Gallego et al., J. Appl. Cryst. 49, 1750).\n\n"
        + table(["", "Measured", *(f"Ueff {ueff:g} eV" for ueff in ueffs)], lines)
    )


def precision(rows):
    lines = [
        [pair.compound, pair.precision, f"{pair.k_mesh_usual} to {pair.k_mesh}"]
        + [f"{pair[f'{name}_usual']:.2f} to {pair[name]:.2f}" for name in MOMENTS]
        + [f"{pair.cpu_s_usual:.0f} to {pair.cpu_s:.0f}"]
        for pair in twins(rows, "precision", "quick")
    ]
    return table(["", "From quick to", "k-mesh", "Spin (muB)", "Orbital (muB)", "Net (muB)", "CPU (s)"], lines)


def differences(rows, setting, usual):
    lines = [
        [pair.compound, f"{pair.ueff_eV:g}", f"{round(1000 * change(pair, 'energy_eV')):+d}"]
        + [f"{change(pair, name):+.2f}" for name in MOMENTS[:2]]
        for pair in twins(rows[rows.soc], setting, usual)
    ]
    return table(["", "Ueff (eV)", "Energy (meV per actinide)", "Spin (muB)", "Orbital (muB)"], lines)


def volumes(data, everything):
    lines = [
        [pair.compound, f"{pair.volume_A3_usual:.2f} to {pair.volume_A3:.2f}"]
        + [f"{pair[f'{name}_usual']:.2f} to {pair[name]:.2f}" for name in MOMENTS[:2]]
        for pair in twins(data, "geometry", "given")
    ]
    header = ["", "Volume per actinide (Å³)", "Spin (muB)", "Orbital (muB)"]
    scanned, relaxed = (set(everything.compound[everything.geometry == kind]) for kind in ("scan", "relaxed"))
    without = f" Scanned, but without such a row: {', '.join(sorted(scanned - relaxed))}." if scanned - relaxed else ""
    return f"From the given to the relaxed volume: FM, spin-orbit coupling, Ueff 0.{without}\n\n{table(header, lines)}"


def metastability():
    runs = pd.DataFrame(read_runs(SHIPPED_RUNS)).query("ueff_eV > 0").set_index("key")
    ramped, direct, stepped = (runs[runs.start == start] for start in ("ramped", "direct", "stepped"))
    alike = pd.Series({key: same_state(run, direct.loc[key]) for key, run in ramped.iterrows()})
    gaps = (ramped[["energy_eV", *MOMENTS]] - direct[["energy_eV", *MOMENTS]]).abs()
    same, other = gaps.loc[alike[alike].index], gaps.loc[alike[~alike].index]
    median, worst = 1000 * same.energy_eV.quantile([0.5, 1])
    gains = pd.concat([ramped.energy_eV, direct.energy_eV], axis=1).min(axis=1) - stepped.energy_eV
    return (
        f"Of the {len(alike)} calculations with Ueff above 0:\n\n"
        f"- In {len(same)}, the two starts reached the same state. Their energies differ by {median:.1f} meV per "
        f"actinide in the median,\n  and by at most {worst:.0f} meV.\n"
        f"- In {len(other)} ({ramped.soc[other.index].sum()} of the {ramped.soc.sum()} with spin-orbit coupling), they "
        f"ended up to {other[MOMENTS].max(axis=None):.1f} muB and {other.energy_eV.max():.2f} eV per actinide apart."
        f"\n  In {(gains > 0.02).sum()} of these, the third start was lower than both by 0.02 to {gains.max():.2f} eV."
    )


def cost(data):
    atoms = data.structure.str.count(r'\["').rename("atoms")
    seconds = data[data.soc].groupby([atoms, data.ueff_eV > 0]).cpu_s.median()
    lines = [[count, "above 0" if ueff else "0", f"{value:.0f}"] for (count, ueff), value in seconds.items()]
    return "Per row with spin-orbit coupling, all starts together, on one core of an AMD EPYC.\n\n" + table(
        ["Atoms in the cell", "Ueff", "Median CPU time (s)"], lines
    )


def main():
    if not MEASURED.is_dir():
        sys.exit(f"The measured moments are needed, in {MEASURED}.")
    data, everything = shipped_table(), shipped_table(everything=True)
    checks = everything.query("status == 'converged' and geometry == 'given'")
    sections = {
        "Contents": contents(data, everything),
        "The paper's compounds": coverage(data),
        "Against measured moments": against_experiment(data),
        "A denser k-mesh": precision(checks),
        "Moments in the plane, minus along c": differences(checks, "axis", "c"),
        "Ferromagnet minus antiferromagnet": differences(checks, "order", "AFM"),
        "Relaxed volumes": volumes(data, everything),
        "Metastable states": metastability(),
        "Cost": cost(data),
    }
    figures = "".join(f"\n\n### {title}\n\n{text}" for title, text in sections.items())
    PAGE.write_text(f"{PAGE.read_text(encoding='utf-8').split(MARK)[0]}{MARK}{figures}\n", encoding="utf-8")
    print(figures)


if __name__ == "__main__":
    main()
