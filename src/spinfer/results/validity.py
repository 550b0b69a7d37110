"""Keeps a fit to the points at which its solver holds.

Where that is depends on the couplings. Ruling out the couplings at which it fails would push the fit to the edge of the
valid range, and give a confident wrong answer. So rough values guide a first fit, and then the points go.
"""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, wraps
from typing import Any, Concatenate

import numpy as np

from spinfer.errors import InputError
from spinfer.measurements.curve import Curve
from spinfer.model.slots import Values
from spinfer.problem.forms import abscissa, sweeps_field
from spinfer.problem.forward import points_of
from spinfer.problem.problem import Problem
from spinfer.results.curves import spaced
from spinfer.results.result import FitResult
from spinfer.solvers.interface import Observable, Solver

_MOST_FITS = 5
_FEWEST_POINTS = 3  # of a curve that loses some
# A point may fail for this share of the posterior. It then lies at the edge, where the solver's error still covers it.
_TOLERATED = 0.1
_NEGLIGIBLE = 1e-3  # a solver error, as a share of the largest value of its observable
_CLOSE = 0.02  # the rms of a good fit, as a share of its curve's largest value
_NOISY_MODES = (
    "The solver's noise can split one solution into several. Where their intervals overlap, count them as one and "
    "quote the overall interval."
)

type _Fit[**Options] = Callable[Concatenate[Problem, Options], FitResult]


def within_validity[**Options](fit: _Fit[Options]) -> _Fit[Options]:
    """Repeat `fit` on fewer points, until the solver holds at all of them throughout the posterior."""

    @wraps(fit)
    def careful_fit(problem: Problem, *arguments: Any, **options: Any) -> FitResult:
        if problem.solver.always_valid or not problem.curves:
            return fit(problem, *arguments, **options)
        if options.get("warn"):
            options["warn"] = cache(options["warn"])  # each doubt is voiced once
        spent: list[int] = []

        def run(part: Problem, earlier: FitResult | None) -> FitResult:
            usable = earlier and list(earlier.problem.parameters.free) == list(part.parameters.free)
            own: dict[str, Any] = options | ({"starts": _starts(earlier)} if earlier and usable else {})
            result = fit(part, *arguments, **own)
            spent.append(result.draws.evaluations)
            return result

        result = None
        for stage in problem.solver.stages()[:-1]:
            if result is None or not _falls_short(stage, problem, result):
                with suppress(_OutOfReach):
                    result = _narrowed(run, problem, stage, result)
                    if not _falls_short(stage, problem, result):
                        break
        else:
            result = _narrowed(run, problem, problem.solver, result)
        assert result is not None
        return replace(result, _summary=result.summary() | {"evaluations": sum(spent)})

    return careful_fit


class _OutOfReach(InputError):
    """The solver holds at too few of the points."""


def _narrowed(
    fit: Callable[[Problem, FitResult | None], FitResult], problem: Problem, solver: Solver, earlier: FitResult | None
) -> FitResult:
    """A good `earlier` fit, by a quicker solver on fewer points, stands for the rough fit and for the searches."""
    kept, reason = np.ones(len(points_of(problem.curves)), dtype=bool), ""
    losses: list[str] = []
    earlier = earlier if earlier and _is_close(earlier) else None
    evaluator = solver.prepare(points_of(problem.curves))
    for attempt in range(_MOST_FITS):
        if earlier and attempt == 0:
            result = earlier
        else:
            part, losses = _restricted(problem, kept, reason)
            part.solver = copy(solver)
            part.solver.guiding = True
            result = fit(part, earlier)
            result.problem.solver = problem.solver
        estimate = evaluator.estimate(_some_draws(result, np.clip(2 / evaluator.seconds, 10, 200)))
        failing, reason = 1 - estimate.valid.mean(axis=0), estimate.reason
        # The rough values may have condemned points that the first proper fit can use.
        regained = attempt == 1 and (~kept & (failing == 0)).sum() > 0.1 * kept.sum()
        if (failing[kept] <= _TOLERATED).all() and not regained and result is not earlier:
            summary = result.summary()
            summary["warnings"] += [f"{' '.join(losses)} {reason}"] if losses else []
            summary["warnings"] += [_NOISY_MODES] if solver.is_noisy and len(summary["modes"]) > 1 else []
            return replace(result, _summary=summary)
        # Rough values can leave the first posterior far too wide, so only its bulk counts.
        allowed = min(failing.min() + 0.25, 0.75) if attempt == 0 else 0
        kept = (failing <= allowed) & (kept | (attempt == 1))
    raise _OutOfReach(
        f"After {_MOST_FITS} fits on fewer and fewer points, the solver still fails at some. {reason} "
        "Narrow the priors of the couplings, or model a finite cluster."
    )


def _is_close(result: FitResult) -> bool:
    """A poor fit may have been misled by rough values, and then says nothing about where to look."""
    sizes = {curve.name: abs(curve.values).max() for curve in result.problem.curves}
    return result.converged and all(one["rms"] < _CLOSE * sizes[one["name"]] for one in result.summary()["datasets"])


def _starts(result: FitResult) -> np.ndarray:
    """Samples of every mode, however light."""
    samples, mode = result.draws.values.reshape(result.draws.mode.size, -1), result.draws.mode.ravel()
    modes = [samples[mode == number] for number in range(mode.max() + 1)]
    return np.vstack([one[spaced(len(one), 8 + 24 * len(one) / len(mode))] for one in modes])


def _some_draws(result: FitResult, count: float) -> Values:
    samples = result.draws.values.reshape(-1, result.draws.values.shape[-1])
    return result.problem.parameters.from_free(samples[spaced(len(samples), count)])


def _falls_short(quick: Solver, problem: Problem, result: FitResult) -> bool:
    """Whether the problem's own solver holds at more of its points, or is clearly more precise at some."""
    draws, points = _some_draws(result, 10), points_of(problem.curves)
    evaluators = quick.prepare(points), problem.solver.prepare(points)
    for row in range(10):  # one at a time, since the first will often do
        rough, full = (one.estimate({name: column[[row]] for name, column in draws.items()}) for one in evaluators)
        sizes = [abs(full.value[:, points.observable == kind]).max(initial=0) for kind in Observable]
        coarse = rough.error > 2 * full.error + _NEGLIGIBLE * np.take(sizes, points.observable)
        if (full.valid & (coarse | ~rough.valid)).any():
            return True
    return False


def _restricted(problem: Problem, kept: np.ndarray, reason: str) -> tuple[Problem, list[str]]:
    """The problem on the `kept` points, and a sentence on what each curve lost."""
    masks = np.split(kept, np.cumsum([len(curve.values) for curve in problem.curves])[:-1])
    files: dict[int, list[Curve]] = {}
    losses = []
    for file, curve, mask in zip(problem.file_of_curve, problem.curves, masks, strict=True):
        if mask.all():
            files.setdefault(file, []).append(curve)
        elif mask.sum() < _FEWEST_POINTS:
            losses.append(f"{curve.name} is left out, since the solver is not valid there.")
        else:
            lost = abscissa(curve)[~mask]
            span = f"from {lost.min():.3g} to {lost.max():.3g} {'T' if sweeps_field(curve) else 'K'}"
            losses.append(f"Left out {len(lost)} points of {curve.name}, {span}, where the solver is not valid.")
            files.setdefault(file, []).append(_part(curve, mask, losses[-1]))
    left = sum(len(curve.values) for curves in files.values() for curve in curves)
    if losses and left <= len(problem.parameters.free) + 1:
        raise _OutOfReach(
            f"At the couplings that the data suggest, the solver is valid at only {left} of the {len(kept)} points. "
            f"{reason} Narrow the priors, add data at higher temperature, or model a finite cluster."
        )
    return problem.with_data(list(files.values())), losses


def _part(curve: Curve, mask: np.ndarray, step: str) -> Curve:
    return replace(curve.part(mask), steps=(*curve.steps, step))
