"""The OpenAPI document, in which every body, answer and error is a named schema."""

import copy
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

import separatrix
from separatrix_service.http import problems
from separatrix_service.http.replies import JSON
from separatrix_service.http.routes import Route

INTRODUCTION = """Discriminant analysis, with priors that each request can override.

To try it, open **Train**, press *Try it out* and *Execute*. That makes the model `demo`, which
**Predict** then scores. Options go in the JSON body or in the query string, but not in both."""
_NAMED = "#/components/schemas/{model}"

type Schema = dict[str, Any]


class _Untitled(GenerateJsonSchema):
    """Generators name a class after each title, and those of fields would collide."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def openapi_document(app: FastAPI, routes: list[Route]) -> Schema:
    if app.openapi_schema is None:
        document = get_openapi(
            title=app.title,
            version=app.version,
            description=INTRODUCTION,
            routes=app.routes,
            tags=[{"name": "Training"}, {"name": "Scoring"}],
        )
        kinds = {kind for route in routes for kind in route.answers.values() if kind}
        references, named = TypeAdapter.json_schemas(
            [(kind, "serialization", TypeAdapter(kind)) for kind in kinds | set(problems.FORMS)],
            ref_template=_NAMED,
            schema_generator=_Untitled,
        )
        typed = {kind: schema for (kind, _), schema in references.items()}
        by_name = {route.name: route for route in routes}
        for operation in (op for path in document["paths"].values() for op in path.values()):
            route = by_name[operation["operationId"]]
            operation["responses"] = _responses(route, typed)
            _describe_request(operation, route, named["$defs"])
        document["components"] = {
            "schemas": named["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        }
        app.openapi_schema = document | {"security": [{}, {"key": []}]}
    return app.openapi_schema


def _responses(route: Route, typed: dict[Any, Schema]) -> Schema:
    contents = {
        status: {JSON: {"schema": typed[kind]}} if kind else {}
        for status, kind in route.answers.items()
    }
    for media in route.media:
        form = {} if media.startswith("text/") else {"format": "binary"}
        contents[min(route.answers)][media] = {"schema": {"type": "string"} | form}
    error = problems.form_of(route.line.split()[1])
    for status in sorted(route.refusals):
        contents[status] = {problems.FORMS[error]: {"schema": typed[error]}}
    return {
        str(status): {"description": HTTPStatus(status).phrase, "content": content}
        for status, content in contents.items()
    }


def _describe_request(operation: Schema, route: Route, named: dict[str, Schema]) -> None:
    for parameter in operation.get("parameters", ()):
        if examples := parameter["schema"].pop("examples", None):
            parameter["example"] = examples[0]  # The docs page fills in only this.
    options = route.options.model.model_json_schema(schema_generator=_Untitled)["properties"]
    if "method" in options:
        options["method"]["enum"] = list(separatrix.METHODS)
    for name, schema in options.items():
        # Or the docs page and generated clients would send it, and so override a stored one.
        schema.pop("default", None)
        operation.setdefault("parameters", []).append(_in_query(name, schema))
    if route.body:
        content = copy.deepcopy(route.body)
        schema = content[JSON]["schema"]
        if schema.get("additionalProperties") is False:
            schema["properties"] = schema.get("properties", {}) | options
        named |= schema.pop("$defs", {})
        if "$ref" not in schema:
            named[name := f"{route.name.title().replace('_', '')}Request"] = schema
            content[JSON]["schema"] = {"$ref": _NAMED.format(model=name)}
        operation["requestBody"] = {"required": True, "content": content}


def _in_query(name: str, schema: Schema) -> Schema:
    kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
    shown = {key: kinds[0][key] for key in ("type", "enum", "items") if key in kinds[0]}
    about = schema.get("description", "")
    if shown["type"] == "object":
        shown = {"type": "array", "items": {"type": "string"}}
        about += " Here, write it as JSON" + ("." if name == "costs" else " or as class:value.")
    elif len(kinds) > 1:
        shown = {"type": "string"}
    return {"name": name, "in": "query", "description": about, "schema": shown}
