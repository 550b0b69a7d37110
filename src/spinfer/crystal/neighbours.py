"""All pairs of atoms within a distance, across the cell's boundaries."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree

from spinfer.crystal.structure import Structure


@dataclass(frozen=True, eq=False)
class Neighbours:
    """One entry per ordered pair, sorted by `first` and then by distance."""

    first: np.ndarray  # site indices
    second: np.ndarray
    offsets: np.ndarray  # (pairs, 3): the cell of `second`, seen from the cell of `first`
    vectors: np.ndarray  # (pairs, 3): from `first` to `second`, in angstrom
    distances: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, chosen: np.ndarray | slice) -> Neighbours:
        return Neighbours(*(values[chosen] for values in vars(self).values()))


def find_neighbours(
    structure: Structure, cutoff: float, *, centres: ArrayLike | None = None, partners: ArrayLike | None = None
) -> Neighbours:
    """Pairs closer than `cutoff`, from the sites `centres` to the sites `partners` (by default, all)."""
    return pairs_within(structure.lattice, structure.positions, cutoff, centres, partners)


def pairs_within(
    lattice: np.ndarray,
    positions: np.ndarray,
    cutoff: float,
    centres: ArrayLike | None = None,
    partners: ArrayLike | None = None,
) -> Neighbours:
    """`find_neighbours` on bare arrays. The positions must lie in the cell."""
    everyone = np.arange(len(positions))
    sources = everyone if centres is None else np.asarray(centres, dtype=int)
    targets = everyone if partners is None else np.asarray(partners, dtype=int)

    reach = cutoff * np.linalg.norm(np.linalg.inv(lattice), axis=0) + 1e-9
    # An image is kept if it is near the cell along each axis, which can be tested one axis at a time.
    shifts = [np.arange(-extent, extent + 1) for extent in np.ceil(reach).astype(int)]
    near_a, near_b, near_c = (
        np.abs(positions[targets, axis, None] + shifts[axis] - 0.5) <= 0.5 + reach[axis] for axis in range(3)
    )
    target, *cell = np.nonzero(near_a[:, :, None, None] & near_b[:, None, :, None] & near_c[:, None, None, :])
    image_sites = targets[target]
    image_cells = np.column_stack([shifts[axis][cell[axis]] for axis in range(3)])
    image_points = (positions[image_sites] + image_cells) @ lattice
    source_points = positions[sources] @ lattice

    trees = [cKDTree(points, balanced_tree=False, compact_nodes=False) for points in (source_points, image_points)]
    found = trees[0].sparse_distance_matrix(trees[1], cutoff, output_type="ndarray")
    source, image, distances = found["i"], found["j"], found["v"]
    order = np.argsort(sources[source] * (cutoff + 1.0) + distances)
    itself = (distances < 1e-6) & (sources[source] == image_sites[image])
    order = order[~itself[order]]
    source, image = source[order], image[order]
    vectors = image_points[image] - source_points[source]
    return Neighbours(sources[source], image_sites[image], image_cells[image], vectors, distances[order])
