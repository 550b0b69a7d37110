"""Bringing the occupied 5f orbitals to rest.

With Ueff they turn by about 2% of their remaining way per loop, and far less near a saddle point, where Elk's own test
takes them for converged. So Elk runs a few loops at a time, and in between its state is carried further along its path.
Mixers that seek a zero of the change, such as Broyden's, would lead straight into the saddle point.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.io import FortranEOFError, FortranFile, FortranFormattingError

LOOPS_PER_ROUND = 4
_MOST_ROUNDS = 60
# These three are distances between 5f density matrices, per actinide.
_DRIFT_AT_REST = 6e-5 * LOOPS_PER_ROUND  # leaves about 0.01 muB of orbital moment to go
_STEP_AT_REST = 0.003
_LONGEST_LEAP = 0.1
_LARGEST_GAIN = 2.0


def relax_orbitals(state_file: Path, matrices: np.ndarray, run_round: Callable[[], np.ndarray]) -> tuple[bool, int]:
    """Whether they came to rest, and the loops spent. `run_round` advances `state_file`, and gives its new matrices."""
    per_actinide = len(matrices) ** -0.5
    state, here = _read_state(state_file), per_actinide * matrices
    start, earlier = here, None
    for count in range(1, _MOST_ROUNDS + 1):
        before, here = here, per_actinide * run_round()
        step, drift = here - before, here - start
        step_size = float(np.linalg.norm(step))
        # However small it is, a drift that grows leads away from a saddle point.
        allowed = -1.0 if earlier is None else min(_DRIFT_AT_REST, float(np.linalg.norm(earlier[1])))
        if np.linalg.norm(drift) <= allowed and step_size < _STEP_AT_REST:
            return True, count * LOOPS_PER_ROUND
        gain = 1.0 if earlier is None else _gain(step, drift, start - earlier[0], drift - earlier[1])
        gain = min(gain, _LARGEST_GAIN, _LONGEST_LEAP / step_size if step_size else 0.0)
        earlier, start = (start, drift), here + gain * step
        previous, state = state, _read_state(state_file)
        _write_leap(state_file, previous, state, gain)
    return False, _MOST_ROUNDS * LOOPS_PER_ROUND


def _gain(step: np.ndarray, drift: np.ndarray, start_change: np.ndarray, drift_change: np.ndarray) -> float:
    """How many more such steps lead to where the drift along them ends, by the secant rule. Never backwards."""
    length, pull, moved, eased = (np.vdot(step, one).real for one in (step, drift, start_change, -drift_change))
    if pull <= 0:
        return 0.0
    if moved <= 0 or eased <= 0:  # the slope is still getting steeper
        return np.inf
    return max(float(pull / length * (moved / eased - 1)), 0.0)


def _read_state(path: Path) -> list[np.ndarray]:
    records = []
    try:
        with FortranFile(path) as file, suppress(FortranEOFError):
            while True:
                records.append(file.read_record(np.uint8))
    except FileNotFoundError, FortranFormattingError:
        raise ValueError(f"Elk left no whole {path.name}") from None
    return records


def _write_leap(path: Path, previous: list[np.ndarray], state: list[np.ndarray], gain: float) -> None:
    """The records that change in a run are densities and potentials, all in double precision."""
    with FortranFile(path, "w") as file:
        for old, new in zip(previous, state, strict=True):
            same = np.array_equal(old, new)
            file.write_record(new if same else (1 + gain) * new.view(float) - gain * old.view(float))
