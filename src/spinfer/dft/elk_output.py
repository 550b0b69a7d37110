"""Elk's output files."""

import re

import numpy as np

from spinfer.dft.result import Result
from spinfer.units import HARTREE_IN_EV

# A slow drift passes Elk's own test, so the moments must also have settled: muB per loop, over the last loops.
_LARGEST_DRIFT = 0.002
_SETTLED_LOOPS = 3

_NUMBER = r"-?\d+\.\d*(?:E?[+-]\d+)?"


def parse_elk(info: str, lsj: str, matrices: str, actinides: int) -> Result:
    """From the text of INFO.OUT, LSJ.OUT and DMATMT.OUT, of which the last two may be empty.

    The first atoms are the actinides. Raises ValueError where the run did not get to its end.
    """
    _check_finished(info)
    loops = _moment_blocks(info)
    if "spin-orbit coupling" in info and not lsj:
        raise ValueError("Elk wrote no orbital moments")
    spins = np.array([_vectors(r"atom +\d+ +:(.*)", loop)[:actinides] for loop in loops[-_SETTLED_LOOPS:]])
    settled = np.abs(np.diff(spins, axis=0)).max(initial=0) < _LARGEST_DRIFT
    densities = density_matrices(matrices) if matrices else None
    return Result(
        converged=bool(met_targets(info) and settled),
        loops=len(loops),
        energy=float(_history("total energy", info)[-1]) * HARTREE_IN_EV,
        fermi_energy=float(_history("Fermi", info)[-1]) * HARTREE_IN_EV,
        spin=spins[-1],
        orbital=_vectors(r"L :(.*)", lsj)[:actinides] if lsj else np.zeros((actinides, 3)),
        f_occupation=None if densities is None else np.einsum("assmm->a", densities).real,
        l_dot_s=None if densities is None or not lsj else l_dot_s(densities),
        potential_change=float(_potential_changes(info)[-1]),
    )


def met_targets(info: str) -> bool:
    return "Convergence targets achieved" in info


def loop_count(info: str) -> int:
    """Raises ValueError where the run did not get to its end."""
    _check_finished(info)
    return len(_moment_blocks(info))


def mean_energy(info: str) -> float:
    """In eV, over the loops of a run that resumed from a converged state.

    A loop's energy errs in proportion to its change of the potential, which in a large cell can grow tenfold per loop.
    Elk gives that change from the second loop to the last but one.
    """
    _check_finished(info)
    changes = _potential_changes(info)
    energies = _history("total energy", info)[1 : len(changes) + 1]
    return float(np.average(energies, weights=changes**-2)) * HARTREE_IN_EV


def _check_finished(info: str) -> None:
    if "Moments :" not in info or "Self-consistent loop stopped" not in info:
        raise ValueError("Elk stopped before the end of its self-consistent loop")


def _numbers(text: str) -> list[float]:
    # Fortran drops the E from an exponent of three digits.
    return [float(re.sub(r"(?<=\d)(?=[+-])", "E", word)) for word in re.findall(_NUMBER, text)]


def _vectors(pattern: str, text: str) -> np.ndarray:
    """A collinear run gives only z."""
    rows = [_numbers(line) for line in re.findall(pattern, text)]
    if not rows or not all(rows):
        raise ValueError("Elk's moments are not numbers")
    return np.array([[0.0] * (3 - len(row)) + row for row in rows])


def _moment_blocks(info: str) -> list[str]:
    return re.findall(r"^Moments :$(.*?)total in muffin-tins", info, re.DOTALL | re.MULTILINE)


def _potential_changes(info: str) -> np.ndarray:
    return _history("RMS change in Kohn-Sham potential", info, r" \(target\)")


def _history(name: str, info: str, suffix: str = "") -> np.ndarray:
    values = np.array(re.findall(rf"^ ?{name}{suffix} +: +(\S+)", info, re.MULTILINE), dtype=float)
    if not len(values) or not np.isfinite(values).all():
        raise ValueError(f'Elk gave no number for "{name}"')
    return values


def density_matrices(text: str) -> np.ndarray:
    """(atoms, spin, spin, m, m)."""
    entries = [_numbers(line) for line in re.findall(r"^ *-?\d +-?\d +(-?\d+\..*)", text, re.MULTILINE)]
    if not entries or any(len(entry) != 2 for entry in entries) or len(entries) % 14**2:
        raise ValueError("Elk's 5f density matrices are not numbers")
    return (np.array(entries) @ [1, 1j]).reshape(-1, 2, 2, 7, 7)


def l_dot_s(densities: np.ndarray) -> np.ndarray:
    """<l.s> = <lz sz> + <l+ s- + l- s+> / 2 for f electrons: -2 for each in j = 5/2, and 3/2 for each in j = 7/2."""
    m = np.arange(-3, 4)
    diagonal = np.einsum("assmm,s,m->a", densities, [0.5, -0.5], m)
    flips = np.diagonal(densities[:, 0, 1], offset=1, axis1=1, axis2=2) @ np.sqrt(12 - m[:-1] * m[1:])
    return (diagonal + flips).real
