"""Magnetic cells: a crystal with a starting spin direction on each actinide."""

import json
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from spinfer.crystal import ACTINIDES, Structure, conventional_cell, find_symmetry, primitive_cell
from spinfer.errors import InputError

Order = Literal["FM", "AFM"]
Axis = Literal["c", "a"]

_LAST_ORTHORHOMBIC_GROUP = 74
_LAYER_THICKNESS = 0.3  # angstrom


@dataclass(frozen=True, eq=False)
class MagneticCell:
    """The moments start along Cartesian z, with the given signs: +1 or -1 on actinides, 0 elsewhere."""

    structure: Structure
    signs: tuple[int, ...]

    def scaled(self, factor: float) -> MagneticCell:
        return MagneticCell(self.structure.scaled(factor), self.signs)

    def to_json(self) -> str:
        # Adding zero turns -0.0 into 0.0, so that equal cells give equal text.
        lattice = (self.structure.lattice.round(8) + 0.0).tolist()
        positions = (self.structure.positions.round(9) % 1 + 0.0).tolist()
        atoms = [[s, *xyz, sign] for s, xyz, sign in zip(self.structure.elements, positions, self.signs, strict=True)]
        return json.dumps({"lattice": lattice, "atoms": atoms}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> MagneticCell:
        stored = json.loads(text)
        symbols, x, y, z, signs = zip(*stored["atoms"], strict=True)
        return cls(Structure.from_arrays(stored["lattice"], np.column_stack([x, y, z]), symbols), signs)


def magnetic_cell(structure: Structure, order: Order, axis: Axis = "c") -> MagneticCell:
    """The smallest cell that holds the order, turned so that the crystal's `axis` lies along z.

    "AFM" is the paper's AFM I: ferromagnetic (001) sheets that alternate along c.
    """
    if not structure.is_ordered:
        raise InputError("some sites are shared or partly empty, which DFT cannot treat. Give an ordered supercell.")
    if not len(structure.sites_of(ACTINIDES)):
        raise InputError(f"{structure.formula} holds no actinide.")
    cell = _cell_with_axes(structure)
    signs = np.isin(cell.elements, ACTINIDES).astype(int)
    if order == "AFM":
        cell, signs = _alternating_sheets(cell, signs)

    # To spglib, an actinide with its spin down is another kind of site.
    marked = tuple(((site[0][0], 0.5),) if sign < 0 else site for site, sign in zip(cell.sites, signs, strict=True))
    smallest = primitive_cell(replace(cell, sites=marked), 1e-4, idealize=False)
    spins = [0 if site[0][0] not in ACTINIDES else 1 if site[0][1] == 1 else -1 for site in smallest.sites]
    lattice = smallest.lattice @ _frame(cell.lattice, axis).T
    order_of_sites = sorted(range(len(spins)), key=lambda i: (not spins[i], smallest.elements[i], -spins[i]))
    symbols = [smallest.elements[i] for i in order_of_sites]
    turned = Structure.from_arrays(lattice, smallest.positions[order_of_sites], symbols)
    return MagneticCell(turned, tuple(spins[i] for i in order_of_sites))


def _cell_with_axes(structure: Structure) -> Structure:
    """The conventional cell. Where symmetry does not name the axes (Pbnm is also Pnma), the file's names are kept."""
    ideal = conventional_cell(structure)
    if find_symmetry(structure).number > _LAST_ORTHORHOMBIC_GROUP:
        return ideal
    change = structure.lattice @ np.linalg.inv(conventional_cell(structure, idealize=False).lattice)
    if np.allclose(change, change.round(), atol=1e-3) and round(abs(np.linalg.det(change))) == 1:
        return ideal.supercell(change.round())
    return ideal


def _alternating_sheets(cell: Structure, magnetic: np.ndarray) -> tuple[Structure, np.ndarray]:
    """The shortest stacking in which every kind of site has as many spins up as down."""
    sites = np.flatnonzero(magnetic)
    height = cell.volume / np.linalg.norm(np.cross(*cell.lattice[:2]))
    sites = sites[np.argsort(cell.positions[sites, 2], kind="stable")]
    z = cell.positions[sites, 2]
    opens_sheet = np.diff(z, prepend=z[-1] - 1) * height > _LAYER_THICKNESS
    sheet, sheets = np.cumsum(opens_sheet) - 1, max(opens_sheet.sum(), 1)
    # Sites below the first gap belong to the last sheet of the cell underneath.
    wraps, sheet = sheet < 0, sheet % sheets

    orbits = find_symmetry(cell).orbits
    signs = np.zeros(len(cell), dtype=int)
    if sheets % 2 == 0:
        for pattern in (sheet % 2, 2 * sheet // sheets):
            signs[sites] = 1 - 2 * pattern
            if not np.bincount(orbits, signs).any():
                return cell, signs
    signs[sites] = (1 - 2 * (sheet % 2) if sheets % 2 else 1) * np.where(wraps, -1, 1)
    return cell.supercell([1, 1, 2]), np.outer(signs, [1, -1]).ravel()


def _frame(lattice: np.ndarray, axis: Axis) -> np.ndarray:
    """Cartesian axes, as rows, whose third is the crystal's `axis`."""
    along, across = (lattice[2], lattice[0]) if axis == "c" else (lattice[0], lattice[1])
    z = along / np.linalg.norm(along)
    x = across - (across @ z) * z
    x /= np.linalg.norm(x)
    return np.array([x, np.cross(z, x), z])
