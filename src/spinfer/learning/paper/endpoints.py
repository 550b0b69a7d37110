"""What the paper predicts, and the descriptors that it predicts it from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinfer.crystal import conventional_cell
from spinfer.learning.compound import Compound
from spinfer.learning.elements import actinides_in
from spinfer.learning.ordering import class_indices
from spinfer.learning.paper.orbital_field import ORBITALS, orbital_field_matrix
from spinfer.learning.table import Entry, compounds_of

# Large enough to keep the order of any real values, and small enough for single precision.
_SATURATED = 69.0
TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "{}²": np.square,
    "{}³": lambda x: x**3,
    "exp({})": lambda x: np.exp(np.minimum(x, _SATURATED)),
    "sin({})": np.sin,
    "cos({})": np.cos,
    "tan({})": np.tan,
    "sinh({})": lambda x: np.sinh(np.clip(x, -_SATURATED, _SATURATED)),
    "cosh({})": lambda x: np.cosh(np.clip(x, -_SATURATED, _SATURATED)),
    "tanh({})": np.tanh,
    "ln({})": lambda x: np.log(np.maximum(x, 0.01)),  # Ueff and SOC can be zero
}
OFM = "OFM"


@dataclass(frozen=True)
class Endpoint:
    """A regression problem. The ordering is coded as 1 (PM), 2 (FM) and 3 (AFM)."""

    name: str
    y: np.ndarray
    x: np.ndarray
    columns: np.ndarray
    families: np.ndarray  # for each column, the primary descriptor that it comes from, or OFM

    @property
    def is_ordering(self) -> bool:
        return self.name.startswith("ordering")

    def primary(self) -> Endpoint:
        return self._with_columns(self.columns == self.families)

    def without_ofm(self) -> Endpoint:
        return replace(self._with_columns(self.families != OFM), name=f"{self.name} without the OFM")

    def on_rows(self, rows: np.ndarray) -> Endpoint:
        return replace(self, y=self.y[rows], x=self.x[rows])

    def _with_columns(self, kept: np.ndarray) -> Endpoint:
        return replace(self, x=self.x[:, kept], columns=self.columns[kept], families=self.families[kept])


def moment_endpoint(entries: Sequence[Entry], kind: str) -> Endpoint:
    """The eight primary descriptors and their ten transforms. A descriptor that some row lacks is left out."""
    primary = _cell_descriptors(compounds_of(entries))
    del primary["formula units"]
    strengths = np.array([entry.soc_strength if entry.soc else 0.0 for entry in entries])
    primary["Ueff"] = np.array([entry.ueff for entry in entries])
    primary["SOC"] = np.array([entry.soc for entry in entries], float) if np.isnan(strengths).any() else strengths
    primary["EF"] = np.array([entry.fermi_energy for entry in entries])
    primary = {name: values for name, values in primary.items() if not np.isnan(values).any()}
    derived = {
        form.format(name): function(values) for name, values in primary.items() for form, function in TRANSFORMS.items()
    }
    families = [*primary, *np.repeat(list(primary), len(TRANSFORMS))]
    return _endpoint(f"{kind} moment", [getattr(entry, kind) for entry in entries], primary | derived, families)


def ordering_endpoint(entries: Sequence[Entry]) -> Endpoint:
    primary = _cell_descriptors(compounds_of(entries))
    matrices = np.array([orbital_field_matrix(entry.compound.structure) for entry in entries])
    field = {f"{ORBITALS[i]}-{ORBITALS[j]}": matrices[:, i, j] for i, j in np.argwhere(matrices.any(axis=0))}
    return _endpoint("ordering", class_indices(entries) + 1, primary | field, [*primary, *[OFM] * len(field)])


def _endpoint(
    name: str, y: Sequence[float] | np.ndarray, columns: dict[str, np.ndarray], families: list[str]
) -> Endpoint:
    return Endpoint(
        name, np.array(y, float), np.column_stack(list(columns.values())), np.array(list(columns)), np.array(families)
    )


def _cell_descriptors(compounds: Sequence[Compound]) -> dict[str, np.ndarray]:
    """Taken from the conventional cell, so that they do not depend on the cell of the file."""
    found = {}
    for compound in dict.fromkeys(compounds):
        cell = conventional_cell(compound.structure)
        actinides = sum(actinides_in(cell.composition).values())
        occupation = compound.description()["actinide.f_electrons"]
        edges = np.array(cell.cell_parameters[:3]) / np.cbrt(actinides)
        found[compound] = np.round([*edges, cell.volume / actinides, cell.formula_units, occupation], 4)
    names = "alatt", "blatt", "clatt", "volume", "formula units", "Nocc(5f)"
    return dict(zip(names, np.array([found[compound] for compound in compounds]).T, strict=True))
