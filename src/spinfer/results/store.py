"""posterior.nc: the samples in ArviZ's layout, with all else that is needed to reopen a result."""

import io
import json
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np

from spinfer.errors import InputError, located
from spinfer.inference.sampler import Draws
from spinfer.measurements.curve import Curve, LinearTerm
from spinfer.problem.problem import Problem
from spinfer.results.curves import FittedCurve, FittedCurves
from spinfer.results.result import FitResult
from spinfer.results.summary import FORMAT

FILE_NAME = "posterior.nc"
_GROUP = "spinfer"


class _Numbers:
    """Every array of a record, end to end. The record holds each one's place, shape and type."""

    def __init__(self, stored: np.ndarray | None = None) -> None:
        self.parts = [] if stored is None else [stored]

    def add(self, array: Any) -> dict[str, Any]:
        array = np.asarray(array)
        entry = {"start": sum(map(len, self.parts)), "shape": array.shape, "whole": array.dtype.kind == "i"}
        self.parts.append(array.astype(float).ravel())
        return {"array": entry}

    def restore(self, entry: dict[str, Any]) -> Any:
        if set(entry) != {"array"} or not isinstance(place := entry["array"], dict) or "start" not in place:
            return entry
        array = self.parts[0][place["start"] :][: int(np.prod(place["shape"]))].reshape(place["shape"])
        return array.astype(int) if place["whole"] else array


def _fields(record: Any, *left_out: str) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record) if field.name not in left_out}


def _tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in record.items()}


def netcdf_bytes(result: FitResult) -> bytes:
    problem, draws, numbers = result.problem, result.draws, _Numbers()
    record = {
        "format": FORMAT,
        "summary": result.summary(),
        "model": problem.model.model_dump(mode="json", exclude_none=True),
        "parameters": problem.parameters.table(),
        "defaulted": problem.parameters.defaulted,
        "file_of_curve": problem.file_of_curve,
        "curves": [_fields(curve) | {"terms": list(map(_fields, curve.terms))} for curve in problem.curves],
        "draws": _fields(draws, "values", "log_likelihood", "mode"),
        "fitted": _fields(result.fitted) | {"curves": list(map(_fields, result.fitted.curves))},
    }
    text = json.dumps(record, default=numbers.add)
    samples = {name: column for name, column in result.samples().items() if name not in problem.parameters.fixed}
    statistics = {"total_log_likelihood": draws.log_likelihood, "mode": draws.mode + 1}
    # HDF5 does not survive a full disk gracefully, so the file is built in memory.
    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        for name, variables in (("posterior", samples), ("sample_stats", statistics)):
            group = file.create_group(name)
            group.attrs["inference_library"] = "spinfer"
            group.dimensions = dict(zip(("chain", "draw"), draws.mode.shape, strict=True))
            for axis, size in zip(("chain", "draw"), draws.mode.shape, strict=True):
                group.create_variable(axis, (axis,), data=np.arange(size))
            for key, column in variables.items():
                group.create_variable(key, ("chain", "draw"), data=column.reshape(draws.mode.shape), fletcher32=True)
        group = file.create_group(_GROUP)
        for name, data in (("record", np.frombuffer(text.encode(), np.uint8)), ("numbers", np.hstack(numbers.parts))):
            group.dimensions[f"{name}_index"] = len(data)
            group.create_variable(name, (f"{name}_index",), data=data, fletcher32=True)
    return buffer.getvalue()


def open_result(folder: str | PathLike[str]) -> FitResult:
    """Reopen a result folder. Its fit file and data files are not needed."""
    path = Path(folder) if Path(folder).suffix == ".nc" else Path(folder) / FILE_NAME
    if not path.is_file():
        raise InputError(f"{folder} holds no {FILE_NAME}. Give a folder that `spinfer fit` wrote.")
    with located(path):
        try:
            with h5netcdf.File(io.BytesIO(path.read_bytes()), "r") as file:
                return _read(file)
        except InputError:
            raise
        except OSError, KeyError, ValueError, TypeError, RuntimeError:
            raise InputError("This file is damaged or incomplete. Restore it, or run the fit again.") from None


def _read(file: h5netcdf.File) -> FitResult:
    numbers = _Numbers(file[_GROUP]["numbers"][:])
    record = json.loads(file[_GROUP]["record"][:].tobytes(), object_hook=numbers.restore)
    if record["format"] != FORMAT:
        raise InputError(
            f"This result has format {record['format']}, and this release reads {FORMAT}. Upgrade spinfer."
        )
    data: list[list[Curve]] = [[] for _ in range(max(record["file_of_curve"]) + 1)]
    for index, curve in zip(record["file_of_curve"], record["curves"], strict=True):
        curve["terms"] = [LinearTerm(**_tuples(term)) for term in curve["terms"]]
        data[index].append(Curve(**_tuples(curve)))
    problem = Problem(record["model"], data, record["parameters"], record["summary"]["title"])
    problem.parameters.defaulted = tuple(record["defaulted"])
    draws = Draws(
        values=np.stack([file["posterior"][name][:] for name in problem.parameters.free], axis=-1),
        log_likelihood=file["sample_stats"]["total_log_likelihood"][:],
        mode=file["sample_stats"]["mode"][:] - 1,
        **_tuples(record["draws"]),
    )
    fitted = FittedCurves(**record["fitted"] | {"curves": [FittedCurve(**one) for one in record["fitted"]["curves"]]})
    return FitResult(problem, draws, fitted, record["summary"])
