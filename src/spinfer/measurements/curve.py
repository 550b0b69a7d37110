"""A measured curve, reduced to a molar quantity and ready to fit."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

Quantity = Literal["chi", "chiT", "1/chi", "mu_eff", "M", "C"]

STANDARD_UNITS: dict[Quantity, str] = {
    "chi": "cm3/mol",
    "chiT": "cm3 K/mol",
    "1/chi": "mol/cm3",
    "mu_eff": "muB",
    "M": "muB",
    "C": "J/mol/K",
}
ARBITRARY_UNIT = "a.u."
_SMALL_FIELD = 0.05  # T; changes of a weaker field are judged against this, since its reading is largely noise


def is_field_sweep(temperature: np.ndarray, field: np.ndarray) -> bool:
    """Whether the field's size, rather than the temperature, is what changes among these points."""
    size = np.abs(field)
    return bool(np.ptp(size) / max(size.max(), _SMALL_FIELD) > np.ptp(temperature) / temperature.max())


@dataclass(frozen=True, eq=False)
class LinearTerm:
    """A fitted addition to the model, parameter * shape, such as a background or the lattice's heat capacity."""

    parameter: str
    unit: str
    shape: np.ndarray  # per point: in cm3/mol for every form of susceptibility, else in the standard unit
    default_range: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Curve:
    """One sweep of temperature or of field, each point at its own conditions, per mole of formula units."""

    name: str
    quantity: Quantity
    unit: str
    to_standard: float  # values * to_standard is in STANDARD_UNITS[quantity]; 1 for arbitrary units
    temperature: np.ndarray  # K
    field: np.ndarray  # T, signed; zero asks for the zero-field limit of a susceptibility
    values: np.ndarray  # in `unit`
    rows: np.ndarray  # each point's rank in its file, which orders the points of curves split from one file
    errors: np.ndarray | None = None  # stated standard errors, in `unit`
    field_stated: bool = True
    direction: tuple[float, float, float] | None = None  # of the field, for a single crystal
    scale: str | float | None = None  # a factor on the model: a parameter's name or a number
    terms: tuple[LinearTerm, ...] = ()
    steps: tuple[str, ...] = ()  # every reduction applied and every row left out, as sentences
    warnings: tuple[str, ...] = ()

    def part(self, kept: np.ndarray) -> Curve:
        """The points that a mask or a list of indices picks."""
        return replace(
            self,
            **{name: getattr(self, name)[kept] for name in ("temperature", "field", "values", "rows")},
            errors=None if self.errors is None else self.errors[kept],
            terms=tuple(replace(term, shape=term.shape[kept]) for term in self.terms),
        )
