"""The OpenAPI document, made fit for trying out in a browser and for generating clients."""

from collections.abc import Mapping, Sequence

import orjson
from fastapi.openapi.utils import get_openapi
from pydantic.alias_generators import to_camel

from tokenserve.base.fields import Json
from tokenserve.serving.http.body_route import BodyRoute
from tokenserve.serving.http.routes.examples import EXAMPLES, Example
from tokenserve.serving.http.routing import DeclaredRoute
from tokenserve.version import VERSION


def openapi_json(routes: Sequence[DeclaredRoute], root_path: str, needs_key: bool) -> bytes:
    document = get_openapi(
        title="tokenserve",
        version=VERSION,
        summary="Exact, fast tokenization for BPE, WordPiece and Unigram vocabularies.",
        routes=[(route.documented() if isinstance(route, BodyRoute) else route).in_fastapi() for route in routes],
        servers=[{"url": root_path}] if root_path else None,
    )
    for route in routes:
        if route.include_in_schema:
            for method in route.methods or ():
                _complete(document["paths"][route.path_format][method.lower()], to_camel(route.name))
    for schema in document["components"]["schemas"].values():
        for field in schema.get("properties", {}).values():
            _put_default_in_words(field)
    if needs_key:
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"key": []}]
    return orjson.dumps(document)


def _complete(operation: Json, operation_id: str) -> None:
    operation["operationId"] = operation_id
    examples = EXAMPLES.get(operation_id, {})
    for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
        body["examples"] = {
            name: {"summary": example.summary, "value": example.body}
            for name, example in examples.items()
            if example.media_type == media_type
        }
        # When the media type is changed after "Try it out", Swagger UI fills the body in from the schema.
        body["schema"]["examples"] = [example["value"] for example in body["examples"].values()][:1]
    for parameter in operation.get("parameters", ()):
        parameter["schema"] = _without_null(parameter["schema"])
        if values := _parameter_examples(parameter["name"], examples):
            parameter["examples"] = values


def _parameter_examples(parameter: str, examples: Mapping[str, Example]) -> Json:
    """Each has the name of the body's example that it goes with."""
    values = {
        name: {"summary": example.summary, "value": example.parameters[parameter]}
        for name, example in examples.items()
        if parameter in example.parameters
    }
    if values and next(iter(examples)) not in values:
        # Swagger UI fills in each parameter's first example, whichever body is chosen.
        return {"leftOut": {"summary": "Left out"}, **values}
    return values


def _without_null(schema: Json) -> Json:
    """A URL cannot say null; it leaves the parameter out.

    >>> _without_null({"anyOf": [{"type": "string"}, {"type": "null"}], "title": "Tier"})
    {'type': 'string', 'title': 'Tier'}
    """
    match schema:
        case {"anyOf": [kind, {"type": "null"}], **others}:
            return {**kind, **others}
    return schema


def _put_default_in_words(field: Json) -> None:
    """openapi-typescript makes the caller give every field that has a `default`.

    >>> _put_default_in_words(field := {"type": "boolean", "default": False})
    >>> field
    {'type': 'boolean', 'description': 'Left out: false.'}
    """
    if (default := field.pop("default", None)) is not None:
        field["description"] = f"{field.get('description', '')} Left out: {orjson.dumps(default).decode()}.".lstrip()
