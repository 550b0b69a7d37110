"""Monte Carlo results on a grid of temperature and field, run when first needed and then interpolated.

Scaling J and T together changes nothing, so one table serves every set of couplings in the same ratios. The coldness
is the largest sum of |J| over one site's bonds, over kT. Fields are over kT too.
"""

import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from spinfer.solvers.lattice_graph import LatticeGraph
from spinfer.solvers.series_expansion import lattice_moment

ROWS = 1.2 * np.sinh(0.3 * np.arange(17))  # of coldness
_SATURATED = 14.0
_LINEAR = 1e-5  # stands for zero field
_KNEE = 0.05  # the logarithm of the response is interpolated above this, and below it the response itself
_LARGEST_ERROR = 0.06
_NEARLY_ORDERED = 0.2  # the applied field, as a share of what the spins feel
SHAPES = 17  # of the error: sixteen from the runs, one from interpolation


class Response(NamedTuple):
    """A site's Sz over the field."""

    value: np.ndarray  # (points,)
    error_shapes: np.ndarray  # (shapes, points)
    valid: np.ndarray


@lru_cache(maxsize=256)
def moment_table(graph: LatticeGraph, ratios: tuple[float, ...]) -> MomentTable:
    return MomentTable(graph, np.array(ratios))


class MomentTable:
    """A node holds the moment over that of a free spin in the reduced field, which is near 1 at saturation."""

    def __init__(self, graph: LatticeGraph, ratios: np.ndarray) -> None:
        self.graph, self.ratios = graph, ratios
        self.opposing, aligning = (graph.strength(np.maximum(sign * ratios, 0)) for sign in (1, -1))
        fields = [_field_nodes(self.opposing * coldness, aligning * coldness) for coldness in ROWS]
        self._unit = np.array([nodes[1] for nodes in fields])
        self._counts = np.array([len(nodes) for nodes in fields])
        self._fields = np.array([np.pad(nodes, (0, self._counts.max() - len(nodes)), "edge") for nodes in fields])
        self._axis = _even_axis(self._fields, self._unit[:, None])
        self._nodes = np.full((3, *self._fields.shape), np.nan)  # the value, its error, and 1 where it is not valid
        self._nodes[:, 0] = [[np.arcsinh(1 / _KNEE)], [0], [0]]
        self._lock = threading.Lock()

    def screened_response(self, coldness: np.ndarray, field: np.ndarray, feedback: np.ndarray) -> Response:
        """The spins feel `field` less `feedback` times their own mean Sz."""
        if not feedback.any():
            return self.response(coldness, field)
        screening = np.ones(len(field))
        for _ in range(30):
            bare = self.response(coldness, field / screening)
            screening, before = np.maximum(1 + feedback * bare.value, _NEARLY_ORDERED), screening
            if (
                settled := abs(screening - before) < 1e-9 + np.linalg.norm(feedback * bare.error_shapes, axis=0) / 1e3
            ).all():
                break
        valid = bare.valid & settled & (screening > _NEARLY_ORDERED)
        return Response(bare.value / screening, bare.error_shapes / screening / np.minimum(screening, 1), valid)

    def response(self, coldness: np.ndarray, field: np.ndarray) -> Response:
        reduction = 1 + self.opposing * coldness
        reduced = np.maximum(field / reduction, _LINEAR)
        place = np.arcsinh(np.minimum(coldness, ROWS[-1]) / 1.2) / 0.3
        # The stencil leans to the warm side, where runs are quicker and stay valid.
        rows = (place.astype(int) - 2).clip(0, len(ROWS) - 4)[:, None] + np.arange(4)
        across, rough_across = _lagrange(rows.astype(float), place)
        columns, along, rough_along = self._field_stencil(rows, np.minimum(reduced, _SATURATED)[:, None])
        weights = across[..., None] * along
        rough = across[..., None] * rough_along + rough_across[..., None] * along
        rows = np.broadcast_to(rows[..., None], columns.shape)
        nodes, errors, failed = self._filled(rows, columns)
        level = (weights * nodes).sum(axis=(1, 2))
        shapes = np.zeros((SHAPES, len(level)))
        # Nodes far apart share a shape, which overstates only their correlation.
        np.add.at(shapes, (4 * (rows % 4) + columns % 4, np.arange(len(level))[:, None, None]), weights * errors)
        shapes[-1] = 0.5 * ((2 * weights - rough) * nodes).sum(axis=(1, 2))
        free = _KNEE * np.tanh(reduced / 2) / (2 * reduced * reduction)
        value, shapes = np.sinh(level).clip(0) * free, np.cosh(level) * free * shapes
        precise = np.linalg.norm(shapes, axis=0) <= _LARGEST_ERROR * np.maximum(value, 2 * free)
        return Response(value, shapes, precise & ~failed.any(axis=(1, 2)) & (coldness <= ROWS[-1]))

    def _field_stencil(self, rows: np.ndarray, field: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Four nodes in each row, their weights, and the weights of a rule of lower order."""
        below = (self._fields[rows] <= field[..., None]).sum(axis=2) - 1
        columns = (below - 1).clip(0, self._counts[rows] - 4)[..., None] + np.arange(4)
        weights, rough = _lagrange(self._axis[rows[..., None], columns], _even_axis(field, self._unit[rows]))
        # A susceptibility needs only the first two nodes, or the first: it varies as the field's square.
        share = ((field / self._unit[rows]) ** 2 * 1.002 - 0.002).clip(0, 1)[..., None]
        weak, second = (below == 0)[..., None], np.array([-1, 1, 0, 0])
        weights = np.where(weak, [1, 0, 0, 0] + share * second, weights)
        rough = np.where(weak, weights + 0.3 * share * (1 - share) * second, rough)
        return np.where(weak, np.minimum(columns, share > 0), columns), weights, rough

    def _filled(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        with self._lock:
            missing = np.isnan(self._nodes[0, rows, columns])
            for row, column in set(zip(rows[missing].tolist(), columns[missing].tolist(), strict=True)):
                self._nodes[:, row, column] = self._run(row, column)
        return self._nodes[:, rows, columns]

    def _run(self, row: int, column: int) -> tuple[float, float, bool]:
        reduced, coldness = max(self._fields[row, column], _LINEAR), ROWS[row]
        field = reduced * (1 + self.opposing * coldness)
        moment = lattice_moment(self.graph, self.ratios * coldness, field, seed=1000 * row + column)
        mean, error = np.array(moment[:2]) / (_KNEE * np.tanh(reduced / 2) / 2)
        return np.arcsinh(mean), error / np.hypot(1, mean), not moment.valid


def _field_nodes(opposing: float, aligning: float) -> np.ndarray:
    """Close together near zero where a ferromagnet saturates early, and up to saturation in a cold antiferromagnet."""
    fine = 0.5 / (1 + opposing) ** 0.6
    nodes = [0.0, min(fine, 0.5 / (1 + aligning / 2) ** 2)]
    while nodes[-1] < _SATURATED:
        nodes.append(nodes[-1] + min(nodes[1] + 0.5 * nodes[-2], fine + 0.35 * max(0, nodes[-1] - 1)))
    return np.array(nodes)


def _even_axis(field: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """The moment over the field is even in the field."""
    return np.log1p((field / (3 * unit)) ** 2)


def _lagrange(nodes: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights of the cubic through four nodes, on the last axis, and of a quadratic through three of them."""
    factors = (place[..., None] - nodes)[..., None, :] / (nodes[..., None] - nodes[..., None, :] + np.eye(4))
    factors = np.where(np.eye(4, dtype=bool), 1, factors)
    first, last = factors[..., :3].prod(axis=-1) * [1, 1, 1, 0], factors[..., 1:].prod(axis=-1) * [0, 1, 1, 1]
    return factors.prod(axis=-1), np.where((place < nodes[..., 1])[..., None], first, last)
