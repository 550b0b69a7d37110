"""Pairs of magnetic ions, grouped by symmetry, with the bridges between them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spinfer.crystal.bridges import BondGraph, Bridge, Cell, moved
from spinfer.crystal.neighbours import find_neighbours
from spinfer.crystal.structure import Structure
from spinfer.crystal.symmetry import Symmetry

# A cut-off this much above a path keeps it together with paths that differ only by a slight distortion.
DISTORTION = 1.05


class Link(NamedTuple):
    first: int
    second: int
    offset: Cell  # the cell of the second site

    def reversed(self) -> Link:
        return Link(self.second, self.first, moved((0, 0, 0), self.offset, -1))


@dataclass(frozen=True, eq=False)
class ExchangePath:
    """All the pairs in a cell that symmetry makes equal, each once."""

    links: tuple[Link, ...]
    distance: float
    bridges: tuple[Bridge, ...]  # of the first link


def find_paths(structure: Structure, symmetry: Symmetry, bonds: BondGraph, reach: float) -> list[ExchangePath]:
    """The paths shorter than `reach`, shortest first. The cell must be primitive."""
    ions = np.array(sorted(bonds.ligands))
    # Within the symmetry's tolerance, equal pairs can lie on both sides of the limit.
    pairs = find_neighbours(structure, reach + 0.3, centres=ions, partners=ions)
    links = map(Link, pairs.first.tolist(), pairs.second.tolist(), map(tuple, pairs.offsets.tolist()), strict=True)
    lengths = dict(zip(links, pairs.distances.tolist(), strict=True))
    images, cells = _images(structure, symmetry, ions)

    orbits = []
    seen: set[Link] = set()
    for link in lengths:
        if link in seen:
            continue
        offsets = symmetry.rotations @ link.offset + cells[link.second] - cells[link.first]
        equal = map(Link, images[link.first], images[link.second], map(tuple, offsets.tolist()), strict=True)
        orbit = [link, *sorted({min(one, one.reversed()) for one in equal} - {link, link.reversed()})]
        seen.update(orbit, (one.reversed() for one in orbit))
        distance = float(np.mean([lengths[one] for one in orbit if one in lengths]))
        if distance <= reach:
            orbits.append((orbit, distance))

    wanted: dict[int, set] = {}
    for (link, *_), _ in orbits:
        wanted.setdefault(link.first, set()).add(link[1:])
    bridges = {ion: bonds.bridges_from(ion, places) for ion, places in wanted.items()}
    paths = [
        ExchangePath(tuple(orbit), distance, tuple(bridges[orbit[0].first].get(orbit[0][1:], ())))
        for orbit, distance in orbits
    ]
    return sorted(paths, key=lambda path: path.distance)


def _images(
    structure: Structure, symmetry: Symmetry, ions: np.ndarray
) -> tuple[dict[int, list], dict[int, np.ndarray]]:
    """For each ion, the site and the cell that each operation takes it to."""
    images, cells = {}, {}
    for ion in ions.tolist():
        steps = (symmetry.rotations @ structure.positions[ion] + symmetry.translations)[:, None] - structure.positions[
            ions
        ]
        nearest = np.linalg.norm((steps - steps.round()) @ structure.lattice, axis=2).argmin(axis=1)
        images[ion] = ions[nearest].tolist()
        cells[ion] = steps[np.arange(len(steps)), nearest].round().astype(int)
    return images, cells


def usual_cutoff(paths: list[ExchangePath]) -> float:
    """As far as ions share a ligand through two ordinary bonds; where none do, as far as the shortest bridge."""
    shared = [
        path.distance for path in paths if any(len(bridge.atoms) == 1 and bridge.is_short for bridge in path.bridges)
    ]
    shortest = min((path.distance for path in paths if path.bridges), default=0.0)
    return max(shared) if shared else shortest * DISTORTION


def describe_bridges(path: ExchangePath, structure: Structure) -> str:
    """Such as "2 x Cu-O-Cu at 98°"."""
    ends = [structure.elements[site] for site in path.links[0][:2]]
    kinds = []
    for bridge in sorted(path.bridges, key=lambda bridge: bridge.angle or 0):
        atoms = [ends[0], *bridge.atoms, ends[1]]
        text = "-".join(min(atoms, atoms[::-1])) + (f" at {bridge.angle:.1f}°" if bridge.angle else "")
        kinds.append(text if bridge.is_short else f"{text} (one bond {max(bridge.lengths):.2f} Å)")
    counted = (f"{kinds.count(kind)} x {kind}" if kinds.count(kind) > 1 else kind for kind in dict.fromkeys(kinds))
    return ", ".join(counted) or "no bridge"
