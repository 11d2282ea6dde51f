"""Converting the dataclasses of a model to the values of its JSON file, and back."""

from dataclasses import Field, fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from xraycad.imaging.grid import Floats

# A file has such a field only if it is set, so a model that predates it keeps its identity.
OPTIONAL = {"optional": True}


def _json_key(field: Field[Any]) -> str:
    """A field's key in the file. A model's identity is a hash of these keys, so they are fixed."""
    return field.metadata.get("json_key", field.name)


def _is_optional(field: Field[Any]) -> bool:
    return "optional" in field.metadata


def to_stored(value: Any) -> Any:
    """A model, or one of its fields, as the values that its file holds."""
    if is_dataclass(value):
        used = [f for f in fields(value) if not _is_optional(f) or getattr(value, f.name)]
        return {_json_key(f): to_stored(getattr(value, f.name)) for f in used}
    if isinstance(value, tuple):
        return [to_stored(item) for item in value]
    return value


def from_stored(kind: Any, value: Any) -> Any:
    """A JSON value as the type that a model's field declares."""
    if is_dataclass(kind) and isinstance(kind, type):
        hints = get_type_hints(kind)
        used = [f for f in fields(kind) if not _is_optional(f) or _json_key(f) in value]
        return kind(**{f.name: from_stored(hints[f.name], value[_json_key(f)]) for f in used})
    if get_origin(kind) is UnionType:
        return None if value is None else from_stored(get_args(kind)[0], value)
    if get_origin(kind) is tuple:
        return tuple(from_stored(get_args(kind)[0], item) for item in value)
    return np.array(value, float) if kind == Floats else kind(value)
