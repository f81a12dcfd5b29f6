"""The Open Inference Protocol (KServe V2) over REST, with Triton's binary tensors."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import numpy as np
from fastapi import Path, Request
from numpy.typing import NDArray

import separatrix
from separatrix import Model, SeparatrixError, listed
from separatrix_service import estimate
from separatrix_service.estimate import BY_CLASS, Cost
from separatrix_service.http import operation_routes, tensors
from separatrix_service.http.access import Headers, Right
from separatrix_service.http.bodies import receive_body
from separatrix_service.http.dependencies import Name, StoreDep
from separatrix_service.http.documentation import json_body
from separatrix_service.http.replies import Reply
from separatrix_service.http.routes import Routes
from separatrix_service.http.scorer import Form, Single
from separatrix_service.http.tensors import REMARKS
from separatrix_service.limits import Limits
from separatrix_service.options import PREDICT, Options, ScoreOptions, Texts
from separatrix_service.scoring import Scored
from separatrix_service.tables import Coded, Table, names_for, table_of
from separatrix_service.versions import Version

# Clients add these by themselves. Any other parameter has to be a decision option.
_TRANSPORT_PARAMETERS = {"binary_data_output", "content_type", "headers", "priority", "timeout"}
_BY_CLASS = ("posterior", "discriminant", *BY_CLASS)
_NO_OPTIONS = PREDICT.parse(())
_EXAMPLE = {
    "inputs": [
        {"name": "x", "shape": [1, 2], "datatype": "FP64", "data": [6.2, 133]},
        {"name": "priors", "shape": [2], "datatype": "FP64", "data": [0.99, 0.01]},
    ]
}
Number = Annotated[str, Path(description="A version's number.", examples=["1"])]


class Tensor(TypedDict):
    name: str
    datatype: str
    shape: list[int]
    data: NotRequired[list[float | str | bool | None]]


class InferResponse(TypedDict):
    model_name: str
    model_version: str
    id: NotRequired[str]
    parameters: dict[str, str]
    outputs: list[Tensor]


class ModelMetadata(TypedDict):
    name: str
    versions: list[str]
    platform: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    parameters: dict[str, str]


def _express(headers: Headers, texts: Texts, *name_and_number: str) -> Form | None:
    length = headers.get(tensors.JSON_LENGTH.encode())
    json_length = None if length is None else length.decode("latin-1")
    return None if texts else InferenceForm("@".join(name_and_number), json_length)


routes = Routes("Open Inference Protocol", refusals=(404, 409, 503))
_describes = partial(routes.declare, answer=dict[str, Any])
_infers = partial(
    _describes,
    body=json_body(schema=tensors.REQUEST_SCHEMA, example=_EXAMPLE),
    answer=InferResponse,
    media=["application/octet-stream"],
    express=_express,
)


@_describes("GET /v2", Right.PREDICT)
async def server_metadata() -> dict[str, Any]:
    extensions = ["binary_tensor_data"]
    return {"name": "separatrix", "version": separatrix.__version__, "extensions": extensions}


@_describes("GET /v2/health/live", Right.OPEN)
async def server_live() -> dict[str, bool]:
    return {"live": True}


@_describes("GET /v2/health/ready", Right.OPEN)
async def server_ready(request: Request) -> dict[str, bool]:
    await operation_routes.ready(request)
    return {"ready": True}


@_describes("GET /v2/models/{name}/ready", Right.PREDICT)
def model_ready(name: Name, request: Request) -> dict[str, Any]:
    """Loads the active version, and answers 200 if it can score."""
    return {"name": request.app.state.models.get(name).name, "ready": True}


@_describes("GET /v2/models/{name}/versions/{number}/ready", Right.PREDICT)
def version_ready(name: Name, number: Number, request: Request) -> dict[str, Any]:
    return model_ready(f"{name}@{number}", request)


@_describes("GET /v2/models/{name}", Right.PREDICT, answer=ModelMetadata)
def model_metadata(name: Name, request: Request, store: StoreDep) -> dict[str, Any]:
    """The tensors' shapes. `parameters` names their columns, as JSON text."""
    version: Version = request.app.state.models.get(name)
    model, schema = version.model, version.schema
    classes = len(model.classes)
    inputs = [_described("x", "BYTES" if schema.levels else "FP64", len(schema.features))]
    outputs = [_described("class", "BYTES"), _described("canonical", "FP64", len(model.axes))]
    if isinstance(model, Model):
        inputs.append(_described("priors", "FP64", classes) | {"optional": True})
        outputs += [_described(output, "FP64", classes) for output in _BY_CLASS]
        outputs.append(_described("confidence", "FP64"))
        outputs += [_described(name, datatype) for name, datatype in REMARKS.items()]
        outputs.append(_described("contributions", "FP64", classes, len(schema.terms) + 1))
    names = {"features": schema.inputs, "terms": schema.terms, "classes": model.classes}
    return {
        "name": version.name,
        "versions": [str(number) for number in store.numbers(version.name)],
        "platform": "separatrix",
        "inputs": inputs,
        "outputs": outputs,
        "parameters": {key: json.dumps(value) for key, value in names.items()},
    }


@_describes("GET /v2/models/{name}/versions/{number}", Right.PREDICT, answer=ModelMetadata)
def version_metadata(
    name: Name, number: Number, request: Request, store: StoreDep
) -> dict[str, Any]:
    return model_metadata(f"{name}@{number}", request, store)


@_infers("POST /v2/models/{name}/infer", Right.PREDICT)
async def infer(request: Request, name: Name) -> Reply:
    """Score one input of (rows, features), or one for each column, under the optional `priors`.

    `priors` is (classes) or (rows, classes), in the order of the model's classes. Other decision
    options go in `parameters`. The output `class` is empty where the model abstains.
    """
    body: Any = await receive_body(request.receive)
    inference = Inference(body, request.headers.get(tensors.JSON_LENGTH))
    return await request.app.state.scorer.reply(request.scope, name, inference)


@_infers("POST /v2/models/{name}/versions/{number}/infer", Right.PREDICT)
async def infer_version(request: Request, name: Name, number: Number) -> Reply:
    return await infer(request, f"{name}@{number}")


def _described(name: str, datatype: str, *widths: int) -> dict[str, Any]:
    return {"name": name, "datatype": datatype, "shape": [-1, *widths]}


@dataclass(slots=True)
class Inference:
    body: bytes
    json_length: str | None
    request: tensors.InferRequest = field(init=False)

    @property
    def cost(self) -> Cost:
        return estimate.receiving(len(self.body))

    def read(self, version: Version, limits: Limits) -> tuple[Options[ScoreOptions], Table]:
        self.request, inputs = tensors.read_request(self.body, self.json_length, limits)
        features, given = version.schema.features, self.request.parameters or {}
        if len(inputs) == 1 and not (given or self.request.outputs or "priors" in inputs):
            return _NO_OPTIONS, _table(inputs, features)
        options = [{key: given[key] for key in given if key not in _TRANSPORT_PARAMETERS}]
        if self.request.outputs:
            names = [output.name for output in self.request.outputs if output.name not in REMARKS]
            options.append({"outputs": names or ["class"]})
        if "priors" in inputs and ("priors" not in features or inputs.keys() == {"x", "priors"}):
            options.append({"priors": _priors(inputs.pop("priors"), version.model.classes)})
        parsed = PREDICT.parse((), *options)
        if own := parsed.own.model_fields_set - {"bad_rows"}:
            raise SeparatrixError("unknown_option", f"{listed(own)} applies only under /v1.")
        return parsed, _table(inputs, features)

    def write(self, scored: Scored) -> Reply:
        return tensors.write_response(self.request, *_response(scored))


class InferenceForm(NamedTuple):
    ref: str
    json_length: str | None

    def exchange(self, body: bytes) -> Inference:
        return Inference(body, self.json_length)

    def single(self, body: bytes) -> Single | None:
        return tensors.single(body) if self.json_length is None else None

    def joined(self, body: bytes, singles: Sequence[Single]) -> Inference:
        return self.exchange(tensors.joined(body, [row for _, row, _ in singles]))

    def each(self, scored: Scored, singles: Sequence[Single]) -> Iterator[bytes]:
        return tensors.write_each([id for _, _, id in singles], *_response(scored))


def _response(scored: Scored) -> tuple[dict[str, Any], tensors.Outputs]:
    version, answer, classes = scored.version, scored.answer, scored.version.model.classes
    told: dict[str, Any] = {"classes": classes}
    if answer.warnings:
        told["warnings"] = [notice._asdict() for notice in answer.warnings]
    if (shifted := getattr(answer, "shifted", None)) is not None:
        told["shifted"] = shifted
    fields = {
        "model_name": version.name,
        "model_version": str(version.number),
        "parameters": {name: json.dumps(value) for name, value in told.items()},
    }
    outputs = {
        name: Coded(answer.decided, classes) if name == "class" else getattr(answer, name)
        for name in answer.outputs
    }
    return fields, outputs | scored.remarks()


def _table(inputs: dict[str, NDArray[Any]], features: tuple[str, ...]) -> Table:
    """The rows come as one tensor of any name, or as a tensor for each column, by its name."""
    heights = {len(x) if len(x) == x.size else None for x in inputs.values()}
    are_columns = len(heights) == 1 and None not in heights
    if are_columns and (len(inputs) > 1 or inputs.keys() - {"x"} & {*features}):
        columns = [x.ravel().tolist() for x in inputs.values()]
        return table_of(names_for(len(inputs), [*inputs]), columns, range(1, len(columns[0]) + 1))
    if len(inputs) != 1:
        raise SeparatrixError(
            "unknown_input",
            f"The inputs were {listed(inputs) or 'only priors'}. Send the rows as one tensor, or "
            "as one for each column, all of one length; and optionally 'priors'.",
        )
    x = np.atleast_2d(*inputs.values())
    if x.dtype != object:
        return Table.from_matrix(x)
    table = table_of(names_for(x.shape[1], None), x.T.tolist(), range(1, len(x) + 1))
    table.named = False
    return table


def _priors(tensor: NDArray[Any], classes: tuple[str, ...]) -> dict[str, Any]:
    if tensor.shape[-1] != len(classes) or tensor.dtype == object:
        raise SeparatrixError(
            "invalid_priors",
            f"priors needs a number for each of {listed(classes)}, in that order: "
            "once, or for every row.",
        )
    rows = np.atleast_2d(tensor).astype(np.float64)
    return dict(zip(classes, rows[0].tolist() if len(rows) == 1 else rows.T, strict=True))
