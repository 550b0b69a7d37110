"""The volume of lowest energy, from a scan."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from spinfer.crystal import Structure, find_symmetry
from spinfer.dft.calculation import Calculation
from spinfer.dft.table import Row, cell_columns

SCALES = (0.95, 0.975, 1.0, 1.025, 1.05)  # of the lengths
_CLEAR_MOMENT = 0.5  # muB


def is_cubic(structure: Structure) -> bool:
    return find_symmetry(structure).number >= 195


def volume_scan(calculation: Calculation) -> list[Calculation]:
    # A thinned radial mesh miscounts the charge, which tilts E(V): NpAl3 comes out 3% too short.
    fine = replace(calculation, precision=replace(calculation.precision, radial_points=1.0))
    return [fine.at_scale(scale, geometry="scan", smallest=SCALES[0]) for scale in SCALES]


def relaxed_twin(calculation: Calculation, rows: Mapping[str, Row]) -> Calculation | None:
    """The calculation at the minimum of its scan in `rows`, or None where the scan has no clear minimum."""
    points = [row for point in volume_scan(calculation) if (row := rows.get(point.key)) and row["status"] != "failed"]
    if len(points) < len(SCALES):  # the rest is still to come
        return None
    known, magnetic = [], False
    for scale, row in zip(SCALES, points, strict=True):
        # Expansion favours a moment, so a point that loses it is trapped, and lies too high.
        if row["energy_eV"] is not None and not (magnetic and row["state"] == "nonmagnetic"):
            known.append((scale**3, row["energy_eV"]))
            magnetic |= row["spin_moment"] > _CLEAR_MOMENT
    volume = lowest_volume(*np.transpose(known)) if len(known) >= 4 else None
    return None if volume is None else _twin_at(calculation, volume)


def stored_twins(calculation: Calculation, rows: Mapping[str, Row]) -> set[str]:
    """The keys of the calculation's relaxed results. A further start in its scan can move the minimum away from one."""
    given = cell_columns(calculation.cell)["volume_A3"]
    # The same crystal at another lattice constant can have the same twins, so the origin must agree too.
    own = "relaxed", "converged", calculation.origin
    relaxed = {
        key: row["volume_A3"] / given
        for key, row in rows.items()
        if (row["geometry"], row["status"], row["origin"]) == own
    }
    return {key for key, volume in relaxed.items() if _twin_at(calculation, volume).key == key}


def _twin_at(calculation: Calculation, relative_volume: float) -> Calculation:
    scale = round(relative_volume ** (1 / 3), 4)
    # The spheres are those of the given geometry, as far as they fit, so that the twins' moments compare.
    return calculation.at_scale(scale, geometry="relaxed", smallest=min(scale, 1.0))


def lowest_volume(volumes: ArrayLike, energies: ArrayLike) -> float | None:
    """The minimum of a third-order Birch-Murnaghan curve, which is a cubic in V^(-2/3). It is never extrapolated."""
    energies = np.asarray(energies)
    strain, heights = np.power(volumes, -2 / 3), energies - energies.min()
    curve = np.polynomial.Polynomial.fit(strain, heights, 3 if len(strain) > 4 else 2)
    # A change of magnetic or orbital state along the scan shows as points off the curve.
    if np.abs(curve(strain) - heights).max() > 0.05 * heights.max():
        return None
    for root in curve.deriv().roots().astype(complex):
        if not root.imag and strain.min() < root.real < strain.max() and curve.deriv(2)(root.real) > 0:
            return float(root.real**-1.5)
    return None
