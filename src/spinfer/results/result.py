"""The result of a fit."""

from copy import deepcopy
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from spinfer.inference.sampler import Draws
from spinfer.problem.problem import Problem
from spinfer.results.curves import FittedCurves
from spinfer.results.tables import parameter_rows, to_latex


@dataclass(frozen=True, eq=False, repr=False)
class FitResult:
    problem: Problem
    draws: Draws
    fitted: FittedCurves
    _summary: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        """The dictionary in summary.json."""
        return deepcopy(self._summary)

    @property
    def converged(self) -> bool:
        return not self.draws.failures

    def samples(self, mode: int | None = None) -> dict[str, np.ndarray]:
        """Posterior samples of each parameter, fixed ones too. Modes count from 1, heaviest first."""
        rows = self.draws.values[self.draws.mode >= 0 if mode is None else self.draws.mode == mode - 1]
        return self.problem.parameters.from_free(rows)

    def to_latex(self) -> str:
        """The parameter table, as a LaTeX tabular."""
        return to_latex(self._summary)

    def __repr__(self) -> str:
        rows = parameter_rows(self._summary)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
        return "\n".join([*self._summary["warnings"], *lines])

    def _repr_html_(self) -> str:
        header, *rows = parameter_rows(self._summary)
        cells = ["".join(f"<th>{escape(cell)}</th>" for cell in header)]
        cells += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
        warnings = "".join(f"<p><b>{escape(warning)}</b></p>" for warning in self._summary["warnings"])
        return f"{warnings}<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
