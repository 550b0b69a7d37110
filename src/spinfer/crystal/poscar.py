"""VASP's POSCAR and CONTCAR files."""

import re

import numpy as np

from spinfer.crystal.disorder import Atom, assemble
from spinfer.crystal.structure import Structure, check_lattice, element
from spinfer.errors import InputError, located


def parse_poscar(text: str) -> Structure:
    lines = [re.split("[#!]", line)[0].split() for line in text.splitlines()]
    lattice = np.array([_numbers(lines, row, 3, "a cell vector") for row in (2, 3, 4)])
    three_factors = len(lines[1]) >= 3 and all(re.fullmatch(r"[\d.]+", word) for word in lines[1][:3])
    scale = np.array(_numbers(lines, 1, 3 if three_factors else 1, "the scale factor"))
    if scale[0] < 0:  # the volume
        scale = np.cbrt(-scale / (abs(np.linalg.det(lattice)) or np.nan))
    lattice *= scale
    check_lattice(lattice)

    # VASP 4 has no line of symbols; by custom they open the title.
    symbols_row, row = (0, 5) if len(lines) > 5 and lines[5] and lines[5][0].isdigit() else (5, 6)
    counts = [int(word) for word in (lines[row] if row < len(lines) else []) if word.isdecimal()]
    if not sum(counts):
        raise InputError(f"line {row + 1} should give the number of atoms of each element.")
    symbols = [re.split("[_/]", word)[0] for word in lines[symbols_row][: len(counts)]]
    with located(f"line {symbols_row + 1}"):
        if len(symbols) < len(counts):
            raise InputError("the elements are not all named. List their symbols on the line above their counts.")
        if symbols_row and len(lines[symbols_row]) > len(counts):
            raise InputError(f"more elements are named than line {row + 1} counts. Give one count for each.")
        for symbol in symbols:
            element(symbol)

    first_letters = ["".join(line)[:1].lower() for line in lines[row + 1 : row + 3]]
    selective = first_letters[:1] == ["s"]
    start = row + 2 + selective
    positions = np.array([_numbers(lines, start + atom, 3, "an atom's position") for atom in range(sum(counts))])
    if first_letters[selective] in ("c", "k"):
        positions = positions * scale @ np.linalg.inv(lattice)
    atoms = [Atom(symbol, symbol) for symbol, count in zip(symbols, counts, strict=True) for _ in range(count)]
    _check_against_counts(lines, start, atoms)
    return assemble(lattice, positions, atoms, np.arange(len(atoms)))


def _check_against_counts(lines: list[list[str]], start: int, atoms: list[Atom]) -> None:
    """A file that was edited by hand may hold more atoms than it counts, or hold them in another order."""
    end, symbols = start + len(atoms), {atom.element for atom in atoms}
    if end < len(lines) and len(lines[end]) >= 3 and all(re.fullmatch(r"[-+\d.eE]+", word) for word in lines[end][:3]):
        raise InputError(f"line {end + 1} holds an atom beyond the {len(atoms)} that are counted. Correct the counts.")
    for row, atom in enumerate(atoms, start):
        marks = [re.findall("^[A-Za-z]*", word)[0] for word in lines[row][3:] if word not in ("T", "F")]
        if marks and marks[0] in symbols - {atom.element}:
            raise InputError(
                f"line {row + 1} is marked {marks[0]}, but the counts make it {atom.element}. "
                "List the atoms in the order of their symbols."
            )


def _numbers(lines: list[list[str]], row: int, count: int, meaning: str) -> list[float]:
    try:
        numbers = [float(lines[row][column]) for column in range(count)]
    except IndexError, ValueError:
        numbers = [np.nan]
    if not np.isfinite(numbers).all():
        raise InputError(f"line {row + 1} should hold {meaning}. Is this a complete CIF or POSCAR file?")
    return numbers
