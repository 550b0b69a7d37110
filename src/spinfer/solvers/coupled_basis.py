"""Spin operators in the basis of sequentially coupled spins, from 6j symbols.

The formulas are 7.1.6 to 7.1.8 and table 5 of Edmonds, Angular Momentum in Quantum Mechanics. Every spin here is
doubled, so that it is a whole number.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

Spins = np.ndarray | int
_CHANGES = np.array([-2, 0, 2])  # what a vector operator can do to a spin


def multiplet_counts(doubled_spins: Sequence[int]) -> dict[int, int]:
    """How many multiplets each doubled total spin has."""
    counts = Counter({0: 1})
    for spin in doubled_spins:
        previous, counts = counts, Counter()
        for total, count in previous.items():
            for coupled in range(abs(total - spin), total + spin + 1, 2):
                counts[coupled] += count
    return dict(sorted(counts.items()))


class Elements(NamedTuple):
    """A sparse matrix. Elements at the same place add up."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    def among(self, rows: np.ndarray, columns: np.ndarray) -> Elements:
        """The part within two masks, numbered anew."""
        inside = rows[self.rows] & columns[self.columns]
        row_number, column_number = rows.cumsum() - 1, columns.cumsum() - 1
        return Elements(row_number[self.rows[inside]], column_number[self.columns[inside]], self.values[inside])

    def by_label(self, label: np.ndarray) -> Callable[[int], Elements]:
        """The diagonal block of the states with each label, numbered anew."""
        states = np.argsort(label, kind="stable")
        number = np.empty_like(states)
        number[states] = np.arange(len(states)) - np.searchsorted(label[states], label[states])
        inside = np.flatnonzero(label[self.rows] == label[self.columns])
        inside = inside[np.argsort(label[self.rows[inside]], kind="stable")]
        labels = label[self.rows[inside]]

        def block(wanted: int) -> Elements:
            chosen = inside[slice(*labels.searchsorted(np.array([wanted, wanted + 1], dtype=label.dtype)))]
            return Elements(number[self.rows[chosen]], number[self.columns[chosen]], self.values[chosen])

        return block

    def dense(self, height: int, width: int) -> np.ndarray:
        flat = np.bincount(self.rows * width + self.columns, self.values, height * width)
        return flat.astype(float, copy=False).reshape(height, width)


class _Stage:
    """The multiplets after one more unit is coupled on: each has a parent, the unit's own spin and a total spin."""

    def __init__(self, before: np.ndarray, own_spins: np.ndarray) -> None:
        self.before, self.reach = before, int(own_spins[-1])
        own, earlier = own_spins[:, None], before[:, None, None]
        totals = earlier + np.arange(-self.reach, self.reach + 1, 2)
        self.parent, choice, step = np.nonzero((totals >= abs(earlier - own)) & (totals <= earlier + own))
        self.own, self.total = own_spins[choice], totals[self.parent, 0, step]
        self.first_child = np.searchsorted(self.parent, np.arange(len(before) + 1))
        # The margins let a look-up step outside the allowed spins.
        self._index = np.full((len(before), len(own_spins) + 2, self.reach + 5), -1)
        self._index[self.parent, choice + 1, step + 2] = np.arange(len(step))
        self._lowest = int(own_spins[0])

    def descend(self, elements: Elements, *, own_changes: bool, total_changes: bool) -> Elements:
        """Repeat each element for every pair of children whose spins differ as allowed."""
        counts = np.diff(self.first_child)[elements.rows]
        source = np.repeat(np.arange(len(counts)), counts)
        rows = np.arange(len(source)) + (self.first_child[elements.rows] - counts.cumsum() + counts)[source]
        parents = elements.columns[source][:, None, None]
        own = self.own[rows][:, None, None] + (_CHANGES[:, None] if own_changes else 0)
        total = self.total[rows][:, None, None] + (_CHANGES if total_changes else 0)
        step = (total - self.before[parents] + self.reach) // 2 + 2
        columns = self._index[parents, (own - self._lowest) // 2 + 1, step]
        found = np.nonzero(columns >= 0)
        return Elements(rows[found[0]], columns[found], elements.values[source[found[0]]])

    def spins(self, multiplets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.before[self.parent[multiplets]], self.own[multiplets], self.total[multiplets]


class CoupledBasis:
    """A multiplet is a path: the total spin of no unit, of the first, of the first two, and so on.

    A unit is one site, or two equal spins that are coupled to each other first. Swapping the sites of every such pair
    then only multiplies a multiplet by its `parity`. By default the units are the sites, in order.
    """

    def __init__(self, doubled_spins: Sequence[int], units: Sequence[Sequence[int]] | None = None) -> None:
        self.spins = tuple(doubled_spins)
        self._units = units or [(site,) for site in range(len(self.spins))]
        self._unit_of = {site: place for place, unit in enumerate(self._units) for site in unit}
        self._stages: list[_Stage] = []
        self._vectors: dict[tuple[int, int], Elements] = {}
        paths, self.parity = np.zeros((1, 1), dtype=np.int64), np.ones(1, dtype=np.int64)
        for unit in self._units:
            top = sum(self.spins[site] for site in unit)
            stage = _Stage(paths[:, -1], np.arange(0 if len(unit) == 2 else top, top + 1, 2))
            paths = np.column_stack([paths[stage.parent], stage.total])
            self.parity = self.parity[stage.parent] * _sign(top - stage.own)
            self._stages.append(stage)
        self.total = paths[:, -1]
        self.paths = {int(total): paths[self.total == total] for total in np.unique(self.total)}

    def exchange(self, pairs: Iterable[Sequence[int]], total: int) -> np.ndarray:
        """The sum of Si.Sj over the pairs, among the multiplets of one total spin."""
        return self._dense(self.sparse_exchange(pairs), total, total)

    def reduced_spin(self, site: int, left_total: int, right_total: int) -> np.ndarray:
        """The reduced matrix elements (S'||Si||S), with (s||s||s) = sqrt(s (s + 1) (2s + 1))."""
        return self._dense(self._vector(site, len(self._units) - 1), left_total, right_total)

    def sparse_exchange(self, pairs: Iterable[Sequence[int]]) -> Elements:
        """The sum of Si.Sj over the pairs, among all multiplets, numbered as `total` and `parity` are."""
        ordered = [sorted(pair, key=self._unit_of.__getitem__) for pair in pairs]
        elements = Elements(np.zeros(0, dtype=int), np.zeros(0, dtype=int), np.zeros(0))
        for place, stage in enumerate(self._stages):
            terms = [self._bond(first, second) for first, second in ordered if self._unit_of[second] == place]
            if len(elements.rows):
                terms.append(stage.descend(elements, own_changes=False, total_changes=False))
            if terms:
                elements = Elements(*map(np.concatenate, zip(*terms, strict=True)))
        return elements

    def _dense(self, elements: Elements, left: int, right: int) -> np.ndarray:
        return elements.among(self.total == left, self.total == right).dense(
            *(len(self.paths[s]) for s in (left, right))
        )

    def _bond(self, first: int, second: int) -> Elements:
        """Si.Sj at the stage that adds the second site."""
        place = self._unit_of[second]
        stage = self._stages[place]
        if self._unit_of[first] == place:
            every, spin = np.arange(len(stage.own)), self.spins[first]
            return Elements(every, every, (stage.own * (stage.own + 2) - 2 * spin * (spin + 2)) / 8)
        paired = len(self._units[place]) == 2
        rows, columns, values = stage.descend(self._vector(first, place - 1), own_changes=paired, total_changes=False)
        (left_before, left_own, total), (right_before, right_own, _) = stage.spins(rows), stage.spins(columns)
        symbol = _six_j(total, left_own, left_before, right_before, right_own)
        values *= _sign(right_before + left_own + total) * symbol * self._in_unit(second, left_own, right_own)
        return _without_zeros(rows, columns, values)

    def _vector(self, site: int, place: int) -> Elements:
        """The reduced elements of one site's spin, once the units up to `place` are coupled."""
        if (site, place) not in self._vectors:
            stage, added_here = self._stages[place], self._unit_of[site] == place
            every = np.arange(len(stage.before))
            source = Elements(every, every, np.ones(len(every))) if added_here else self._vector(site, place - 1)
            paired = added_here and len(self._units[place]) == 2
            rows, columns, values = stage.descend(source, own_changes=paired, total_changes=True)
            (left_before, left_own, left), (right_before, right_own, right) = stage.spins(rows), stage.spins(columns)
            if added_here:
                values *= _on_second(left_before, left_own, right_own, left, right)
                values *= self._in_unit(site, left_own, right_own)
            else:
                values *= _on_first(left_own, left_before, right_before, left, right)
            self._vectors[site, place] = _without_zeros(rows, columns, values)
        return self._vectors[site, place]

    def _in_unit(self, site: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The site's reduced elements between two spins of its unit."""
        spin, unit = self.spins[site], self._units[self._unit_of[site]]
        alone = np.sqrt(spin * (spin + 2) * (spin + 1)) / 2
        if len(unit) == 1:
            return alone
        return alone * (_on_first if site == unit[0] else _on_second)(spin, spin, spin, left, right)


def _without_zeros(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> Elements:
    kept = values != 0
    return Elements(rows[kept], columns[kept], values[kept])


def _sign(doubled: Spins) -> Spins:
    return 1 - (doubled & 2)


def _on_first(second: Spins, left_first: Spins, right_first: Spins, left: Spins, right: Spins) -> np.ndarray:
    """What coupling to a second spin does to a reduced element of the first."""
    symbol = _six_j(second, left_first, left, right, right_first)
    return _sign(left_first + second + right + 2) * np.sqrt((left + 1) * (right + 1)) * symbol


def _on_second(first: Spins, left_second: Spins, right_second: Spins, left: Spins, right: Spins) -> np.ndarray:
    symbol = _six_j(first, left_second, left, right, right_second)
    return _sign(first + right_second + left + 2) * np.sqrt((left + 1) * (right + 1)) * symbol


def _six_j(a: Spins, b: Spins, c: Spins, other_c: Spins, other_b: Spins) -> np.ndarray:
    """{a b c; 1 c' b'}, where (a, b, c) and (a, b', c') are triangles, and b' - b and c' - c are -1, 0 or 1."""
    b_step, c_step = other_b - b, other_c - c
    b, c = np.maximum(b, other_b), np.maximum(c, other_c)
    s = (a + b + c) // 2
    both = np.where(
        b_step == c_step, s * (s + 1) * (s - a - 1) * (s - a), (s - b) * (s - b + 1) * (s - c) * (s - c + 1)
    )
    one = 2 * (s + 1) * (s - a) * np.where(b_step == 0, (s - b) * (s - c + 1), (s - c) * (s - b + 1))
    neither = (a * (a + 2) - b * (b + 2) - c * (c + 2)) / 2
    size = np.sqrt(abs(np.where(b_step * c_step != 0, both, one)))
    size = np.where((b_step == 0) & (c_step == 0), neither, np.where(b_step * c_step < 0, -size, size))
    norm = b * (b + 1.0) * np.where(b_step == 0, b + 2, b - 1) * c * (c + 1) * np.where(c_step == 0, c + 2, c - 1)
    return _sign(2 * s) * size / np.sqrt(np.maximum(norm, 1))
