"""A client of the release's HTTP routes gets the same answers."""

import json
import re

import pytest

from tests.release.comparing import assert_kept, without_cuts
from tests.release.http_requests import HUB_VOCABULARIES, KEY, WITH_HUB_VOCABULARIES, WITH_OPENAI_VOCABULARIES
from tests.release.versions import both_running, need_openai_vocabularies

# The changelog has these two changes, by which the render routes follow vLLM.
VLLMS_REQUEST_ID = re.compile(r"(?:cmpl-|chatcmpl-|resp_)(\w+)(?:-\d+)?")
IGNORED_AS_IN_VLLM = {
    "POST /v1/completions/render": ["max_completion_tokens"],
    "POST /v1/messages/render": ["stream_options", "priority"],
    "POST /v1/responses/render": ["stream_options"],
}


@pytest.fixture(scope="module")
def servers(trained_folder):
    # Hosted models are counted with o200k_base, which is not on the hub. A stand-in lets their routes always be tested.
    flags = [f"--vocabulary={source}" for source in (*HUB_VOCABULARIES, f"o200k_base={trained_folder}")]
    with both_running(
        lambda version: version.serving(*flags, env={"TOKENSERVE_API_KEYS": f"{KEY},second-key"})
    ) as both:
        yield both


@pytest.fixture(scope="module")
def default_servers():
    """With no options, a server loads OpenAI's vocabularies among others."""
    need_openai_vocabularies()
    with both_running(lambda version: version.serving()) as both:
        yield both


def assert_same_answer(sent, servers):
    old, new = map(sent.send, servers)
    assert old["status"] == sent.status, f"This request does not test what it is meant to: {old}"
    if sent.target.endswith("/render") and new["status"] == 200:
        for reply in new["body"] if isinstance(new["body"], list) else [new["body"]]:
            reply["request_id"] = VLLMS_REQUEST_ID.fullmatch(reply["request_id"])[1]
    if sent.target.startswith("/v1/chunk") and new["status"] == 200:
        limit = int(sent.target.partition("max_tokens=")[2] or json.loads(sent.body)["max_tokens"])
        for reply in (old, new):
            reply["body"]["chunks"] = without_cuts(reply["body"]["chunks"], limit)
    assert_kept(old, new)


@pytest.mark.parametrize("sent", WITH_HUB_VOCABULARIES, ids=str)
def test_replies_are_kept(sent, servers):
    assert_same_answer(sent, servers)


@pytest.mark.parametrize("sent", WITH_OPENAI_VOCABULARIES, ids=str)
def test_replies_about_hosted_models_are_kept(sent, default_servers):
    assert_same_answer(sent, default_servers)


def test_every_released_route_gets_a_good_request(servers):
    good = [f"{sent.method} {sent.target.partition('?')[0]}" for sent in WITH_HUB_VOCABULARIES if sent.status == 200]
    for route in routes_of(servers[0]):
        pattern = re.sub(r"\{\w+\}", ".+", route)
        assert any(re.fullmatch(pattern, sent) for sent in good), route


def test_documented_routes_and_request_fields_are_kept(servers):
    old, new = map(routes_of, servers)
    for route, fields in IGNORED_AS_IN_VLLM.items():
        for field in fields:
            del old[route]["application/json"][field]
    assert_kept(old, new)


def routes_of(server):
    """Each route in openapi.json, with its parameters and the fields of its body."""
    document = server.client.get("/openapi.json").json()
    schemas = document["components"]["schemas"]

    def accepted(schema):
        """Merges a schema's alternatives, and follows its references, so that renaming a schema is no break."""
        if "$ref" in schema:
            return accepted(schemas[schema["$ref"].rpartition("/")[2]])
        found = {name: accepted(field) for name, field in schema.get("properties", {}).items()}
        found |= dict.fromkeys(f"the value {value}" for value in schema.get("enum", ()))
        for alternative in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
            found |= accepted(alternative)
        return found

    def inputs(operation):
        bodies = operation.get("requestBody", {}).get("content", {})
        return {
            **{f"{each['in']} {each['name']}": accepted(each["schema"]) for each in operation.get("parameters", ())},
            **{media_type: accepted(body.get("schema", {})) for media_type, body in bodies.items()},
        }

    return {
        f"{method.upper()} {path}": inputs(operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
