"""A periodic arrangement of atoms, whose sites may be shared or partly empty."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from math import gcd

import gemmi
import numpy as np
from numpy.typing import ArrayLike

from spinfer.errors import InputError

ACTINIDES = ("Ac", "Th", "Pa", "U", "Np", "Pu", "Am", "Cm", "Bk", "Cf", "Es", "Fm", "Md", "No", "Lr")

# What a site holds: (element, occupancy) pairs, the most abundant first.
Site = tuple[tuple[str, float], ...]

# Pettifor's chemical scale, which puts the elements of a formula in their customary order.
_FORMULA_ORDER = (
    "He Ne Ar Kr Xe Rn Fr Cs Rb K Na Li Ra Ba Sr Ca Yb Eu Y Sc Lu Tm Er Ho Dy Tb Gd Sm Pm Nd Pr Ce La Lr No Md Fm Es "
    "Cf Bk Cm Am Pu Np U Pa Th Ac Zr Hf Ti Nb Ta V Mo W Cr Tc Re Mn Fe Os Ru Co Ir Rh Ni Pt Pd Au Ag Cu Mg Hg Cd Zn "
    "Be Tl In Al Ga Pb Sn Ge Si B Bi Sb As P Po Te Se S C H At I Br Cl N O F"
)
_FORMULA_RANK = {symbol: rank for rank, symbol in enumerate(_FORMULA_ORDER.split())}


@cache
def element(symbol: str) -> gemmi.Element:
    """An element's constants: `atomic_number`, `weight`, `covalent_r`, `is_metal`."""
    found = gemmi.Element(symbol)
    if found.atomic_number == 0 or found.name != symbol:
        raise InputError(f"{symbol!r} is not an element. Write its symbol, such as U or Cu.")
    return found


def make_site(occupancies: str | Mapping[str, float]) -> Site:
    if isinstance(occupancies, str):
        return ((str(occupancies), 1.0),)
    return tuple(sorted(occupancies.items(), key=lambda pair: (-pair[1], pair[0])))


def wrapped(positions: np.ndarray) -> np.ndarray:
    """Fractional coordinates moved into [0, 1)."""
    return np.maximum(positions - np.floor(positions + 1e-9), 0.0)


def write_formula(composition: Mapping[str, float]) -> str:
    counts = {symbol: f"{round(count, 3):g}" for symbol, count in composition.items()}
    ordered = sorted(counts, key=lambda symbol: _FORMULA_RANK.get(symbol, -1))
    return "".join(symbol + (counts[symbol] if counts[symbol] != "1" else "") for symbol in ordered)


@dataclass(frozen=True, eq=False)
class Structure:
    """One unit cell. Build it with `read_structure` or `Structure.from_arrays`."""

    lattice: np.ndarray  # (3, 3): the cell's vectors as rows, in angstrom
    positions: np.ndarray  # (sites, 3): fractional, in [0, 1)
    sites: tuple[Site, ...]
    labels: tuple[str, ...]
    notes: tuple[str, ...] = ()  # where the file contradicts itself
    is_suspect: bool = False  # it does so badly enough that this may be another compound than the file is about
    # The file's formula, hydrogen included, and its Z. They describe this cell, so other cells do not inherit them.
    stated_formula: tuple[tuple[str, float], ...] = ()
    stated_units: float | None = None
    stated_charges: tuple[tuple[str, int], ...] = ()  # by label, where the atom's type is an ion such as Cu2+

    @classmethod
    def from_arrays(
        cls,
        lattice: ArrayLike,
        positions: ArrayLike,
        species: Iterable[str | Mapping[str, float]],
        labels: Sequence[str] | None = None,
    ) -> Structure:
        """`species` gives each site as a symbol, or as occupancies such as {"N": 0.9, "C": 0.1}."""
        vectors, fractions = np.array(lattice, dtype=float), np.array(positions, dtype=float)
        sites = tuple(map(make_site, species))
        check_lattice(vectors)
        if not sites or fractions.shape != (len(sites), 3) or not np.isfinite(fractions).all():
            raise InputError("a structure needs at least one atom, and three finite coordinates for each.")
        for symbol in {symbol for site in sites for symbol, _ in site}:
            element(symbol)
        return cls(vectors, wrapped(fractions), sites, tuple(labels or (site[0][0] for site in sites)))

    def __len__(self) -> int:
        return len(self.sites)

    @cached_property
    def elements(self) -> tuple[str, ...]:
        """The most abundant element of each site."""
        return tuple(site[0][0] for site in self.sites)

    @cached_property
    def composition(self) -> dict[str, float]:
        """Atoms of each element in the cell, weighted by occupancy."""
        counts: dict[str, float] = {}
        for site in self.sites:
            for symbol, occupancy in site:
                counts[symbol] = counts.get(symbol, 0.0) + occupancy
        return counts

    @cached_property
    def occupancy(self) -> np.ndarray:
        """(sites, elements): the occupancies, with the columns in the order of `composition`."""
        columns = {symbol: column for column, symbol in enumerate(self.composition)}
        table = np.zeros((len(self), len(columns)))
        for row, site in enumerate(self.sites):
            for symbol, occupancy in site:
                table[row, columns[symbol]] = occupancy
        return table

    @property
    def is_ordered(self) -> bool:
        return all(site[0][1] == 1.0 for site in self.sites)

    @property
    def volume(self) -> float:
        return abs(float(np.linalg.det(self.lattice)))

    @property
    def cell_parameters(self) -> tuple[float, ...]:
        """a, b, c in angstrom and alpha, beta, gamma in degrees."""
        lengths = np.linalg.norm(self.lattice, axis=1)
        cosines = (self.lattice @ self.lattice.T / np.outer(lengths, lengths))[[1, 0, 0], [2, 2, 1]]
        return (*lengths.tolist(), *np.degrees(np.arccos(cosines)).tolist())

    @cached_property
    def formula_units(self) -> int:
        """How many times the cell holds `formula`."""
        # Counting sites rather than atoms keeps UN0.9C0.1 from becoming U10N9C.
        kinds = [site if len(site) > 1 or site[0][1] < 1 else site[0][0] for site in self.sites]
        return gcd(*(kinds.count(kind) for kind in set(kinds)))

    @property
    def formula(self) -> str:
        return write_formula({symbol: count / self.formula_units for symbol, count in self.composition.items()})

    @property
    def molar_mass(self) -> float:
        """g/mol of `formula`."""
        return sum(element(symbol).weight * count for symbol, count in self.composition.items()) / self.formula_units

    def sites_of(self, symbols: Iterable[str]) -> np.ndarray:
        """The indices of the sites that hold any of these elements."""
        wanted = set(symbols)
        return np.flatnonzero([any(symbol in wanted for symbol, _ in site) for site in self.sites])

    def scaled(self, factor: float) -> Structure:
        """The same crystal with every length multiplied by `factor`."""
        return replace(self, lattice=self.lattice * factor)

    def rearranged(self, lattice: np.ndarray, positions: np.ndarray, origins: Iterable[int]) -> Structure:
        """Another cell, whose sites are copies of the sites `origins` of this one."""
        indices = list(origins)
        sites, labels = tuple(self.sites[i] for i in indices), tuple(self.labels[i] for i in indices)
        return Structure(lattice, wrapped(positions), sites, labels, self.notes, self.is_suspect)

    def supercell(self, matrix: ArrayLike) -> Structure:
        """The cell with vectors `matrix @ lattice`; three integers stand for a diagonal matrix."""
        multiples = np.array(matrix, dtype=int)
        multiples = np.diag(multiples) if multiples.ndim == 1 else multiples
        corners = np.array(list(product((0, 1), repeat=3))) @ multiples
        cells = np.array(list(product(*map(range, corners.min(axis=0), corners.max(axis=0) + 1, strict=True))))
        inverse = np.linalg.inv(multiples)
        cells = cells[(np.floor(cells @ inverse + 1e-9) == 0).all(axis=1)]
        positions = (self.positions[:, None] + cells).reshape(-1, 3) @ inverse
        return self.rearranged(multiples @ self.lattice, positions, np.repeat(np.arange(len(self)), len(cells)))


def check_lattice(lattice: np.ndarray) -> None:
    if lattice.shape != (3, 3) or not np.isfinite(lattice).all():
        raise InputError("the cell's lengths and angles do not describe a cell. Check them.")
    lengths = np.linalg.norm(lattice, axis=1)
    if lengths.min() < 1 or lengths.max() > 1e4:
        raise InputError(f"the cell's edges run from {lengths.min():g} to {lengths.max():g}. Give them in angstrom.")
    if abs(np.linalg.det(lattice)) < 1e-4 * lengths.prod():
        raise InputError("the cell is flat: its volume is zero. Check its angles.")
