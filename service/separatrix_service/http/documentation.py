"""OpenAPI for the bodies and options that routes read themselves, with examples that work."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from separatrix_service.http.routes import Route
from separatrix_service.options import OptionSet
from separatrix_service.tables import Format

INTRODUCTION = """Discriminant analysis, with priors that each request can override.

To try it, run **Train** with its example, which makes the model `demo`, and then **Predict**.
Options go in the JSON body or in the query string, but each in only one of them."""

_HEALTHY = [[4.1, 120], [5.0, 118], [4.6, 131], [5.4, 125], [4.9, 110], [5.8, 129]]
_SICK = [[6.3, 135], [7.1, 128], [5.6, 142], [6.8, 150], [7.7, 139], [6.0, 127]]
_COLUMNS = ["glucose", "pressure"]
_LABELLED = {
    "rows": _HEALTHY + _SICK,
    "columns": _COLUMNS,
    "labels": ["healthy"] * 6 + ["sick"] * 6,
}
_CELL = {"type": ["number", "string", "boolean", "null"]}
_TABLE = {
    "rows": {
        "description": "Arrays of cells, or records keyed by column. Null is a missing value.",
        "type": "array",
        "items": {
            "anyOf": [
                {"type": "array", "items": _CELL},
                {"type": "object", "additionalProperties": _CELL},
            ]
        },
    },
    "columns": {"description": "Names, for arrays.", "type": "array", "items": {"type": "string"}},
}
_LABELS = {"labels": {"description": "In place of `target`.", "type": "array", "items": _CELL}}
_FILE = {"type": "string", "format": "binary"}
_FORM = {
    "type": "object",
    "required": ["data"],
    "properties": {
        "data": _FILE | {"description": "A table, in the format that its file name says."},
        "options": {"type": "string", "description": "Options as a JSON object.", "example": "{}"},
    },
}


def table_body(example: dict[str, Any]) -> dict[str, Any]:
    """A table in any format, as `Routes.declare` takes it."""
    files = {format.value: {"schema": _FILE} for format in Format if format is not Format.JSON}
    table = _TABLE | (_LABELS if "labels" in example else {})
    schema = {"type": "object", "required": ["rows"], "properties": table}
    return (
        json_body(schema=schema, example=example)
        | {"multipart/form-data": {"schema": _FORM}}
        | files
    )


def json_body(**media: Any) -> dict[str, Any]:
    """JSON with this `schema` and `example`, as `Routes.declare` takes it."""
    return {"application/json": media}


TRAIN = table_body(_LABELLED | {"method": "lda"})
UPDATE = table_body({"rows": [[5.2, 122], [7.3, 144]], "labels": ["healthy", "sick"]})
PREDICT = table_body({"rows": [[6.2, 133]], "columns": _COLUMNS, "priors": {"sick": 0.01}})
EVALUATE = table_body(_LABELLED | {"priors": {"sick": 0.01}})
PREVALENCE = table_body({"rows": _HEALTHY * 5 + _SICK})
ACTIVATE = json_body(
    schema={
        "type": "object",
        "required": ["version"],
        "properties": {"version": {"type": "integer", "minimum": 1}},
    },
    example={"version": 1},
)
DEFAULTS = json_body(schema={"type": "object"}, example={"priors": {"sick": 0.01}})
IMPORT = json_body(
    schema={"type": "object"},
    examples={
        "Summary statistics": {
            "value": {
                "features": _COLUMNS,
                "counts": {"healthy": 50, "sick": 50},
                "means": {"healthy": [5.0, 122], "sick": [6.6, 137]},
                "covariance": [[0.47, 1.2], [1.2, 68]],
            }
        },
        "Published score": {
            "value": {
                "coefficients": {"glucose": 1.5, "pressure": 0.1},
                "intercept": -20,
                "cutoffs": [1.0, 2.5],
                "zones": ["low", "borderline", "high"],
            }
        },
    },
)


def openapi_document(app: FastAPI, routes: list[Route]) -> dict[str, Any]:
    if app.openapi_schema is None:
        document = get_openapi(
            title=app.title,
            version=app.version,
            description=INTRODUCTION,
            routes=app.routes,
        )
        options = {route.name: route.options for route in routes}
        for operation in (op for path in document["paths"].values() for op in path.values()):
            _describe_options(operation, options[operation["operationId"]])
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{}, {"key": []}]
        app.openapi_schema = document
    return app.openapi_schema


def _describe_options(operation: dict[str, Any], accepted: OptionSet[Any]) -> None:
    described = accepted.model.model_json_schema()["properties"]
    content = operation.get("requestBody", {}).get("content", {})
    if "multipart/form-data" in content:
        schema = content[Format.JSON.value]["schema"]
        schema["properties"] = schema["properties"] | described
        schema["additionalProperties"] = False
    for name, schema in described.items():
        # No default: the docs page would send it, and the option would be given twice.
        kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
        shown = {key: kinds[0][key] for key in ("type", "enum", "items") if key in kinds[0]}
        about = schema["description"]
        if shown["type"] == "object":
            shown = {"type": "array", "items": {"type": "string"}}
            about += " Here, write it as JSON" + ("." if name == "costs" else " or as class:value.")
        elif len(kinds) > 1:
            shown = {"type": "string"}
        parameter = {"name": name, "in": "query", "description": about, "schema": shown}
        operation.setdefault("parameters", []).append(parameter)
