"""A trained model, and its file: a NumPy archive of plain arrays, with no pickle and no training rows."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np

from spinfer.errors import InputError
from spinfer.files import replacing
from spinfer.learning.domain import Domain
from spinfer.learning.moments import MomentModel
from spinfer.learning.ordered_moment import OrderedMomentModel
from spinfer.learning.ordering import OrderingModel
from spinfer.learning.plain_spin import PlainSpinModel

FORMAT = 1
SHIPPED = Path(__file__).with_name("data") / "model.npz"


@dataclass(frozen=True)
class Model:
    """The names of these fields, and of their parts' fields, are the file's keys: renaming one changes the format."""

    plain_spin: PlainSpinModel
    plain_spin_half_widths: np.ndarray  # rows of atomic numbers, and of the bounds on 90% of held-out errors
    ordering: OrderingModel
    ordering_domain: Domain
    ordered_moment: OrderedMomentModel
    moments: MomentModel
    moment_domain: Domain
    # Rows of Ueff and the distance within which measured ordered moments lie from the predicted total.
    measured_half_widths: np.ndarray
    card: str  # JSON: what it was trained on, and its held-out scores

    def save(self, path: str | Path) -> None:
        arrays: dict[str, Any] = dict(_flatten(self, ""))
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            np.savez_compressed(file, spinfer_model_format=FORMAT, **arrays)


def load_model(path: str | Path | None = None) -> Model:
    """The model that `spinfer train` wrote to `path`, or the shipped one."""
    return _shipped() if path is None else _read(Path(path))


@cache
def _shipped() -> Model:
    return _read(SHIPPED)


def _read(path: Path) -> Model:
    with path.open("rb") as file:
        try:
            arrays = dict(np.load(file, allow_pickle=False))
            newer = int(arrays["spinfer_model_format"]) > FORMAT
            if not newer:
                return _assemble(Model, arrays, "")
        except ValueError, KeyError, TypeError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error:
            raise InputError(
                f"{path}: this is not a whole spinfer model. Copy it again, or write it anew with `spinfer train`."
            ) from None
    raise InputError(f"{path} was written by a newer spinfer. Upgrade spinfer to read it.")


def _flatten(part: Any, prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for field in fields(part):
        value = getattr(part, field.name)
        if is_dataclass(value):
            yield from _flatten(value, f"{prefix}{field.name}.")
        elif value is not None:
            yield prefix + field.name, np.asarray(value)


def _assemble(kind: Any, arrays: Mapping[str, np.ndarray], prefix: str) -> Any:
    values: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        key, optional = prefix + name, type(None) in get_args(hint)
        hint = get_args(hint)[0] if optional else hint
        if optional and not any(stored.startswith(f"{key}.") for stored in arrays):
            values[name] = None
        elif is_dataclass(hint):
            values[name] = _assemble(hint, arrays, f"{key}.")
        else:
            values[name] = arrays[key] if hint is np.ndarray else hint(arrays[key].item())
    return kind(**values)
