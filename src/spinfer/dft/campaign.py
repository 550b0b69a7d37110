"""Many Elk runs, in parallel, resumed from their table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from spinfer.dft.calculation import Calculation
from spinfer.dft.elk import Attempt, Elk
from spinfer.dft.table import (
    MOMENT_COLUMNS,
    RUN_COLUMNS,
    Row,
    attempt_row,
    is_outdated,
    lowest_energy,
    read_runs,
    same_state,
    write_rows,
)
from spinfer.errors import InputError
from spinfer.files import write_text

Job = tuple[Calculation, str]  # with its start


@dataclass
class Journal:
    """The finished runs. `runs_file` is a campaign's whole state, and is never seen half written."""

    folder: Path
    runs_file: Path
    moments_file: Path
    runs: dict[tuple[str, str], Row] = field(default_factory=dict)  # by key and start

    @classmethod
    def at(cls, output: Path) -> Journal:
        if output.suffix.lower() != ".csv":
            return cls(output, output / "runs.csv", output / "moments.csv")
        folder = output.with_name(f"{output.stem}-runs")
        return cls(folder, folder / "runs.csv", output)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Read the runs, and keep other campaigns out."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"{self.folder}: another campaign is running here. Wait, or use another folder.") from None
        with lock:
            if self.runs_file.exists():
                self.runs = {(run["key"], run["start"]): run for run in read_runs(self.runs_file)}
            elif self.moments_file.exists():
                raise InputError(f"{self.moments_file} exists without {self.runs_file}. Give another name with -o.")
            yield

    def add(self, *rows: Row) -> None:
        self.runs |= {(row["key"], row["start"]): row for row in rows}
        write_rows(self.runs_file, RUN_COLUMNS, self.runs.values())
        write_rows(self.moments_file, MOMENT_COLUMNS, self.best().values())

    def outdate(self, keys: set[str], note: str) -> None:
        """The converged runs of these calculations keep their values."""
        runs = [run for run in self.runs.values() if run["key"] in keys and run["status"] == "converged"]
        self.add(*(run | {"status": "outdated", "note": note} for run in runs))

    def done(self) -> dict[tuple[str, str], Row]:
        return {job: run for job, run in self.runs.items() if run["status"] != "failed" and not is_outdated(run)}

    def jobs(self, calculations: Iterable[Calculation]) -> list[Job]:
        """Done or not. Two starts that end differently show that there are several states, and call for a third."""
        done, jobs = self.done(), []
        for one in {calculation.key: calculation for calculation in calculations}.values():
            jobs += [(one, start) for start in one.starts]
            runs = [self.runs[one.key, start] for start in one.starts if (one.key, start) in self.runs]
            # Where both failed, the fault is hardly in the start.
            if len(runs) == 2 and any((one.key, start) in done for start in one.starts) and not same_state(*runs):
                jobs.append((one, "stepped"))
        return jobs

    def best(self) -> dict[str, Row]:
        return {row["key"]: row for row in lowest_energy(self.runs.values())}


@dataclass
class Campaign:
    """A run in the journal is never repeated, unless it failed or is outdated. Use it while the journal is locked."""

    journal: Journal
    elk: Elk
    executor: Executor
    on_run: Callable[[Row], None] = lambda row: None

    def pending(self, calculations: Iterable[Calculation]) -> list[Job]:
        done = self.journal.done()
        return [(one, start) for one, start in self.journal.jobs(calculations) if (one.key, start) not in done]

    def run(self, calculations: Sequence[Calculation]) -> None:
        """Compute what is missing, in the given order, and then the third starts that this calls for."""
        jobs = self.pending(calculations)
        for calculation, _ in jobs:
            self.elk.check_species(calculation)
        if jobs:
            self._check_version()
        self._run(jobs)
        self._run([job for job in self.pending(calculations) if job not in jobs])

    def _run(self, jobs: list[Job]) -> None:
        futures = {self.executor.submit(self.elk.run, *job): job for job in jobs}
        try:
            for future in as_completed(futures):
                self._record(*futures.pop(future), future.result())
        finally:
            # Where only one run was stopped, the others that are under way still finish.
            for future in as_completed([future for future in futures if not future.cancel()]):
                if not future.exception():
                    self._record(*futures[future], future.result())

    def _record(self, calculation: Calculation, start: str, attempt: Attempt) -> None:
        row = attempt_row(calculation, start, attempt)
        self.journal.add(row)
        for name, text in attempt.files.items():
            write_text(self.journal.folder / "runs" / calculation.folder_name(start) / name, text)
        self.on_run(row)

    def _check_version(self) -> None:
        """The energies of two versions differ by tens of eV, which would decide between starts and bend scans."""
        used = {run["program"] for run in self.journal.done().values() if run["start"] != "VASP"}
        if used and (version := self.executor.submit(self.elk.version).result()) not in used:
            raise InputError(
                f"{self.journal.runs_file} holds runs of {' and '.join(sorted(used))}, whose energies do not compare "
                f"with those of {version}. Give that version with --elk, or another name with -o."
            )
