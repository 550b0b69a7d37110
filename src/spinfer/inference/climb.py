"""Climbs from many starting points at once, by Levenberg and Marquardt's method within the priors' limits."""

from dataclasses import dataclass, fields

import numpy as np

from spinfer.inference.target import Likelihood, Posterior, log_likelihood

_DIFFERENCE = 1e-6
_ENOUGH = 0.02  # a gain in log density too small to go on for


@dataclass(frozen=True, eq=False)
class Peaks:
    """Local maxima, in the priors' coordinates."""

    points: np.ndarray
    log_density: np.ndarray
    precision: np.ndarray  # the curvature, made no weaker than the prior's width implies
    hits: np.ndarray  # how many climbs ended here

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: np.ndarray | slice) -> Peaks:
        return Peaks(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, other: Peaks) -> Peaks:
        return Peaks(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    @property
    def log_mass(self) -> np.ndarray:
        """Laplace's approximation."""
        return self.log_density - 0.5 * np.linalg.slogdet(self.precision / (2 * np.pi))[1]

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(peaks, points): squared, in each peak's own standard deviations."""
        offsets = points - self.points[:, None]
        return ((offsets @ self.precision) * offsets).sum(axis=-1)

    def distinct(self) -> Peaks:
        """Highest first, with those on the shoulder of a higher one merged into it."""
        peaks = self[np.argsort(-self.log_density, kind="stable")]
        close = peaks.distances(peaks.points) < 2
        hits, left = np.zeros_like(peaks.hits), np.ones(len(peaks), dtype=bool)
        while left.any():
            top = left.argmax()
            hits[top] = peaks.hits[close[top] & left].sum()
            left &= ~close[top]
        return Peaks(peaks.points, peaks.log_density, peaks.precision, hits)[hits > 0]


def climb(posterior: Posterior, likelihood: Likelihood, starts: np.ndarray, steps: int = 40) -> Peaks:
    """The peak above each start that has a prediction."""

    def height(points: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return log_likelihood(likelihood, predicted) + posterior.log_prior(points)

    predicted = posterior.predict(starts)
    heights = height(starts, predicted)
    usable = np.isfinite(heights)
    points, predicted, heights = starts[usable], predicted[usable], heights[usable]
    gradient, curvature = np.zeros(points.shape), np.zeros((*points.shape, posterior.dimensions))
    damping, weak_steps = np.full(len(points), 0.03), np.zeros(len(points))
    active = moved = np.arange(len(points))
    for step in range(steps + 1):
        if len(moved):
            gradient[moved], curvature[moved] = _slopes(posterior, likelihood, points[moved], predicted[moved])
        uphill = gradient[active]
        pinned = np.where(uphill < 0, points[active] <= posterior.low, points[active] >= posterior.high)
        uphill = uphill * ~pinned
        bend = curvature[active] * (~pinned[:, :, None] & ~pinned[:, None, :])
        strengths, axes = np.linalg.eigh(bend)
        along = (uphill[:, None] @ axes)[:, 0]
        strengths = np.maximum(strengths, 1e-14 * strengths[:, -1:]) + 1
        going = (
            (0.5 * (along**2 / strengths).sum(axis=1) > _ENOUGH) & (weak_steps[active] < 3) & (damping[active] < 1e3)
        )
        if step == steps or not going.any():
            break
        active, strengths, along, axes = active[going], strengths[going], along[going], axes[going]
        move = axes @ (along / (strengths + damping[active, None] * strengths[:, -1:]))[..., None]
        move = move[..., 0] / np.maximum(1, abs(move[..., 0] / posterior.spread).max(axis=1, keepdims=True))
        trial = np.clip(points[active] + move, posterior.low, posterior.high)
        trial_predicted = posterior.predict(trial)
        gain = height(trial, trial_predicted) - heights[active]
        better = gain > 0
        moved = active[better]
        # A step that damping cut short says nothing about how near the top is.
        undamped = (damping[active] * strengths[:, -1] < 3 * strengths[:, 0]) | (step > steps // 2)
        weak_steps[active] += better & (gain < _ENOUGH) & undamped
        damping[active] *= np.where(better, 0.12, 6)
        points[moved], predicted[moved] = trial[better], trial_predicted[better]
        heights[moved] += gain[better]
        posterior.trail.append(trial[better])
    floor = posterior.spread**-2 + 1e-12 * np.diagonal(curvature, axis1=1, axis2=2)
    return Peaks(points, heights, curvature + floor[:, None] * np.eye(posterior.dimensions), np.ones(len(points), int))


def _slopes(
    posterior: Posterior, likelihood: Likelihood, points: np.ndarray, predicted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    count, dimensions = points.shape
    identity = np.eye(dimensions)
    steps = np.where(points + _DIFFERENCE > posterior.high, -_DIFFERENCE, _DIFFERENCE)[:, :, None]
    nudged = posterior.predict((points[:, None] + steps * identity).reshape(-1, dimensions))
    with np.errstate(all="ignore"):
        jacobian = (nudged.reshape(count, dimensions, -1) - predicted[:, None]) / steps
        gradient, curvature = likelihood.normal_equations(predicted, jacobian)
    broken = ~np.isfinite(curvature).all(axis=(1, 2))
    gradient[broken], curvature[broken] = 0, 0
    stiffness = posterior.stiffness(points)
    return gradient - stiffness * points, 0.5 * (curvature + curvature.swapaxes(1, 2)) + stiffness[:, None] * identity
