"""Unmeasured properties of a fitted model, with posterior intervals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spinfer.analysis.ensemble import FEWEST_SAMPLES, MOST_MODES, Ensemble, affordable
from spinfer.analysis.levels import Levels, spectra_of
from spinfer.analysis.thermal import UNITS, Grid, ThermalCurves
from spinfer.errors import InputError
from spinfer.parallel import open_threads
from spinfer.problem.problem import Problem
from spinfer.results.result import FitResult

FORMAT = 1
SAMPLES = 500
MAX_POINTS = 20_000
_SWEEP_POINTS = 81
_SPECTRUM = "levels, gaps, critical fields, the ground state and neutron transitions"
ONLY_CHI = "theta describes susceptibility in a weak field only. Fit zJ in its place, which holds for every quantity."
_TOO_SLOW = f"The {FEWEST_SAMPLES} samples that an interval needs would take more than five minutes."


def predict(
    source: FitResult | Problem,
    *,
    at: Mapping[str, ArrayLike] | None = None,
    temperature: ArrayLike | None = None,
    field: ArrayLike | None = None,
    isotherms: ArrayLike | None = None,
    max_field: float | None = None,
    direction: Sequence[float] | None = None,
    debye: tuple[float, float] | None = None,
) -> dict[str, Any]:
    """The dictionary in predictions.json, over a result's posterior or `at` given values of the parameters.

    Curves run over `temperature` (K) at each `field` (T), and up to `max_field` at each of the `isotherms` (K).
    `debye` holds the lattice's Debye temperature and its atoms per formula unit, for the adiabatic temperature change.
    """
    problem = source if isinstance(source, Problem) else source.problem
    grid = _grid(problem, temperature, field, isotherms, max_field, direction, debye)
    result = source if isinstance(source, FitResult) and at is None else None
    summary = result.summary() if result else {"modes": [], "warnings": []}
    modes: list[dict[str, Any]] = summary["modes"][:MOST_MODES] if len(summary["modes"]) > 1 else []
    whole: dict[str, Any] = {}
    unavailable: dict[str, str] = {}
    used: dict[str, int] = {}

    def ensemble_for(part: str, seconds: float) -> Ensemble | None:
        if not (count := affordable(seconds if result else seconds / FEWEST_SAMPLES, SAMPLES)):
            return None
        ensemble = Ensemble.of(result, count, max(20, count // 4)) if result else Ensemble.at(problem.values(at or {}))
        used[part] = len(ensemble.pooled)
        return ensemble

    def record(entries: Callable[[np.ndarray], dict[str, Any]], ensemble: Ensemble) -> None:
        whole.update(entries(ensemble.pooled))
        for mode, rows in zip(modes, ensemble.modes, strict=False):
            mode.update(entries(rows))

    with open_threads() as executor:
        spectra = spectra_of(problem.solver, problem.model, _SWEEP_POINTS)
        if isinstance(spectra, str) or not (ensemble := ensemble_for("spectrum", spectra.seconds)):
            unavailable[_SPECTRUM] = spectra if isinstance(spectra, str) else _TOO_SLOW
        else:
            solutions = [spectra.solve(ensemble.rows(slice(k, k + 1)), grid.sweep) for k in range(len(ensemble))]
            record(Levels(problem.model, spectra, solutions, grid.sweep).entries, ensemble)
            if "correlations" not in whole:
                unavailable["the ground state and neutron transitions"] = "Its eigenvectors would take too long."
        if problem.model.theta is not None and grid.field.max() > (limit := weak_field(problem)):
            unavailable[f"chi above {limit:g} T"] = ONLY_CHI
            grid = replace(grid, field=np.union1d(grid.field[grid.field <= limit], [limit]))
        thermal = ThermalCurves(problem, grid)
        if ensemble := ensemble_for("curves", thermal.seconds):
            record(partial(thermal.entries, thermal(ensemble.values, executor)), ensemble)
            if missing := [name.replace("_", " ") for name in UNITS if name not in whole]:
                unavailable[", ".join(missing)] = thermal.reason if problem.model.theta is None else ONLY_CHI
        else:
            unavailable["all curves"] = f"{_TOO_SLOW} Ask for fewer temperatures and fields."
    head = {
        "format": FORMAT,
        "title": problem.title,
        "warnings": summary["warnings"],
        "notes": list(_notes(problem, grid, thermal.reason, whole)),
        "unavailable": unavailable,
        "samples": used,
        "modes_differ": [key for key in whole if any(_apart(modes[0].get(key), one.get(key)) for one in modes[1:])],
    }
    return head | whole | {"modes": modes}


def _apart(first: Any, second: Any) -> bool:
    """Whether two modes' entries differ in kind, or hold intervals that do not overlap."""
    if isinstance(first, dict) and isinstance(second, dict):
        if "low" not in first:
            return any(_apart(first[key], second.get(key)) for key in first if key != "probability")
        low, high = (np.array([first[key], second[key]], dtype=float) for key in ("low", "high"))
        return bool((low.max(axis=0) - high.min(axis=0) > 1e-3 * np.nan_to_num(abs(high)).max()).any())
    if isinstance(first, list) and isinstance(second, list):
        certain = [sum(map(_is_certain, entries)) for entries in (first, second)]
        return max(certain) > min(len(first), len(second)) or any(map(_apart, first, second, strict=False))
    return (first is None) != (second is None)


def _is_certain(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("probability", 0) > 0.95


def _notes(problem: Problem, grid: Grid, reason: str, entries: Mapping[str, Any]) -> Iterator[str]:
    model = problem.model
    yield f"Molar values are per formula unit (the model holds {model.formula_units:g}). C and S are magnetic only."
    if problem.curves:
        temperature = np.concatenate([curve.temperature for curve in problem.curves])
        fields = f" and reach {strongest:.2g} T" if (strongest := _strongest_field(problem)) else ""
        yield (
            f"The data span {temperature.min():.3g} to {temperature.max():.3g} K{fields}. Beyond them, a term that "
            "the model lacks can outweigh the intervals."
        )
    if "levels" in entries and model.formula_units > 2:
        yield "If the cluster stands for an infinite chain, its gap, steps and plateaus depend on its length."
    if "levels" in entries and (model.zJ is not None or model.theta is not None):
        yield "Levels, critical fields and the ground state are those of one cluster, without the mean field."
    if model.impurity:
        yield "Curves include the impurity."
    if not model.is_isotropic:
        along = "a powder" if not grid.direction.any() else f"a field along {grid.direction.round(4).tolist()}"
        yield f"Curves are for {along}."
    if "levels" in entries and not model.is_heisenberg:
        yield (
            "The ground spin is the S for which S (S + 1) is the mean of the squared total spin. Critical fields are "
            f"looked for up to {grid.sweep[-1]:g} T."
        )
    if "adiabatic_temperature_change" in entries and grid.debye is None:
        yield "The adiabatic temperature change leaves out the lattice, so its size is an upper limit. See --debye."
    if reason:
        yield f"Curves have gaps where the solver does not hold. {reason}"


def _strongest_field(problem: Problem) -> float:
    return max((float(abs(curve.field).max()) for curve in problem.curves), default=0.0)


def weak_field(problem: Problem) -> float:
    """The strongest field in which theta is trusted. Near saturation, T / (T - theta) would scale the whole moment."""
    return max(0.1, float(f"{_strongest_field(problem):.2g}"))


def _grid(
    problem: Problem,
    temperature: ArrayLike | None,
    field: ArrayLike | None,
    isotherms: ArrayLike | None,
    max_field: float | None,
    direction: Sequence[float] | None,
    debye: tuple[float, float] | None,
) -> Grid:
    coldest = min(
        [1.0 if problem.model.is_isotropic else 2.0, *(float(curve.temperature.min()) for curve in problem.curves)]
    )
    reach = max(9.0, float(f"{_strongest_field(problem):.2g}"))
    reach = float(numbers("The largest field", reach if max_field is None else max_field)[0])
    axis = np.array((0, 0, 0) if direction is None else direction, dtype=float)
    if direction is not None and (axis.shape != (3,) or not 0 < np.linalg.norm(axis) < np.inf):
        raise InputError("A direction is three numbers that are not all zero, such as 0 0 1.")
    if debye is not None:
        numbers("The Debye temperature and the number of atoms", debye)
    grid = Grid(
        numbers("Temperatures", np.geomspace(coldest, 300, 100) if temperature is None else temperature),
        numbers("Fields", reach * np.array([0, 0.25, 0.5, 1]) if field is None else field, zero=True),
        np.linspace(0, reach, _SWEEP_POINTS),
        numbers("Temperatures", [coldest, 2, 5, 20] if isotherms is None else isotherms),
        axis / (np.linalg.norm(axis) or 1),
        debye,
    )
    if (points := len(grid.temperature) * len(grid.field) + _SWEEP_POINTS * len(grid.isotherms)) > MAX_POINTS:
        raise InputError(f"The grid has {points:,} points, and the limit is {MAX_POINTS:,}.")
    return grid


def numbers(what: str, given: ArrayLike, *, zero: bool = False) -> np.ndarray:
    """Sorted and distinct."""
    try:
        array = np.unique(np.asarray(given, dtype=float))
    except TypeError, ValueError:
        raise InputError(f"{what} must be a number, or a list of numbers.") from None
    if not len(array) or not (((array >= 1e-6) & (array <= 1e6)) | (zero & (array == 0))).all():
        raise InputError(f"{what} must be {'zero, or ' * zero}from 1e-6 to 1e6.")
    return array
