"""The OpenAPI document is true: its examples work on a default server, and its schemas describe their replies."""

import re
from dataclasses import replace

import pytest
from jsonschema import Draft202012Validator

from tests.examples import calls_of, operations_of
from tests.servers import default_server

pytestmark = pytest.mark.xdist_group("openapi")

MESSAGES = [{"role": "user", "content": "Hi"}]
TOOLS = [{"type": "function", "function": {"name": "now"}}]
GENERATION = {"temperature": 1, "top_p": 0.5, "stream": True, "stream_options": {}, "cache_salt": "salt"}
# These bring out the fields, and the forms of fields, that no example does.
RARER_BODIES = [
    ("/v1/encode", {"model": "smollm2", "messages": MESSAGES, "offsets": "byte", "max_tokens": 3}),
    ("/v1/encode/batch", {"texts": ["a"], "text_pair": "b", "pieces": True, "offsets": "char", "max_tokens": 3}),
    ("/v1/count", {"model": "smollm2", "messages": MESSAGES, "tools": TOOLS}),
    ("/v1/count", {"model": "gemini-2.5-flash", "text": "a"}),
    ("/v1/explain", {"model": "gpt2", "text": "naïveté"}),
    ("/v1/compare", {"text": ""}),
    ("/tokenize", {"content": "a"}),
    ("/tokenize", {"model": "gpt2", "content": "🦜", "with_pieces": True}),
    ("/v1/completions/render", {"prompt": ["a", "b"], "return_token_offsets": True, **GENERATION}),
]


@pytest.fixture(scope="module")
def client():
    with default_server() as server:
        yield server.client


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


def closed(schema):
    """Forbids the fields that a schema does not list. The document allows them, since replies may gain fields."""
    return {"additionalProperties": False, **schema} if "properties" in schema else schema


def mismatches(value, schema, document):
    components = {"schemas": {name: closed(each) for name, each in document["components"]["schemas"].items()}}
    errors = Draft202012Validator({**schema, "components": components}).iter_errors(value)
    return [f"{error.json_path}: {error.message:.300}" for error in errors]


def faults_of(call, client, document):
    reply = call.send(client)
    if reply.status_code != 200:
        return [f"{reply.status_code} {reply.text}"]
    media_type = reply.headers["content-type"].partition(";")[0]
    value = reply.json() if media_type == "application/json" else reply.text
    return mismatches(value, call.operation["responses"]["200"]["content"][media_type]["schema"], document)


def test_every_example_works_and_its_reply_is_as_documented(client, document):
    assert [f"{call}: {fault}" for call in calls_of(document) for fault in faults_of(call, client, document)] == []


@pytest.mark.parametrize(("path", "body"), RARER_BODIES)
def test_rarer_replies_are_as_documented(client, document, path, body):
    example = next(call for call in calls_of(document) if call.path == path)
    assert faults_of(replace(example, body=body), client, document) == []


def test_tokenizer_info_is_as_documented_for_every_model(client, document):
    example = next(call for call in calls_of(document) if call.path == "/tokenizer_info")
    for card in client.get("/v1/models").json()["data"]:
        assert faults_of(replace(example, in_query={"model": card["id"]}), client, document) == []


def test_every_example_fits_its_own_schema(document):
    for call in calls_of(document):
        if call.body is not None:
            schema = call.operation["requestBody"]["content"][call.media_type]["schema"]
            assert mismatches(call.body, schema, document) == [], str(call)


def test_every_reply_has_a_type(document):
    """A schema that says nothing would let any reply pass the tests above."""

    def is_typed(schema):
        if "$ref" in schema:
            return "properties" in document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        if "anyOf" in schema:
            return all(map(is_typed, schema["anyOf"]))
        return is_typed(schema["items"]) if "items" in schema else schema.get("type") == "string"

    for _, path, operation in operations_of(document):
        (content,) = operation["responses"]["200"]["content"].values()
        assert is_typed(content.get("schema", {})), path


def test_names_are_plain_and_unique(document):
    ids = [operation["operationId"] for _, _, operation in operations_of(document)]
    assert len(set(ids)) == len(ids)
    assert {"encode", "countBatch", "listModels"} <= set(ids)
    assert [name for name in ids if not re.fullmatch("[a-z]+([A-Z][a-z]+){0,2}", name)] == []
    assert [name for name in document["components"]["schemas"] if not re.fullmatch("([A-Z][a-z]+)+", name)] == []


def test_defaults_are_given_in_words_so_that_generators_keep_the_fields_optional(document):
    schemas = document["components"]["schemas"]
    fields = [field for schema in schemas.values() for field in schema.get("properties", {}).values()]
    assert [field for field in fields if "default" in field] == []
    assert schemas["ChunkRequest"]["properties"]["offsets"]["description"].endswith(' Left out: "char".')
