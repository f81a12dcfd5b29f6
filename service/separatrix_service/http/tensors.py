"""The Open Inference Protocol's messages, with tensors as JSON or as bytes that follow it."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Annotated, Any, Literal, get_args

import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray

from separatrix import SeparatrixError, listed
from separatrix_service import estimate
from separatrix_service.errors import UnreadableError
from separatrix_service.http.replies import JSON_FIELD, Reply
from separatrix_service.http.scorer import Single
from separatrix_service.limits import Limits
from separatrix_service.tables import Coded, check_nesting, check_size, number_rows

JSON_LENGTH = "inference-header-content-length"
REMARKS = frozendict(incomplete="BOOL", out_of_range="BOOL", error="BYTES")
Datatype = Literal[
    "BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
_DTYPES = {
    name: np.dtype(name.lower().replace("fp", "float")).newbyteorder("<")
    for name in get_args(Datatype)
}
_CELLS: dict[str, Any] = {"BOOL": bool, "BYTES": str | float | None}
_NESTED = re.compile(rb"\[\s*\[")
_FEW_BYTES = 1_000
Size = Annotated[int, msgspec.Meta(ge=1, le=2**40)]


class Parameters(msgspec.Struct, frozen=True):
    binary_data_size: Size | None = None
    binary_data: bool | None = None


class Input(msgspec.Struct):
    name: str
    shape: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=2)]
    datatype: Datatype
    parameters: Parameters | None = None
    data: msgspec.Raw = msgspec.field(default_factory=lambda: msgspec.Raw(b"null"))


class Output(msgspec.Struct):
    name: str
    parameters: Parameters | None = None


class InferRequest(msgspec.Struct, forbid_unknown_fields=True):
    inputs: Annotated[list[Input], msgspec.Meta(min_length=1)]
    id: str | None = None
    model_name: str | None = None  # KServe's client repeats these, though the path decides.
    model_version: str | None = None
    parameters: dict[str, Any] | None = None
    outputs: list[Output] | None = None

    def wants_binary(self, name: str) -> bool:
        for output in self.outputs or ():
            own = output.parameters.binary_data if output.parameters else None
            if output.name == name and own is not None:
                return own
        return (self.parameters or {}).get("binary_data_output") is True


type Outputs = dict[str, NDArray[Any] | Coded]
"""Among coded text, null is the empty string."""
_read = msgspec.json.Decoder(InferRequest).decode
REQUEST_SCHEMA = msgspec.json.schema(InferRequest, ref_template="#/components/schemas/{name}")


def read_request(
    body: bytes, json_length: str | None, limits: Limits
) -> tuple[InferRequest, dict[str, NDArray[Any]]]:
    """The request, and its inputs by name. A BYTES tensor becomes an array of objects."""
    if json_length is not None and not re.fullmatch(r"[0-9]{1,18}", json_length):
        raise UnreadableError("invalid_header", f"The header {JSON_LENGTH} must be a number.")
    end = len(body) if json_length is None else min(int(json_length), len(body))
    check_size(end, limits)
    estimate.claim(estimate.reading_json(body, 0, end))
    try:
        request: InferRequest = _decode(memoryview(body)[:end], InferRequest, "The request")
    except UnreadableError as error:
        estimate.claim(estimate.decoding(end))
        request = _decode(_with_nulls(body[:end], error), InferRequest, "The request")
    limits.check("max_features", len(request.inputs) - 1, "tensors", "Send fewer columns")
    check_nesting(request.parameters, limits)
    arrays = {}
    for tensor in request.inputs:
        count = math.prod(tensor.shape)
        limits.check("max_cells", count, "values in a tensor", "Send fewer rows at a time")
        if tensor.parameters and (size := tensor.parameters.binary_data_size):
            estimate.claim(
                estimate.unpacking(
                    min(count, size), tensor.datatype == "BYTES" or len(request.inputs) > 2
                )
            )
            values = _from_bytes(tensor, memoryview(body)[end : end + size])
            end += size
        else:
            values = _from_json(tensor)
        if len(values) != count or tensor.name in arrays:
            raise _misshapen(tensor)
        arrays[tensor.name] = values.reshape(tensor.shape)
    if end != len(body):
        raise UnreadableError(
            "invalid_tensor",
            f"The body has {len(body):,} bytes, but its JSON and each binary_data_size add up "
            f"to {end:,}. Correct the sizes.",
        )
    return request, arrays


def write_response(request: InferRequest, fields: dict[str, Any], outputs: Outputs) -> Reply:
    tensors, blobs, count = [], [], _shape(next(iter(outputs.values())))[0]
    for name in (output.name for output in request.outputs or ()):
        if name not in outputs:  # A remark that no row called for.
            is_text = REMARKS[name] == "BYTES"
            outputs[name] = Coded(np.full(count, -1), []) if is_text else np.zeros(count, bool)
    for name, values in outputs.items():
        tensors.append(tensor := _described(name, values))
        if request.wants_binary(name):
            blobs.append(_to_bytes(values))
            tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            tensor["data"] = _flat(values)
    text = _text(fields, request.id, tensors)
    if not blobs:
        return Reply(text, [JSON_FIELD])
    headers = {"content-type": "application/octet-stream", JSON_LENGTH: str(len(text))}
    return Reply.of(b"".join([text, *blobs]), headers)


def single(body: bytes) -> Single | None:
    """Of a request for one row of numbers, all in JSON. Its tag is its id."""
    try:
        request = _read(body)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return None
    x, outputs, parameters = request.inputs[0], request.outputs, request.parameters
    if len(request.inputs) > 1 or x.shape[0] != 1 or len(x.shape) != 2 or x.parameters:
        return None
    if x.datatype in _CELLS or (parameters and "binary_data_output" in parameters):
        return None
    if outputs and any(output.parameters or output.name in REMARKS for output in outputs):
        return None
    more = msgspec.json.encode((outputs, parameters)) if outputs or parameters else None
    row = msgspec.Raw(memoryview(x.data)[1:-1]) if _NESTED.match(memoryview(x.data)) else x.data
    return (x.name, x.shape[1], more), row, request.id


def joined(body: bytes, rows: list[msgspec.Raw]) -> bytes:
    """The request in `body`, for these rows. Each stays a list, so that its length is checked."""
    x = (request := _read(body)).inputs[0]
    x.shape[0], x.data = len(rows), msgspec.Raw(msgspec.json.encode(rows))
    return msgspec.json.encode(request)


def write_each(ids: list[str | None], fields: dict[str, Any], outputs: Outputs) -> Iterator[bytes]:
    """The response for each row alone."""
    tensors, columns = [], []
    for name, values in outputs.items():
        tensors.append(tensor := _described(name, values))
        tensor["shape"] = (1, *tensor["shape"][1:])
        if isinstance(values, Coded):
            columns.append((tensor, [[cell] for cell in _flat(values)]))
        else:
            columns.append((tensor, values.reshape(len(ids), -1).tolist()))
    for row, id in enumerate(ids):
        for tensor, column in columns:
            tensor["data"] = column[row]
        yield _text(fields, id, tensors)


def _text(fields: dict[str, Any], id: str | None, tensors: list[Any]) -> bytes:
    body = fields | ({"outputs": tensors} if id is None else {"id": id, "outputs": tensors})
    return orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)


def _described(name: str, values: NDArray[Any] | Coded) -> dict[str, Any]:
    datatype = "BYTES" if isinstance(values, Coded) else "BOOL" if values.dtype == bool else "FP64"
    return {"name": name, "datatype": datatype, "shape": _shape(values)}


def _shape(values: NDArray[Any] | Coded) -> tuple[int, ...]:
    return (values.codes if isinstance(values, Coded) else values).shape


def _flat(values: NDArray[Any] | Coded) -> Any:
    return _decoded([*values.values, ""], values) if isinstance(values, Coded) else values.ravel()


def _with_nulls(text: bytes, refusal: UnreadableError) -> bytes:
    """Python's clients write a missing value as NaN, which only Python's own reader takes."""
    try:
        return orjson.dumps(json.loads(text, parse_constant={"NaN": None}.__getitem__))
    except ValueError, KeyError, TypeError, RecursionError:
        raise refusal from None


def _decode(text: bytes | memoryview | msgspec.Raw, kind: Any, what: str) -> Any:
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError as error:
        raise SeparatrixError(
            "invalid_request", f"{what} does not follow the protocol: {str(error)[:200]}."
        ) from None
    except msgspec.DecodeError, UnicodeError, RecursionError:
        raise UnreadableError(
            "invalid_json",
            f"{what} is not valid JSON. Send it uncompressed, with no infinite value, "
            f"and with the header {JSON_LENGTH} if binary tensors follow.",
        ) from None


def _from_json(tensor: Input) -> NDArray[Any]:
    is_nested = _NESTED.match(memoryview(tensor.data))
    if tensor.datatype not in _CELLS and len(tensor.data) > _FEW_BYTES:
        with suppress(ValueError):
            numbers = number_rows(b"%s" % tensor.data if is_nested else b"[%s]" % tensor.data)
            if not is_nested or numbers.shape[1] == tensor.shape[-1]:
                return numbers.ravel()
    estimate.claim(estimate.decoding(len(tensor.data)))
    cell, what = _CELLS.get(tensor.datatype, float | None), f"The data of {listed([tensor.name])}"
    if is_nested:
        rows = _decode(tensor.data, list[list[cell]], what)  # type: ignore[valid-type]
        if set(map(len, rows)) != {tensor.shape[-1]}:
            raise _misshapen(tensor)
        cells = list(chain.from_iterable(rows))
    else:
        cells = _decode(tensor.data, list[cell], what)  # type: ignore[valid-type]
    return np.array(cells, object if tensor.datatype == "BYTES" else np.float64)


def _from_bytes(tensor: Input, raw: memoryview) -> NDArray[Any]:
    try:
        if tensor.datatype != "BYTES":
            # After JSON of any length it is seldom aligned, which would slow every pass over it.
            return np.require(np.frombuffer(raw, _DTYPES[tensor.datatype]), requirements="A")
        cells, end = [], 0
        for _ in range(math.prod(tensor.shape)):  # Each is four bytes of length, and then UTF-8.
            start = end + 4
            if (end := start + int.from_bytes(raw[end:start], "little")) > len(raw):
                break
            cells.append(str(raw[start:end], "utf-8"))
        if end == len(raw):
            return np.array(cells, object)
    except ValueError:
        pass
    raise _misshapen(tensor)


def _to_bytes(values: NDArray[Any] | Coded) -> bytes | memoryview:
    if not isinstance(values, Coded):
        return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).data.cast("B")
    texts = [str(text).encode() for text in (*values.values, "")]
    return b"".join(_decoded([len(text).to_bytes(4, "little") + text for text in texts], values))


def _decoded(meanings: list[Any], column: Coded) -> list[Any]:
    return np.array(meanings, object)[column.codes].tolist()


def _misshapen(tensor: Input) -> SeparatrixError:
    return SeparatrixError(
        "invalid_tensor",
        f"The input {listed([tensor.name])} must be sent once, with the {tensor.datatype} values "
        f"of its shape {tensor.shape} in row-major order.",
    )
