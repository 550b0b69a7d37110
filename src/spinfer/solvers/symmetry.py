"""Splits a family of matrices sum_k J_k H_k into the smallest blocks that hold for every J.

The eigenvectors of one random member lie each inside one block, and the other members link those of the same block
(Murota, Kanno, Kojima and Kojima, 2010). That uses every permutation symmetry of the coupling graph without naming
it, and conserved partial spins as well. Copies of a block, as degenerate representations give, are solved once.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

# Both relative to the spectrum's width. A dropped link enters thermal averages squared.
_SAME_LEVEL = 1e-11
_NO_LINK = 1e-7


class Block(NamedTuple):
    operators: np.ndarray  # (couplings, size, size)
    copies: int


def irreducible_blocks(operators: np.ndarray) -> list[Block]:
    """The blocks of Hermitian `operators`, given as (couplings, size, size)."""
    count, size, _ = operators.shape
    if count == 0 or size == 1:
        return [Block(operators[:, :1, :1], size)]
    if count == 1:
        levels, copies = distinct_levels(np.linalg.eigvalsh(operators[0]))
        return list(map(Block, levels.reshape(-1, 1, 1, 1), copies.tolist(), strict=True))
    weights = np.random.default_rng(0).uniform(0.5, 1.5, (2, count))
    levels, vectors = np.linalg.eigh(np.tensordot(weights[0], operators, 1))
    rotated = vectors.conj().T @ operators @ vectors
    tolerance = _NO_LINK * max(1.0, np.ptp(levels))
    starts = _level_starts(levels)
    groups = np.split(np.arange(size), starts[1:])
    links = np.einsum("kij,kij->ij", rotated.conj(), rotated).real
    if len(starts) < size:
        links = np.add.reduceat(np.add.reduceat(links, starts, axis=0), starts, axis=1)
    blocks = []
    for members, parents in _spanning_trees(links, tolerance**2):
        states = np.concatenate([groups[member] for member in members])
        whole = rotated[:, states[:, None], states]
        blocks.append(_one_copy(whole, parents, weights[1], tolerance) or Block(whole, 1))
    return blocks


def distinct_blocks(blocks: Sequence[Block]) -> list[Block]:
    """Merge the blocks that have the same levels for every J, which they have if they do for a random one."""
    if not blocks:
        return []
    weights = np.random.default_rng(1).uniform(0.5, 1.5, len(blocks[0].operators))
    merged: dict[tuple[float, ...], Block] = {}
    for block in blocks:
        # Where rounding keeps two apart, the same block is merely solved twice.
        key = tuple(np.linalg.eigvalsh(np.tensordot(weights, block.operators, 1)).round(8).tolist())
        merged[key] = Block(block.operators, block.copies + (merged[key].copies if key in merged else 0))
    return list(merged.values())


def distinct_levels(levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of sorted levels, each distinct one and how often it occurs."""
    starts = _level_starts(levels)
    return levels[starts], np.diff(starts, append=len(levels))


def _level_starts(levels: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(levels, prepend=-np.inf) > _SAME_LEVEL * max(1.0, np.ptp(levels)))


def _spanning_trees(links: np.ndarray, weakest: float) -> Iterator[tuple[list[int], list[int]]]:
    """Each linked set, grown by its strongest links: its members, and the place in that list of each one's parent."""
    waiting = np.ones(len(links), dtype=bool)
    while waiting.any():
        members, parents = [int(waiting.argmax())], [0]
        pull, puller = np.zeros(len(links)), np.zeros(len(links), dtype=int)
        while True:
            waiting[members[-1]] = False
            puller[links[members[-1]] > pull] = len(members) - 1
            pull = np.maximum(pull, links[members[-1]]) * waiting
            nearest = int(pull.argmax())
            if pull[nearest] <= weakest:
                break
            members.append(nearest)
            parents.append(int(puller[nearest]))
        yield members, parents


def _one_copy(whole: np.ndarray, parents: list[int], weights: np.ndarray, tolerance: float) -> Block | None:
    """One of the identical blocks that `whole` consists of, or None where it is not such a stack."""
    size = len(parents)
    copies, left_over = divmod(whole.shape[1], size)
    if copies == 1 or left_over:
        return None
    whole = whole.reshape(-1, size, copies, size, copies)
    chosen = np.zeros((size, copies), whole.dtype)
    chosen[0, 0] = 1
    links = np.tensordot(weights, whole[:, np.arange(size), :, parents], (0, 1))
    for level in range(1, size):
        image = links[level] @ chosen[parents[level]]
        if not (length := np.vdot(image, image).real ** 0.5):
            return None
        chosen[level] = image / length
    images = np.einsum("kiajb,jb->kiaj", whole, chosen)
    block = np.einsum("ia,kiaj->kij", chosen.conj(), images)
    closed = abs(images - chosen[:, :, None] * block[:, :, None, :]).max() < tolerance
    complete = np.allclose(copies * np.vdot(block, block), np.vdot(whole, whole), 1e-9)
    return Block(block, copies) if closed and complete else None
