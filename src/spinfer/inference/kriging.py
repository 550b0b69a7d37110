"""Interpolation of many features at once, by a Gaussian process with a Matern 5/2 kernel."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

LEAST_NUGGET = 1e-13  # times the number of sites; keeps the kernel matrix positive in double precision
_NUGGETS = np.geomspace(1e-10, 1e-3, 8).tolist()


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = first @ (-2 * second.T)
    squares += np.einsum("ij,ij->i", first, first)[:, None]
    squares += np.einsum("ij,ij->i", second, second)
    return np.maximum(squares, 0, out=squares)


def _matern(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    squares = squared_distances(first, second)
    distance = np.sqrt(squares)
    squares /= 3
    squares += distance
    squares += 1
    squares *= np.exp(np.negative(distance, out=distance), out=distance)
    return squares


class Kriging:
    """`lengths` are the correlation lengths along each axis. `nugget` is the share of the variance that is noise."""

    def __init__(self, sites: np.ndarray, features: np.ndarray, lengths: np.ndarray, nugget: float) -> None:
        self.sites, self.features, self.lengths, self.nugget = sites, features, lengths, nugget
        self._scaled = self._scale(sites)
        kernel = _matern(self._scaled, self._scaled)
        kernel[np.diag_indices(len(sites))] += nugget + LEAST_NUGGET * len(sites)
        self._root = cholesky(kernel, lower=True, overwrite_a=True, check_finite=False)
        self._mean = features.mean(axis=0)

    def __call__(self, sites: np.ndarray) -> np.ndarray:
        features = _matern(self._scale(sites), self._scaled) @ self._weights
        features += self._mean
        return features

    def left_out(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the other sites miss of each chosen one's features, and the deviation that they would have stated."""
        rows = self._solve(np.eye(len(self.sites))[:, chosen]).T
        precision = rows[np.arange(len(chosen)), chosen][:, None]
        return rows @ (self.features - self._mean) / precision, precision**-0.5

    def error_shapes(self, sites: np.ndarray, count: int) -> np.ndarray:
        """Likely errors as (sites, count, features): those met at the nearest known sites, rescaled to these.

        The curves are far sharper in some places than in others, so one variance for the whole process would not do.
        """
        nearest = np.argsort(squared_distances(self._scale(sites), self._scaled), axis=1)[:, :count]
        deviation = np.sqrt(np.maximum(1 - (self._whitened(sites) ** 2).sum(axis=0), 0))
        return deviation[:, None, None] * self._standardized[nearest]

    def spread_out(self, sites: np.ndarray, count: int) -> list[int]:
        """Up to `count` sites, first come first served, but none whose uncertainty the earlier ones would halve."""
        whitened, scaled = self._whitened(sites), self._scale(sites)
        covariance = _matern(scaled, scaled) - whitened.T @ whitened
        before = np.diagonal(covariance).copy()
        chosen: list[int] = []
        for index, variance in enumerate(before):
            if len(chosen) < count and covariance[index, index] > max(variance / 4, 1e-15):
                chosen.append(index)
                covariance -= np.outer(covariance[index], covariance[index] / (covariance[index, index] + self.nugget))
        return chosen

    def tuned(self, loss: Callable[[Kriging], float], noisy: bool) -> Kriging:
        """The best nugget of a few, if the features are noisy. Then one sweep of a compass search over the lengths."""
        trials = [self, *(Kriging(self.sites, self.features, self.lengths, nugget) for nugget in _NUGGETS if noisy)]
        least, best = min(((loss(trial), trial) for trial in trials), key=lambda pair: pair[0])
        axes = len(self.lengths)
        for stretch in (np.full(axes, 2.0), *(1 + row for row in np.eye(axes) if axes > 1)):
            for factor in (stretch, 1 / stretch):
                start = best
                while True:
                    trial = Kriging(self.sites, self.features, (best.lengths * factor).clip(0.03, 100), best.nugget)
                    if not (lost := loss(trial)) < least - 0.02:
                        break
                    best, least = trial, lost
                if best is not start:
                    break
        return best

    @cached_property
    def _weights(self) -> np.ndarray:
        return self._solve(self.features - self._mean)

    @cached_property
    def _standardized(self) -> np.ndarray:
        return np.divide(*self.left_out(np.arange(len(self.sites))))

    def _scale(self, sites: np.ndarray) -> np.ndarray:
        return (sites - self.sites[-1]) / self.lengths  # distances lose fewest digits near the latest site

    def _solve(self, columns: np.ndarray) -> np.ndarray:
        return cho_solve((self._root, True), columns, check_finite=False)

    def _whitened(self, sites: np.ndarray) -> np.ndarray:
        return solve_triangular(self._root, _matern(self._scaled, self._scale(sites)), lower=True, check_finite=False)
