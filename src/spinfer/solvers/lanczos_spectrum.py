"""The density of states by finite-temperature Lanczos (Jaklic and Prelovsek, 1994), one Sz at a time.

Each sector's lowest states are found first and counted once each. Random vectors, with those states projected out,
estimate only the rest (Morita and Tohyama, 2020). The sum is unbiased however well the lowest states have converged.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev
from scipy.linalg import eigh_tridiagonal

from spinfer.solvers.coupled_basis import multiplet_counts
from spinfer.solvers.coupling_graph import Pairs
from spinfer.solvers.interface import Cost
from spinfer.solvers.sector_matrix import LANES, ProductStates, SectorMatrix, remove

GROUPS = LANES  # of random vectors, each an independent estimate
MOST_STEPS = 300
RESOLUTION = 1e-4  # the lowest kT, over the spectrum's width, that so many steps and single precision resolve
_DENSE_UP_TO = 600
_PANEL_EDGES = np.r_[0, np.geomspace(RESOLUTION, 1, 19)]
_PANEL_NODES = chebyshev.chebpts2(10)


class Density(NamedTuple):
    """Multiplets as the nodes of a quadrature: a weighted sum of any smooth function of energy is its trace."""

    energy: np.ndarray  # (nodes,), over the spectrum's width
    doubled_spin: np.ndarray  # (nodes,)
    weights: np.ndarray  # (GROUPS, nodes); some are negative


class LanczosSpectrum:
    def __init__(self, doubled_spins: Sequence[int], couplings: Pairs) -> None:
        self.spins = doubled_spins
        self.pairs = np.array([pair for pairs in couplings for pair in pairs])
        self.kinds = np.repeat(np.arange(len(couplings)), [len(pairs) for pairs in couplings])
        small, large = np.sort(np.array(doubled_spins)[self.pairs] / 2).T
        self._bond_limits = np.array([-small * (large + 1), small * large])  # of Si.Sj
        counts = multiplet_counts(doubled_spins)
        projections = range(sum(doubled_spins) % 2, sum(doubled_spins) + 1, 2)
        self.sizes = {sz: sum(count for total, count in counts.items() if total >= sz) for sz in projections}

    def width(self, couplings: np.ndarray) -> np.ndarray:
        """A bound on the spectrum's width, for each row of `couplings`."""
        return abs(couplings[..., self.kinds]) @ np.ptp(self._bond_limits, axis=0)

    def steps(self, width_over_temperature: float) -> int:
        """Enough for a relative error of 1e-6: the quadrature's is about states x exp(-(2 steps)^2 kT / width)."""
        digits = math.log(1e6 * max(self.sizes.values()))
        return min(MOST_STEPS, 8 + math.ceil(math.sqrt(width_over_temperature * digits) / 2))

    def cost(self, steps: int) -> Cost:
        """Of one `density`."""
        per_row = 1 + len(self.pairs) * (0.5 if max(self.spins) == 1 else 1.4)
        seconds = 0.0
        for size in self.sizes.values():
            blocks = 1 + vectors_for(size) // LANES
            products = (blocks + 1) * steps + 60
            seconds += products * size * (2e-8 + 3e-9 * per_row) + blocks * LANES * 1e-7 * steps**2 * (
                size > _DENSE_UP_TO
            )
        states = math.prod(spin + 1 for spin in self.spins)
        return Cost(0, seconds, 7 * states + max(self.sizes.values()) * (8 * per_row + 16 + 4 * 4 * LANES))

    def density(self, couplings: np.ndarray, steps: int) -> Density:
        """For `couplings` that are scaled to a `width` of 1."""
        states, per_bond = ProductStates(self.spins), couplings[self.kinds]
        top = (per_bond * self._bond_limits).max(axis=0).sum()
        sectors = []
        for sz in self.sizes:
            matrix = states.sector((sum(self.spins) - sz) // 2, self.pairs, per_bond)
            sectors.append(_gather(*_sector_levels(matrix, top, steps, np.random.default_rng(sz))))
        # The multiplets of spin S are the states with Sz = S, less those with Sz = S + 1.
        parts = []
        for place, sz in enumerate(self.sizes):
            for sign, (energy, weights) in zip((1, -1), sectors[place : place + 2], strict=False):
                parts.append((energy, np.full(len(energy), sz), sign * weights))
        return Density(*map(np.hstack, zip(*parts, strict=True)))


def vectors_for(size: int) -> int:
    """How many random vectors a sector gets. Small sectors need more, and can afford them."""
    return LANES * min(8, max(4, round(3e5 / size)))


def _sector_levels(
    matrix: SectorMatrix, top: float, steps: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Energies, their weights, and the group of each; GROUPS stands for every group."""
    if matrix.size <= _DENSE_UP_TO:
        return np.linalg.eigvalsh(matrix.dense()), np.ones(matrix.size), np.full(matrix.size, GROUPS)
    lowest = _lowest_states(matrix, top, max(steps, 40), rng)
    runs = [(*_quadrature(matrix, lowest.copy(), steps), np.full(LANES, GROUPS))]
    count = vectors_for(matrix.size)
    for _ in range(count // LANES):
        vectors = _random_signs(matrix.size, rng)
        vectors -= lowest @ (lowest.T @ vectors)
        energy, weight = _quadrature(matrix, vectors, steps)
        runs.append((energy, weight * GROUPS / count, np.arange(GROUPS)))
    energy, weight, group = map(np.concatenate, zip(*runs, strict=True))
    return energy.ravel(), weight.ravel(), np.repeat(group, steps)


def _random_signs(size: int, rng: np.random.Generator) -> np.ndarray:
    bits = np.unpackbits(rng.integers(0, 256, (size, LANES // 8), dtype=np.uint8), axis=1)
    return (1 - 2 * bits.view(np.int8)).astype(np.float32)


def _lowest_states(matrix: SectorMatrix, top: float, products: int, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal vectors, by Chebyshev-filtered subspace iteration, which loses no degenerate state."""
    vectors = _random_signs(matrix.size, rng)
    degree = 4
    while True:
        vectors, spare = _orthonormal(vectors), vectors
        matrix.step(vectors, spare, 1, 0, 0)
        energy, rotation = np.linalg.eigh(vectors.T @ spare)
        np.matmul(vectors, rotation, out=spare)
        vectors, spare = spare, vectors
        if products <= 0:
            del spare
            return _orthonormal(vectors)
        edge = min(energy[-1], top - 0.1)
        centre, radius = (top + edge) / 2, (top - edge) / 2
        # The lowest state may outgrow the others by no more than single precision can undo.
        growth = math.acosh(max(1.001, (centre - energy[0]) / radius))
        degree = max(2, min(2 * degree, 24, int(9 / growth)))
        for order in range(degree):
            matrix.step(vectors, spare, (2 if order else 1) / radius, centre, 1 if order else 0)
            vectors, spare = spare, vectors
        products -= degree
        del spare


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    pieces = (piece.astype(float) for piece in np.array_split(vectors, 1 + len(vectors) // 4096))
    squares, axes = np.linalg.eigh(sum(piece.T @ piece for piece in pieces))
    return vectors @ (axes / np.sqrt(np.maximum(squares, 1e-15 * squares[-1]))).astype(np.float32)


def _quadrature(matrix: SectorMatrix, current: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """For each vector, Gauss nodes and weights for <v|f(H)|v>, as (LANES, steps). The vectors are overwritten."""
    previous = np.zeros_like(current)
    diagonal, beside = np.zeros((2, LANES, steps))
    square = remove(current, previous, np.zeros(LANES, dtype=np.float32))
    length, last_length = np.sqrt(square), np.ones(LANES)
    for step in range(steps):
        # The vectors stay unnormalized, which saves a pass through memory.
        alpha = matrix.step(current, previous, 1 / length, 0, length / last_length) / length
        beta = np.sqrt(remove(previous, current, (alpha / length).astype(np.float32)))
        diagonal[:, step], beside[:, step] = alpha, beta
        current, previous, length, last_length = previous, current, np.maximum(beta, 1e-12), length
    nodes, weights = zip(*map(_gauss_rule, diagonal, beside, strict=True), strict=True)
    return np.array(nodes), square[:, None] * weights


def _gauss_rule(diagonal: np.ndarray, beside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nodes, vectors = eigh_tridiagonal(diagonal, beside[:-1], check_finite=False)
    return nodes, vectors[0] ** 2


def _gather(energy: np.ndarray, weight: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move the weights, by polynomial interpolation, to a few nodes that crowd towards the lowest level."""
    kept = weight > 1e-12
    energy, weight, group = energy[kept], weight[kept], group[kept]
    edges, count = energy.min() + _PANEL_EDGES, len(_PANEL_NODES)
    panel = np.minimum(np.searchsorted(edges, energy, side="right"), len(edges) - 1) - 1
    radius = np.diff(edges) / 2
    polynomials = chebyshev.chebvander((energy - edges[panel]) / radius[panel] - 1, count - 1)
    cell = group * len(radius) + panel
    moments = [np.bincount(cell, weight * column, (GROUPS + 1) * len(radius)) for column in polynomials.T]
    weights = np.transpose(moments) @ np.linalg.inv(chebyshev.chebvander(_PANEL_NODES, count - 1))
    weights = weights.reshape(GROUPS + 1, len(radius), count)
    used = np.unique(panel)
    nodes = edges[used, None] + radius[used, None] * (1 + _PANEL_NODES)
    return nodes.ravel(), (weights[:-1, used] + weights[-1, used]).reshape(GROUPS, -1)
