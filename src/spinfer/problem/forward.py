"""Predicted curves: the solver's observables, the corrections, and each curve's own form and unit.

M = [(1 - rho) f M_cluster + rho count M_free] / n + tip H, where f = T / (T - theta) and n is `formula_units`.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np

from spinfer.measurements.curve import Curve
from spinfer.model.slots import Values, resolve
from spinfer.model.spin_model import SpinModel
from spinfer.problem.forms import from_linear, linear_factor
from spinfer.solvers.interface import Evaluator, Observable, Points, Solver
from spinfer.solvers.isotropic import IsotropicSolver
from spinfer.units import GAS_CONSTANT, MOLAR_CHI_PER_MOMENT_SLOPE


class Sample:
    """The observables of the whole sample at fixed points, times `factor`: per formula unit, in the solver's units."""

    def __init__(self, model: SpinModel, solver: Solver, points: Points, factor: np.ndarray | float = 1.0) -> None:
        self.model, self.points = model, points
        self.evaluator = solver.prepare(points)
        self._factor = factor / model.formula_units
        self._magnetic = points.observable == Observable.SUSCEPTIBILITY
        if model.impurity:
            free_spin = SpinModel(energy_unit="K", spins=(model.impurity.spin,), g=model.impurity.g)
            self._impurity = IsotropicSolver(free_spin).prepare(points)

    def __call__(self, values: Values) -> np.ndarray:
        model, temperature = self.model, self.points.temperature
        total = self.evaluator(values)
        if model.theta is not None:
            above = temperature - resolve(model.theta, values)[:, None] * self._magnetic
            total *= temperature / np.where(above > 0, above, np.nan)
        if model.impurity:
            count = model.impurity.count or len(model.spins)
            total += resolve(model.impurity.fraction, values)[:, None] * (count * self._impurity(values) - total)
        if model.tip is not None:
            per_tip = self._magnetic * (model.formula_units / MOLAR_CHI_PER_MOMENT_SLOPE)
            total += resolve(model.tip, values)[:, None] * per_tip
        total *= self._factor
        return total


class Forward:
    """The model on the points of some curves, side by side as (samples, points)."""

    def __init__(self, model: SpinModel, solver: Solver, curves: Sequence[Curve]) -> None:
        self.curves = tuple(curves)
        ends = np.cumsum([len(curve.values) for curve in curves])
        self.columns = [slice(end - len(curve.values), end) for curve, end in zip(curves, ends, strict=True)]
        factor = np.concatenate([_molar_factor(curve) * linear_factor(curve) for curve in curves])
        self.sample = Sample(model, solver, points_of(curves), factor)
        self.seconds = self.sample.evaluator.seconds + 2e-9 * ends[-1]

    def __call__(self, values: Values) -> np.ndarray:
        impossible = np.isnan(sum(values.values()))
        if impossible.any():  # solvers need not cope with NaN
            values = {name: np.nan_to_num(column) for name, column in values.items()}
        total = self.sample(values)
        total[impossible] = np.nan
        for curve, columns in zip(self.curves, self.columns, strict=True):
            part = total[:, columns]
            if curve.scale is not None:
                part *= resolve(curve.scale, values)[:, None]
            for term in curve.terms:
                part += values[term.parameter][:, None] * (term.shape * linear_factor(curve))
            if curve.quantity in ("1/chi", "mu_eff"):
                part[:] = from_linear(curve, part)
        return total

    def with_evaluator(self, evaluator: Evaluator) -> Forward:
        forward = copy(self)
        forward.sample = copy(self.sample)
        forward.sample.evaluator = evaluator
        return forward

    def each(self, values: Values) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            total = self(values)
        return [total[:, columns] for columns in self.columns]


def points_of(curves: Sequence[Curve]) -> Points:
    lengths = [len(curve.values) for curve in curves]
    observables = [Observable.HEAT_CAPACITY if curve.quantity == "C" else Observable.SUSCEPTIBILITY for curve in curves]
    directions = np.array([curve.direction or (0, 0, 0) for curve in curves], dtype=float)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True).clip(1e-300)
    return Points(
        np.concatenate([curve.temperature for curve in curves]),
        abs(np.concatenate([curve.field for curve in curves])),
        np.repeat(observables, lengths),
        np.repeat(directions, lengths, axis=0),
    )


def _molar_factor(curve: Curve) -> np.ndarray | float:
    return {"M": curve.field, "C": GAS_CONSTANT}.get(curve.quantity, MOLAR_CHI_PER_MOMENT_SLOPE)  # type: ignore[return-value]
