"""Single requests that could cost far more memory or time than their size suggests.

Each is made at a scale, where 1 is as large as the default limits allow or as has been seen to do harm. In gpt2, " a"
is the one token 257, which makes the right answers easy to state.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import repeat

from tests.billing.test_images import png_with
from tests.serving.faults.target import HEADERS, outcome_of
from tests.wire import connection, post, read_answer

A = 257


@dataclass(frozen=True)
class Costly:
    path: str
    body: bytes | dict
    is_right: Callable[[dict], bool] = lambda _: False
    refusal: str | None = None  # The code that it may be refused with even when the server is idle.
    clients: int = 1

    def sender(self, target):
        """A function that has each client send the request once, and gives the outcomes."""
        sent = post(self.path, self.body, *HEADERS)

        def send(_):
            with closing(connection(target)) as opened, opened.makefile("rb") as file:
                opened.sendall(sent)
                outcome = outcome_of(read_answer(file), self.is_right)
            assert outcome in ("right", "overloaded", self.refusal), outcome
            return outcome

        def send_all():
            with ThreadPoolExecutor(self.clients) as pool:
                return list(pool.map(send, range(self.clients)))

        return send_all


def estimate_of(schema):
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hi"}], "tools": [tool]}
    # tests/billing/test_bounds.py checks the counts of such schemas.
    return Costly("/v1/estimate", body, lambda reply: reply["breakdown"]["tools"] > 0, clients=2)


def referring_to(target, times):
    properties = {f"p{at}": {"$ref": "#/$defs/target"} for at in range(times)}
    return {"type": "object", "properties": properties, "$defs": {"target": target}}


def references_to_a_long_required_list(scale):
    target = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["b"] * int(30_000 * scale)}
    return estimate_of(referring_to(target, int(4000 * scale)))


def references_to_a_blank_description(scale):
    target = {"type": "object", "properties": {"a": {"description": "\n" * int(50_000 * scale)}}}
    return estimate_of(referring_to(target, int(2000 * scale)))


def many_types_and_keys(scale):
    many = int(20_000 * scale)
    return estimate_of({"properties": {"a": {"type": ["string"] * many} | {f"k{at}": 0 for at in range(many)}}})


def a_deep_tool_that_the_template_indents(scale):
    nested = [0] * int(1_200_000 * scale)
    for _ in range(115):
        nested = [nested]
    tool = {"type": "function", "function": {"name": "f", "parameters": {"enum": nested}}}
    body = {"model": "indenting", "messages": [{"role": "user", "content": "Hi"}], "tools": [tool]}
    compact = json.dumps(body, separators=",:").encode()
    return Costly("/v1/count", compact, lambda reply: reply["count"] > 1e6 * scale, "text_too_long")


def a_chat_of_many_messages(scale):
    messages = [{"role": "user", "content": "a" * 100}] * int(4000 * scale)
    return Costly(
        "/v1/count", {"model": "indenting", "messages": messages}, lambda reply: reply["count"] > len(messages)
    )


def unknown_fields(scale):
    body = {"text": "a"} | {f"{at:x}": 0 for at in range(int(990_000 * scale))}
    return Costly("/v1/count", body, refusal="invalid_field")


def gzips_of_floats(scale):
    body = gzip.compress(b'{"ids":[%b0.5]}' % (b"0.5," * int(8e6 * scale - 1)))
    return Costly("/v1/decode", body, refusal="invalid_field", clients=4)


def a_gzip_in_many_members(scale):
    each, members = 5000, int(1022 * scale)
    parts = [b'{"text": "', *repeat(b" a" * each, members), b'"}']
    body = b"".join(gzip.compress(part, compresslevel=0) for part in parts)
    return Costly("/v1/count", body, lambda reply: reply["count"] == each * members)


def backslashes_and_a_lone_surrogate(scale):
    # Sixteen backslashes are one token, and so is a space with the U+FFFD that stands for the surrogate.
    runs = int(937_500 * scale)
    body = b'{"text": "%b \\ud800"}' % (b"\\\\" * 16 * runs)
    return Costly("/v1/count", body, lambda reply: reply["count"] == runs + 1)


def decoding_many_ids(scale):
    many = int(8e6 * scale)
    body = b'{"ids":[%b]}' % b",".join(repeat(b"%d" % A, many))
    return Costly("/v1/decode", body, lambda reply: reply["text"] == " a" * many)


def encoding_many_tokens(scale):
    many = int(8e6 * scale)
    return Costly("/v1/encode", {"text": " a" * many}, lambda reply: reply["ids"] == [A] * many, clients=2)


def windows_of_a_pair(scale):
    # Each window of one text goes with each window of the other, which makes millions of them.
    text = " a" * max(int(20_000 * scale), 2000)
    body = {"text": text, "text_pair": text, "max_tokens": 4, "stride": 1}
    return Costly("/v1/encode", body, refusal="limit_exceeded", clients=4)


def many_small_windows(scale):
    many = int(60_000 * scale)
    body = {"text": " a" * many, "max_tokens": 1, "stride": 0, "offsets": "char", "word_ids": True, "pieces": True}
    return Costly("/v1/encode", body, lambda reply: len(reply["overflowing"]) == many - 1, clients=2)


def many_split_words(scale):
    many = int(900_000 * scale)
    body = {"words": [" a"] * many, "word_ids": True}
    return Costly("/v1/encode", body, lambda reply: reply["ids"] == [A] * many, clients=2)


def a_png_of_many_colour_profiles(scale):
    picture = png_with(b"iCCP", b"a\0\0" + zlib.compress(bytes(1_000_000)), int(500 * scale))
    part = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(picture).decode()}"}}
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": [part]}]}
    # OpenAI bills a small image as a base of 85 tokens and one tile of 170.
    return Costly("/v1/estimate", body, lambda reply: reply["breakdown"]["images"] == 85 + 170)


def many_pieces_for_a_slow_pattern(scale):
    body = {"model": "backtracking", "text": ("a" * 150 + " ") * int(2000 * scale)}
    return Costly("/v1/count", body, refusal="pattern_timeout")


def many_items_for_a_slow_pattern(scale):
    body = {"model": "backtracking", "texts": [f"{at}{'a' * 150}" for at in range(int(2000 * scale))]}
    return Costly("/v1/count/batch", body, refusal="pattern_timeout")


COSTLY = [
    references_to_a_long_required_list,
    references_to_a_blank_description,
    many_types_and_keys,
    a_deep_tool_that_the_template_indents,
    a_chat_of_many_messages,
    unknown_fields,
    gzips_of_floats,
    a_gzip_in_many_members,
    backslashes_and_a_lone_surrogate,
    decoding_many_ids,
    encoding_many_tokens,
    windows_of_a_pair,
    many_small_windows,
    many_split_words,
    a_png_of_many_colour_profiles,
    many_pieces_for_a_slow_pattern,
    many_items_for_a_slow_pattern,
]
