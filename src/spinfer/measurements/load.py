"""From a `[[data]]` block, or from arrays, to curves."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from spinfer.errors import InputError, did_you_mean, located
from spinfer.measurements import checks
from spinfer.measurements.curve import STANDARD_UNITS, Curve, is_field_sweep
from spinfer.measurements.notation import amount, parse_unit
from spinfer.measurements.recording import Recording, read_recording
from spinfer.measurements.reduction import Amounts, is_raw_susceptibility, reduce_scan, unclaimed_matrix
from spinfer.measurements.sample import Sample
from spinfer.measurements.selection import choose_points
from spinfer.measurements.spec import DataSpec
from spinfer.measurements.sweep import Notes, Sweep

# The keys that apply to arrays as well as to files.
_REDUCTION_KEYS = (
    "direction", "mass", "molar_mass", "formula", "ions_per_formula_unit", "diamagnetic", "matrix", "holder",
    "background", "lattice", "scale",
)  # fmt: skip


def load_curves(spec: DataSpec, folder: Path) -> list[Curve]:
    """One curve for each chosen scan of the file. What concerns the whole file is noted on the first."""
    with located(spec.file):
        recording = read_recording(spec, folder)
    blank = None
    if spec.holder_file:
        with located(spec.holder_file):
            blank = read_recording(DataSpec(file=spec.holder_file), folder).scans
    with located(spec.file):
        return reduce_recording(recording, spec, blank)


def read_curves(file: str | PathLike[str], **keys: Any) -> list[Curve]:
    """The curves of a data file. The keywords are those of a `[[data]]` block."""
    return load_curves(spec_from_options(file=str(file), **keys), Path())


def reduce_recording(recording: Recording, spec: DataSpec, blank: list[Sweep] | None = None) -> list[Curve]:
    whole = Notes(list(recording.notes.steps), list(recording.notes.warnings))
    chosen = choose_points(recording.scans, spec, whole)
    _refuse_idle_keys(spec, [scan for scan, _ in chosen])
    if spec.scan is None and (question := checks.rival_columns(recording.scans)):
        raise InputError(question)
    curves, used = [], set()
    for scan, notes in chosen:
        name = spec.name or recording.path.stem
        if len(recording.scans) > 1 and not (spec.name and len(chosen) == 1):
            name += f" scan {scan.number}" + f" ({scan.held_text})" * bool(scan.held_text)
        amounts = Amounts(spec, recording.sample, notes)
        curve = reduce_scan(scan, name, amounts, blank)
        checks.check_field(curve)
        curves.append(_with_notes(curve, notes))
        used |= amounts.used

    heat = all(curve.quantity == "C" for curve in curves)
    raw = any(scan.unit.basis == "sample" for scan, _ in chosen)
    whole.warnings += checks.hysteresis([scan for scan, _ in chosen])
    if raw:
        whole.warnings += unclaimed_matrix(spec, recording.sample, heat)
    if raw and not heat and spec.diamagnetic is None:
        whole.warnings.append('No diamagnetism is subtracted. Give `diamagnetic` a value, or "estimate".')
    if raw and spec.mass is None and recording.sample.mass == 1e-3:
        whole.warnings.append("The header's mass is exactly 1 mg, which may be a placeholder. Confirm it with `mass`.")
    for key in ("mass", "molar_mass", "ions_per_formula_unit"):
        if getattr(spec, key) is not None and key not in used:
            whole.steps.append(f"`{key}` has no effect, since the values are already in {curves[0].unit}.")
    first = curves[0]
    curves[0] = replace(first, steps=(*whole.steps, *first.steps), warnings=(*whole.warnings, *first.warnings))
    return curves


def _with_notes(curve: Curve, notes: Notes) -> Curve:
    return replace(
        curve, steps=tuple(notes.steps), warnings=tuple(dict.fromkeys(notes.warnings + checks.doubts(curve)))
    )


def _refuse_idle_keys(spec: DataSpec, scans: list[Sweep]) -> None:
    heat = [scan.is_heat for scan in scans]
    if spec.lattice is not None and not any(heat):
        raise InputError("`lattice` applies to a heat capacity, and these data are magnetic. Remove it.")
    for key in ("diamagnetic", "holder") if all(heat) else ():
        if getattr(spec, key) is not None:
            raise InputError(f"`{key}` applies to magnetic data, and this is a heat capacity. Remove it.")


def make_curve(
    quantity: str,
    values: ArrayLike,
    *,
    temperature: ArrayLike | str,
    field: ArrayLike | str | None = None,
    unit: str | None = None,
    errors: ArrayLike | None = None,
    name: str | None = None,
    **reduction: Any,
) -> Curve:
    """One curve from arrays, with every point kept in its order.

    `temperature` is in kelvin and `field` in tesla: one number, one for each value, or a text such as "1000 Oe".
    `unit` defaults to the quantity's standard one. Further keywords are those of a `[[data]]` block, such as
    `molar_mass`, `diamagnetic`, `direction` and `scale`.
    """
    standard = {str(key): text for key, text in STANDARD_UNITS.items()} | {"moment": "emu", "C/T": "J/mol/K2"}
    with located(name or quantity):
        if quantity not in standard:
            raise InputError(f"This is not a quantity. {did_you_mean(str(quantity), standard)}")
        measured = _array("values", values, None)
        count = len(measured)
        kelvin = _array("temperature", amount(temperature, "T") if isinstance(temperature, str) else temperature, count)
        field = amount(field, "B") if isinstance(field, str) else field
        tesla = None if field is None else _array("field", field, count)
        spread = None if errors is None else _array("errors", errors, count)
        for what, array in (("temperature", kelvin), ("errors", spread)):
            if array is not None and (array <= 0).any():
                raise InputError(f"`{what}` must be above zero, and is {array.min():g} at index {array.argmin()}.")
        kind = "M" if quantity == "moment" else quantity
        scan = Sweep(
            kind, kind, parse_unit(kind, unit or standard[quantity]), measured, np.arange(count), kelvin, tesla
        )
        scan = replace(scan, errors=spread, swept="B" if tesla is not None and is_field_sweep(kelvin, tesla) else "T")
        checks.check_conditions(scan)
        if tesla is not None and is_raw_susceptibility(scan) and not tesla.all():
            raise InputError("M/H cannot be formed at zero field. Give the field that was applied.")
        spec, notes = _reduction_spec(reduction), Notes()
        _refuse_idle_keys(spec, [scan])
        return _with_notes(reduce_scan(scan, name or quantity, Amounts(spec, Sample(), notes)), notes)


def _array(what: str, given: ArrayLike, count: int | None) -> np.ndarray:
    try:
        array: np.ndarray = np.ma.filled(np.ma.array(given, dtype=float, copy=True), np.nan)
    except TypeError, ValueError:
        raise InputError(f"`{what}` must be numbers.") from None
    if array.ndim > 1 or not array.size:
        raise InputError(f"`{what}` must be one row of numbers, and has the shape {array.shape}.")
    if count is not None and array.size not in (1, count):
        raise InputError(f"`{what}` has {array.size} numbers, and there are {count} values. Give one, or one for each.")
    if not (finite := np.isfinite(array)).all():
        raise InputError(f"`{what}` is not a finite number at index {finite.argmin()}. Leave that point out.")
    return np.broadcast_to(array, count or array.size).copy()


def _reduction_spec(keys: dict[str, Any]) -> DataSpec:
    for key in keys.keys() - _REDUCTION_KEYS:
        raise InputError(f"`{key}` is not a keyword here. {did_you_mean(key, _REDUCTION_KEYS)}")
    if isinstance(keys.get("direction"), np.ndarray):
        keys["direction"] = keys["direction"].tolist()
    return spec_from_options(file="arrays", **keys)


def spec_from_options(**keys: Any) -> DataSpec:
    """A `[[data]]` block from keywords or command-line options."""
    try:
        return DataSpec(**keys)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}") from None
