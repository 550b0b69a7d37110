"""A model, its parameters and the measurements: everything that a fit starts from."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spinfer.errors import InputError, did_you_mean, located
from spinfer.measurements.curve import ARBITRARY_UNIT, Curve
from spinfer.model.parameters import Parameters, check_range
from spinfer.model.priors import Normal, Uniform, Wide
from spinfer.model.slots import Role, Values
from spinfer.model.spin_model import SpinModel
from spinfer.problem.forms import is_susceptibility, to_molar
from spinfer.problem.forward import Forward
from spinfer.problem.labellings import Labellings
from spinfer.problem.validation import validate
from spinfer.solvers.choose import choose_solver

MAX_CURVES = 500
_RESERVED_NAMES = ("chain", "draw")  # the axes of posterior.nc


class Problem:
    """`model` and `parameters` take the keys of the fit file's tables. `data` holds curves, or a list per file."""

    def __init__(
        self,
        model: SpinModel | Mapping[str, Any],
        data: Sequence[Curve | Sequence[Curve]] = (),
        parameters: Mapping[str, Any] | None = None,
        title: str = "",
    ) -> None:
        self.title = title
        self.files: tuple[Path, ...] = ()  # what it was read from
        self.model = validate(SpinModel, model, "model")
        self.solver = choose_solver(self.model)
        files = [[entry] if isinstance(entry, Curve) else list(entry) for entry in data]
        self.curves = _with_distinct_names([curve for curves in files for curve in curves])
        self.file_of_curve = [index for index, curves in enumerate(files) for _ in curves]
        _check_curves(self.model, self.curves)
        self.parameters = Parameters([*self.model.parameter_uses(), *_data_uses(self.curves)], parameters or {})
        for name in _RESERVED_NAMES:
            if name in self.parameters.names:
                raise InputError(f"A parameter cannot be called {name}. Choose another name, such as J_{name}.")

    def with_data(self, data: Sequence[Curve | Sequence[Curve]]) -> Problem:
        """The same model and priors on other curves."""
        curves = [curve for entry in data for curve in ([entry] if isinstance(entry, Curve) else entry)]
        dropped = {name for name, _ in _data_uses(self.curves)} - {name for name, _ in _data_uses(curves)}
        table = {name: entry for name, entry in self.parameters.table().items() if name not in dropped}
        problem = Problem(self.model, data, table, self.title)
        problem.solver, problem.files = self.solver, self.files
        problem.parameters.defaulted = self.parameters.defaulted
        return problem

    def forward(self, curves: Sequence[Curve]) -> Forward:
        """The model on the points of any curves."""
        _check_curves(self.model, curves)
        return Forward(self.model, self.solver, curves)

    def values(self, given: Mapping[str, ArrayLike]) -> Values:
        """All values of a batch, from the numbers or equally long arrays that a user gives."""
        parameters = self.parameters
        for name in given:
            if name not in parameters.names:
                raise InputError(f"{name} is not a parameter of this model. {did_you_mean(name, parameters.names)}")
        if missing := [name for name in parameters.free if name not in given]:
            raise InputError(f"No value for {', '.join(missing)}. Give one for each parameter that is not fixed.")
        try:
            columns = np.broadcast_arrays(*(np.asarray(value, dtype=float) for value in given.values()), [0.0])
            table = np.array(columns).reshape(len(columns), *columns[0].shape[:1])[:-1]
            extremes = np.array([table.min(axis=1), table.max(axis=1)]).T.tolist()
        except ValueError, TypeError:
            raise InputError("Give each parameter one number, or one-dimensional arrays of equal length.") from None
        for name, ends in zip(given, extremes, strict=True):
            with located(name):
                for end in ends:
                    check_range(end, parameters.roles.get(name))
        return parameters.complete(dict(zip(given, table, strict=True)), table.shape[1])

    def simulate(self, /, **values: ArrayLike) -> np.ndarray:
        """The model at the data's points, in file order and in the data's units.

        Numbers give an array (points,), and arrays of n values give (n, points).
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            curves = self._on_data(self.values(values))[:, self.file_order]
        return curves if any(np.ndim(value) for value in values.values()) else curves[0]

    def why_not_valid(self, /, **values: ArrayLike) -> str:
        """Where the solver's method fails (NaN from `simulate`) or misses its accuracy, the reason; else nothing."""
        estimate = self._on_data.sample.evaluator.estimate(self.values(values))
        return "" if estimate.valid.all() else estimate.reason

    @cached_property
    def labellings(self) -> Labellings:
        return Labellings(self.model, self.parameters, self.curves)

    @cached_property
    def _on_data(self) -> Forward:
        if not self.curves:
            raise InputError("There are no points to simulate on. Add data, or use `with_data` and `make_curve`.")
        return self.forward(self.curves)

    @cached_property
    def file_order(self) -> np.ndarray | slice:
        """Sorts the points of all curves, side by side, into the order of their files."""
        files = np.repeat(self.file_of_curve, [len(curve.rows) for curve in self.curves])
        order = np.lexsort([np.concatenate([curve.rows for curve in self.curves]), files])
        return order if (np.diff(order) < 0).any() else slice(None)

    def __getstate__(self) -> dict[str, Any]:
        """What another process gets. It sets up a solver of its own, whose matrices could fill gigabytes."""
        state = {name: value for name, value in vars(self).items() if name not in ("solver", "_on_data", "file_order")}
        return state | {"guiding": self.solver.guiding, "stage": len(self.solver.stages()) - 1}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.solver = choose_solver(state["model"]).stages()[state.pop("stage")]
        self.solver.guiding = state.pop("guiding")
        vars(self).update(state)

    def __repr__(self) -> str:
        free = ", ".join(self.parameters.free) or "none"
        return f"<Problem {self.title!r}: {len(self.model.spins)} spins, {len(self.curves)} curves, free: {free}>"


def _with_distinct_names(curves: Sequence[Curve]) -> tuple[Curve, ...]:
    seen: Counter[str] = Counter()
    named = []
    for curve in curves:
        seen[curve.name] += 1
        named.append(curve if seen[curve.name] == 1 else replace(curve, name=f"{curve.name} ({seen[curve.name]})"))
    return tuple(named)


def _check_curves(model: SpinModel, curves: Sequence[Curve]) -> None:
    if len(curves) > MAX_CURVES:
        raise InputError(f"There are {len(curves)} curves, and the limit is {MAX_CURVES}. Choose among them with scan.")
    for curve in curves:
        if model.theta is not None and not is_susceptibility(curve):
            raise InputError(
                f"theta is defined for susceptibility only, but {curve.name} holds {curve.quantity}. "
                "Use zJ in its place, which holds for every quantity."
            )


def _data_uses(curves: Sequence[Curve]) -> Iterator[tuple[str, Role]]:
    for curve in curves:
        if isinstance(curve.scale, str):
            yield curve.scale, Role("scale", "", _default_scale(curve), 0, advice="A scale is a positive factor.")
        for term in curve.terms:
            yield term.parameter, Role(f"background of {curve.name}", term.unit, Uniform(*term.default_range))


def _default_scale(curve: Curve) -> Normal | Wide:
    if curve.unit != ARBITRARY_UNIT:
        return Normal(1, 0.02, min=0)  # a weighing error
    # M, chiT and C of a mole are within a few decades of one.
    molar = to_molar(curve, curve.values) * (curve.temperature if is_susceptibility(curve) else 1)
    size = float(f"{abs(molar).max():.1g}") or 1.0
    return Wide(size / 300, size * 300, knee=size / 300)
