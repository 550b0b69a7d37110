"""Eigenvalues of many small matrices at once.

LAPACK spends its time on small matrices waiting for divisions and calling subroutines. Here the innermost loop runs
over samples, so one vector instruction serves several matrices.
"""

import numpy as np

from spinfer.compiling import compiled

LANES = 32
TINY = 1e-60  # keeps every denominator above zero, far below rounding error


def linear_family_eigenvalues(operators: np.ndarray, couplings: np.ndarray) -> np.ndarray:
    """The unsorted eigenvalues of sum_k couplings[n, k] operators[k], for each sample n."""
    size = operators.shape[1]
    norm = abs(couplings).max(axis=1, keepdims=True) + TINY
    padded = np.ones((-(-len(couplings) // LANES) * LANES, couplings.shape[1]))
    padded[: len(couplings)] = couplings / norm
    batches = padded.reshape(-1, LANES, couplings.shape[1]).transpose(0, 2, 1).copy()
    levels = np.empty((len(batches), size, LANES))
    _solve(operators, batches, levels, np.empty((size, size, LANES)), np.empty((3, size, LANES)), np.empty((5, LANES)))
    return levels.transpose(0, 2, 1).reshape(-1, size)[: len(couplings)] * norm


@compiled(error_model="numpy", fastmath={"contract"})
def _tridiagonalize(a: np.ndarray, off: np.ndarray, u: np.ndarray, p: np.ndarray, work: np.ndarray) -> None:
    """Householder reflections on the lower triangle. Leaves the squares of the off-diagonal in `off`."""
    lanes = a.shape[2]
    norm, overlap = work[0], work[1]
    for i in range(a.shape[0] - 1, 0, -1):
        for n in range(lanes):
            norm[n] = TINY
            overlap[n] = 0.0
        for j in range(i):
            for n in range(lanes):
                u[j, n] = a[i, j, n]
                p[j, n] = 0.0
                norm[n] += u[j, n] * u[j, n]
        for n in range(lanes):
            off[i - 1, n] = norm[n]
            last = u[i - 1, n]
            u[i - 1, n] = last + np.copysign(np.sqrt(norm[n]), last)
            norm[n] = 2.0 / (max(norm[n] - TINY - last * last, 0.0) + u[i - 1, n] * u[i - 1, n])
        for j in range(i):
            for k in range(j):
                for n in range(lanes):
                    p[j, n] += a[j, k, n] * u[k, n]
                for n in range(lanes):
                    p[k, n] += a[j, k, n] * u[j, n]
        for j in range(i):
            for n in range(lanes):
                p[j, n] = (p[j, n] + a[j, j, n] * u[j, n]) * norm[n]
                overlap[n] += p[j, n] * u[j, n]
        for j in range(i):
            for n in range(lanes):
                p[j, n] -= 0.5 * overlap[n] * norm[n] * u[j, n]
            for k in range(j + 1):
                for n in range(lanes):
                    a[j, k, n] -= u[j, n] * p[k, n] + p[j, n] * u[k, n]


@compiled(error_model="numpy", fastmath={"contract"})
def diagonalize(d: np.ndarray, off: np.ndarray, work: np.ndarray) -> None:
    """The root-free QL iteration of Pal, Walker and Kahan, with all samples in step."""
    size, lanes = d.shape
    shift, cosine, sine, gamma, p = work[0], work[1], work[2], work[3], work[4]
    for top in range(size - 1):
        while True:
            unfinished = 0
            for n in range(lanes):
                unfinished += off[top, n] > 1e-23
            if unfinished == 0:
                break
            for n in range(lanes):
                half = 0.5 * (d[top + 1, n] - d[top, n])
                root = np.copysign(np.sqrt(half * half + off[top, n] + TINY), half)
                shift[n] = d[top, n] - off[top, n] / (half + root)
                cosine[n], sine[n] = 1.0, 0.0
                gamma[n] = d[size - 1, n] - shift[n]
                p[n] = gamma[n] * gamma[n]
            for i in range(size - 2, top - 1, -1):
                here, below, link, link_below = d[i], d[i + 1], off[i], off[i + 1]
                for n in range(lanes):
                    coupling = link[n] + TINY
                    r = p[n] + coupling
                    link_below[n] = sine[n] * r
                    inverse = 1 / r
                    c, s = p[n] * inverse, coupling * inverse
                    new = c * (here[n] - shift[n]) - s * gamma[n]
                    below[n] = gamma[n] + (here[n] - new)
                    p[n] = new * new / c if c > 1e-100 else cosine[n] * coupling
                    cosine[n], sine[n], gamma[n] = c, s, new
            for n in range(lanes):
                off[top, n] = sine[n] * p[n]
                d[top, n] = shift[n] + gamma[n]


@compiled(fastmath={"contract"})
def _solve(
    operators: np.ndarray, batches: np.ndarray, levels: np.ndarray, a: np.ndarray, rows: np.ndarray, work: np.ndarray
) -> None:
    size, _, lanes = a.shape
    for batch in range(len(batches)):
        for i in range(size):
            for j in range(i + 1):
                for n in range(lanes):
                    a[i, j, n] = 0.0
                for k in range(len(operators)):
                    element = operators[k, i, j]
                    for n in range(lanes):
                        a[i, j, n] += element * batches[batch, k, n]
        _tridiagonalize(a, rows[0], rows[1], rows[2], work)
        for i in range(size):
            for n in range(lanes):
                levels[batch, i, n] = a[i, i, n]
        diagonalize(levels[batch], rows[0], work)
