"""The bodies that routes read themselves, as OpenAPI has them, with examples that work."""

from typing import Any

from separatrix_service.tables import Format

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
_CLOSED = {"type": "object", "additionalProperties": False}  # It gains the route's options.
_FILE = {"type": "string", "format": "binary"}
# Generators cannot make a method for each content type, so these are only named.
_ANY_FORMAT = (
    "A table, in the format that its file name says. It may also be the whole body, as "
    + ", ".join(Format)
)
_FORM = {
    "type": "object",
    "required": ["data"],
    "properties": {
        "data": _FILE | {"description": _ANY_FORMAT},
        "options": {"type": "string", "description": "Options as a JSON object.", "example": "{}"},
    },
}


def table_body(example: dict[str, Any]) -> dict[str, Any]:
    """A table in any format, as `Routes.declare` takes it."""
    table = _TABLE | (_LABELS if "labels" in example else {})
    schema = _CLOSED | {"required": ["rows"], "properties": table}
    return json_body(schema=schema, example=example) | {"multipart/form-data": {"schema": _FORM}}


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
DEFAULTS = json_body(schema=_CLOSED, example={"priors": {"sick": 0.01}})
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
