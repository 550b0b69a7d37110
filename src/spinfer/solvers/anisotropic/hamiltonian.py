"""H as fixed operators on the product basis, and their coefficients for a batch of parameter values."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from spinfer.model.priors import Wide
from spinfer.model.slots import Values, batch_size
from spinfer.model.spin_model import SpinModel
from spinfer.model.stevens import spin_matrices, stevens_operator
from spinfer.model.tensors import crystal_fields
from spinfer.model.terms import Frame, GTensor, Read, Vector
from spinfer.units import BOHR_MAGNETON_IN_KELVIN_PER_TESLA

_LEVI_CIVITA = np.cross(np.eye(3)[:, None], np.eye(3))


class Term(NamedTuple):
    """A set of operators: the O_k^q of one rank, Si.Sj, the nine Si^a Sj^b, or (Si.Sj)^2."""

    kind: str
    site: int
    other: int  # the rank, or the second site


class Coefficients(NamedTuple):
    zero_field: np.ndarray  # (samples, operators), K
    g: np.ndarray  # (samples, 3, 3 * sites): turns the sites' spin components into the moment's
    axes: np.ndarray  # (samples, 3, 3): the working axes as columns, in the molecule's frame

    def rows(self, chosen: np.ndarray | slice) -> Coefficients:
        return Coefficients(*(part[chosen] for part in self))


@dataclass(frozen=True, eq=False)
class Hamiltonian:
    """Spins are quantized along the working axes: those of `frame`, cycled so that its axis `polar` becomes z."""

    model: SpinModel
    frame: Frame
    polar: int = 2

    def coefficients(self, values: Values) -> Coefficients:
        count, read = batch_size(values), _reader(values)
        base = self.frame.axes(read)
        cycle = np.roll(np.eye(3), 2 - self.polar, axis=1)
        working = base @ cycle

        def local(frame: Frame) -> np.ndarray:
            return cycle.T[None] if frame == self.frame else working.transpose(0, 2, 1) @ frame.axes(read)

        g = np.zeros((count, 3, len(self.model.sites), 3))
        for number, site in enumerate(self.model.sites):
            if isinstance(site.g, GTensor):
                g[:, :, number] = _tensor(site.g, local(site.g.frame or site.frame), read)
            else:
                g[:, :, number] = read(site.g)[:, None, None] * np.eye(3)
        parts = self._zero_field(read, local)
        columns = [np.broadcast_to(part, (count, part.shape[1])) for part in parts.values()]
        zero_field = np.hstack([*columns, np.empty((count, 0))])
        return Coefficients(zero_field, g.reshape(count, 3, -1), np.broadcast_to(working, (count, 3, 3)))

    def _zero_field(self, read: Read, local: Callable[[Frame], np.ndarray]) -> dict[Term, np.ndarray]:
        model, kelvin = self.model, self.model.kelvin_per_energy_unit
        parts: dict[Term, list[np.ndarray]] = defaultdict(list)
        for name, bonds in model.couplings.items():
            for bond in bonds:
                parts[Term("scalar", *bond[:2])].append(model.exchange_factor * read(name)[:, None])
        for term, bonds in model.pair_terms:
            axes = local(term.frame or Frame())
            matrices = [model.exchange_factor * _tensor(term.J, axes, read)] if term.J else []
            if term.dm:
                matrices.append(kelvin * np.einsum("abc,ncd,nd->nab", _LEVI_CIVITA, axes, term.dm.components(read)))
            for bond in bonds:
                for matrix in matrices:
                    parts[Term("tensor", *bond[:2])].append(matrix.reshape(-1, 9))
                if term.biquadratic:
                    parts[Term("square", *bond[:2])].append(kelvin * read(term.biquadratic)[:, None])
        for field in crystal_fields(model):
            aligned = field.frame == self.frame and self.polar == 2
            sizes = field.components(read) if aligned else field.turned(read, local(field.frame))
            parts[Term("stevens", field.site, sizes.shape[1] // 2)].append(kelvin * sizes)
        return {term: reduce(np.add, sizes) for term, sizes in parts.items()}

    @cached_property
    def operators(self) -> list[sparse.csr_array]:
        """One for each column of `Coefficients.zero_field`."""
        operators = []
        for kind, site, other in self._zero_field(lambda _: np.ones(1), lambda _: np.eye(3)[None]):
            if kind == "stevens":
                spin = float(self.model.spins[site])
                operators += [self._on_site(site, stevens_operator(spin, other, q)) for q in range(-other, other + 1)]
                continue
            first, second = self.spins[3 * site : 3 * site + 3], self.spins[3 * other : 3 * other + 3]
            if kind == "tensor":
                operators += [one @ two for one in first for two in second]
            else:
                product = first[0] @ second[0] + first[1] @ second[1] + first[2] @ second[2]
                operators.append(product if kind == "scalar" else product @ product)
        return operators

    @cached_property
    def spins(self) -> list[sparse.csr_array]:
        """x, y and z of the first site, then of the second, and so on."""
        spins = self.model.spins
        return [self._on_site(site, part) for site, spin in enumerate(spins) for part in spin_matrices(float(spin))]

    @property
    def sizes(self) -> list[int]:
        return [round(2 * spin) + 1 for spin in self.model.spins]

    def _on_site(self, site: int, matrix: np.ndarray) -> sparse.csr_array:
        before, after = math.prod(self.sizes[:site]), math.prod(self.sizes[site + 1 :])
        row, column = np.nonzero(matrix)
        others = (np.arange(before)[:, None] * len(matrix) * after + np.arange(after)).reshape(-1, 1)
        places = (others + row * after).ravel(), (others + column * after).ravel()
        return sparse.csr_array((np.tile(matrix[row, column], len(others)), places), (math.prod(self.sizes),) * 2)

    def dense(self, coefficients: Coefficients, field: np.ndarray, mean_field: np.ndarray | None = None) -> np.ndarray:
        """H + muB B.g.S + mean_field.S as (samples, states, states), for vectors along the working axes."""
        on_spins = BOHR_MAGNETON_IN_KELVIN_PER_TESLA * (field[..., None, :] @ coefficients.g)[:, 0]
        if mean_field is not None:
            on_spins = on_spins + np.tile(mean_field, len(self.sizes))
        states = math.prod(self.sizes)
        return (np.hstack([coefficients.zero_field, on_spins]) @ self._flat).reshape(-1, states, states)

    @cached_property
    def _flat(self) -> sparse.csr_array:
        return sparse.vstack([part.reshape(1, -1) for part in (*self.operators, *self.spins)], format="csr")

    def probes(self, count: int) -> Coefficients:
        """Coefficients at random parameter values of a natural size: what holds for these holds for all values."""
        rng = np.random.default_rng(0)
        values = {"": np.zeros(count)}
        for name, role in self.model.parameter_uses():
            size = role.default.knee if isinstance(role.default, Wide) and role.unit else 2 if not role.unit else 100
            values[name] = size * rng.uniform(0.3, 1.7, count)
        return self.coefficients(values)


def _reader(values: Values) -> Read:
    return lambda slot: np.asarray(values[slot], dtype=float) if isinstance(slot, str) else np.array([slot])


def _tensor(principal: Vector, axes: np.ndarray, read: Read) -> np.ndarray:
    return (axes * principal.components(read)[:, None, :]) @ axes.transpose(0, 2, 1)
