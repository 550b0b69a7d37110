"""What to compute: one crystal at one point of the grid."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from spinfer.crystal import Structure, find_symmetry
from spinfer.dft.cells import Axis, MagneticCell, Order, magnetic_cell


@dataclass(frozen=True)
class Precision:
    name: str
    k_spacing: float  # 1/angstrom, with the factor 2 pi
    rgkmax: float  # mean sphere radius times the largest wave vector of the basis
    empty_states: int  # per atom and spin
    radial_points: float  # as a fraction of those in Elk's species files
    smearing: float  # Fermi-Dirac, in hartree


PRECISIONS = {
    precision.name: precision
    for precision in (
        Precision("quick", 0.42, 7.0, 8, 0.6, 0.005),
        Precision("normal", 0.25, 8.5, 14, 1.0, 0.003),
    )
}


@dataclass(frozen=True, eq=False)
class Calculation:
    compound: str
    cell: MagneticCell
    ueff: float  # eV
    soc: bool
    order: Order
    axis: Axis
    precision: Precision
    k_mesh: tuple[int, ...]
    geometry: str = "given"  # or "scan", a point of an energy-volume curve, or "relaxed", its minimum
    # The spheres fit the cell shrunk by this factor. Energies at different volumes compare only with equal spheres.
    sphere_scale: float = 1.0
    origin: str = ""

    @classmethod
    def of(
        cls,
        structure: Structure,
        *,
        ueff: float = 0.0,
        soc: bool = True,
        order: Order = "FM",
        axis: Axis = "c",
        precision: Precision = PRECISIONS["normal"],
        origin: str = "",
    ) -> Calculation:
        # Without spin-orbit coupling, the direction of the moments has no meaning.
        axis = axis if soc else "c"
        cell, mesh = _cell_and_mesh(structure, order, axis, precision.k_spacing)
        return cls(structure.formula, cell, float(ueff), soc, order, axis, precision, mesh, origin=origin)

    @cached_property
    def key(self) -> str:
        """Equal for calculations that must give the same answer, whatever their files were called."""
        settings = self.ueff, self.soc, self.axis, self.precision, self.k_mesh, round(self.sphere_scale, 6)
        basis = "floating basis" if self.basis_follows_fermi_level else ""
        method = f"{self.geometry}{basis}{'orbitals at rest' if self.ueff else ''}"
        return hashlib.sha256(f"{self.cell.to_json()}{settings}{method}".encode()).hexdigest()[:12]

    @property
    def basis_follows_fermi_level(self) -> bool:
        """Compression lifts the 6p band through Elk's fixed linearization energy, which dents E(V) by up to 0.4 eV."""
        return self.geometry == "scan"

    @property
    def starts(self) -> tuple[str, ...]:
        """DFT+U has metastable states, so it is approached from two sides. A campaign may add a third."""
        return ("ramped", "direct") if self.ueff else ("direct",)

    @property
    def expected_seconds(self) -> float:
        """The CPU time of one start, to within a factor of three or so."""
        size = len(self.cell.structure) ** 2.3 * np.prod(self.k_mesh) * self.precision.rgkmax**4
        return float(3e-6 * size * (2.5 if self.soc else 1) * (4 if self.ueff else 1))

    def folder_name(self, start: str) -> str:
        return f"{self.compound}-{self.key}-{start}"

    def at_scale(self, factor: float, *, geometry: str, smallest: float) -> Calculation:
        """The same with all lengths multiplied by `factor`, and spheres that still fit at the factor `smallest`."""
        return replace(self, cell=self.cell.scaled(factor), geometry=geometry, sphere_scale=smallest / factor)


@lru_cache(maxsize=8)  # the runs of a grid share these, and finding them is nearly all the work of writing inputs
def _cell_and_mesh(
    structure: Structure, order: Order, axis: Axis, spacing: float
) -> tuple[MagneticCell, tuple[int, ...]]:
    cell = magnetic_cell(structure, order, axis)
    return cell, k_mesh(cell.structure, spacing)


def k_mesh(structure: Structure, spacing: float) -> tuple[int, ...]:
    """A mesh with the cell's symmetry: axes that a rotation mixes get equal numbers of points."""
    wanted = (2 * np.pi * np.linalg.norm(np.linalg.inv(structure.lattice), axis=0)).round(6) / spacing
    mixed = find_symmetry(structure).rotations.any(axis=0)
    linked = np.linalg.matrix_power(mixed | mixed.T, 2)
    return tuple(int(np.ceil(wanted[group].mean())) for group in linked)
