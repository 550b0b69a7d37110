"""Many fit files at once. Quick fits run side by side, whole; a costly one spreads its own evaluations."""

import os
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

from spinfer.cli.running import print_estimate, print_outcome, run_fit
from spinfer.errors import InputError, located
from spinfer.files import write_csv
from spinfer.fitting import fit
from spinfer.folders import STAMP, claim, publish
from spinfer.long_fits import fingerprint
from spinfer.parallel import available_cores, is_on_cluster, open_processes
from spinfer.problem.fit_file import load
from spinfer.problem.planning import Plan
from spinfer.problem.problem import Problem
from spinfer.report.folder import save_result
from spinfer.results.store import open_result

_COLUMNS = ("file", "folder", "status", "modes", "parameter", "unit", "median", "low", "high", "warnings")
_drawing = threading.Lock()  # Matplotlib's settings are global, and a Dask worker may have several threads

Summary = dict[str, Any]


def result_folders(files: Sequence[Path], output: Path | None) -> dict[Path, Path]:
    """Under `output`, each file's path below the folder that they share, so that equal names stay apart."""
    distinct = {Path(os.path.abspath(file)): file for file in files}  # noqa: PTH100 (links keep their own names)
    shared = os.path.commonpath([path.parent for path in distinct])
    folders: dict[Path, Path] = {}
    for path, file in distinct.items():
        folder = output / path.relative_to(shared).with_suffix("") if output else file.with_name(f"{file.stem}-result")
        if (other := folders.setdefault(folder, file)) != file:
            raise InputError(f"{other} and {file} would share the result folder {folder}. Rename one of them.")
    return {file: folder for folder, file in folders.items()}


def estimate_batch(files: Sequence[Path], surrogate: str, max_evaluations: int | None, workers: int | None) -> bool:
    """Whether every file could be used."""
    usable = True
    for file in files:
        try:
            problem = load(file)
            with located(file):
                print_estimate(problem, surrogate, max_evaluations, workers)
        except (InputError, OSError) as error:
            print(_message(error), file=sys.stderr, flush=True)
            usable = False
    return usable


def run_batch(folders: Mapping[Path, Path], table: Path | None, **options: Any) -> bool:
    """Fit what is not fitted yet. A file that cannot be used stops no other; the result is whether all could."""
    outcomes: dict[Path, Summary | str] = {}
    problems, stamps, costly = {}, {}, []

    def record(file: Path, outcome: Summary | str, remark: str = "") -> None:
        outcomes[file] = outcome
        if isinstance(outcome, str):
            print(outcome, file=sys.stderr, flush=True)
        else:
            print(f"{file}: {_status(outcome)}{remark}. Report: {folders[file] / 'report.html'}", flush=True)
        if table:
            write_csv(table, _COLUMNS, _rows(folders, outcomes))

    for file, folder in folders.items():
        try:
            problem = load(file)
            stamps[file] = fingerprint(problem, problem.title, options | {"workers": None}).encode()
            if earlier := _finished(folder, stamps[file]):
                record(file, earlier, ", from an earlier run")
                continue
            with claim(folder), located(file):  # shows now that the folder is free and writable
                plan = Plan.of(problem, options["surrogate"], options["max_evaluations"])
            problems[file] = problem
            if plan.is_long and (plan.is_costly or not is_on_cluster()):
                costly.append(file)
        except (InputError, OSError) as error:
            record(file, _message(error))

    quick = [file for file in problems if file not in costly]
    with open_processes(max(1, min(len(quick), options["workers"] or available_cores()))) as executor:
        futures = {executor.submit(fit_to_files, problems[file], options): file for file in quick}
        for future in as_completed(futures):
            file = futures.pop(future)
            try:
                with located(file):
                    summary, contents = future.result()
                    publish(folders[file], contents | {STAMP: stamps[file]}, supersede=True)
                if len(folders) == 1:
                    print_outcome(summary)
                record(file, summary)
            except (InputError, OSError) as error:
                record(file, _message(error))
    for file in costly:
        try:
            with located(file):
                summary = run_fit(problems[file], folders[file], **options)
            publish(folders[file], {STAMP: stamps[file]})
            record(file, summary)
        except (InputError, OSError) as error:
            record(file, _message(error))
    return not any(isinstance(outcome, str) for outcome in outcomes.values())


def fit_to_files(problem: Problem, options: Mapping[str, Any]) -> tuple[Summary, dict[str, bytes]]:
    """The summary, and the result folder's files. They travel back, since a worker may not see the user's disk."""
    result = fit(problem, **{**options, "workers": 1})
    with _drawing, tempfile.TemporaryDirectory(prefix="spinfer-") as scratch:
        save_result(result, scratch)
        paths = {path.relative_to(scratch).as_posix(): path for path in sorted(Path(scratch).rglob("*.*"))}
        return result.summary(), {name: path.read_bytes() for name, path in paths.items() if name[0] != "."}


def _finished(folder: Path, stamp: bytes) -> Summary | None:
    try:
        whole = (folder / STAMP).read_bytes() == stamp and (folder / "report.html").is_file()
        return open_result(folder).summary() if whole else None
    except OSError, InputError:
        return None


def _message(error: Exception) -> str:
    return f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)


def _status(summary: Summary) -> str:
    count = len(summary["warnings"])
    return "NOT CONVERGED" if not summary["converged"] else "converged" + f", with warnings ({count})" * bool(count)


def _rows(folders: Mapping[Path, Path], outcomes: Mapping[Path, Summary | str]) -> list[list[object]]:
    rows: list[list[object]] = []
    for file, folder in folders.items():
        if isinstance(outcome := outcomes.get(file, ""), str):
            rows.append([str(file), None, "failed" if outcome else "waiting", *[None] * 6, outcome])
            continue
        head = [str(file), str(folder), "converged" if outcome["converged"] else "not converged", len(outcome["modes"])]
        for name, entry in outcome["parameters"].items():
            numbers = [entry[key] for key in ("unit", "median", "low", "high")]
            rows.append([*head, name, *numbers, " ".join(outcome["warnings"])])
    return rows
