"""The table of runs, one row per start, and the table of moments that follows from it."""

from __future__ import annotations  # inspect.signature would look for the names of TYPE_CHECKING

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spinfer.crystal import Structure
from spinfer.dft.calculation import Calculation
from spinfer.dft.cells import MagneticCell
from spinfer.dft.elk import Attempt, program_name
from spinfer.dft.result import Result
from spinfer.errors import InputError
from spinfer.files import write_csv

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]

FORMAT = 2
SHIPPED_RUNS = Path(__file__).with_name("data") / "runs.csv"

_CLEARLY_LOWER = 0.1  # eV per actinide; more than the energy of a single loop jitters
_TOO_CLOSE = 0.02  # eV per actinide; twice as far as two starts that reach one state can lie apart
_SAME_STATE = {"energy_eV": _TOO_CLOSE, "spin_moment": 0.05, "orbital_moment": 0.05, "net_moment": 0.05}
_ENERGY_MEANS_SOMETHING = 3e-5  # hartree per loop; at a larger change of the potential it can be far too low
_OUTDATED = "An earlier spinfer made this row by a less reliable method. Give its command again for a new one."
_RIVAL = "A state with spin {spin_moment:.2f} and orbital {orbital_moment:.2f} muB is too close in energy to rule out."

_SETTINGS = {"compound": str, "ueff_eV": float, "soc": int, "order": str, "axis": str, "geometry": str, "status": str}
_VALUES = dict.fromkeys(
    (
        "spin_moment",
        "orbital_moment",
        "net_moment",
        "f_occupation",
        "fermi_energy_eV",
        "energy_eV",
        "l_dot_s",
        "soc_energy_eV",
    ),
    float,
)
_DETAILS = {
    "element": str,
    "state": str,
    "volume_A3": float,
    "precision": str,
    "k_mesh": str,
    "start": str,
    "loops": int,
}
_SOURCE = {"program": str, "origin": str, "note": str, "key": str, "format": int, "structure": str}
RUN_COLUMNS: dict[str, type] = _SETTINGS | _VALUES | _DETAILS | {"cpu_s": float, "last_energy_eV": float} | _SOURCE
MOMENT_COLUMNS = (*_SETTINGS, *_VALUES, *_DETAILS, "starts_converged", "spread_eV", "cpu_s", *_SOURCE)


def result_columns(result: Result) -> Row:
    """Means per actinide. An unconverged run gets none, so that it cannot be taken for data."""
    if not result.converged:
        return {"status": "unconverged", "loops": result.loops}

    def mean(values: np.ndarray | None) -> float | None:
        return None if values is None else round(float(values.mean()), 4)

    def size(vectors: np.ndarray | None) -> float | None:
        return None if vectors is None else mean(np.linalg.norm(vectors, axis=1))

    return {
        "status": "converged",
        "spin_moment": size(result.spin),
        "orbital_moment": size(result.orbital),
        "net_moment": size(None if result.orbital is None else result.spin + result.orbital),
        "f_occupation": mean(result.f_occupation),
        "fermi_energy_eV": round(result.fermi_energy, 4),
        "energy_eV": round(result.energy / len(result.spin), 5),
        "l_dot_s": mean(result.l_dot_s),
        "soc_energy_eV": mean(result.soc_energy),
        "state": result.state,
        "loops": result.loops,
    }


def cell_columns(cell: MagneticCell) -> Row:
    magnetic = [symbol for symbol, sign in zip(cell.structure.elements, cell.signs, strict=True) if sign]
    return {
        "element": " ".join(dict.fromkeys(magnetic)),
        "volume_A3": round(cell.structure.volume / len(magnetic), 4),
        "structure": cell.to_json(),
    }


def new_row(**values: Any) -> Row:
    return dict.fromkeys(RUN_COLUMNS) | {"format": FORMAT} | values


def attempt_row(calculation: Calculation, start: str, attempt: Attempt) -> Row:
    result = attempt.result
    last_energy = None
    if result and not result.converged and (result.potential_change or 0) < _ENERGY_MEANS_SOMETHING:
        last_energy = round(result.energy / len(result.spin), 2)
    return new_row(
        compound=calculation.compound,
        ueff_eV=calculation.ueff,
        soc=int(calculation.soc),
        order=calculation.order,
        axis=calculation.axis,
        geometry=calculation.geometry,
        precision=calculation.precision.name,
        k_mesh="x".join(map(str, calculation.k_mesh)),
        start=start,
        cpu_s=round(attempt.cpu_seconds, 1),
        program=program_name(attempt.files.get("converge-INFO.OUT", "")),
        origin=calculation.origin,
        key=calculation.key,
        **cell_columns(calculation.cell),
        last_energy_eV=last_energy,
        **(result_columns(result) if result else {"status": "failed", "note": attempt.failure}),
    )


def is_outdated(run: Row) -> bool:
    """Elk runs of format 1 could stop with their orbitals on a saddle point, and their volume scans could be dented."""
    early = run["format"] == 1 and run["start"] != "VASP" and bool(run["ueff_eV"] or run["geometry"] != "given")
    return early or run["status"] == "outdated"


def same_state(one: Row, other: Row) -> bool:
    """Whether two starts converged to the same energy and moments."""
    converged = one["status"] == other["status"] == "converged"
    return converged and all(abs(one[name] - other[name]) < limit for name, limit in _SAME_STATE.items())


def lowest_energy(runs: Iterable[Row]) -> list[Row]:
    """One row per calculation: its converged start of lowest energy, with the cost of all its starts.

    Where an unconverged start got clearly lower, the calculation is unconverged.
    """
    by_key = defaultdict(list)
    for run in runs:
        by_key[run["key"]].append(run)
    rows = []
    for starts in by_key.values():
        converged = sorted((run for run in starts if run["status"] == "converged"), key=lambda run: run["energy_eV"])
        spread = round(converged[-1]["energy_eV"] - converged[0]["energy_eV"], 5) if len(converged) > 1 else None
        cost = round(sum(run["cpu_s"] or 0 for run in starts), 1)
        finished = [run for run in starts if run["status"] != "failed"]
        kept = (converged or sorted(finished, key=lambda run: run["energy_eV"] or np.inf) or starts)[0]
        ceiling = kept["energy_eV"] - _CLEARLY_LOWER if converged else -np.inf
        lower = [run for run in starts if run["last_energy_eV"] is not None and run["last_energy_eV"] < ceiling]
        row = (lower or [kept])[0] | {"starts_converged": len(converged), "spread_eV": spread, "cpu_s": cost}
        if is_outdated(row) and row["status"] == "converged":
            row |= {"status": "outdated", "note": _OUTDATED}
        elif lower:
            row["note"] = "The start that converged is metastable: this one had already reached a lower energy."
        elif row["ueff_eV"] and row["start"] != "VASP" and len(converged) == 1:
            row["note"] = "Only one start has converged, so a state of lower energy is not ruled out."
        elif len(converged) == len(finished) == 2 and not same_state(*converged):
            row["note"] = "Two starts ended in different states, and the third, which may be lower, has not finished."
        elif rivals := [run for run in converged[1:] if _is_rival(run, kept)]:
            row["note"] = _RIVAL.format(**rivals[0])
        rows.append(row)
    return rows


def _is_rival(run: Row, kept: Row) -> bool:
    return run["energy_eV"] < kept["energy_eV"] + _TOO_CLOSE and not same_state(run, kept)


def read_runs(path: Path) -> list[Row]:
    csv.field_size_limit(2**27)
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            rows = [{"last_energy_eV": ""} | row for row in csv.DictReader(file)]  # the column is optional
            if any(int(row["format"]) > FORMAT for row in rows):
                raise InputError(f"{path} was written by a newer spinfer. Upgrade spinfer to read it.")
            return [
                {name: kind(row[name]) if row[name] else None for name, kind in RUN_COLUMNS.items()} for row in rows
            ]
        except InputError:
            raise
        except KeyError, TypeError, ValueError, csv.Error:
            raise InputError(
                f"{path}: this is not a table as `spinfer dft` writes it. Restore the file, or choose another folder."
            ) from None


def write_rows(path: Path, columns: Iterable[str], rows: Iterable[Row]) -> None:
    names = list(columns)
    write_csv(path, names, ([row.get(name) for name in names] for row in rows))


def row_structure(row: Mapping[str, Any] | pd.Series) -> Structure:
    """The magnetic cell that a row was computed in."""
    return MagneticCell.from_json(row["structure"]).structure


def shipped_table(*, everything: bool = False) -> pd.DataFrame:
    """spinfer's own Elk calculations: one converged row per compound and setting. See `row_structure`.

    `everything` adds what is not meant for training: unconverged rows, the points of energy-volume curves, and the
    checks at other precisions and moment directions.
    """
    import pandas as pd

    table = pd.DataFrame(lowest_energy(read_runs(SHIPPED_RUNS)), columns=MOMENT_COLUMNS)
    table = table.astype(_VALUES | {"soc": bool, "spread_eV": float})
    if not everything:
        table = table.query("status == 'converged' and geometry != 'scan' and precision == 'quick' and axis == 'c'")
    return table.reset_index(drop=True)
