"""A version's joblib file: builtins and arrays. Reading one runs no code, whoever wrote it.

It holds no class of ours, so refactoring cannot break a store.
"""

import io
import math
import pickle
import re
from typing import Any, ClassVar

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
        document = _Reader(content).load()
        return int(document["format"]), document["payload"]
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise anything.
        raise ConflictError(
            "corrupt_version",
            f"{what} is damaged, or holds more than builtins and arrays, so it was not loaded. "
            "Restore it from a backup, or use another version.",
        ) from error


class _Dtype:
    """Stands in for NumPy's, whose pickled state can claim that raw bytes are objects."""

    def __init__(self, code: str, *_: object) -> None:
        if not re.fullmatch(r"[biufcSU][0-9]+", code):
            raise pickle.UnpicklingError(code)
        self.real = np.dtype(code)


class _Array:
    """Stands in for joblib's description of the array whose bytes follow it."""


def _scalar(dtype: _Dtype, content: bytes) -> Any:
    return np.frombuffer(content, dtype.real)[0] if content else dtype.real.type()


class _Reader(pickle._Unpickler):  # joblib's format needs the unpickler that is written in Python.
    """It imports nothing. The four names that joblib writes get stand-ins; others are refused."""

    dispatch: ClassVar[Any] = pickle._Unpickler.dispatch.copy()
    stack: list[Any]

    def __init__(self, content: bytes) -> None:
        self._content, self._file = content, io.BytesIO(content)
        super().__init__(self._file)

    def find_class(self, module: str, name: str) -> Any:
        return {
            "joblib.numpy_pickle.NumpyArrayWrapper": _Array,
            "numpy.ndarray": None,
            "numpy.dtype": _Dtype,
            "numpy._core.multiarray.scalar": _scalar,
        }[f"{module}.{name}"]

    def _build(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if type(target) is _Dtype:
            target.real = target.real.newbyteorder(state[1])
        elif type(target) is _Array:
            self.stack[-1] = self._array(state["dtype"].real, state["shape"], state["order"])
        else:
            raise pickle.UnpicklingError("Only arrays have a state.")

    def _array(self, dtype: np.dtype[Any], shape: tuple[int, ...], order: Any) -> Any:
        padding = self._file.read(1)[0]
        start = self._file.seek(padding, io.SEEK_CUR)
        values = np.frombuffer(self._content, dtype, math.prod(shape), start)
        self._file.seek(values.nbytes, io.SEEK_CUR)
        return values.reshape(shape, order=order).astype(dtype.newbyteorder("="))

    dispatch[pickle.BUILD[0]] = _build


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
        if value.dtype.kind not in "biufcSU":
            raise TypeError(f"{where} is an array of {value.dtype}, which a store does not hold.")
    elif kind not in _ATOMS:
        raise TypeError(f"{where} is a {kind.__name__}; a store holds only builtins and arrays.")
