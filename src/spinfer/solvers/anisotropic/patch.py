"""A set of points that share their diagonalizations, and the refinement of its rules for each sample."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spinfer.solvers.anisotropic import rules
from spinfer.solvers.anisotropic.family import Family
from spinfer.solvers.anisotropic.hamiltonian import Coefficients
from spinfer.solvers.anisotropic.rules import TAIL, Directions, Interpolation
from spinfer.solvers.anisotropic.self_consistent import Cases, observe_self_consistent
from spinfer.solvers.anisotropic.shape import Shape
from spinfer.solvers.anisotropic.spectra import energy_averages, seconds_per_matrix
from spinfer.solvers.interface import Observable, Points
from spinfer.solvers.thermodynamics import observe
from spinfer.units import BOHR_MAGNETON_IN_KELVIN_PER_TESLA

ACCURACY = 1e-4
_ROUGHER = 200  # for a search, which also refines only once
_LONGEST_SERIES = 512  # in field or temperature. The rungs above it serve the one angle of an axial model.
_LADDER = np.array([3, 4, 5, 6, 8, 10, 12, 15, 19, 24, 30, 38, 48, 60, 76, 96, 128, 160, 200,
                    256, 320, 400, 512, 768, 1024, 1536, 2048, 3072])  # fmt: skip
_EXACT = 0  # the order of a rule that takes every wanted value as a node, or of an angle that symmetry removes
_NODE_REACH = 10  # Zeeman energy over kT for each order, so that a level crossing is within 16 kT of a node
_OVERHEAD = 5e-5  # seconds for each sample
_NUMBERS_PER_CHUNK = 2**17
# Each rule's allowance for its estimated error: field, temperature, theta, phi.
_ALLOWED = ACCURACY * np.array([0.6, 0.1, 0.25, 0.25])[:, None]


class Orders(NamedTuple):
    field: int
    temperature: int
    polar: int
    azimuthal: int


class Conditions(NamedTuple):
    """Where H is solved, and how the points follow from there."""

    field: np.ndarray  # with `temperature`: the two axes of a grid or, for a mean field, a list of pairs
    temperature: np.ndarray
    weights: np.ndarray | sparse.csr_array  # (points, nodes)
    tails: tuple[np.ndarray | sparse.csr_array | None, ...]  # (TAIL * points, nodes), in field and in temperature


class Batch(NamedTuple):
    coefficients: Coefficients
    mean_field: np.ndarray | None

    def rows(self, chosen: np.ndarray) -> Batch:
        return Batch(self.coefficients.rows(chosen), None if self.mean_field is None else self.mean_field[chosen])


class Sizes(NamedTuple):
    """What sets the first rules, before any sample is known."""

    zeeman: float  # K/T: the largest moment, roughly
    saturation: float
    mean_field: bool


class Patch:
    """Points of one observable and one direction. M/B comes from the slope of the free energy, unless zJ is present."""

    def __init__(self, points: Points, family: Family, shape: Shape, sizes: Sizes) -> None:
        self.points, self.family, self.shape, self.sizes = points, family, shape, sizes
        self.observable = Observable(points.observable[0])
        self.slope = self.observable is Observable.SUSCEPTIBILITY and not sizes.mean_field
        # C and the entropy vanish except where levels cross, so a rule that misses those places sees no error.
        self.peaked = self.observable is not Observable.SUSCEPTIBILITY
        self.powder = not points.direction[0].any() and not shape.spherical
        self.thermal_field = points.temperature.min() / sizes.zeeman
        # A slope needs some range of fields, even where only its limit at zero is wanted.
        self.reach = max(points.field.max(), 0.3 * self.thermal_field)
        self.distinct = len(np.unique(points.field)), len(np.unique(points.temperature))
        self.conditions, self.orders = lru_cache(32)(self._conditions), cache(self._orders)
        # A mean field that orders the sample leaves a jump in the integrand, which no affordable grid resolves.
        self.most_directions = 400 if sizes.mean_field else 40_000
        self.first, self.sees_all = self._first_orders()

    def _first_orders(self) -> tuple[Orders, bool]:
        """And whether they are fine enough to notice every peak."""
        sharpness = self.reach / self.thermal_field
        decades = math.log10(self.points.temperature.max() / self.points.temperature.min())
        polar = max(3 + (sharpness > 2), sharpness * self.peaked / _NODE_REACH) if self.powder else _EXACT
        azimuthal = _EXACT if self.shape.axial or not self.powder else 2 * polar / self.shape.fold
        field = max(2.0 + 1.6 * math.sqrt(sharpness), sharpness * self.peaked / _NODE_REACH)
        temperature = 3 + (5 if self.sizes.mean_field else 12) * decades
        wanted = np.array([field, temperature, polar, azimuthal])
        sees_all = polar <= _LADDER[-1]
        while self._count_directions(orders := self.orders(*_rungs(wanted).tolist())) > self.most_directions:
            wanted[2:], sees_all = 0.9 * wanted[2:], False
        return orders, sees_all

    def _orders(self, field: int, temperature: int, polar: int, azimuthal: int) -> Orders:
        """Where a series would need as many nodes as there are values, each value is solved for."""
        # Differences at weak fields would lose too many digits, so there a series comes first even if it costs more.
        direct = (
            max(2 * self.distinct[0], 6 * (self.reach < 2 * self.thermal_field)) if self.slope else self.distinct[0]
        )
        field *= field + 1 < direct and field < _LONGEST_SERIES
        temperature *= temperature + 1 < self.distinct[1] and temperature < _LONGEST_SERIES
        nodes = (field + 1 if field else self.distinct[0]) * (temperature + 1 if temperature else self.distinct[1])
        if self.sizes.mean_field and nodes >= len(self.points):
            field = temperature = _EXACT
        return Orders(field, temperature, polar, azimuthal)

    def _conditions(self, field_order: int, temperature_order: int) -> Conditions:
        field, temperature = self.points.field, self.points.temperature
        if self.sizes.mean_field and field_order == temperature_order == _EXACT:
            return Conditions(field, temperature, sparse.eye_array(len(field), format="csr"), (None, None))
        if field_order:
            across = rules.in_field(field, self.reach, 3 * self.thermal_field, field_order, self.slope)
        else:
            across = rules.by_differences(field, 0.002 * self.thermal_field) if self.slope else rules.at_each(field)
        along = (
            rules.in_temperature(temperature, temperature_order) if temperature_order else rules.at_each(temperature)
        )
        # chiT is flatter than chi, so that its series is as accurate at high temperature as at low.
        flatten = np.outer(1 / temperature, along.nodes) if self.observable is Observable.SUSCEPTIBILITY else 1
        by_temperature = along.weights * flatten
        tails = (
            _stacked([_product(by_temperature, row) for row in _tail_rows(across)]),
            _stacked([_product(row * flatten, across.weights) for row in _tail_rows(along)]),
        )
        nodes = across.nodes, along.nodes
        if self.sizes.mean_field:
            nodes = np.tile(across.nodes, len(along.nodes)), np.repeat(along.nodes, len(across.nodes))
        return Conditions(*nodes, _stacked([_product(by_temperature, across.weights)]), tails)

    def directions(self, orders: Orders) -> Directions:
        if self.powder:
            return rules.powder_grid(self.shape, orders.polar, orders.azimuthal)
        return Directions(
            self.points.direction[:1] if self.points.direction[0].any() else np.eye(3)[2:], np.ones((1, 1))
        )

    def seconds(self, rough: bool = False) -> float:
        conditions, states = self.conditions(*self.first[:2]), len(self.family.copies)
        each = seconds_per_matrix(self.family)
        each = 12 * each + 1e-6 if self.sizes.mean_field else each + 7e-10 * (states + 8) * len(conditions.temperature)
        angles = (1 if self.shape.axial else 2.2) if self.powder else 0.3
        refinement = 2 if rough else 2 * (1 + self.reach / self.thermal_field / 6) ** angles
        return _OVERHEAD + refinement * each * len(conditions.field) * len(self.directions(self.first).vectors)

    def __call__(self, batch: Batch, rough: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The values as (samples, points), and whether each sample reached the accuracy."""
        count = len(batch.coefficients.g)
        out, reached = np.empty((count, len(self.points))), np.full(count, self.sees_all)
        waiting: dict[Orders, list[int]] = defaultdict(list, {self.first: list(range(count))})
        while waiting:
            orders = min(waiting, key=lambda orders: (orders.polar, orders.azimuthal, orders.field or math.inf))
            for rows in self._chunks(np.array(waiting.pop(orders)), orders):
                out[rows], wanted = self.solve(batch.rows(rows), orders, _ROUGHER if rough else 1)
                short = np.greater(wanted.T, orders).any(axis=1) & (not rough or orders == self.first)
                for row, rungs in zip(rows[short], _rungs(wanted[:, short]).T.tolist(), strict=True):
                    finer = self.orders(*rungs)
                    if finer == orders or self._count_directions(finer) > self.most_directions:
                        reached[row] = False
                    else:
                        waiting[finer].append(row)
        return out, reached

    def _count_directions(self, orders: Orders) -> int:
        return max(orders.polar, 1) * max(orders.azimuthal * (2 - self.shape.mirror), 1)

    def _numbers_per_direction(self, conditions: Conditions) -> int:
        if self.sizes.mean_field:
            return len(conditions.field) * sum(block.operators[0].size for block in self.family.blocks) // 2
        return len(conditions.field) * (len(self.family.copies) + len(conditions.temperature))

    def _chunks(self, rows: np.ndarray, orders: Orders) -> Iterator[np.ndarray]:
        numbers = self._numbers_per_direction(self.conditions(*orders[:2])) * self._count_directions(orders)
        step = max(1, _NUMBERS_PER_CHUNK // (numbers + 4 * len(self.points)))
        return (rows[start : start + step] for start in range(0, len(rows), step))

    def solve(self, batch: Batch, orders: Orders, leniency: float = 1) -> tuple[np.ndarray, np.ndarray]:
        """The values by these rules, and the orders that each sample seems to need, as (rules, samples)."""
        conditions, directions = self.conditions(*orders[:2]), self.directions(orders)
        count, columns = len(batch.coefficients.g), directions.weights.shape[1]
        averaged = np.zeros((columns, conditions.weights.shape[1], count))
        step = max(1, 2 * _NUMBERS_PER_CHUNK // (count * self._numbers_per_direction(conditions)))
        for start in range(0, len(directions.vectors), step):
            vectors, weights = (part[start : start + step] for part in directions)
            if not self.powder:  # a crystal's direction is given in the molecule's frame
                vectors = self.shape.turned(vectors @ batch.coefficients.axes)
            found = self._at_nodes(batch, conditions, vectors)
            averaged += (weights.T @ found.reshape(-1, len(weights)).T).reshape(averaged.shape)
        value = conditions.weights @ averaged[0]
        sharpness = 1 / self._scale(value)

        def largest(tails: np.ndarray) -> np.ndarray:
            return (abs(tails.reshape(-1, TAIL, *value.shape)) * sharpness).max(axis=(0, 2))

        tails = [None if tail is None else tail @ averaged[0] for tail in conditions.tails]
        for part in (averaged[1 : 1 + TAIL], averaged[1 + TAIL :]):
            tails.append(np.array([conditions.weights @ row for row in part]) if len(part) else None)
        wanted = np.repeat(np.array(orders, dtype=float)[:, None], count, axis=1)
        for axis, (order, tail) in enumerate(zip(orders, tails, strict=True)):
            if tail is not None:
                wanted[axis] = _needed_order(largest(tail), order, leniency * _ALLOWED[axis], quadrature=axis > 1)
        return np.maximum(value.T, 0), wanted

    def _scale(self, value: np.ndarray) -> np.ndarray:
        """What errors are measured against: the value itself, or a share of its curve's largest."""
        value = abs(value)
        if self.observable is not Observable.SUSCEPTIBILITY:
            return np.maximum(value.max(axis=0, keepdims=True), 1e-3)
        field, temperature = self.points.field[:, None] + 1e-9, self.points.temperature[:, None]
        top = np.minimum((value * field).max(axis=0) / field, (value * temperature).max(axis=0) / temperature)
        return np.maximum(np.maximum(value, 0.8 * top), 1e-5)

    def _at_nodes(self, batch: Batch, conditions: Conditions, vectors: np.ndarray) -> np.ndarray:
        """The free energy or the observable, with samples and directions as the last two axes."""
        zero_field, moment = self.family.zero_field(batch.coefficients), self.family.moment(batch.coefficients, vectors)
        if batch.mean_field is not None:
            node, sample, direction = np.indices((len(conditions.field), *moment.shape[:2])).reshape(3, -1)
            at = conditions.field[node], conditions.temperature[node]
            cases = Cases(zero_field[sample], moment[sample, direction], *at, batch.mean_field[sample])
            return observe_self_consistent(self.family, cases, self.observable, self.sizes.saturation)
        averages = energy_averages(self.family, zero_field, moment, *conditions[:2], heat=not self.slope)
        temperature = conditions.temperature[:, None, None, None]
        if self.slope:
            return (averages.ground - temperature * averages.log_partition) / BOHR_MAGNETON_IN_KELVIN_PER_TESLA
        return observe(lambda _: averages, self.observable, temperature, np.zeros(1), np.ones(1))


def _rungs(wanted: np.ndarray) -> np.ndarray:
    """Orders are rounded up to a few sizes, so that samples can share their rules."""
    return _LADDER[np.searchsorted(_LADDER[:-1], wanted)] * (wanted != _EXACT)


def _needed_order(tail: np.ndarray, order: int, allowed: np.ndarray, quadrature: bool) -> np.ndarray:
    error, rate = (rules.quadrature_error if quadrature else rules.interpolation_error)(tail, order)
    with np.errstate(divide="ignore", invalid="ignore"):
        more = np.log(error / allowed) / np.maximum(rate, 0.03)
    # NaN, where a mean field has no answer, leads to rules that take each point alone.
    unknown = order if quadrature else math.inf
    return np.where(np.isnan(error), unknown, order + np.clip(1.15 * more, 0, 1.5 * order))


def _tail_rows(rule: Interpolation) -> list[np.ndarray]:
    return [] if rule.tail is None or rule.gain is None else [np.outer(rule.gain, row) for row in rule.tail]


def _product(by_temperature: np.ndarray, by_field: np.ndarray) -> sparse.csr_array:
    """For each point, the products of its weights in temperature and in field."""
    first, second = sparse.csr_array(by_temperature), sparse.csr_array(by_field)
    left = sparse.kron(first, np.ones((1, second.shape[1])), format="csr")
    return sparse.csr_array(left.multiply(sparse.kron(np.ones((1, first.shape[1])), second, format="csr")))


def _stacked(parts: list[sparse.csr_array]) -> np.ndarray | sparse.csr_array | None:
    if not parts:
        return None
    matrix = sparse.vstack(parts, format="csr")
    return matrix.toarray() if matrix.nnz > 0.1 * math.prod(matrix.shape) else matrix
