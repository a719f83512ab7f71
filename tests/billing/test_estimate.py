import base64
import io
import socket
from decimal import Decimal

import pytest
from PIL import Image

pytestmark = pytest.mark.xdist_group("billing")

DAY = "2026-11-01"


def estimate(server, body, **options):
    return server.client.post("/v1/estimate", json=body, params={"at": DAY} | options)


def chat(content="What is the capital of France?", model="gpt-4o", **fields):
    return {"model": model, "messages": [{"role": "user", "content": content}], **fields}


def with_image(url):
    return chat([{"type": "image_url", "image_url": {"url": url}}])


def data_url(data):
    return "data:image/png;base64," + base64.b64encode(data).decode()


def with_schema(schema, model):
    if model.startswith("claude"):
        return chat(model=model, tools=[{"name": "f", "input_schema": schema}])
    if model.startswith("gemini"):
        declared = [{"functionDeclarations": [{"name": "f", "parametersJsonSchema": schema}]}]
        return {"model": model, "contents": [{"parts": [{"text": "hi"}]}], "tools": declared}
    return chat(model=model, tools=[{"type": "function", "function": {"name": "f", "parameters": schema}}])


def test_a_plain_request_is_exact_and_priced(hosted):
    reply = estimate(hosted, chat(), output_tokens=100, cached_tokens=4).json()
    assert (reply["input_tokens"], reply["accuracy"], reply["not_counted"]) == (14, "exact", [])
    # gpt-4o: $2.50 for input, $1.25 cached, $10 for output.
    assert Decimal(reply["cost"]["total"]) == (10 * Decimal("2.5") + 4 * Decimal("1.25") + 100 * 10) / 10**6
    assert reply["context"] == {"limit": 128_000, "remaining": 127_886, "fits": True}


def test_tiers(hosted):
    assert Decimal(estimate(hosted, chat(), tier="batch").json()["cost"]["total"]) == 14 * Decimal("1.25") / 10**6
    assert estimate(hosted, chat(), tier="gold").json()["error"]["code"] == "unknown_tier"


def test_a_long_request_has_the_higher_rate_throughout(hosted):
    body = {"model": "gemini-2.5-pro", "contents": [{"parts": [{"text": "word " * 250_000}]}]}
    reply = estimate(hosted, body).json()
    assert Decimal(reply["cost"]["input"]) == reply["input_tokens"] * Decimal("2.5") / 10**6


def test_the_config_overrides_a_price_for_dated_names_too(hosted):
    assert (
        Decimal(estimate(hosted, chat(model="gpt-4.1-2025-04-14")).json()["cost"]["total"]) == Decimal(14 * 7) / 10**6
    )


def test_an_open_model_goes_through_its_template_and_has_no_price(hosted):
    reply = estimate(hosted, chat(model="smollm2")).json()
    assert reply["input_tokens"] == len(hosted.ok("/v1/encode", **chat(model="smollm2"))["ids"])
    assert (reply["accuracy"], reply["cost"]["total"]) == ("exact", None)


def test_a_message_without_content_is_refused(hosted):
    assert estimate(hosted, chat(None)).json()["error"]["param"] == "messages[0].content"


def test_embeddings(hosted):
    reply = estimate(hosted, {"model": "text-embedding-3-small", "input": ["hello world", [1, 2, 3]]}).json()
    assert (reply["api"], reply["input_tokens"]) == ("openai-embeddings", 5)


def test_an_image_is_counted_from_its_size(hosted):
    Image.new("1", (1024, 1024)).save(picture := io.BytesIO(), "PNG")
    assert estimate(hosted, with_image(data_url(picture.getvalue()))).json()["breakdown"]["images"] == 85 + 4 * 170


@pytest.mark.parametrize("url", [data_url(b"\x89PNG\r\n\x1a\n\0\0"), "data:image/png;base64,%%"])
def test_a_damaged_image_is_refused(hosted, url):
    error = estimate(hosted, with_image(url)).json()["error"]
    assert "damaged" in error["message"]
    assert error["param"].startswith("messages[0]")


def test_a_remote_image_is_not_fetched_and_is_listed_as_not_counted(hosted):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        reply = estimate(hosted, with_image(f"http://127.0.0.1:{listener.getsockname()[1]}/cat.png")).json()
        # The system queues every connection until it is accepted, even one that has since been closed.
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert len(reply["not_counted"]) == 1
    assert (reply["accuracy"], reply["typical_error"]) == ("estimate", None)


def pointing_at(target, width):
    return {"type": "object", "properties": {f"p{at}": {"$ref": target} for at in range(width)}}


def fanning_out():
    levels = {f"d{level}": pointing_at(f"#/$defs/d{level + 1}", 10) for level in range(30)}
    return pointing_at("#/$defs/d0", 1) | {"$defs": levels | {"d30": {"type": "string"}}}


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5", "claude-sonnet-4-5", "gemini-2.5-flash"])
def test_a_schema_that_refers_to_itself_is_counted(hosted, model):
    assert estimate(hosted, with_schema(pointing_at("#", 2), model)).status_code == 200


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5"])
def test_a_schema_that_fans_out_is_refused_where_references_are_expanded(hosted, model):
    reply = estimate(hosted, with_schema(fanning_out(), model))
    assert reply.status_code == 413
    assert (reply.json()["error"]["code"], reply.json()["error"]["param"]) == ("limit_exceeded", "tools")


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "gemini-2.5-flash"])
def test_a_schema_that_fans_out_is_counted_where_references_are_left_as_written(hosted, model):
    reply = estimate(hosted, with_schema(fanning_out(), model))
    assert reply.status_code == 200
    # Each of the 300 properties takes at least one token, and far fewer than a hundred.
    assert 300 < reply.json()["breakdown"]["tools"] < 30_000


def test_claude_is_counted_as_an_estimate_and_never_encoded(hosted):
    reply = hosted.ok("/v1/count", model="claude-sonnet-4-5", text="hello world")
    assert (reply["count"], reply["accuracy"], "results" in reply) == (2, "estimate", False)
    refusal = hosted.post("/v1/encode", model="claude-sonnet-4-5", text="hello")
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (404, "model_unavailable")


def test_compare(hosted):
    reply = hosted.ok("/v1/compare", text="the tokenizer", models=["gpt-4o", "bert-base-uncased"], budget=30)
    found = [(each["count"], each["premium"], each["words_in_budget"], each["cost"]) for each in reply["results"]]
    assert found == [(2, 0, 30, "0.000005"), (3, 0.5, 20, None)]
