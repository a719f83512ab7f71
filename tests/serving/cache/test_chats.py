"""A repeated chat does not pay for its template again, and chats that never repeat do not fill the cache."""

import json
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from tests import gguf_files
from tests.references import hub_file
from tests.servers import RedisServer, serving, wait_for
from tests.wire import connection, post, read_answer

TEMPLATE = "{% for m in messages %}{{ m.reasoning }}{{ m.content }}{% endfor %}{{ 'tools' if tools is not none }}"
RENDER = "/v1/chat/completions/render"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chats")
    (folder / "chat.jinja").write_text(TEMPLATE)
    config = f'[[vocabulary]]\nsource = "gpt2"\nchat_template = {json.dumps(str(folder / "chat.jinja"))}\n'
    (folder / "config.toml").write_text(config)
    with serving("--config", folder / "config.toml") as running:
        yield running


def chat(text):
    return [{"role": "user", "content": text}]


def test_a_chat_is_a_hit_the_second_time_but_not_on_a_route_that_reads_it_otherwise(server):
    # In GPT-2, "hello" is 31373, " " is 220 and " tools" is 4899. Only /tokenize keeps an empty list of tools.
    replies = [server.post(route, messages=chat("hello "), tools=[]) for route in (RENDER, RENDER, "/tokenize")]
    assert [reply.headers["x-cache"] for reply in replies] == ["miss", "local", "miss"]
    assert [reply.json().get("token_ids") or reply.json()["tokens"] for reply in replies] == [
        [31373, 220],
        [31373, 220],
        [31373, 4899],
    ]


def test_a_flood_of_new_chats_mostly_passes_by_and_one_that_repeats_is_still_remembered(server):
    texts = [*map(str, range(3000)), "again", "again", "again"]
    with closing(connection(server)) as opened, opened.makefile("rb") as file:
        sources = []
        for start in range(0, len(texts), 100):
            batch = texts[start : start + 100]
            opened.sendall(b"".join(post("/v1/count", {"messages": chat(text)}) for text in batch))
            sources += [read_answer(file).headers["x-cache"] for _ in batch]
    assert Counter(sources)["bypass"] > 1500
    assert sources[-1] == "local"


def test_a_date_that_llama_cpp_gives_a_template_is_never_one_from_the_cache(tmp_path):
    """The two servers are 26 hours apart, so they never have the same date."""
    fields = gguf_files.of_byte_level(hub_file("gpt2"), "gpt-2") | {"tokenizer.chat_template": "{{ date_string }}"}
    model = gguf_files.write(tmp_path / "dated.gguf", fields)
    with RedisServer() as redis:
        for zone, hours in (("WEST12", -12), ("EAST-14", 14)):
            options = ("--redis-url", redis.url, "--cache-policy", "always", "--redis-timeout", 2)
            with serving("-v", model, *options, env={"TZ": zone}) as server:
                wait_for(lambda: "Redis is in use" in server.log)
                days = [datetime.now(timezone(timedelta(hours=hours)))]
                ids = server.ok("/v1/encode", messages=chat("Hi"))["ids"]
                days.append(datetime.now(days[0].tzinfo))
                assert server.ok("/v1/decode", ids=ids)["text"] in [f"{day:%d %b %Y}" for day in days]
                wait_for(redis.client.dbsize)
