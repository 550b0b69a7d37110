"""What every solver offers. Observables are per cluster, in kelvin, tesla, Bohr magnetons and k_B."""

from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from enum import IntEnum

import numpy as np

from spinfer.model.slots import Values


class Observable(IntEnum):
    SUSCEPTIBILITY = 0  # M/B along the field, and its limit where B = 0
    HEAT_CAPACITY = 1
    ENTROPY = 2


@dataclass(frozen=True, eq=False)
class Points:
    temperature: np.ndarray
    field: np.ndarray  # never negative
    observable: np.ndarray
    direction: np.ndarray  # (points, 3): unit vectors along the field, or zeros for a powder

    def __len__(self) -> int:
        return len(self.temperature)

    def __getitem__(self, chosen: np.ndarray) -> Points:
        return Points(self.temperature[chosen], self.field[chosen], self.observable[chosen], self.direction[chosen])


@dataclass(frozen=True, eq=False)
class Estimate:
    """Observables, with the solver's own error and the points at which its method holds."""

    value: np.ndarray  # (samples, points)
    # (samples, shapes, points). A solver errs alike at neighbouring points: the covariance is shapes.T @ shapes.
    error_shapes: np.ndarray
    valid: np.ndarray  # (samples, points). Elsewhere `value` is finite, to guide a search, but is no result.
    reason: str = ""  # one sentence for the user on where the method fails

    @property
    def error(self) -> np.ndarray:
        """The standard error, as (samples, points)."""
        return np.linalg.norm(self.error_shapes, axis=1)


@dataclass(frozen=True)
class Cost:
    """Rough needs on one core, worked out from sizes before any heavy work."""

    setup_seconds: float = 0.0  # once in each process
    seconds: float = 0.0  # for each sample after that
    memory_bytes: float = 0.0  # the peak, with one thread at work

    def __add__(self, other: Cost) -> Cost:
        return Cost(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Evaluator(ABC):
    """A solver that is set up for fixed points. Several threads may call it at once."""

    # A rough cost of one sample. It is worked out from sizes, never timed, so that a seed fixes a whole fit.
    seconds: float
    # Where this is False, `estimate` has more to say. Random numbers have fixed seeds: equal values give equal results.
    exact: bool = True

    @abstractmethod
    def __call__(self, values: Values) -> np.ndarray:
        """The observables as (samples, points), the mean field zJ included; NaN where the model has no answer."""

    def estimate(self, values: Values) -> Estimate:
        """The same observables with their error and validity, at about the cost of a call."""
        value = self(values)
        return Estimate(value, np.zeros((len(value), 0, value.shape[1])), np.ones(value.shape, dtype=bool))

    def roughly(self) -> Evaluator | None:
        """A much quicker one that is good to about 1%, for the search for modes; if the method has such a form."""
        return None


class ApproximateEvaluator(Evaluator):
    """A plain call gives NaN where the method is not valid, so that no such value is shown by mistake."""

    exact = False
    solver: Solver

    def __call__(self, values: Values) -> np.ndarray:
        estimate = self.estimate(values)
        return np.where(estimate.valid | self.solver.guiding, estimate.value, np.nan)

    @abstractmethod
    def estimate(self, values: Values) -> Estimate: ...


class Solver(ABC):
    """Building one is quick, and refuses a model that is too large. The work starts with `prepare`."""

    always_valid = True  # otherwise its evaluators are approximate, and a fit leaves out the points where they fail
    used_once = False  # for a single evaluation, which is over before compiled code has loaded
    guiding = False  # set while a fit finds those points: a plain call then gives rough values there

    @abstractmethod
    def prepare(self, points: Points) -> Evaluator: ...

    def cost(self, points: Points) -> Cost:
        """What `prepare` and its evaluator will need. Solvers that are always quick keep these zeros."""
        return Cost()

    @property
    def is_noisy(self) -> bool:
        """Whether its error changes at random from one set of parameters to the next."""
        return False

    def stages(self) -> list[Solver]:
        """Quicker solvers that may reach less far, for a fit to try in turn, and last this one."""
        return [self]

    @abstractmethod
    def describe(self) -> str:
        """One sentence on the method and the size, for the report."""
