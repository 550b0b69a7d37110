"""Boltzmann sums over multiplets, factored into an exchange part per temperature and a Zeeman part per point.

Each total spin carries its own energy shift, and each point the shift of its own ground level, so that nothing
overflows and no ground state is lost at low temperature and high field.
"""

import math

import numpy as np

from spinfer.compiling import compiled
from spinfer.solvers.thermodynamics import Averages, Response
from spinfer.solvers.total_spin import Multiplets

_SERIES = tuple((1 / math.factorial(order), 1 / math.factorial(order + 1)) for order in range(10, -1, -2))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits


def multiplet_response(levels: Multiplets, temperatures: np.ndarray, which: np.ndarray, thermal: bool) -> Response:
    """The averages at points whose temperatures are `temperatures[which]`."""
    parity = int(levels.doubled_spin[0] % 2)
    starts = np.searchsorted(levels.doubled_spin, np.arange(parity, levels.doubled_spin[-1] + 3, 2))
    shape = len(levels.energy), len(starts) - 1
    lowest, sums = np.empty(shape), np.zeros((*shape, 3 if thermal else 1, len(temperatures)))
    _exchange_sums(levels.energy, levels.copies, starts, 1 / temperatures, lowest, sums)
    coldness = 1 / temperatures[which]

    def respond(zeeman: np.ndarray) -> Averages:
        out = np.empty((7 if thermal else 2, shape[0], len(which)))
        ladders, work = np.empty((shape[1] + 1, 3, len(which))), np.empty((11, len(which)))
        _zeeman_sums(lowest, sums, parity, which, coldness, zeeman, out, ladders, work)
        if thermal:
            np.log(out[3], out=out[3])
        return Averages(*out)

    return respond


@compiled(fastmath={"contract"})
def decay(x: float) -> float:
    """exp(-x) for x >= 0, to 1e-14. Unlike the library's, it compiles to vector instructions."""
    rounded = _ROUNDER - x * 1.4426950408889634
    power = rounded - _ROUNDER
    rest = (-x - power * 0.6931471803691238) - power * 1.9082149292705877e-10
    series, square = 0.0, rest * rest
    for even, odd in _SERIES:  # in pairs, which halves the chain of operations that wait for each other
        series = series * square + (even + odd * rest)
    two_to_power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return series * two_to_power if x < 200 else 0.0


@compiled(error_model="numpy", fastmath={"contract"})
def _exchange_sums(
    energy: np.ndarray,
    copies: np.ndarray,
    starts: np.ndarray,
    coldness: np.ndarray,
    lowest: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Per total spin: its lowest level, and the sums of e^k exp(-e/T) over the energies e above that."""
    for sample in range(len(energy)):
        for spin in range(len(starts) - 1):
            floor = 1e100
            for level in range(starts[spin], starts[spin + 1]):
                floor = min(floor, energy[sample, level])
            lowest[sample, spin] = floor
            row = sums[sample, spin]
            for level in range(starts[spin], starts[spin + 1]):
                above, count = energy[sample, level] - floor, copies[level]
                if len(row) == 1:
                    for t in range(len(coldness)):
                        row[0, t] += count * decay(above * coldness[t])
                else:
                    for t in range(len(coldness)):
                        weight = count * decay(above * coldness[t])
                        row[0, t] += weight
                        row[1, t] += weight * above
                        row[2, t] += weight * above * above


@compiled(error_model="numpy", fastmath={"contract"})
def _ladder_sums(signed: np.ndarray, coldness: np.ndarray, parity: int, ladders: np.ndarray) -> None:
    """Rung j of a multiplet has Sz = S - j. Per total spin, ladder k is the sum of j^k ratio^j; the last is scratch."""
    points, ratio, rung = len(signed), ladders[-1, 0], ladders[-1, 1]
    for i in range(points):
        ratio[i], rung[i] = decay(abs(signed[i]) * coldness[i]), 1.0
    for sector in range(len(ladders) - 1):
        for k in range(3):
            ladder, shorter = ladders[sector, k], ladders[sector - 1, k]
            for i in range(points):
                ladder[i] = shorter[i] if sector else 0.0
        ladder0, ladder1, ladder2 = ladders[sector, 0], ladders[sector, 1], ladders[sector, 2]
        for j in range(max(0, 2 * sector + parity - 1), 2 * sector + parity + 1):
            for i in range(points):
                ladder0[i] += rung[i]
                ladder1[i] += rung[i] * j
                ladder2[i] += rung[i] * (j * j)
                rung[i] = rung[i] * ratio[i] if rung[i] > 1e-90 else 0.0


@compiled(error_model="numpy", fastmath={"contract"})
def _zeeman_sums(
    lowest: np.ndarray,
    sums: np.ndarray,
    parity: int,
    which: np.ndarray,
    coldness: np.ndarray,
    zeeman: np.ndarray,
    out: np.ndarray,
    ladders: np.ndarray,
    work: np.ndarray,
) -> None:
    """Combine the total spins. One row of `zeeman` may serve all samples."""
    points, thermal = len(which), len(out) > 2
    total, first, second, heat, square, mixed = work[0], work[1], work[2], work[3], work[4], work[5]
    ground, factor, exchange = work[6], work[7], work[8:]
    for sample in range(len(lowest)):
        signed = zeeman[min(sample, len(zeeman) - 1)]
        if sample < len(zeeman):
            _ladder_sums(signed, coldness, parity, ladders)
        for row in range(6 if thermal else 3):
            for i in range(points):
                work[row, i] = 0.0
        for i in range(points):
            ground[i] = 1e100
        for sector in range(lowest.shape[1]):
            floor, spin = lowest[sample, sector], sector + 0.5 * parity
            for i in range(points):
                ground[i] = min(ground[i], floor - abs(signed[i]) * spin)
        for sector in range(lowest.shape[1]):
            floor, spin = lowest[sample, sector], sector + 0.5 * parity
            ladder0, ladder1, ladder2 = ladders[sector, 0], ladders[sector, 1], ladders[sector, 2]
            for k in range(sums.shape[2]):
                source, gathered = sums[sample, sector, k], exchange[k]
                for i in range(points):
                    gathered[i] = source[which[i]]
            for i in range(points):
                factor[i] = decay((floor - abs(signed[i]) * spin - ground[i]) * coldness[i])
            for i in range(points):
                weight = factor[i] * exchange[0, i]
                total[i] += weight * ladder0[i]
                first[i] += weight * (spin * ladder0[i] - ladder1[i])
                second[i] += weight * (spin * (spin * ladder0[i] - 2 * ladder1[i]) + ladder2[i])
            for i in range(points if thermal else 0):
                step = abs(signed[i])
                offset = floor - step * spin - ground[i]
                e0 = factor[i] * exchange[0, i]
                e1 = factor[i] * exchange[1, i] + offset * e0
                e2 = factor[i] * (exchange[2, i] + offset * exchange[1, i]) + offset * e1
                mean = e1 * ladder0[i] + e0 * step * ladder1[i]
                heat[i] += mean
                square[i] += e2 * ladder0[i] + step * (2 * e1 * ladder1[i] + e0 * step * ladder2[i])
                mixed[i] += spin * mean - e1 * ladder1[i] - e0 * step * ladder2[i]
        for i in range(points):
            share = 1 / total[i]
            out[0, sample, i] = math.copysign(first[i] * share, signed[i])
            out[1, sample, i] = (second[i] - first[i] * first[i] * share) * share
        for i in range(points if thermal else 0):
            mean = heat[i] / total[i]
            out[2, sample, i], out[3, sample, i], out[4, sample, i] = ground[i], total[i], mean
            out[5, sample, i] = square[i] / total[i] - mean * mean
            out[6, sample, i] = (mixed[i] - mean * first[i]) / math.copysign(total[i], signed[i])
