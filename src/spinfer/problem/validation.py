"""Turns pydantic's findings into messages that name the place and the remedy."""

import typing
from typing import Any

from pydantic import BaseModel, ValidationError

from spinfer.errors import InputError, did_you_mean

_EXAMPLES = {
    "energy_unit": 'Write energy_unit = "meV", "K" or "cm-1". There is no default.',
    "spins": "Write one spin per site, as in spins = [0.5, 0.5].",
    "g": 'Write g = 2.0 to fix it, or g = "g" to fit it.',
    "file": 'Write file = "name.csv", relative to the fit file.',
    "model": "Add a [model] table.",
}
_NEEDS = {
    "tuple_type": "a list in square brackets",
    "list_type": "a list in square brackets",
    "dict_type": "a table, { key = value }",
    "model_type": "a table, { key = value }",
    "string_type": "text in quotes",
    "float_parsing": "a bare number",
    "float_type": "a bare number",
}


def validate[Schema: BaseModel](schema: type[Schema], table: Any, name: str, place: str | None = None) -> Schema:
    """`table` as a `schema`. It is called `name` in the fit file."""
    try:
        return schema.model_validate(table)
    except ValidationError as failure:
        # A misspelt key also makes the right one missing; the first is the news.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
    raise InputError(_explain(error, schema, name, place))


def _explain(error: Any, schema: type[BaseModel], name: str, place: str | None) -> str:
    keys = [key for key in error["loc"] if isinstance(key, str) and "[" not in key]
    if name == "model" and keys[:1] == ["exchange"]:
        name, shown = "model.exchange", keys[1:]
    else:
        shown = keys
    where = f"{place or f'[{name}]'} {'.'.join(shown)}".strip()
    match error["type"]:
        case "extra_forbidden":
            return f"{where} is not a known key. {did_you_mean(keys[-1], _fields(schema, keys[:-1]))}"
        case "missing":
            return f"{where} is missing. {_EXAMPLES.get(keys[-1], 'Add it.')}"
        case "value_error":
            message = str(error["ctx"]["error"])
            return message if message.startswith("[") else f"{where}{': ' if shown else ' '}{message}"
        case kind if kind in _NEEDS:
            return f"{where} must be {_NEEDS[kind]}, not {error['input']!r:.60}."
    return f"{where} = {error['input']!r:.60}: {error['msg'].replace('Input', 'It')}."


def _fields(schema: Any, keys: list[str]) -> list[str]:
    """The keys that the table at this path may have."""
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        if not keys:
            return list(schema.model_fields)
        field = schema.model_fields.get(keys[0])
        return _fields(field.annotation, keys[1:]) if field else _fields(schema, keys[1:])
    return [key for option in typing.get_args(schema) for key in _fields(option, keys)]
