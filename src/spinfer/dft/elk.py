"""Finding and running Elk."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from spinfer.crystal.reading import read_text
from spinfer.dft.calculation import Calculation
from spinfer.dft.elk_input import REFINING_LOOPS, species_files, stage_inputs
from spinfer.dft.elk_orbitals import relax_orbitals
from spinfer.dft.elk_output import density_matrices, loop_count, mean_energy, met_targets, parse_elk
from spinfer.dft.result import Result
from spinfer.errors import InputError

INSTALL_ADVICE = (
    "Install it with `sudo apt install elk-lapw` (Debian, Ubuntu), or with `conda install -c conda-forge elk` and the "
    "species folder of Elk's source. If it lives elsewhere, give --elk and --species, or set SPINFER_ELK and "
    "SPINFER_ELK_SPECIES."
)
_KEPT_FILES = ("elk.log", "INFO.OUT", "LSJ.OUT", "DMATMT.OUT")
_STEADY_ENERGY = 1e-6  # hartree per loop; below this change of the potential, averaging adds nothing


class Interrupted(Exception):
    """Someone stopped Elk, which says nothing about the calculation."""


@dataclass(frozen=True, eq=False)
class Attempt:
    """One start of one calculation."""

    result: Result | None  # None where Elk failed
    failure: str
    cpu_seconds: float
    files: dict[str, str]


@dataclass(frozen=True)
class Elk:
    program: Path
    species: Path

    @classmethod
    def find(cls, program: str | Path | None = None, species: str | Path | None = None) -> Elk:
        named = program or os.environ.get("SPINFER_ELK")
        found = shutil.which(named) if named else shutil.which("elk") or shutil.which("elk-lapw")
        if not found:
            raise InputError(f"{named or 'Elk'} was not found; `spinfer dft` needs the DFT code Elk. {INSTALL_ADVICE}")
        path = Path(found).resolve()
        given = species or os.environ.get("SPINFER_ELK_SPECIES")
        usual = [path.parents[1] / "species", Path("/usr/share/elk-lapw/species"), Path("/usr/share/elk/species")]
        for folder in [Path(given)] if given else usual:
            if (folder / "U.in").is_file():
                return cls(path, folder.resolve())
        raise InputError(f"Elk's species files were not found{f' in {given}' if given else ''}. {INSTALL_ADVICE}")

    def version(self) -> str:
        """As in the table's column `program`. Without an input file, Elk says it and stops."""
        with tempfile.TemporaryDirectory(prefix="spinfer-elk-") as scratch:
            self._execute(Path(scratch))
            log = read_text(Path(scratch, "elk.log"))
        if (name := program_name(log)) == "Elk":
            raise InputError(f"{self.program} does not start as Elk does: {' '.join(log.split())[:200]}")
        return name

    def check_species(self, calculation: Calculation) -> None:
        for symbol in calculation.cell.structure.composition:
            if not (self.species / f"{symbol}.in").is_file():
                raise InputError(f"{self.species} has no {symbol}.in. Give a folder with all of Elk's species files.")

    def inputs(self, calculation: Calculation, start: str) -> dict[str, str]:
        """The input files by name. Each N-stage.in becomes elk.in in turn."""
        self.check_species(calculation)
        stages = enumerate(stage_inputs(calculation, start).items(), 1)
        files = {f"{number}-{name}.in": text for number, (name, text) in stages}
        return files | species_files(calculation, self.species)

    def run(self, calculation: Calculation, start: str) -> Attempt:
        """Run on one core, in a scratch folder."""
        files, stages = self.inputs(calculation, start), stage_inputs(calculation, start)
        costs: list[float] = []

        def run_stage(stage: str) -> list[str]:
            (folder / "elk.in").write_text(stages[stage], encoding="utf-8")
            status, seconds = self._execute(folder)
            costs.append(seconds)
            log, *texts = (read_text(folder / name) if (folder / name).exists() else "" for name in _KEPT_FILES)
            files.update(
                {f"{stage}-{name}": text for name, text in zip(_KEPT_FILES, (log, *texts), strict=True) if text}
            )
            _check_exit(status, log)
            return texts

        def result_of(stage: str) -> Result:
            info, lsj, matrices = run_stage(stage)
            return parse_elk(info, lsj, matrices, sum(map(abs, calculation.cell.signs)))

        def refined() -> Result:
            """Elk stops on the potential alone, while a moment that collapses may still be on its way."""
            result = result_of("refine")
            while not result.converged and result.loops < REFINING_LOOPS and met_targets(files["refine-INFO.OUT"]):
                more = result_of("refine")
                result = replace(more, loops=result.loops + more.loops)
            return result

        def bring_to_rest(approach: str, rounds: str) -> tuple[bool, int]:
            info, _, matrices = run_stage(approach)
            loops = loop_count(info)
            at_rest, more = relax_orbitals(
                folder / "STATE.OUT", density_matrices(matrices), lambda: density_matrices(run_stage(rounds)[2])
            )
            return at_rest, loops + more

        def result_with_ueff() -> Result:
            if "settle" in stages:
                run_stage("settle")
            if "weak-converge" in stages:
                bring_to_rest("weak-converge", "weak-orbitals")
            at_rest, loops = bring_to_rest("converge", "orbitals")
            result = refined()
            return replace(result, converged=result.converged and at_rest, loops=loops + result.loops)

        def result_without_ueff() -> Result:
            result = result_of("converge")
            if result.converged:
                return result
            more = refined()
            return replace(more, loops=result.loops + more.loops)

        with tempfile.TemporaryDirectory(prefix="spinfer-elk-") as scratch:
            folder = Path(scratch)
            for name, text in files.items():
                (folder / name).write_text(text, encoding="utf-8")
            try:
                result = result_with_ueff() if calculation.ueff else result_without_ueff()
                if result.converged and not (calculation.ueff and (result.potential_change or 0) < _STEADY_ENERGY):
                    result = replace(result, energy=mean_energy(run_stage("average")[0]))
            except ValueError as error:
                return Attempt(None, str(error), sum(costs), files)
        return Attempt(result, "", sum(costs), files)

    def _execute(self, folder: Path) -> tuple[int, float]:
        """The exit status and the CPU time."""
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        # Elk keeps large arrays on the stack.
        command = ["/bin/sh", "-c", 'ulimit -s "$(ulimit -H -s)"; exec "$0"', str(self.program)]
        with (folder / "elk.log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=folder, env=os.environ | threads, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if -process.returncode in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            raise Interrupted
        return process.returncode, usage.ru_utime + usage.ru_stime


def program_name(output: str) -> str:
    version = re.search(r"Elk (?:code )?version (\S+)", output)
    return f"Elk {version[1]}" if version else "Elk"


def _check_exit(status: int, log: str) -> None:
    # Elk's own errors leave the exit status at 0.
    if status or "Error(" in log:
        complaint = " ".join(log[max(log.find("Error"), 0) :].split())[:200]
        raise ValueError(f"Elk ended with status {status}: {complaint}")
