"""The `[model]` table, with the corrections to its observables.

H = c sum_k J_k sum_(ij in k) Si.Sj + muB B.sum_i g_i.Si + each site's crystal field + further pair interactions.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PlainSerializer, WrapValidator, field_validator, model_validator

from spinfer.errors import located
from spinfer.model import terms
from spinfer.model.consistency import check_bonds, check_sites
from spinfer.model.ions import Ion, asks_for_lande
from spinfer.model.parameters import check_range
from spinfer.model.roles import slot_roles
from spinfer.model.slots import Role, Slot, Table, check_name, is_number
from spinfer.model.terms import PER_SITE, Bonds, Frame, GTensor, Interaction, Site
from spinfer.units import KELVIN_PER_ENERGY_UNIT

CONVENTION_FACTORS = {"-J": -1.0, "+J": 1.0, "-2J": -2.0, "+2J": 2.0}
MAX_SITES = 1000
MAX_SPIN = 50


class Bond(NamedTuple):
    """Sites count from 0. In a lattice, `offset` is the cell of the second site."""

    first: int
    second: int
    offset: tuple[int, ...] = (0, 0, 0)

    def reversed(self) -> Bond:
        return Bond(self.second, self.first, tuple(-step for step in self.offset))


def _read_spin(value: Any) -> float:
    try:
        spin = float(Fraction(value)) if isinstance(value, str) and len(value) < 8 and "e" not in value else value
    except ValueError, ZeroDivisionError:
        spin = 0
    if not is_number(spin) or not 0 < spin <= MAX_SPIN or spin % 0.5:
        raise ValueError(f'{value!r} is not a spin. Give a multiple of 0.5 up to {MAX_SPIN}, such as 2.5 or "5/2".')
    return spin


def _read_site_spin(value: Any, as_float: Callable[[Any], float]) -> float:
    if isinstance(value, str) and value[:1].isalpha():
        return Ion(value)
    return value if isinstance(value, Ion) else as_float(_read_spin(value))


def _holds_lists(entries: Iterable[Any]) -> bool:
    return any(isinstance(entry, list | tuple) for entry in entries)


def _as_bonds(written: Bonds) -> tuple[Bond, ...]:
    return tuple(Bond(bond[0] - 1, bond[1] - 1, *bond[2:]) for bond in written)


Spin = Annotated[float, BeforeValidator(_read_spin)]
SiteSpin = Annotated[float, WrapValidator(_read_site_spin), PlainSerializer(lambda spin: getattr(spin, "name", spin))]


class Impurity(Table):
    """A fraction of the sample in which each cluster is replaced by `count` free spins."""

    spin: Spin
    fraction: Slot
    g: Slot = 2.0
    count: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None


class SpinModel(Table):
    convention: Literal["-J", "+J", "-2J", "+2J"] | None = None
    energy_unit: Literal["meV", "K", "cm-1"]
    spins: Annotated[tuple[SiteSpin, ...], Field(min_length=1, max_length=MAX_SITES)]
    g: terms.SiteG
    D: terms.SiteSlots | None = None
    E: terms.SiteSlots | None = None
    stevens: terms.SiteStevens | None = None
    frame: terms.SiteFrames | None = None
    formula_units: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1
    exchange: dict[str, Bonds] = Field(default_factory=dict)
    interaction: tuple[Interaction, ...] | None = None
    tip: Slot | None = None
    theta: Slot | None = None
    zJ: Slot | None = None
    impurity: Impurity | None = None
    solver: Literal["exact", "lanczos", "rings", "monte-carlo", "mean-field"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _lande_by_default(cls, table: Any) -> Any:
        """An ion has its Landé factor where g is left out, or where its entry is "Lande"."""
        if not isinstance(table, dict) or not isinstance(table.get("spins"), list | tuple):
            return table
        try:
            spins = [_read_site_spin(spin, float) for spin in table["spins"]]
        except ValueError:
            return table  # reported at the key
        ions = [spin if isinstance(spin, Ion) else None for spin in spins]
        g = table.get("g", "Lande" if any(ions) else None)
        entries = list(g) if isinstance(g, list | tuple) else [g] * len(spins)
        asked = list(map(asks_for_lande, entries))
        if any(asked) and len(entries) == len(spins):
            if any(wanted and not ion for wanted, ion in zip(asked, ions, strict=True)):
                raise ValueError('g: only an ion has a Landé factor. Give one entry per site, as in ["Lande", 2.1].')
            g = [ion.lande_g if ion and use else entry for ion, use, entry in zip(ions, asked, entries, strict=True)]
        landes = [ion.lande_g if ion else 2.0 for ion in ions]
        if not isinstance(g, list | tuple) or not g:
            if len(set(landes)) > 1:
                raise ValueError('g: these sites cannot share one g. Give one entry per site, as in ["Lande", 2.1].')
            return table
        # One g for all lets the far quicker isotropic solvers in.
        shared = len(set(landes)) == 1 and g.count(g[0]) == len(g) == len(spins) and not _holds_lists(g)
        return table | {"g": g[0] if shared else g}

    @field_validator("interaction", mode="before")
    @classmethod
    def _one_or_more(cls, tables: Any) -> Any:
        return [tables] if isinstance(tables, dict) else tables

    @field_validator("exchange", mode="before")
    @classmethod
    def _only_couplings(cls, table: Any) -> Any:
        for name, bonds in table.items() if isinstance(table, dict) else ():
            pairs = isinstance(bonds, list | tuple) and (name not in PER_SITE or _holds_lists(bonds))
            if name in cls.model_fields and (name == "spins" or not pairs):
                raise ValueError(f"{name} belongs to [model]. Move its line above the line [model.exchange].")
            check_name(name)
        return table

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.convention is None and (self.exchange or self.zJ is not None or any(t.J for t, _ in self.pair_terms)):
            raise ValueError(
                'convention is missing. Write convention = "-J" for H = -J Si.Sj, or "+J", "-2J" or "+2J". '
                "There is no default, since programs differ."
            )
        if self.theta is not None and self.zJ is not None:
            raise ValueError("theta and zJ describe the same coupling between clusters. Keep one of them.")
        check_sites(self)
        check_bonds(self)
        for key, slot, role in slot_roles(self):
            if not isinstance(slot, str):
                with located(key):
                    check_range(slot, role)
        return self

    def _entry(self, key: str, site: int) -> Any:
        entries = getattr(self, key)
        return entries[site] if isinstance(entries, tuple) else entries

    def field_entries(self, site: int) -> dict[str, float | str | None]:
        return {"D": self._entry("D", site), "E": self._entry("E", site)} | (self._entry("stevens", site) or {})

    def parameter_uses(self) -> list[tuple[str, Role]]:
        return [(slot, role) for _, slot, role in slot_roles(self) if isinstance(slot, str)]

    @cached_property
    def couplings(self) -> dict[str, tuple[Bond, ...]]:
        return {name: _as_bonds(bonds) for name, bonds in self.exchange.items()}

    @cached_property
    def pair_terms(self) -> tuple[tuple[Interaction, tuple[Bond, ...]], ...]:
        return tuple((term, _as_bonds(term.bonds)) for term in self.interaction or ())

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        return tuple(
            Site(
                spin,
                self._entry("g", number),
                tuple(terms.field_terms(spin, self.field_entries(number))),
                self._entry("frame", number) or Frame(),
            )
            for number, spin in enumerate(self.spins)
        )

    @property
    def frames(self) -> list[Frame]:
        """The frame of each tensor, crystal field and vector, in the order of the sites and then of the bonds."""
        frames = []
        for site in self.sites:
            frames += [site.frame] if site.terms else []
            frames += [site.g.frame or site.frame] if isinstance(site.g, GTensor) else []
        return frames + [term.frame or Frame() for term, _ in self.pair_terms if term.J or term.dm]

    @property
    def is_isotropic(self) -> bool:
        """Whether no term singles out a direction."""
        return not self.frames

    @property
    def is_heisenberg(self) -> bool:
        """Whether there is only isotropic exchange and one g, so that one zero-field spectrum serves every field."""
        return self.is_isotropic and not self.pair_terms and not isinstance(self.g, tuple)

    @property
    def is_lattice(self) -> bool:
        groups = [*self.couplings.values(), *(bonds for _, bonds in self.pair_terms)]
        return any(any(bond.offset) for bonds in groups for bond in bonds)

    @property
    def kelvin_per_energy_unit(self) -> float:
        return KELVIN_PER_ENERGY_UNIT[self.energy_unit]

    @property
    def exchange_factor(self) -> float:
        """Turns a J or zJ of the fit file into the coefficient of Si.Sj, in kelvin."""
        return CONVENTION_FACTORS[self.convention or "+J"] * self.kelvin_per_energy_unit
