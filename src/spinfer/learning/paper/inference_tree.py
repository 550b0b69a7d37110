"""Conditional inference trees (Hothorn, Hornik and Zeileis, J. Comput. Graph. Stat. 15, 651), as in R's `ctree`.

A node splits on the descriptor whose association with the response is most significant, and only if that
significance survives a Bonferroni correction. So the tree needs no pruning and favours no descriptor for having
many values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc


@dataclass(frozen=True)
class Node:
    rows: np.ndarray
    descriptor: str = ""
    threshold: float = np.nan  # rows at or below it go left
    statistic: float = np.nan
    p_value: float = np.nan
    children: tuple[Node, ...] = ()

    def leaves(self) -> Iterator[Node]:
        if not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()


def inference_tree(
    x: np.ndarray,
    response: np.ndarray,
    names: Sequence[str],
    *,
    alpha: float = 0.05,
    min_split: int = 20,
    min_leaf: int = 7,
) -> Node:
    """Grow a tree for a numerical response, or for classes given as text. NaN in `x` marks a missing value."""
    scores = response[:, None] if response.dtype.kind in "fi" else response[:, None] == np.unique(response)
    scores = scores.astype(float)

    def grow(rows: np.ndarray) -> Node:
        if len(rows) < min_split:
            return Node(rows)
        known = [rows[~np.isnan(column[rows])] for column in x.T]
        tests = [_association(column[some], scores[some]) for column, some in zip(x.T, known, strict=True)]
        tested = sum(statistic > 0 for statistic, _ in tests)
        for column in sorted(range(len(names)), key=lambda column: (tests[column][1], -tests[column][0])):
            statistic, single = tests[column]
            p_value = -np.expm1(tested * np.log1p(-single)) if single < 1 else 1.0
            if p_value >= alpha:
                break
            threshold = _best_threshold(x[known[column], column], scores[known[column]], min_leaf)
            if threshold is not None:
                left, right = x[rows, column] <= threshold, x[rows, column] > threshold
                if left.sum() >= right.sum():  # rows without a value follow the majority
                    left = ~right
                return Node(rows, names[column], threshold, statistic, p_value, (grow(rows[left]), grow(rows[~left])))
        return Node(rows)

    return grow(np.arange(len(response)))


def _whitened(scores: np.ndarray) -> np.ndarray:
    """The response's independent components, each with zero mean and unit sum of squares."""
    vectors, sizes, _ = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    return vectors[:, sizes > 1e-10 * np.linalg.norm(scores)]


def _association(values: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """The quadratic permutation statistic, (n - 1) R^2, and its asymptotic p-value."""
    if len(values) < 2 or np.ptp(values) == 0 or not (components := _whitened(scores)).size:
        return 0.0, 1.0
    centred = values - values.mean()
    statistic = (len(values) - 1) * np.sum((centred @ components) ** 2) / (centred @ centred)
    return float(statistic), float(chdtrc(components.shape[1], statistic))


def _best_threshold(values: np.ndarray, scores: np.ndarray, min_leaf: int) -> float | None:
    order = np.argsort(values, kind="stable")
    values, left = values[order], np.arange(1, len(values))
    separation = np.sum(np.cumsum(_whitened(scores[order]), axis=0)[:-1] ** 2, axis=1) / (left * left[::-1])
    allowed = (values[:-1] < values[1:]) & (np.minimum(left, left[::-1]) >= min_leaf)
    return float(values[np.argmax(np.where(allowed, separation, -1))]) if allowed.any() else None
