"""A mixture of Student's t distributions, which learns the posterior's shape and serves as its proposal."""

import math

import numpy as np

DEGREES_OF_FREEDOM = 5


def log_sum(terms: np.ndarray) -> np.ndarray:
    """The log of the sum of exp(terms) over the first axis."""
    top = terms.max(axis=0)
    return top + np.log(np.exp(np.maximum(terms - top, -60)).sum(axis=0))


def choose(log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One row for each column."""
    cumulative = np.exp(np.maximum(log_weights - log_weights.max(axis=0), -60)).cumsum(axis=0)
    return (cumulative < rng.random(cumulative.shape[1]) * cumulative[-1]).sum(axis=0)


class Mixture:
    def __init__(self, weights: np.ndarray, means: np.ndarray, scales: np.ndarray) -> None:
        self.weights, self.means = weights / weights.sum(), means
        dimensions = means.shape[1]
        scales = 0.5 * (scales + scales.swapaxes(1, 2))
        self.scales = scales + np.eye(dimensions) * (1e-11 * scales + 1e-28)  # keeps the thinnest ridge positive
        self.roots = np.linalg.cholesky(self.scales)
        self._whiteners = np.linalg.inv(self.roots)
        self._power = (DEGREES_OF_FREEDOM + dimensions) / 2
        constant = math.lgamma(self._power) - math.lgamma(DEGREES_OF_FREEDOM / 2)
        constant -= dimensions / 2 * math.log(DEGREES_OF_FREEDOM * math.pi)
        volumes = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        self._log_heights = (constant + np.log(self.weights) - volumes)[:, None]

    def __len__(self) -> int:
        return len(self.weights)

    @staticmethod
    def join(*parts: tuple[float, Mixture]) -> Mixture:
        return Mixture(
            np.concatenate([share * part.weights for share, part in parts]),
            np.concatenate([part.means for _, part in parts]),
            np.concatenate([part.scales for _, part in parts]),
        )

    def widened(self, factor: float) -> Mixture:
        return Mixture(self.weights, self.means, factor**2 * self.scales)

    def _distances(self, points: np.ndarray) -> np.ndarray:
        count, dimensions = self.means.shape
        white = (self._whiteners.reshape(-1, dimensions) @ points.T).reshape(count, dimensions, -1)
        white -= self._whiteners @ self.means[:, :, None]
        return np.einsum("kdn,kdn->kn", white, white)

    def _log_terms(self, distances: np.ndarray) -> np.ndarray:
        return self._log_heights - self._power * np.log(1 + distances / DEGREES_OF_FREEDOM)

    def log_terms(self, points: np.ndarray) -> np.ndarray:
        """(components, points): each component's weight times its density."""
        return self._log_terms(self._distances(points))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return log_sum(self.log_terms(points))

    def steps(self, components: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Normal deviates with these components' scale matrices."""
        return (self.roots[components] @ rng.standard_normal((len(components), self.means.shape[1], 1)))[..., 0]

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        components = rng.choice(len(self), count, p=self.weights)
        stretch = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, (count, 1)))
        return self.means[components] + stretch * self.steps(components, rng)

    def refit(self, points: np.ndarray, weights: np.ndarray, rounds: int) -> Mixture:
        """Expectation-maximization. `weights` sum to the number of independent points that the sample is worth."""
        mixture = self
        for _ in range(rounds):
            distances = mixture._distances(points)
            terms = mixture._log_terms(distances)
            shares = np.exp(np.maximum(terms - log_sum(terms), -60)) * weights
            counts = shares.sum(axis=1)
            alive = counts > min(0.5, 0.1 * counts.max())
            pulls = shares[alive] * (2 * self._power / (DEGREES_OF_FREEDOM + distances[alive]))
            means = pulls @ points / pulls.sum(axis=1, keepdims=True)
            offsets = points.T - means[:, :, None]
            scatter = (offsets * pulls[:, None]) @ offsets.swapaxes(1, 2)
            # The old shape counts as a few points, so that a component with few of its own cannot collapse.
            memory = points.shape[1] + 2
            scales = (scatter + memory * mixture.scales[alive]) / (counts[alive, None, None] + memory)
            mixture = Mixture(counts[alive], means, scales)
        return mixture

    def split(self, count: int, spread: np.ndarray) -> Mixture:
        """Halve the `count` heaviest components along their longest axes, measured in units of `spread`."""
        chosen = np.argsort(-self.weights)[:count]
        lengths, axes = np.linalg.eigh(self.scales[chosen] / np.outer(spread, spread))
        shift = 0.7 * np.sqrt(lengths[:, -1:]) * axes[:, :, -1] * spread
        weights, means, scales = self.weights.copy(), self.means.copy(), self.scales.copy()
        weights[chosen] /= 2
        means[chosen] += shift
        scales[chosen] -= shift[:, :, None] * shift[:, None, :]
        return Mixture(
            np.r_[weights, weights[chosen]], np.r_[means, means[chosen] - 2 * shift], np.r_[scales, scales[chosen]]
        )
