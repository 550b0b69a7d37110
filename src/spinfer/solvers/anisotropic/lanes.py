"""Compiled kernels whose innermost loop runs over matrices. Arrays hold LANES matrices side by side."""

import numpy as np

from spinfer.compiling import compiled
from spinfer.solvers.multiplet_sums import decay
from spinfer.solvers.small_eigenvalues import TINY, diagonalize


@compiled(error_model="numpy", fastmath={"contract"})
def _tridiagonalize(a: np.ndarray, off: np.ndarray, u: np.ndarray, p: np.ndarray, work: np.ndarray) -> None:
    """Householder reflections on a Hermitian matrix: real parts below the diagonal, their imaginary parts above."""
    lanes = a.shape[2]
    norm, overlap, u_re, u_im, p_re, p_im = work[0], work[1], u[0], u[1], p[0], p[1]
    for i in range(a.shape[0] - 1, 0, -1):
        for n in range(lanes):
            norm[n], overlap[n] = 0.0, 0.0
            a[i, i - 1, n] += np.copysign(TINY, a[i, i - 1, n])
        for j in range(i):
            for n in range(lanes):
                u_re[j, n], u_im[j, n] = a[i, j, n], -a[j, i, n]
            for n in range(lanes):
                norm[n] += u_re[j, n] * u_re[j, n] + u_im[j, n] * u_im[j, n]
        for n in range(lanes):
            off[i - 1, n] = norm[n]
        if i == 1:
            break
        for n in range(lanes):
            length, last = np.sqrt(norm[n]), np.sqrt(u_re[i - 1, n] ** 2 + u_im[i - 1, n] ** 2)
            u_re[i - 1, n] *= 1 + length / last
            u_im[i - 1, n] *= 1 + length / last
            norm[n] = 1 / (length * (length + last))
        for j in range(i):
            for n in range(lanes):
                p_re[j, n] = a[j, j, n] * u_re[j, n]
            for n in range(lanes):
                p_im[j, n] = a[j, j, n] * u_im[j, n]
            for k in range(j):
                for n in range(lanes):
                    p_re[j, n] += a[j, k, n] * u_re[k, n] - a[k, j, n] * u_im[k, n]
                for n in range(lanes):
                    p_im[j, n] += a[j, k, n] * u_im[k, n] + a[k, j, n] * u_re[k, n]
                for n in range(lanes):
                    p_re[k, n] += a[j, k, n] * u_re[j, n] + a[k, j, n] * u_im[j, n]
                for n in range(lanes):
                    p_im[k, n] += a[j, k, n] * u_im[j, n] - a[k, j, n] * u_re[j, n]
        for j in range(i):
            for n in range(lanes):
                overlap[n] += (p_re[j, n] * u_re[j, n] + p_im[j, n] * u_im[j, n]) * 0.5 * norm[n]
        for j in range(i):
            for n in range(lanes):
                p_re[j, n] = (p_re[j, n] - overlap[n] * u_re[j, n]) * norm[n]
            for n in range(lanes):
                p_im[j, n] = (p_im[j, n] - overlap[n] * u_im[j, n]) * norm[n]
            for k in range(j):
                for n in range(lanes):
                    a[k, j, n] -= (u_im[j, n] * p_re[k, n] - u_re[j, n] * p_im[k, n] + p_im[j, n] * u_re[k, n]) - p_re[
                        j, n
                    ] * u_im[k, n]
            for k in range(j + 1):
                for n in range(lanes):
                    a[j, k, n] -= (u_re[j, n] * p_re[k, n] + u_im[j, n] * p_im[k, n] + p_re[j, n] * u_re[k, n]) + p_im[
                        j, n
                    ] * u_im[k, n]


@compiled(fastmath={"contract"})
def hermitian_levels(
    packed: np.ndarray, batches: np.ndarray, levels: np.ndarray, a: np.ndarray, rows: np.ndarray, work: np.ndarray
) -> None:
    """The unsorted eigenvalues of sum_k batches[:, k] packed[k], for operators packed for `_tridiagonalize`."""
    size, _, lanes = a.shape
    for batch in range(len(batches)):
        for i in range(size):
            for j in range(size):
                for n in range(lanes):
                    a[i, j, n] = 0.0
                for k in range(len(packed)):
                    element = packed[k, i, j]
                    if element != 0:
                        for n in range(lanes):
                            a[i, j, n] += element * batches[batch, k, n]
        _tridiagonalize(a, rows[0], rows[1:3], rows[3:5], work)
        for i in range(size):
            for n in range(lanes):
                levels[batch, i, n] = a[i, i, n]
        diagonalize(levels[batch], rows[0], work)


@compiled(error_model="numpy", fastmath={"contract"})
def boltzmann_sums(above: np.ndarray, copies: np.ndarray, coldness: np.ndarray, sums: np.ndarray) -> None:
    """Adds e^k exp(-e/T) over the levels (batches, levels, LANES) into `sums`, as (k, temperatures, batches, LANES)."""
    batches, levels, lanes = above.shape
    for batch in range(batches):
        for t in range(len(coldness)):
            cold, total = coldness[t], sums[0, t, batch]
            for level in range(levels):
                count, energy = copies[level], above[batch, level]
                if len(sums) == 1:
                    for n in range(lanes):
                        total[n] += count * decay(energy[n] * cold)
                else:
                    first, second = sums[1, t, batch], sums[2, t, batch]
                    for n in range(lanes):
                        weight = count * decay(energy[n] * cold)
                        total[n] += weight
                        first[n] += weight * energy[n]
                        second[n] += weight * energy[n] * energy[n]
