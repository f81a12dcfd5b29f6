"""Any JSON body, within the limits on size and depth."""

from typing import Any

import msgspec

from separatrix import LimitError
from separatrix_service.errors import UnreadableError
from separatrix_service.limits import Limits

_decode = msgspec.json.Decoder().decode
_BOM = b"\xef\xbb\xbf"
_CONTAINERS = frozenset({list, dict})
_DEEPEST = 200  # Whatever the setting, well inside the recursion limit.


def decode_json(body: bytes, limits: Limits) -> Any:
    value = parse(body, limits)
    check_nesting(value, limits)
    return value


def parse(body: bytes, limits: Limits) -> Any:
    """Decode, leaving the depth to the caller, who may know most of it from the shape."""
    if len(body) > limits.max_json_bytes:
        check_size(len(body), limits)
    try:
        return _decode(body.removeprefix(_BOM))
    except RecursionError:
        raise _too_deep(limits) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        cure = "Send one JSON object in UTF-8"
        if b"NaN" in body or b"Infinity" in body:
            cure = "JSON has no NaN or Infinity: write null for a missing value"
        raise UnreadableError(
            "invalid_json", f"The body is not valid JSON ({str(error)[:200]}). {cure}."
        ) from None


def check_size(size: int, limits: Limits) -> None:
    limits.check("max_json_bytes", size, "bytes of JSON", "Send a large table as Parquet or CSV")


def check_nesting(value: Any, limits: Limits) -> None:
    most = min(limits.max_nesting, _DEEPEST)
    if type(value) in _CONTAINERS and _deeper(value, most):
        raise _too_deep(limits)


def _deeper(container: Any, room: int) -> bool:
    if room == 0:
        return True
    for item in container.values() if type(container) is dict else container:
        if type(item) in _CONTAINERS and _deeper(item, room - 1):
            return True
    return False


def _too_deep(limits: Limits) -> LimitError:
    return LimitError(
        "nesting_limit",
        f"The JSON is nested more than {min(limits.max_nesting, _DEEPEST)} levels deep. "
        "Flatten it, or raise SEPARATRIX_MAX_NESTING.",
    )
