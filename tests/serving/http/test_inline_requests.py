"""A small request is answered as it is parsed, and gets the answer that a thread gives with no short cut."""

import asyncio
import gzip
import json
import sys
import traceback
from contextlib import asynccontextmanager, closing
from itertools import pairwise
from pathlib import Path

import pytest
import uvloop
from hypothesis import example, given
from hypothesis import strategies as st
from tokenserve.billing.resolver import resolver_for
from tokenserve.serving.app import create_app
from tokenserve.serving.http.protocol.connection import connection_factory
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings

from tests.servers import run, serving, wait_for
from tests.wire import chunk, connection, head, post, read_answer

# Some modules are both compiled and Python source. This makes a process import their source.
FROM_SOURCE = """
import sys
from importlib import machinery as m
loaders = (m.SourceFileLoader, m.SOURCE_SUFFIXES), (m.ExtensionFileLoader, m.EXTENSION_SUFFIXES)
sys.path_hooks.insert(0, m.FileFinder.path_hook(*loaders))
sys.path_importer_cache.clear()
"""
# This server has pydantic make every request, `tokenize` make every id, and orjson write every reply.
NOTHING_INLINE = f"""{FROM_SOURCE}
import orjson, runpy
from tokenserve.base import model_rules
model_rules.quick_model = lambda *_: None
from tokenserve.engine import compiled
compiled.ids_around = lambda _: None
from tokenserve.serving.http import json_replies, json_writer
def written(value):
    if type(value) is list and value and type(value[0]) is bytes:
        value = [*map(orjson.Fragment, value)]
    return value if type(value) is bytes else json_replies.with_orjson(value)
json_writer.write_json = written
json_writer.fill_in = lambda outline, values: b"".join(map(bytes.__add__, outline, [*map(written, values), b""]))
from tokenserve.serving.runner import thread_pools
thread_pools.MAX_INLINE_WORK = -1
from tokenserve.serving.runner.runner import Runner
del Runner._run_inline
runpy.run_module("tokenserve", run_name="__main__")
"""
CHAT = [{"role": "user", "content": "Hi"}]
EVERY_ROUTE = {
    "/v1/encode": {"text": "a b"},
    "/v1/encode/batch": {"texts": ["a", "b"]},
    "/v1/count": {"messages": CHAT},
    "/v1/count/batch": {"texts": ["a", "b"]},
    "/v1/decode": {"ids": [5, 6]},
    "/v1/decode/batch": {"sequences": [[5], [6]]},
    "/v1/lookup": {"pieces": ["a", "no such piece"]},
    "/v1/truncate": {"text": "a b", "max_tokens": 1},
    "/v1/chunk": {"text": "a b", "max_tokens": 1},
    "/v1/explain": {"text": "a b"},
    "/v1/compare": {"text": "a b"},
    "/v1/estimate": {"model": "smollm2", "messages": CHAT},
    "/v1/responses/input_tokens": {"model": "gpt2", "input": "a b"},
    "/v1/messages/count_tokens": {"model": "smollm2", "messages": CHAT},
    "/v1beta/models/gemini-2.5-pro:countTokens": {"contents": [{"parts": [{"text": "a b"}]}]},
    "/tokenize": {"prompt": "a b"},
    "/detokenize": {"tokens": [5, 6]},
    "/apply-template": {"messages": CHAT},
    "/decode": {"ids": [5, 6]},
    "/v1/completions/render": {"prompt": "a b"},
    "/v1/chat/completions/render": {"messages": CHAT},
    "/v1/messages/render": {"messages": CHAT},
    "/v1/responses/render": {"input": "a b"},
}

texts = st.text(max_size=30) | st.sampled_from(["<|im_end|> a", "\ud800", "a " * 150])
ids = st.lists(st.integers(-1, 50_000), max_size=5)
messages = st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant", "system", "x"]), "content": texts})
VALUES = {
    **dict.fromkeys(["text", "prompt", "content", "inputs", "input", "text_pair"], texts),
    **dict.fromkeys(["add_special_tokens", "parse_special_tokens", "pieces", "return_token_strs"], st.booleans()),
    **dict.fromkeys(["ids", "tokens"], ids),
    "texts": st.lists(texts, max_size=5),
    "sequences": st.lists(ids, max_size=3),
    "messages": st.lists(messages, max_size=3),
    "model": st.sampled_from(["smollm2", "TINY-unigram", "tiny-wordpiece", "nope"]),
    "max_tokens": st.integers(-1, 9),
    "offsets": st.sampled_from(["char", "byte", "words"]),
}
junk = st.none() | st.booleans() | st.integers() | st.lists(st.integers(), max_size=2)


@st.composite
def requests(draw, path):
    """Mostly right, since a request with two faults tests only the first."""

    def rarely():
        return draw(st.integers(0, 9)) == 9

    fields = {name: draw(VALUES.get(name, st.just(value))) for name, value in EVERY_ROUTE[path].items()}
    for name in draw(st.lists(st.sampled_from(list(VALUES)), max_size=1)):
        fields[name] = draw(junk if rarely() else VALUES[name])
    body = json.dumps(fields).encode()
    headers = [f"X-Request-Id: {draw(st.integers(0, 99))}", "X-Api-Key: " + ("wrong" if rarely() else "right")]
    if rarely():
        body = body[: draw(st.integers(0, len(body)))]
    if rarely():
        path += draw(st.sampled_from(["?model=tiny-unigram", "?nope=1", "/nope"]))
    if rarely():
        headers.append("Content-Type: text/plain")
    elif not rarely():
        headers.append("Content-Type: application/json")
    if rarely():
        headers += ["Connection: Upgrade", "Upgrade: h2c"]
    if rarely():
        body = gzip.compress(body, mtime=0)
    if rarely():
        body += b" " * 2000
    if body[3:] and draw(st.integers(0, 3)) == 3:
        return head(None, path, *headers) + chunk(body[:3]) + chunk(body[3:]) + chunk(b"")
    return post(path, body, *headers)


# A connection's requests to one route have much the same head, and only the first of those is parsed.
runs = st.sampled_from(list(EVERY_ROUTE)).flatmap(lambda path: st.lists(requests(path), min_size=1, max_size=3))
sequences = st.lists(runs, min_size=1, max_size=4).map(lambda drawn: [each for run in drawn for each in run])
WITH_SPECIAL_TOKENS = [
    post(path, {"model": model, name: "a b", "add_special_tokens": True}, "X-Request-Id: 1", "X-Api-Key: right")
    for path, name in [("/v1/encode", "text"), ("/tokenize", "prompt"), ("/v1/completions/render", "prompt")]
    for model in ("tiny-wordpiece", "tiny-unigram")
]


@pytest.fixture(scope="module")
def servers():
    options = [
        "-v",
        "smollm2",
        "-v",
        "tiny-unigram",
        "-v",
        "tiny-wordpiece",
        "--max-body-bytes=2000",
        "--max-tokens=100",
        "--max-batch-items=4",
    ]
    common = {"env": {"TOKENSERVE_API_KEYS": "right"}, "headers": {"x-api-key": "right"}}
    with (
        serving(*options, **common) as usual,
        serving(*options, **common, command=[sys.executable, "-c", NOTHING_INLINE]) as threads_only,
    ):
        yield usual, threads_only


def answers(server, *turns):
    """A turn is some bytes to send, in parts, and how many answers to wait for then."""
    found = []
    with closing(connection(server)) as opened, opened.makefile("rb") as file:
        for parts, count in turns:
            for part in parts:
                opened.sendall(part)
            found += [read_answer(file) for _ in range(count)]
    return [answer._replace(headers=answer.headers | {"date": ""}) for answer in found]


def test_both_paths_give_the_same_answers_however_the_bytes_arrive(servers):
    usual, threads_only = servers
    statuses = []

    @given(sequences, st.lists(st.floats(0, 1), max_size=12), st.integers(0, 12))
    @example(WITH_SPECIAL_TOKENS, [], 0)
    def check(sent, cuts, one_by_one):
        expected = [answer for request in sent for answer in answers(threads_only, ([request], 1))]
        joined = b"".join(together := sent[one_by_one:])
        places = sorted([0, len(joined), *(int(cut * len(joined)) for cut in cuts)])
        parts = [joined[start:end] for start, end in pairwise(places)]
        assert answers(usual, *(([each], 1) for each in sent[:one_by_one]), (parts, len(together))) == expected
        statuses.extend(answer.status for answer in expected)

    check()
    assert set(statuses) == {200, 400, 401, 404, 413, 422}
    for name in ("tokens_total", "errors_total"):
        wait_for(lambda name=name: usual.metric(name) == threads_only.metric(name) > 0, 5)


class Recorder(asyncio.Transport):
    """Takes the place of a socket, so that a test can tell what happened within one turn of the event loop."""

    written = b""

    def write(self, data):
        self.written += data

    def set_write_buffer_limits(self, high, low):
        pass

    def is_closing(self):
        return False


@asynccontextmanager
async def connected(*vocabularies):
    settings = Settings(vocabulary=list(vocabularies))
    app = create_app(Runner(settings, resolver_for(settings)))
    async with app.router.lifespan_context(app) as state:
        protocol, transport = connection_factory(state["dispatcher"], set())(), Recorder()
        protocol.connection_made(transport)
        yield app, protocol, transport


def test_every_post_route_answers_without_a_task_before_the_loop_next_waits():
    async def check():
        async with connected("smollm2", "gpt2") as (app, protocol, transport):
            posts = [route for route in app.routes if "POST" in route.methods and route.include_in_schema]
            assert all(any(map(route.path_regex.match, EVERY_ROUTE)) for route in posts)
            for path, fields in EVERY_ROUTE.items():
                transport.written, tasks = b"", asyncio.all_tasks()
                protocol.data_received(post(path, fields))
                assert asyncio.all_tasks() == tasks, path
                await asyncio.sleep(0)
                assert transport.written.startswith(b"HTTP/1.1 "), path

    uvloop.run(check())


def functions_from_runner_to_tokenizer():
    stacks = []

    def note_the_way_in(frame, event, _):
        if event == "call" and frame.f_code.co_qualname == "Tokenizer.count":
            stacks.append([each.filename for each in traceback.extract_stack(frame.f_back)])

    async def count():
        async with connected("tiny-bpe") as (_, protocol, transport):
            sys.setprofile(note_the_way_in)
            protocol.data_received(post("/v1/count", {"text": "a"}))
            sys.setprofile(None)
            await asyncio.sleep(0)
            return transport.written

    assert b'"count":1,' in uvloop.run(count())
    (files,) = stacks
    runner = max(at for at, file in enumerate(files) if file.endswith("serving/runner/runner.py"))
    return len(files[runner:])


def test_a_small_count_passes_through_at_most_five_functions():
    """Compiled functions leave no frames, so this counts in a process that runs their source."""
    program = f"{FROM_SOURCE}\nfrom {__name__} import *\nprint(functions_from_runner_to_tokenizer())"
    assert 0 < int(run(command=[sys.executable, "-c", program], cwd=Path(__file__).parents[3]).stdout) <= 5
