"""Frozen dataclasses to versioned JSON and back. docs/model-format.md describes the files."""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import numpy as np

from leastwise.atomic import atomic_write
from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.twofold import Twofold
from leastwise.sources.levels import Numerals

VERSION = 1
_ARRAY_TYPES = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


def save(path: str | os.PathLike[str], form: str, content: Any) -> None:
    """`form` names the kind of file, such as "leastwise model"."""
    encoded = encode(content)
    document = {"format": form, "version": VERSION, "checksum": _checksum(encoded), "content": encoded}
    with atomic_write(path) as file:
        file.write(json.dumps(document, allow_nan=False).encode() + b"\n")


def load(path: str | os.PathLike[str], forms: Mapping[str, Any]) -> tuple[str, Any]:
    """The file's format, and its content as the type that `forms` gives for that."""
    name = quoted(path, 300)
    try:
        text = Path(path).expanduser().read_bytes()
    except (OSError, TypeError, ValueError) as error:
        reason = getattr(error, "strerror", "not a path")
        raise LeastwiseError(f"Cannot read {name}: {reason}. Check the path.") from None
    try:
        document = json.loads(text)
    except ValueError, RecursionError:
        looks_saved = text.lstrip()[:1] in (b"{", b"")
        remedy = "Save it again." if looks_saved else "Name the saved model first, and any data after it."
        raise LeastwiseError(
            f"{name} is damaged, or is not a saved model: it is not valid JSON. {remedy}"
        ) from None
    form = document.get("format") if isinstance(document, dict) else None
    if not isinstance(form, str) or form not in forms:
        raise LeastwiseError(
            f"{name} is not a saved {next(iter(forms))}. Give a file that Leastwise saved as one."
        )
    version = document.get("version")
    if isinstance(version, int | float) and version > VERSION:
        raise LeastwiseError(
            f"{name} has format version {version}, which is newer than this Leastwise reads ({VERSION}). "
            "Upgrade Leastwise."
        )
    with opening(path):
        if version != VERSION or document["checksum"] != _checksum(document["content"]):
            raise ValueError(version)
        return form, decode(forms[form], document["content"])


@contextmanager
def opening(path: str | os.PathLike[str]) -> Iterator[None]:
    """Whatever goes wrong in making objects of a file's content, the file is at fault."""
    try:
        yield
    except ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError:
        raise LeastwiseError(
            f"{quoted(path, 300)} is damaged, or has been edited. Restore it, or fit and save again."
        ) from None


def _checksum(encoded: Any) -> str:
    return hashlib.sha256(json.dumps(encoded, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def encode(value: Any) -> Any:
    if isinstance(value, Twofold):
        return {"high": encode(value.high), "low": encode(value.low)}
    if isinstance(value, np.ndarray):
        values = value.ravel().tolist()
        finite = value.dtype.kind != "f" or np.isfinite(value).all()
        return {
            "dtype": _ARRAY_TYPES[value.dtype.kind],
            "shape": list(value.shape),
            "values": values if finite else encode(values),
        }
    if is_dataclass(value):
        return {
            f.name: encode(getattr(value, f.name)) for f in fields(value) if f.metadata.get("saved", True)
        }
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Numerals):
        return [encode(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return repr(value) if isinstance(value, float) and not math.isfinite(value) else value


def decode(kind: Any, value: Any) -> Any:
    """Only the types that the annotations name are ever made."""
    if isinstance(kind, TypeAliasType):
        return decode(kind.__value__, value)
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Union:
        return None if value is None and type(None) in inner else decode(_member(inner, value), value)
    if is_dataclass(kind) and isinstance(kind, type):
        hints = _hints(kind)
        return kind(**{name: decode(hints[name], item) for name, item in value.items()})
    if origin in (dict, Mapping):
        return {key: decode(inner[1], item) for key, item in value.items()}
    if origin in (list, Sequence) or (origin is tuple and inner[-1] is ...):
        items = [decode(inner[0], item) for item in value]
        return tuple(items) if origin is tuple else items
    if origin is tuple:
        return tuple(decode(each, item) for each, item in zip(inner, value, strict=True))
    if isinstance(value, dict):  # an array, or a pair of them
        if "high" in value:
            return Twofold(decode(Any, value["high"]), decode(Any, value["low"]))
        dtype = {name: name for name in _ARRAY_TYPES.values()}[value["dtype"]]
        return np.array(value["values"], dtype).reshape(value["shape"])
    return float(value) if kind is float else value


def _member(kinds: Sequence[Any], value: Any) -> Any:
    """The member of a union that a value was: a dataclass is known by its fields."""
    for kind in kinds:
        if is_dataclass(kind) and isinstance(kind, type):
            if isinstance(value, dict) and set(value) <= set(_hints(kind)):
                return kind
        elif kind is not type(None) and not (isinstance(value, str) and str in kinds and kind is not str):
            return kind
    raise ValueError(value)


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
