"""A version's joblib file. It holds no class of ours, so refactoring cannot break a store."""

import io
from typing import Any

import numpy as np
lazy import joblib

from separatrix_service.errors import ConflictError
from separatrix_service.store.state import FORMAT

Payload = dict[str, Any]
_ATOMS = {str, int, float, bool, bytes, type(None)}


def dump(payload: Payload) -> bytes:
    _check_plain(payload, "payload")
    joblib.dump({"format": FORMAT, "payload": payload}, file := io.BytesIO())
    return file.getvalue()


def parse(content: bytes, what: str) -> tuple[int, Payload]:
    """The file's format, and its payload."""
    try:
        document = joblib.load(io.BytesIO(content))
        return int(document["format"]), document["payload"]
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        raise ConflictError(
            "corrupt_version", f"{what} is not a stored version. Restore it from a backup."
        ) from error


def _check_plain(value: Any, where: str) -> None:
    kind = type(value)  # Exact types, because a subclass is pickled by its name.
    if kind is dict:
        _check_plain(list(value), f"a key of {where}")
        for key, item in value.items():
            _check_plain(item, f"{where}.{key}")
    elif kind in (list, tuple):
        for item in value:
            if type(item) not in _ATOMS:
                _check_plain(item, f"{where}[]")
    elif kind is np.ndarray or isinstance(value, np.generic):
        if value.dtype.hasobject:
            raise TypeError(f"{where} is an array of objects, which a store does not hold.")
    elif kind not in _ATOMS:
        raise TypeError(f"{where} is a {kind.__name__}; a store holds only builtins and arrays.")
