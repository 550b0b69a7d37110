"""The role of each slot of a model, which gives it its unit, its range and its default prior."""

from __future__ import annotations  # inspect.signature would look for the names of TYPE_CHECKING

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from spinfer.model import slots
from spinfer.model.ions import Ion
from spinfer.model.priors import Wide
from spinfer.model.slots import Role, energy_role
from spinfer.model.stevens import splitting
from spinfer.model.terms import ANGLES, FieldTerm, GTensor, Site

if TYPE_CHECKING:
    from spinfer.model.spin_model import SpinModel

_PAIR_LABELS = {"J": "exchange constant", "dm": "Dzyaloshinskii-Moriya term", "biquadratic": "biquadratic exchange"}


def slot_roles(model: SpinModel) -> Iterator[tuple[str, float | str, Role]]:
    """Each slot, between its key in the fit file and its role."""
    unit = model.energy_unit
    pair_roles = {kind: energy_role(label, unit, 1, 3000) for kind, label in _PAIR_LABELS.items()}
    for name in model.exchange:
        yield name, name, pair_roles["J"]
    for term, _ in model.pair_terms:
        yield from ((kind, slot, pair_roles[kind]) for kind, slot in term.slots())
    for site in model.sites:
        yield from (("g", slot, _g_role(site)) for slot in site.g_slots)
        yield from ((term.key, term.slot, _field_role(site, term, unit)) for term in site.terms)
    for frame in model.frames:
        yield from ((angle, getattr(frame, angle), slots.angle_role(angle)) for angle in ANGLES)
    mean_field = energy_role("mean-field coupling", unit, knee=0.05, reach=300)
    for key, role in (("tip", slots.TIP), ("theta", slots.WEISS_TEMPERATURE), ("zJ", mean_field)):
        if getattr(model, key) is not None:
            yield key, getattr(model, key), role
    if model.impurity:
        yield "impurity.fraction", model.impurity.fraction, slots.IMPURITY_FRACTION
        yield "impurity.g", model.impurity.g, slots.G_FACTOR


def _g_role(site: Site) -> Role:
    if isinstance(site.spin, Ion) and site.spin.orbital:
        lande = round(site.spin.lande_g, 2)
        default = Wide(0.05, 20, knee=round(0.1 * lande, 2), centre=lande)
        return replace(slots.G_FACTOR, default=default, ordinary=(0.8 * lande, lande, 1.2 * lande))
    if not isinstance(site.g, GTensor):
        return slots.G_FACTOR
    return slots.EFFECTIVE_G if site.spin == 0.5 else slots.PRINCIPAL_G


def _field_role(site: Site, term: FieldTerm, unit: str) -> Role:
    """The default prior is set by the whole splitting that the term alone would cause."""
    width = abs(term.factor) * splitting(float(site.spin), term.rank, term.order)
    label = "zero-field splitting" if term.key in ("D", "E") else "crystal-field parameter"
    knee, reach = (30, 3000) if isinstance(site.spin, Ion) and site.spin.orbital else (2, 1000)
    return energy_role(label, unit, knee / width, reach / width)
