"""Faults of a `[model]` table that show only when its keys are read together."""

from __future__ import annotations  # inspect.signature would look for the names of TYPE_CHECKING

from typing import TYPE_CHECKING

from spinfer.model.ions import asks_for_lande
from spinfer.model.terms import PER_SITE

if TYPE_CHECKING:
    from spinfer.model.spin_model import Bond, SpinModel


def check_sites(model: SpinModel) -> None:
    for key in PER_SITE:
        if isinstance(entries := getattr(model, key), tuple) and len(entries) != len(model.spins):
            tensor = ' A tensor is a table: { x = "gx", y = "gy", z = "gz" }.' if key == "g" else ""
            raise ValueError(
                f"{key} lists {len(entries)} entries, but the model has {len(model.spins)} spins. "
                f"Give one entry per site, or one for all.{tensor}"
            )
    if any(asks_for_lande(slot) for site in model.sites for slot in site.g_slots):
        raise ValueError('g: "Lande" stands for the whole g of a site. In a tensor, write the number.')
    acting = [{term.key for term in site.terms} for site in model.sites]
    anywhere = set().union(*acting)
    for number, keys in enumerate(acting):
        for key, slot in model.field_entries(number).items():
            listed = isinstance(getattr(model, key, model.stevens), tuple)
            if slot and key not in (keys if listed else anywhere):
                raise ValueError(
                    f"{key} has no effect on site {number + 1}, with spin {model.spins[number]:g}: a term of rank k "
                    "needs a spin of at least k/2, and an A needs an orbital moment. Leave it out, or write 0."
                )


def check_bonds(model: SpinModel) -> None:
    # A bond may have one isotropic exchange, and one interaction of each kind.
    uses = [("", "[model.exchange] ", name, bonds) for name, bonds in model.couplings.items()]
    for number, (term, bonds) in enumerate(model.pair_terms, start=1):
        uses += [(kind, "", f"interaction {number}", bonds) for kind in dict(term.slots())]
    owners: dict[tuple[str, Bond], str] = {}
    for kind, table, name, bonds in uses:
        for bond in bonds:
            joins = f"{table}{name} joins sites {bond.first + 1} and {bond.second + 1}"
            if not all(0 <= site < len(model.spins) for site in bond[:2]):
                raise ValueError(f"{joins}, but the model has {len(model.spins)} spins (sites count from 1).")
            if bond == bond.reversed():
                raise ValueError(f"{joins}. A bond needs two different sites.")
            if owner := owners.get((kind, bond)):
                raise ValueError(f"{joins}, which {owner} joins already. List each bond once, either way.")
            owners[kind, bond] = owners[kind, bond.reversed()] = name
