"""`spinfer dft`: from files and a grid of settings to one table."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from math import ceil
from pathlib import Path

from spinfer.crystal import find_symmetry, read_structure, structure_files
from spinfer.dft.calculation import PRECISIONS, Calculation
from spinfer.dft.campaign import Campaign, Journal
from spinfer.dft.cells import Axis, Order
from spinfer.dft.elk import Elk
from spinfer.dft.outcar import is_outcar, read_outcar
from spinfer.dft.table import Row, new_row
from spinfer.dft.volume import is_cubic, relaxed_twin, stored_twins, volume_scan
from spinfer.errors import InputError, located
from spinfer.files import write_text
from spinfer.parallel import open_executor

MAX_ATOMS = 100
MAX_UEFF = 12.0


@dataclass(frozen=True)
class Grid:
    ueffs: Sequence[float] = (0.0,)
    socs: Sequence[bool] = (True,)
    orders: Sequence[Order] = ("FM",)
    axes: Sequence[Axis] = ("c",)
    precision: str = "normal"
    relax_volume: bool = False

    def __post_init__(self) -> None:
        for ueff in self.ueffs:
            if not 0 <= ueff <= MAX_UEFF:
                raise InputError(f"Ueff is {ueff:g}. Give it in eV, from 0 to {MAX_UEFF:g}.")

    def calculations(self, path: Path) -> list[Calculation]:
        structure = read_structure(path)
        with located(path):
            if structure.notes:
                raise InputError(f"{' '.join(structure.notes)} Correct the file.")
            if dict(structure.stated_formula).keys() & {"H", "D"} and "H" not in structure.composition:
                raise InputError("the stated formula has hydrogen, but no such atom is listed. Add their positions.")
            if self.relax_volume and not is_cubic(structure):
                symbol = find_symmetry(structure).symbol
                raise InputError(f"only cubic crystals relax by their volume alone, and this one is {symbol}.")
            at = partial(Calculation.of, structure, precision=PRECISIONS[self.precision], origin=str(path))
            grid = product(self.ueffs, self.socs, self.orders, self.axes)
            found = [at(ueff=ueff, soc=soc, order=order, axis=axis) for ueff, soc, order, axis in grid]
            if (atoms := max(len(one.cell.structure) for one in found)) > MAX_ATOMS:
                raise InputError(f"the magnetic cell holds {atoms} atoms, and the limit is {MAX_ATOMS}.")
        return found

    def scans(self, calculations: list[Calculation]) -> list[Calculation]:
        return [point for one in calculations if self.relax_volume for point in volume_scan(one)]


def find_inputs(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Structure files and OUTCAR files. In a folder of VASP runs, the POSCARs are not asked for again."""
    structures, outcars = [], []
    for path in paths:
        found = sorted(filter(Path.is_file, path.rglob("[!.]*"))) if path.is_dir() else [path]
        runs = list(filter(is_outcar, found))
        outcars += runs
        structures += [] if runs else [path]
    return structure_files(structures), list(dict.fromkeys(outcars))


def compute_table(
    paths: Sequence[Path],
    output: Path,
    grid: Grid,
    *,
    find_elk: Callable[[], Elk] = Elk.find,
    element: str | None = None,
    workers: int | None = None,
    say: Callable[[str], None] = print,
) -> list[Row]:
    """Run or read what `paths` ask for, and return its rows. `output` is a folder, or the CSV file of the table."""
    structures, outcars = find_inputs(paths)
    calculations = _calculations(structures, grid)
    read = [read_outcar(path, element) for path in outcars]
    elk = find_elk() if calculations else None
    journal = Journal.at(output)
    keys = [row["key"] for row in read]
    without_minimum: list[Calculation] = []
    with journal.locked():
        journal.add(*read)
        if elk:
            with open_executor(workers) as executor:
                campaign = Campaign(journal, elk, executor, lambda row: say(describe(row)))
                _run(campaign, calculations + grid.scans(calculations), say)
                twins = _twins(journal, calculations) if grid.relax_volume else []
                without_minimum = [one for one, twin in zip(calculations, twins, strict=False) if twin is None]
                if relaxed := list(filter(None, twins)):
                    _run(campaign, relaxed, say)
            keys += [one.key for one in (*calculations, *relaxed)]
    best = journal.best()
    rows = [best[key] for key in dict.fromkeys(keys)] + [_no_relaxed_row(best[one.key]) for one in without_minimum]
    counts = ", ".join(f"{count} {status}" for status, count in Counter(row["status"] for row in rows).items())
    say("\n".join(["", *map(describe, rows), f"{counts}. The table is {journal.moments_file}."]))
    return rows


def write_inputs(paths: Sequence[Path], folder: Path, grid: Grid, elk: Elk) -> int:
    """Write the inputs of every run without starting it, and return their number."""
    calculations = _calculations(structure_files(paths), grid)
    jobs = [(one, start) for one in calculations + grid.scans(calculations) for start in one.starts]
    for one, start in jobs:
        for name, text in elk.inputs(one, start).items():
            write_text(folder / "runs" / one.folder_name(start) / name, text)
    return len(jobs)


def _twins(journal: Journal, calculations: list[Calculation]) -> list[Calculation | None]:
    """Their other relaxed rows become outdated."""
    best = journal.best()
    twins = [relaxed_twin(one, best) for one in calculations]
    stored = {key for one in calculations for key in stored_twins(one, best)}
    if others := stored - {twin.key for twin in twins if twin}:
        journal.outdate(others, "A later run of the scan has moved its minimum away from this volume.")
    return twins


def _no_relaxed_row(given: Row) -> Row:
    settings = {name: given[name] for name in ("compound", "ueff_eV", "soc", "order", "axis")}
    note = "A run of the scan failed, or its converged points show no clear minimum, so the table has no such row."
    return new_row(**settings, geometry="relaxed", status="unconverged", note=note)


def _calculations(structures: Sequence[Path], grid: Grid) -> list[Calculation]:
    return list({one.key: one for path in structures for one in grid.calculations(path)}.values())


def _run(campaign: Campaign, calculations: list[Calculation], say: Callable[[str], None]) -> None:
    jobs = campaign.pending(calculations)
    finished = len(campaign.journal.jobs(calculations)) - len(jobs)
    minutes = ceil(sum(one.expected_seconds for one, _ in jobs) / 60)
    say(f"Elk runs to do: {len(jobs)}, roughly {minutes} min of CPU time. Already done: {finished}.")
    campaign.run(sorted(calculations, key=lambda one: one.expected_seconds))


def describe(row: Row) -> str:
    """One line for the terminal."""
    settings = [row["compound"] or row["origin"]]
    if row["ueff_eV"] is not None:
        settings += [f"Ueff {row['ueff_eV']:g} eV", "SOC" if row["soc"] else "no SOC", row["order"]]
        settings += [f"along {row['axis']}"] if row["soc"] and row["axis"] else []
        if row["geometry"] != "given":
            settings += [row["geometry"] + (f" {row['volume_A3']:.2f} A^3" if row["volume_A3"] else "")]
    if row["status"] != "converged":
        return f"{', '.join(filter(None, settings))}: {row['status']}. {row['note'] or ''}".rstrip()
    names = "spin", "orbital", "net"
    moments = ", ".join(f"{name} {row[f'{name}_moment']:.2f}" for name in names if row[f"{name}_moment"] is not None)
    ending = f"; ended {row['state']}" if row["state"] != row["order"] else ""
    return f"{', '.join(settings)}: {moments} muB per {row['element']}{ending}. {row['note'] or ''}".rstrip()
