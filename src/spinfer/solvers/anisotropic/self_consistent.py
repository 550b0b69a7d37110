"""Observables under the mean field coupling <S>.S, where the vector <S> is solved for in each direction of B."""

from typing import NamedTuple

import numpy as np

from spinfer.solvers.anisotropic.family import Family
from spinfer.solvers.anisotropic.kubo import Response, kubo_response
from spinfer.solvers.interface import Observable
from spinfer.units import BOHR_MAGNETON_IN_KELVIN_PER_TESLA

_LINEAR_BELOW = 1e-6  # Zeeman energy over kT
_MOST_STEPS = 60


class Cases(NamedTuple):
    """One row per sample, direction, field and temperature."""

    zero_field: np.ndarray
    moment: np.ndarray
    field: np.ndarray
    temperature: np.ndarray
    coupling: np.ndarray

    def rows(self, chosen: np.ndarray) -> Cases:
        return Cases(*(part[chosen] for part in self))

    def respond(self, family: Family, spin: np.ndarray) -> Response:
        coefficients = np.hstack([self.zero_field, -self.field[:, None] * self.moment, self.coupling[:, None] * spin])
        response = kubo_response(family, coefficients, self.moment, self.temperature)
        return response._replace(free_energy=response.free_energy - 0.5 * self.coupling * (spin**2).sum(axis=1))

    def stiffness(self, state: Response) -> np.ndarray:
        """The slope of s - <S> with s."""
        variance = state.covariance[:, :-2, :-2]
        return np.eye(variance.shape[1]) + (self.coupling / self.temperature)[:, None, None] * variance


def observe_self_consistent(family: Family, cases: Cases, observable: Observable, saturation: float) -> np.ndarray:
    """`saturation` is the largest length of the total spin."""
    # M takes the last Newton step by linear response, so that what is left is the square of this.
    tolerance = 1e-3 if observable is Observable.SUSCEPTIBILITY else 1e-6
    spin, state = _stablest(family, cases, saturation, tolerance)
    if observable is Observable.ENTROPY:
        return state.entropy
    which = -2 if observable is Observable.SUSCEPTIBILITY else -1
    with_spin = state.covariance[:, :-2, which]
    screened = np.linalg.solve(cases.stiffness(state) + 1e-14 * np.eye(spin.shape[1]), with_spin[..., None])[..., 0]
    screened *= (cases.coupling / cases.temperature)[:, None]
    variance = state.covariance[:, which, which] - (screened * with_spin).sum(axis=1)
    if observable is Observable.HEAT_CAPACITY:
        return variance / cases.temperature**2
    moment = state.mean[:, -2] - (screened * (state.mean[:, :-2] - spin)).sum(axis=1)
    slope = moment / np.where(cases.field > 0, cases.field, np.nan)  # a spontaneous moment has no finite M/B
    linear = (cases.field < _LINEAR_BELOW * cases.temperature) & (abs(spin).max(axis=1) < 1e-3)
    return np.where(linear, BOHR_MAGNETON_IN_KELVIN_PER_TESLA * variance / cases.temperature, slope)


def _stablest(family: Family, cases: Cases, saturation: float, tolerance: float) -> tuple[np.ndarray, Response]:
    spin, state = _settle(family, cases, np.zeros((len(cases.field), len(family.components))), saturation, tolerance)
    # The spin's variance never exceeds saturation^2, so above this temperature there is a single solution.
    doubtful = np.flatnonzero(cases.temperature < -cases.coupling * saturation**2)
    if len(doubtful):
        softest = np.linalg.eigh(state.covariance[doubtful, :-2, :-2])[1][:, :, -1]
        along = state.mean[doubtful, :-2] + 1e-9 * softest
        start = saturation * along / np.linalg.norm(along, axis=1, keepdims=True)
        strong, other = _settle(family, cases.rows(doubtful), start, saturation, tolerance)
        apart = abs(other.mean - state.mean[doubtful])[:, :-2].max(axis=1) > 0.01
        stabler = (other.free_energy < state.free_energy[doubtful]) & apart
        for part, new in zip((spin, *state), (strong, *other), strict=True):
            part[doubtful[stabler]] = new[stabler]
    return spin, state


def _settle(
    family: Family, cases: Cases, spin: np.ndarray, saturation: float, tolerance: float
) -> tuple[np.ndarray, Response]:
    """Newton's method, shortening any step that leads away from the free energy's stationary point."""
    state = cases.respond(family, spin)
    rows, share = np.arange(len(spin)), np.ones(len(spin))
    for _ in range(_MOST_STEPS):
        here, now = cases.rows(rows), Response(*(part[rows] for part in state))
        step = _newton_step(here.stiffness(now), now.mean[:, :-2] - spin[rows], here.coupling < 0)
        length = np.linalg.norm(step, axis=1)
        going = length * abs(here.coupling) * saturation > tolerance * here.temperature
        if not going.any():
            break
        rows, here, before = rows[going], here.rows(going), now.free_energy[going]
        trial = spin[rows] + (share[rows] / np.maximum(1, length[going] / saturation))[:, None] * step[going]
        after = here.respond(family, trial)
        # That point is a minimum in s for a ferromagnetic coupling, and a maximum otherwise.
        better = np.sign(here.coupling) * (after.free_energy - before) > -1e-12 * (abs(before) + here.temperature)
        share[rows] = np.where(better, np.minimum(1, 2 * share[rows]), 0.3 * share[rows])
        for part, new in zip((spin, *state), (trial, *after), strict=True):
            part[rows[better]] = new[better]
    return spin, state


def _newton_step(stiffness: np.ndarray, excess: np.ndarray, ferromagnetic: np.ndarray) -> np.ndarray:
    """Along a direction in which the state is unstable, the step goes downhill."""
    soft = np.flatnonzero(ferromagnetic & (np.trace(stiffness, axis1=1, axis2=2) < excess.shape[1] - 0.999))
    strengths, axes = np.linalg.eigh(stiffness[soft])
    stiffness[soft] = (axes * np.maximum(abs(strengths), 1e-3)[:, None]) @ axes.transpose(0, 2, 1)
    return np.linalg.solve(stiffness, excess[..., None])[..., 0]
