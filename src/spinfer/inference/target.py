"""What is to be sampled, and its evaluation in batches on an executor."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np

Progress = Callable[[str, int, float], None]  # the stage, the evaluations so far, and the share that is done


class Prior(Protocol):
    """A density over a coordinate of order one, and that coordinate's map to the parameter's value."""

    @property
    def limits(self) -> tuple[float, float]: ...
    def value(self, coordinate: np.ndarray) -> np.ndarray: ...
    def coordinate(self, value: np.ndarray) -> np.ndarray: ...
    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray: ...
    def log_density(self, coordinate: np.ndarray) -> np.ndarray: ...
    def spread(self) -> float: ...

    def stiffness(self, coordinate: np.ndarray) -> np.ndarray:
        """The slope of the log density is -stiffness * coordinate."""


class Likelihood(Protocol):
    def log_density(self, predicted: np.ndarray) -> np.ndarray:
        """(samples,), from predictions as (samples, outputs)."""

    def normal_equations(self, predicted: np.ndarray, jacobian: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradient and the Gauss-Newton curvature, from a Jacobian as (samples, parameters, outputs)."""


@dataclass(frozen=True, eq=False)
class Target:
    priors: tuple[Prior, ...]
    predict: Callable[[np.ndarray], np.ndarray]  # values (samples, parameters) -> (samples, outputs); NaN for none
    likelihood: Likelihood
    seconds: float  # a rough cost of one prediction
    units: tuple[str, ...]  # the search tries swapping parameters of the same unit
    guide: Likelihood | None = None  # one with fewer local maxima, which the search climbs first
    copies: Callable[[np.ndarray], np.ndarray] | None = None  # other values with the same predictions as these rows
    rough: Callable[[np.ndarray], np.ndarray] | None = None  # a quicker `predict`, good enough to find the peaks
    rough_share: float = 1.0  # of the cost
    misfit: Callable[[np.ndarray], float] | None = None  # the probability that predictions miss by more than noise


class Posterior:
    """A target in its priors' coordinates. Counts evaluations."""

    def __init__(self, target: Target, executor: Executor, progress: Progress | None = None) -> None:
        self.target, self._executor, self._progress = target, executor, progress
        self.dimensions = len(target.priors)
        self.low, self.high = np.transpose([prior.limits for prior in target.priors])
        self.spread = np.array([prior.spread() for prior in target.priors])
        self.evaluations = 0
        self.trail: list[np.ndarray] = []  # points that climbs passed through
        self._stage = "", 0.0
        # Chunks depend on the cost alone, so that the number of cores cannot change a result.
        self._chunk = 32 * min(16, 1 + int(1.5e-4 / target.seconds)) if target.seconds < 5e-3 else 2

    def roughly(self) -> Posterior:
        """With the target's rough predictions."""
        exact = self.target
        target = replace(
            exact, predict=exact.rough or exact.predict, seconds=exact.seconds * exact.rough_share, rough=None
        )
        other = Posterior(target, self._executor, self._progress)
        other.evaluations, other.trail, other._stage = self.evaluations, self.trail, self._stage
        return other

    def announce(self, stage: str, share: float) -> None:
        self._stage = stage, share

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return np.column_stack([prior.draw(rng, count) for prior in self.target.priors])

    def values(self, points: np.ndarray) -> np.ndarray:
        return self._per_prior("value", points)

    def coordinates(self, values: np.ndarray) -> np.ndarray:
        return self._per_prior("coordinate", values)

    def stiffness(self, points: np.ndarray) -> np.ndarray:
        return self._per_prior("stiffness", points)

    def inside(self, points: np.ndarray) -> np.ndarray:
        return ((points >= self.low) & (points <= self.high)).all(axis=-1)

    def log_prior(self, points: np.ndarray) -> np.ndarray:
        return self._per_prior("log_density", points).sum(axis=-1)

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self._in_chunks(partial(_predict, self.target), points)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Likelihood times prior, for points of any leading shape; -inf where there is no prediction."""
        inside = self.inside(points)
        density = np.full(inside.shape, -np.inf)
        if inside.any():
            chosen = points[inside]
            density[inside] = self._in_chunks(partial(_log_likelihood, self.target), chosen) + self.log_prior(chosen)
        return density

    def _per_prior(self, method: str, points: np.ndarray) -> np.ndarray:
        out = np.empty_like(points)
        for index, prior in enumerate(self.target.priors):
            out[..., index] = getattr(prior, method)(points[..., index])
        return out

    def _in_chunks(self, task: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> np.ndarray:
        values = self.values(points)
        chunks = [values[start : start + self._chunk] for start in range(0, len(values), self._chunk)]
        # A lone chunk gains nothing from sharing, but a costly one must reach the executor, which may keep it.
        worth_sharing = len(values) * self.target.seconds > (1e-3 if len(chunks) > 1 else 0.02)
        parts = []
        for part in self._executor.map(task, chunks) if worth_sharing else map(task, chunks):
            parts.append(part)
            self.evaluations += len(part)
            if self._progress:
                self._progress(self._stage[0], self.evaluations, self._stage[1])
        return np.concatenate(parts)


def log_likelihood(likelihood: Likelihood, predicted: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        density = likelihood.log_density(predicted)
    return np.where(np.isfinite(density), density, -np.inf)


def _predict(target: Target, values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return target.predict(values)


def _log_likelihood(target: Target, values: np.ndarray) -> np.ndarray:
    return log_likelihood(target.likelihood, _predict(target, values))
