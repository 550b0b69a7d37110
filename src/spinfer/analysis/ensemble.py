"""A few posterior samples that stand for all, with enough of each weighty mode to describe it alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spinfer.model.slots import Values
from spinfer.results.curves import spaced
from spinfer.results.result import FitResult

MOST_MODES = 8  # that are described alone
FEWEST_SAMPLES = 40  # for a 95% interval
_USUAL_SECONDS, _MOST_SECONDS = 8, 300


@dataclass(frozen=True, eq=False)
class Ensemble:
    values: Values
    modes: list[np.ndarray]  # the rows of each mode
    pooled: np.ndarray  # rows in the proportions of the whole posterior

    @staticmethod
    def of(result: FitResult, count: int, least_per_mode: int) -> Ensemble:
        draws, labels = result.draws.values.reshape(result.draws.mode.size, -1), result.draws.mode.ravel()
        chosen, modes, pooled, start = [], [], [], 0
        for mode in range(labels.max() + 1):
            rows = np.flatnonzero(labels == mode)
            share = round(count * len(rows) / len(labels)) or int(mode == 0)
            chosen.append(rows[spaced(len(rows), max(share, least_per_mode * (mode < MOST_MODES)))])
            modes.append(start + np.arange(len(chosen[-1])))
            pooled.append(modes[-1][spaced(len(chosen[-1]), share)])
            start += len(chosen[-1])
        return Ensemble(result.problem.parameters.from_free(draws[np.concatenate(chosen)]), modes, np.hstack(pooled))

    @staticmethod
    def at(values: Values) -> Ensemble:
        rows = np.arange(len(next(iter(values.values()))))
        return Ensemble(values, [rows], rows)

    def __len__(self) -> int:
        return sum(map(len, self.modes))

    def rows(self, chosen: slice | np.ndarray) -> Values:
        return {name: column[chosen] for name, column in self.values.items()}


def affordable(seconds: float, wanted: int) -> int:
    """How many samples to take at this cost each. Zero where even the fewest would take too long."""
    if seconds * FEWEST_SAMPLES > _MOST_SECONDS:
        return 0
    return int(np.clip(_USUAL_SECONDS / max(seconds, 1e-9), FEWEST_SAMPLES, wanted))


def band(samples: np.ndarray, unit: str | None = None) -> dict[str, Any]:
    """The median and the central 95% along the first axis. They are None where over 2.5% of samples have no value."""
    ordered = np.sort(np.where(np.isfinite(samples), samples, np.nan), axis=0)
    counts = np.isfinite(ordered).sum(axis=0)
    places = np.multiply.outer([0.5, 0.025, 0.975], np.maximum(counts - 1, 0))
    below, above = (np.take_along_axis(ordered, rounded(places).astype(int), 0) for rounded in (np.floor, np.ceil))
    quantiles = below + places % 1 * (above - below)
    cells = np.where(counts >= 0.975 * len(samples), quantiles.astype(object), np.array(None))
    entry = dict(zip(("median", "low", "high"), cells.tolist(), strict=True))
    return entry if unit is None else entry | {"unit": unit}
