"""Tables of structures and labels."""

import csv
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spinfer.crystal import read_structure
from spinfer.errors import InputError, located
from spinfer.learning.compound import Compound
from spinfer.learning.elements import F_ACTINIDES
from spinfer.measurements.lines import read_text

CLASSES = ("PM", "FM", "AFM")
_ORDERINGS = {
    **dict.fromkeys(("pm", "paramagnetic", "paramagnet", "1"), "PM"),
    **dict.fromkeys(("fm", "ferromagnetic", "ferromagnet", "2"), "FM"),
    **dict.fromkeys(("afm", "af", "antiferromagnetic", "antiferromagnet", "3"), "AFM"),
}
_SWITCH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
_BLANKS = ("", "nan", "na", "n/a", "none", "null", "?", "-")
# Each field of Entry that holds a number: its column, its unit, and the largest size that is plausible.
_NUMBERS = {
    "transition": ("transition_K", "K", 2000),
    "ordered_moment": ("ordered_moment_muB", "muB per actinide", 12),
    "spin": ("spin_moment", "muB per actinide", 12),
    "orbital": ("orbital_moment", "muB per actinide", 12),
    "ueff": ("ueff_eV", "eV", 15),
    "fermi_energy": ("fermi_energy_eV", "eV", 1000),
    "soc_strength": ("soc_energy_eV", "eV", 1000),
}
_UNITS = {column: unit for column, unit, _ in _NUMBERS.values()}
_SPELLINGS = {"K": "k", "eV": "ev", "muB per actinide": "(mu|μ|µ|u)?b(per)?(u|np|pu|an|actinide)?(atom|ion)?"}
# In a table from `spinfer dft`, these tell apart runs that are meant to differ.
_RUN_SETTINGS = ("geometry", "order", "axis", "precision")
_COLUMNS = ("structure", "ordering", "tier", "soc", "status", "element", *_RUN_SETTINGS, *_UNITS)
_OTHER_NAMES = {"spin": "spin_moment", "orbital": "orbital_moment", "hubbardu": "ueff_eV"}
MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Entry:
    """One row. Moments are sizes, in muB per actinide atom; what is not known is NaN."""

    compound: Compound
    place: str = ""
    ordering: str = ""
    trusted: bool = True  # whether to score and calibrate on its ordering, as well as to learn from it
    transition: float = math.nan
    ordered_moment: float = math.nan
    spin: float = math.nan
    orbital: float = math.nan
    ueff: float = 0.0
    soc: bool = False
    fermi_energy: float = math.nan
    soc_strength: float = math.nan
    variant: str = ""  # tells apart DFT runs that are meant to differ, such as a relaxed twin


@dataclass(frozen=True)
class Dropped:
    place: str
    formula: str
    reason: str


def compounds_of(entries: Iterable[Entry]) -> list[Compound]:
    return [entry.compound for entry in entries]


def read_tables(paths: str | Path | Iterable[str | Path]) -> tuple[list[Entry], list[Dropped]]:
    """The usable rows of CSV files, and the others with the reason. Structure files are relative to their table."""
    entries, dropped = [], []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        with located(path):
            usable, unusable = entries_from(_rows(path), path.parent, path.name)
            if not usable:
                first = f" The first, {unusable[0].place}: {unusable[0].reason}" if unusable else ""
                raise InputError(f"no row can be used.{first}")
        entries += usable
        dropped += unusable
    return entries, dropped


def shipped_entries() -> list[Entry]:
    """spinfer's own Elk calculations."""
    from spinfer.dft import shipped_table

    rows = shipped_table().to_dict("records")
    cells = [{name: str(row[name]) for name in _COLUMNS if name in row} for row in rows]
    return entries_from(dict(enumerate(cells, 1)), Path(), "Elk set")[0]


def entries_from(rows: Mapping[int, Mapping[str, str]], folder: Path, name: str) -> tuple[list[Entry], list[Dropped]]:
    entries, dropped = [], []
    compounds: dict[str, Compound] = {}
    for number, row in rows.items():
        place, source = f"{name}, row {number}", row.get("structure", "")
        with located(f"row {number}"):
            labels = _labels(row)
        try:
            if row.get("status") in ("unconverged", "failed", "outdated") or row.get("geometry") == "scan":
                raise InputError("the run did not converge, is outdated, or is a point of an energy-volume curve.")
            if "geometry" in row and not set(row.get("element", "U").split()) <= set(F_ACTINIDES):
                raise InputError(f"the moments are those of {row['element']}, not of an actinide with 5f electrons.")
            if not labels.keys() & {"ordering", "spin", "orbital"}:
                raise InputError("the row has no label.")
            compound = compounds.get(source) or compounds.setdefault(source, _compound(source, folder))
            entries.append(Entry(compound, place, **labels))
        except InputError as error:
            dropped.append(Dropped(place, "", str(error)))
    return entries, dropped


def _compound(source: str, folder: Path) -> Compound:
    if not source:
        raise InputError("the row names no structure.")
    if source.startswith("{"):  # `spinfer dft` writes the cell itself
        from spinfer.dft import row_structure

        try:
            compound = Compound(row_structure({"structure": source}))
        except ValueError, KeyError, TypeError:
            raise InputError("the structure cell is damaged. Use the table as `spinfer dft` wrote it.") from None
    else:
        compound = Compound(read_structure(folder / source.replace("\\", "/")))
    if compound.structure.is_suspect:
        raise InputError(f"{source}: {' '.join(compound.structure.notes)} Correct the file.")
    compound.description()
    compound.structure_type  # noqa: B018  (fails here, for this row alone, if no space group fits)
    return compound


def _rows(path: Path) -> dict[int, dict[str, str]]:
    """The filled cells of each row below the header, by line number and by the column's proper name."""
    csv.field_size_limit(2**27)
    lines = read_text(path).splitlines(keepends=True)
    for start, line in enumerate(lines[:50]):
        delimiter = max(",;\t|", key=line.count)
        if "structure" in map(_column, line.split(delimiter)):
            reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=delimiter != "\t")
            break
    else:
        raise InputError(
            "no column is named `structure`. Give a CSV file with the path of each row's CIF or POSCAR under "
            "`structure`, and its label under `ordering`, `spin_moment` or `orbital_moment`."
        )
    header = list(map(_checked_column, next(reader)))
    if not {"ordering", "spin_moment", "orbital_moment"} & set(header):
        raise InputError("no column holds labels. Name one `ordering`, `spin_moment` or `orbital_moment`.")
    if twice := [name for name in _COLUMNS if header.count(name) > 1]:
        raise InputError(f"two columns are named `{twice[0]}`. Keep one.")
    rows = {}
    for cells in reader:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(f"row {start + reader.line_num} has more cells than the header. Quote cells with commas.")
        row = {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name and cell.strip()}
        if row and not cells[0].startswith("#"):
            rows[start + reader.line_num] = row
    if len(rows) > MAX_ROWS:
        raise InputError(f"the table has {len(rows)} rows, and the limit is {MAX_ROWS}. Give a part of it.")
    return rows


def _column(heading: str) -> str:
    """The proper name, or nothing. `Ueff (eV)`, `ueff_eV`, `Ueff` and `U (eV)` all name one column."""
    if _letters(heading) == "uev":
        return "ueff_eV"
    proper = {_without_unit(name): name for name in _COLUMNS} | _OTHER_NAMES
    return proper.get(_without_unit(re.split(r"[(\[]", heading)[0]), "")


def _checked_column(heading: str) -> str:
    column, unit = _column(heading), _letters("".join(re.split(r"[(\[]", heading)[1:]))
    if unit and column in _UNITS and not re.fullmatch(_SPELLINGS[_UNITS[column]], unit):
        raise InputError(f"the column {heading.strip()!r} must be in {_UNITS[column]}. Convert it; name it {column}.")
    return column


def _without_unit(name: str) -> str:
    return re.sub(r"(?<=.)(ev|(mu|μ|µ)?b|k)$", "", _letters(name))


def _letters(text: str) -> str:
    """Without the escape that stands for the µ of a file in a Windows code page, too."""
    return re.sub(r"\\x..|[\W_]", "", text.lower())


def _labels(row: Mapping[str, str]) -> dict[str, Any]:
    filled = {name: text for name, text in row.items() if text.lower() not in _BLANKS}
    labels: dict[str, Any] = {
        "trusted": filled.get("tier", "A").upper() in ("A", "B"),
        "variant": " ".join(filled.get(name, "") for name in _RUN_SETTINGS),
    }
    for name, choices, advice in (("ordering", _ORDERINGS, "PM, FM or AFM"), ("soc", _SWITCH, "1 or 0")):
        if name in filled:
            word = filled[name].lower().removesuffix(".0")
            if word not in choices:
                raise InputError(f"{name} is {filled[name]!r}. Write {advice}, or leave it empty.")
            labels[name] = choices[word]
    for name, (column, unit, largest) in _NUMBERS.items():
        if column in filled:
            try:
                value = float(filled[column].replace(",", ".").replace("−", "-"))
            except ValueError:
                value = math.nan
            if not abs(value) <= largest or (value < 0 and name in ("transition", "ueff")):
                raise InputError(f"{column} is {filled[column]!r}. Give a number up to {largest}, in {unit}.")
            labels[name] = value if name == "fermi_energy" else abs(value)
    labels.setdefault("soc", labels.get("orbital", 0) > 0)
    return labels
