"""The paper's whole analysis of a table, with every score both on its row resampling and on grouped splits."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spinfer import __version__
from spinfer.errors import InputError
from spinfer.learning.curation import Curated, curate
from spinfer.learning.model import load_model
from spinfer.learning.moments import hund_total
from spinfer.learning.ordering import scored_rows
from spinfer.learning.paper import resampling
from spinfer.learning.paper.analytics import analyse
from spinfer.learning.paper.endpoints import Endpoint, moment_endpoint, ordering_endpoint
from spinfer.learning.paper.external import EXTERNAL_SETS, TRAINING, external_roles
from spinfer.learning.paper.regressors import ALGORITHMS
from spinfer.learning.splits import GROUPINGS, groups_of, pick
from spinfer.learning.table import Entry, compounds_of, read_tables, shipped_entries
from spinfer.learning.training import describer, ordering_table
from spinfer.learning.validation import error_sizes, moment_fold, ordering_fold
from spinfer.parallel import open_executor

FORMAT = 1
ROWS = "rows"
FEWEST_ROWS = 20
# The grouped splits, three in number, get this share of the resamples each.
GROUPED_SHARE = 0.2
_PER_TASK = 25


def study(
    tables: str | Path | Iterable[str | Path] = (),
    *,
    with_shipped: bool = False,
    resamples: int = 1000,
    seed: int = 0,
    say: Callable[[str], object] = lambda _: None,
) -> dict[str, Any]:
    """Analyse CSV tables, or with none the shipped Elk set. `spinfer.report.study.write_study` makes the report."""
    if resamples < 2:
        raise InputError(f"resamples is {resamples}. Give at least 2; the paper has 1000.")
    entries, dropped = read_tables(tables)
    if with_shipped or not entries:
        entries += shipped_entries()
    curated = curate(entries, dropped)
    results, skipped = {}, []
    with open_executor() as executor:
        for kind, rows in _labelled_rows(curated).items():
            if len(rows) >= FEWEST_ROWS and len(set(groups_of(rows, "compounds"))) >= 5:
                say(f"{kind}: {len(rows)} rows")
                results[kind] = _Analysis.of(kind, rows, resamples, seed, executor).run()
            elif rows:
                skipped.append(f"{kind} ({len(rows)} rows)")
    if not results:
        raise InputError(
            f"a study takes at least {FEWEST_ROWS} labelled rows of 5 compounds, and curation leaves "
            f"{' and '.join(skipped) or 'none'}. Add rows."
        )
    return {
        "format": FORMAT,
        "spinfer": __version__,
        "resamples": resamples,
        "grouped_resamples": _share(resamples),
        "seed": seed,
        "rows_read": len(entries) + len(dropped),
        "dropped": [asdict(row) for row in curated.dropped],
        "too_few": skipped,
        "endpoints": results,
        "total_moment": _total_moments(curated, seed) if {"spin", "orbital"} <= results.keys() else None,
    }


def _labelled_rows(curated: Curated) -> dict[str, list[Entry]]:
    rows = {kind: [entry for entry in curated.moments if getattr(entry, kind) >= 0] for kind in ("spin", "orbital")}
    if not any(entry.orbital for entry in rows["orbital"]):
        del rows["orbital"]
    return rows | {"ordering": curated.orderings}


def _share(resamples: int) -> int:
    return max(2, round(GROUPED_SHARE * resamples))


@dataclass(frozen=True)
class _Analysis:
    """One endpoint. `entries` are the rows that count; the external sets also draw on the rest of `everything`."""

    kind: str
    entries: list[Entry]
    endpoint: Endpoint
    everything: tuple[list[Entry], Endpoint]
    groupings: dict[str, np.ndarray | None]
    resamples: int
    seed: int
    executor: Executor

    @classmethod
    def of(cls, kind: str, entries: list[Entry], resamples: int, seed: int, executor: Executor) -> _Analysis:
        endpoint = ordering_endpoint(entries) if kind == "ordering" else moment_endpoint(entries, kind)
        rows = np.flatnonzero(scored_rows(entries))
        if kind != "ordering" or len(rows) < FEWEST_ROWS:
            rows = np.arange(len(entries))
        counted = pick(entries, rows)
        groupings = {name: groups for name in GROUPINGS if len(set(groups := groups_of(counted, name))) > 1}
        everything = entries, endpoint
        return cls(
            kind, counted, endpoint.on_rows(rows), everything, {ROWS: None, **groupings}, resamples, seed, executor
        )

    def run(self) -> dict[str, Any]:
        preferred = "chemical systems" if self.endpoint.is_ordering else "compounds"
        headline = preferred if preferred in self.groupings else "compounds"
        splits = {
            name: resampling.outer_splits(len(self.entries), groups, self.seed)
            for name, groups in self.groupings.items()
        }
        curves = self._curves(self.endpoint, list(ALGORITHMS))
        return {
            "name": self.endpoint.name,
            "rows": len(self.entries),
            "rows_not_scored": len(self.everything[0]) - len(self.entries),
            "groups": {name: len(set(groups)) for name, groups in self.groupings.items() if groups is not None},
            "headline": headline,
            "analytics": analyse(self.endpoint, self.entries),
            "importances": resampling.importances(self.endpoint, splits[headline], self.seed),
            "scores": {name: self._scores(self.groupings[name], folds) for name, folds in splits.items()},
            "curves": curves,
            "curves_without_ofm": self._curves(self.endpoint.without_ofm(), ["RFR"])
            if self.endpoint.is_ordering
            else None,
            "hold_out": {name: self._hold_out(groups) for name, groups in self.groupings.items()},
            "external": self._external(),
        }

    def _in_parts(self, function: Callable[..., np.ndarray], *arguments: object, grouped: bool) -> np.ndarray:
        """`function(*arguments, seeds)` over all resamples."""
        seeds = self.seed * self.resamples + np.arange(_share(self.resamples) if grouped else self.resamples)
        jobs = [
            self.executor.submit(function, *arguments, seeds[at : at + _PER_TASK].tolist())
            for at in range(0, len(seeds), _PER_TASK)
        ]
        return np.concatenate([job.result() for job in jobs])

    def _curves(self, endpoint: Endpoint, algorithms: list[str]) -> dict[str, Any]:
        sizes = resampling.training_sizes(len(self.entries))
        errors = {}
        for name, groups in self.groupings.items():
            work = [(endpoint, groups, size, algorithms) for size in sizes]
            means = [self._in_parts(resampling.curve_errors, *job, grouped=name != ROWS).mean(axis=0) for job in work]
            errors[name] = {
                algorithm: {"train": train, "test": test}
                for algorithm, (train, test) in zip(algorithms, np.transpose(means, (1, 2, 0)).tolist(), strict=True)
            }
        return {"sizes": sizes, "errors": errors}

    def _scores(self, groups: np.ndarray | None, splits: Sequence[resampling.Split]) -> dict[str, Any]:
        jobs = [
            self.executor.submit(resampling.searched_predictions, self.endpoint, groups, *split, self.seed)
            for split in splits
        ]
        y, rows = self.endpoint.y, np.concatenate([test for _, test in splits])
        scores = {"spinfer": self._own_score(splits, rows)}
        folds = [job.result() for job in jobs]
        for name, algorithm in ALGORITHMS.items():
            papers, searched, choices = zip(*(fold[name] for fold in folds), strict=True)
            scores[name] = self._score(np.concatenate(papers), y[rows])
            chosen = algorithm.grid[Counter(choices).most_common(1)[0][0]]
            scores[f"{name}, searched"] = self._score(np.concatenate(searched), y[rows]) | {"chosen": chosen}
        actinides = np.array([entry.compound.actinide for entry in self.entries])
        means, modes = [], []
        for train, test in splits:
            for row in test:
                alike = y[train][actinides[train] == actinides[row]]
                means.append((alike if len(alike) else y[train]).mean())
            modes += [Counter(y[train].tolist()).most_common(1)[0][0]] * len(test)
        return scores | {"baseline": self._score(np.array(means), y[rows], np.array(modes))}

    def _own_score(self, splits: Sequence[resampling.Split], rows: np.ndarray) -> dict[str, Any]:
        """The model that `spinfer train` fits, on the same splits. Empty where the rows are too few for it."""
        describe, ordering = describer(load_model().plain_spin), self.endpoint.is_ordering
        inputs = ordering_table(self.entries, describe) if ordering else (describe(compounds_of(self.entries), 1.0),)
        fold: Callable[..., Any] = ordering_fold if ordering else moment_fold
        jobs = [self.executor.submit(fold, self.entries, *inputs, *split, self.seed) for split in splits]
        found, y = np.concatenate([job.result()[0] for job in jobs]), self.endpoint.y[rows]
        predicted = found @ [1, 2, 3] if ordering else found[:, int(self.kind == "orbital")]
        return {} if np.isnan(predicted).any() else self._score(predicted, y, found.argmax(axis=1) + 1)

    def _score(self, predicted: np.ndarray, y: np.ndarray, classes: np.ndarray | None = None) -> dict[str, Any]:
        if not self.endpoint.is_ordering:
            return error_sizes(predicted - y)
        classes = np.clip(np.rint(predicted), 1, 3) if classes is None else classes
        return error_sizes(predicted - y) | {"accuracy": float(np.mean(classes == y))}

    def _ensemble(
        self, entries: list[Entry], endpoint: Endpoint, train: np.ndarray, test: np.ndarray, grouped: bool
    ) -> list[dict]:
        members = self._in_parts(resampling.ensemble_predictions, endpoint, train, test, grouped=grouped)
        return [
            {"formula": entries[row].compound.structure.formula, "label": endpoint.y[row], "mean": mean, "sd": sd}
            for row, mean, sd in zip(test, members.mean(axis=0), members.std(axis=0, ddof=1), strict=True)
        ]

    def _summed_up(self, points: list[dict]) -> dict[str, Any]:
        label, mean, sd = (np.array([point[name] for point in points]) for name in ("label", "mean", "sd"))
        return self._score(mean, label) | {
            "within_two_sd": float(np.mean(np.abs(mean - label) <= 2 * sd)),
            "points": points,
        }

    def _hold_out(self, groups: np.ndarray | None) -> dict[str, Any]:
        split = resampling.hold_out(len(self.entries), groups, self.seed)
        return self._summed_up(self._ensemble(self.entries, self.endpoint, *split, groups is not None))

    def _external(self) -> dict[str, Any] | None:
        entries, endpoint = self.everything
        roles = external_roles(compounds_of(entries))
        train, test = np.flatnonzero(roles == TRAINING), np.flatnonzero(np.isin(roles, list(EXTERNAL_SETS)))
        if len(train) < 10 or not len(test):
            return None
        points = self._ensemble(entries, endpoint, train, test, False)
        members = {
            name: [point for point, role in zip(points, roles[test], strict=True) if role == name]
            for name in EXTERNAL_SETS
        }
        return {
            "training_rows": len(train),
            "sets": {name: self._summed_up(found) for name, found in members.items() if found},
        }


def _total_moments(curated: Curated, seed: int) -> dict[str, Any] | None:
    """Hund's total from the forests' held-out spin and orbital moments, against DFT's and the measured one."""
    entries = [entry for entry in curated.moments if entry.spin >= 0 and entry.orbital >= 0]
    soc = np.array([entry.soc for entry in entries], bool)
    if len(entries) < FEWEST_ROWS or not soc.any():
        return None
    endpoints = [moment_endpoint(entries, kind) for kind in ("spin", "orbital")]
    f_electrons = np.array([entry.compound.description()["actinide.f_electrons"] for entry in entries])
    computed = hund_total(endpoints[0].y, endpoints[1].y, f_electrons)
    measured = {
        entry.compound.stoichiometry: entry.ordered_moment
        for entry in curated.orderings + entries
        if entry.ordered_moment >= 0
    }
    scores, points = {}, []
    for name, groups in {ROWS: None, **{name: groups_of(entries, name) for name in GROUPINGS}}.items():
        if groups is not None and len(set(groups)) < 2:
            continue
        splits = [(train, test[soc[test]]) for train, test in resampling.outer_splits(len(entries), groups, seed)]
        rows = np.concatenate([test for _, test in splits])
        spin, orbital = (
            np.concatenate([resampling.forest_predictions(e, *split, seed) for split in splits]) for e in endpoints
        )
        total = hund_total(spin, orbital, f_electrons[rows])
        scores[name] = error_sizes(total - computed[rows])
        if name == "compounds":
            points = [
                {
                    "formula": entries[row].compound.structure.formula,
                    "ueff": entries[row].ueff,
                    "predicted": predicted,
                    "computed": computed[row],
                    "measured": measured.get(entries[row].compound.stoichiometry, np.nan),
                }
                for row, predicted in zip(rows, total, strict=True)
            ]
    return {"scores": scores, "points": points}
