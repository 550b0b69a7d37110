"""Ensembles of regression trees: random forests, extremely randomized trees and boosting.

Nested validation and learning curves fit tens of thousands of forests to a few hundred rows, where a general
library's cost per tree outweighs the arithmetic. The trees are plain arrays, which is also how they are stored.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spinfer.compiling import compiled

LEAF = -1


@dataclass(frozen=True)
class Trees:
    """Trees laid end to end, each in preorder. The prediction is `offset + scale * sum of the leaves reached`."""

    feature: np.ndarray  # the column that each node tests, or LEAF
    threshold: np.ndarray  # per split: rows at or below it go left
    value: np.ndarray  # per node: the mean target of its rows
    scale: float
    offset: float = 0.0

    @cached_property
    def _layout(self) -> tuple[np.ndarray, ...]:
        splits = self.feature != LEAF
        threshold = np.zeros(len(self.feature), np.float32)
        threshold[splits] = self.threshold
        feature = self.feature.astype(np.int16)
        return (*_link(feature), feature, threshold, self.value.astype(np.float32))

    @cached_property
    def _width(self) -> int:
        return int(self.feature.max()) + 1

    def _walk(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._width > x.shape[1] or len(self.value) != len(self.feature):
            raise ValueError("the trees do not match the descriptors")
        return _descend(np.ascontiguousarray(x, np.float32), *self._layout)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.offset + self.scale * self._walk(x)[0]

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """How far the splits on each column move each row's prediction from the mean, as (rows, columns)."""
        return self.scale * self._walk(x)[1]

    def compact(self, step: float) -> Trees:
        """Nearly the same trees in a smaller file: values in multiples of `step`, and thresholds to three digits."""
        short = self.threshold.astype(np.float16)
        # Rounded up, a cut between two whole numbers could land on the larger one.
        short = np.where(short > self.threshold, np.nextafter(short, np.float16(-np.inf)), short)
        return replace(self, threshold=short, value=(np.rint(self.value / step) * step).astype(np.float16))


def random_forest(x: np.ndarray, y: np.ndarray, *, trees: int, seed: int, share: float = 1 / 3, leaf: int = 1) -> Trees:
    """Breiman's forest: each tree sees a bootstrap sample, and each split is the best on a `share` of the columns."""
    counts = np.random.default_rng(seed).multinomial(len(y), np.full(len(y), 1 / len(y)), trees)
    return Trees(*_grow_all(x, y, counts, share, leaf, len(y), True, seed), scale=1 / trees)


def extra_trees(
    x: np.ndarray,
    y: np.ndarray,
    *,
    trees: int,
    seed: int,
    share: float = 0.4,
    leaf: int = 1,
    weights: np.ndarray | None = None,
) -> Trees:
    """Extremely randomized trees (Geurts, Ernst and Wehenkel, 2006): the best of a few cuts drawn at random."""
    per_tree = np.ones((trees, len(y))) * (1 if weights is None else weights)
    return Trees(*_grow_all(x, y, per_tree, share, leaf, len(y), False, seed), scale=1 / trees)


def boosted_trees(
    x: np.ndarray, y: np.ndarray, *, trees: int, seed: int, rate: float, depth: int, leaf: int, huber: float
) -> Trees:
    """Gradient boosting of randomized trees. Residuals beyond `huber` count linearly, so outliers pull little."""
    offset = float(np.median(y))
    fitted = np.full(len(y), offset)
    x = np.asarray(x, np.float32)
    by_column = np.asfortranarray(x)
    stages = []
    for stage in range(trees):
        residual = y - fitted
        weights = huber / np.maximum(np.abs(residual), huber)
        stages.append(_grow_all(by_column, residual, weights[None], 0.3, leaf, depth, False, seed * trees + stage))
        fitted += Trees(*stages[-1], scale=rate).predict(x)
    feature, threshold, value = (np.concatenate(part) for part in zip(*stages, strict=True))
    return Trees(feature, threshold, value, rate, offset)


def _grow_all(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, share: float, leaf: int, depth: int, exact: bool, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    columns = np.ascontiguousarray(x.T, np.float32)
    tries = max(1, round(share * len(columns)))
    return _grow(columns, np.array(y, float), np.array(weights, float), tries, leaf, depth, exact, seed)


@compiled(inline="always")
def _uniform(state: np.ndarray) -> float:
    """A 64-bit linear congruential generator, so that a seed gives the same trees under every library version."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) * 2.0**-53


@compiled()
def _rank(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's place among its column's distinct values, and those values."""
    ranks = np.zeros(columns.shape, np.int32)
    levels = np.zeros(columns.shape, np.float32)
    for column in range(len(columns)):
        level = -1
        for row in np.argsort(columns[column]):
            if level < 0 or columns[column, row] > levels[column, level]:
                level += 1
                levels[column, level] = columns[column, row]
            ranks[column, row] = level
    return ranks, levels


@compiled(fastmath=True, error_model="numpy")
def _grow(
    columns: np.ndarray, y: np.ndarray, weights: np.ndarray, tries: int, leaf: int, depth: int, exact: bool, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    width, height = columns.shape
    feature = np.empty(len(weights) * 2 * height, np.int16)
    value = np.empty(len(feature), np.float32)
    threshold = np.empty(len(feature), np.float32)
    nodes = splits = 0
    state = np.full(1, seed + 1, np.uint64)
    for _ in range(4):
        _uniform(state)
    ranks, levels = _rank(columns[: width if exact else 0])
    bins = np.zeros((height, 3))  # rows, weight and weighted target at each level
    order, rows = np.arange(width), np.empty(height, np.uint32)
    for w in weights:
        wy = w * y
        used = 0
        for row in range(height):
            rows[used] = row
            used += w[row] > 0
        pending = [(0, used, 0, 0)]
        while pending:
            # The first `constant` columns in `order` are known not to vary within this node.
            start, stop, level, constant = pending.pop()
            here = rows[start:stop]
            total = weight = 0.0
            pure = True
            for row in here:
                total += wy[row]
                weight += w[row]
                pure &= y[row] == y[here[0]]
            best, best_column, best_cut = -1.0, LEAF, np.float32(0)
            drawn = constant if len(here) >= 2 * leaf and level < depth and not pure else width
            while drawn < width and drawn - constant < tries:
                pick = drawn + int(_uniform(state) * (width - drawn))
                column = order[pick]
                order[pick], order[drawn] = order[drawn], column
                drawn += 1
                values = columns[column]
                low = high = values[here[0]]
                for row in here:
                    low, high = min(low, values[row]), max(high, values[row])
                if low == high:
                    order[drawn - 1], order[constant] = order[constant], column
                    constant += 1
                    continue
                if exact:
                    score, cut = _best_cut(ranks[column], levels[column], here, w, wy, weight, total, leaf, bins)
                else:
                    cut = np.float32(low + (high - low) * _uniform(state))
                    count = left_weight = left = 0.0
                    for row in here:
                        goes_left = 1.0 if values[row] <= cut else 0.0
                        count += goes_left
                        left_weight += goes_left * w[row]
                        left += goes_left * wy[row]
                    if min(count, len(here) - count) < leaf:
                        continue
                    score = left**2 / left_weight + (total - left) ** 2 / (weight - left_weight)
                if score > best:
                    best, best_column, best_cut = score, column, cut
            feature[nodes], value[nodes] = best_column, total / weight
            nodes += 1
            if best_column != LEAF:
                threshold[splits] = best_cut
                splits += 1
                middle = start
                for place in range(start, stop):
                    if columns[best_column, rows[place]] <= best_cut:
                        rows[place], rows[middle] = rows[middle], rows[place]
                        middle += 1
                pending.append((middle, stop, level + 1, constant))
                pending.append((start, middle, level + 1, constant))
    return feature[:nodes].copy(), threshold[:splits].copy(), value[:nodes].copy()


@compiled(fastmath=True, error_model="numpy", inline="always")
def _best_cut(
    ranks: np.ndarray,
    levels: np.ndarray,
    rows: np.ndarray,
    w: np.ndarray,
    wy: np.ndarray,
    weight: float,
    total: float,
    leaf: int,
    bins: np.ndarray,
) -> tuple[float, np.float32]:
    """The cut of one column that leaves the least squared error, found without sorting. Leaves `bins` zeroed."""
    low, high = len(ranks), 0
    for row in rows:
        rank = ranks[row]
        bins[rank, 0] += 1
        bins[rank, 1] += w[row]
        bins[rank, 2] += wy[row]
        low, high = min(low, rank), max(high, rank)
    best, below, above, previous = -1.0, low, low, low
    count = left_weight = left = 0.0
    for rank in range(low, high + 1):
        if bins[rank, 0] > 0:
            if min(count, len(rows) - count) >= leaf:
                score = left**2 / left_weight + (total - left) ** 2 / (weight - left_weight)
                if score > best:
                    best, below, above = score, previous, rank
            count, left_weight, left = count + bins[rank, 0], left_weight + bins[rank, 1], left + bins[rank, 2]
            bins[rank, 0] = bins[rank, 1] = bins[rank, 2] = 0.0
            previous = rank
    cut = np.float32(levels[below] / 2 + levels[above] / 2)
    return best, cut if cut < levels[above] else levels[below]


@compiled()
def _link(feature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's root and each split's right child. A split's left child is the next node."""
    right, waiting = np.zeros(len(feature), np.int32), np.zeros(len(feature), np.int32)
    roots = np.zeros(len(feature), np.int32)
    trees = open_splits = 0
    for node in range(len(feature)):
        if node == 0 or feature[node - 1] < 0:
            if open_splits:
                open_splits -= 1
                right[waiting[open_splits]] = node
            else:
                roots[trees] = node
                trees += 1
        if feature[node] >= 0:
            waiting[open_splits] = node
            open_splits += 1
    if open_splits:
        raise ValueError("a tree is cut short")
    return roots[:trees].copy(), right


@compiled()
def _descend(
    x: np.ndarray, roots: np.ndarray, right: np.ndarray, feature: np.ndarray, threshold: np.ndarray, value: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    sums, moves = np.zeros(len(x)), np.zeros(x.shape)
    for root in roots:
        for row in range(len(x)):
            node = root
            while feature[node] >= 0:
                column = feature[node]
                child = node + 1 if x[row, column] <= threshold[node] else right[node]
                moves[row, column] += value[child] - value[node]
                node = child
            sums[row] += value[node]
    return sums, moves
