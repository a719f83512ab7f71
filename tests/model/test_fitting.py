"""Fitting a chat to the window, and the one rule for what fits."""

import json
import math

import pytest
import tokenserve
from tokenserve.errors import DoesNotFit
from tokenserve.model.fitting import fit_chat

from tests.chat.examples.requests import call, said
from tests.references import loaded
from tests.serving.grpc.test_grpc import call as grpc_call
from tests.serving.grpc.test_grpc import serving_both

pytestmark = pytest.mark.xdist_group("fitting")

BERT = "bert-base-uncased"
CHAT = [
    said("system", "Be brief."),
    said("user", "The first question", mine=[1.5, None]),
    said("assistant", "The first answer"),
    said("user", "The second question"),
    said("assistant", "Wait.", tool_calls=[call("a", "{}")]),
    said("user", "Hurry"),
    said("tool", "Rain", tool_call_id="a"),
    said("system", "In French."),
    said("user", "The third question"),
]
# What may go: the first turn, or both, since "Hurry" stands between a call and its result.
DROPS = [[], [1, 2], [1, 2, 3, 4, 5, 6]]


@pytest.fixture(scope="module")
def server():
    with serving_both("-v", "smollm2", "-v", BERT) as running:
        yield running


@pytest.fixture(scope="module")
def choices():
    """For each way to shorten the chat: what is dropped, what is kept, and transformers' count of that."""
    from transformers import AutoTokenizer

    reference = AutoTokenizer.from_pretrained(loaded("smollm2").loaded.info.files.file.parent)
    chats = [[message for at, message in enumerate(CHAT) if at not in dropped] for dropped in DROPS]
    counts = [len(reference.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]) for chat in chats]
    return list(zip(DROPS, chats, counts, strict=True))


def test_the_most_turns_that_fit_are_kept_on_every_interface(server, choices):
    for limit in range(choices[-1][2], choices[0][2] + 2):
        dropped, kept, count = next(choice for choice in choices if choice[2] <= limit)
        expected = {"messages": kept, "count": count, "truncated": bool(dropped), "dropped": dropped}
        result = loaded("smollm2").truncate_chat(CHAT, max_tokens=limit + 5, reserve=5)
        assert {name: getattr(result, name) for name in expected} == expected
        assert expected.items() <= server.ok("/v1/truncate", messages=CHAT, max_tokens=limit).items()
        reply = grpc_call(server.channel, "Truncate", chat_json=json.dumps({"messages": CHAT}), max_tokens=limit)
        assert (json.loads(reply.messages_json), reply.count, reply.dropped) == (kept, count, dropped)


def test_the_limit_is_the_models_less_the_reserve(server, choices):
    reserve = loaded("smollm2").max_model_len - choices[1][2]
    assert server.ok("/v1/truncate", messages=CHAT, reserve=reserve)["dropped"] == DROPS[1]
    assert server.ok("/v1/truncate", model=BERT, text="a " * 600, reserve=12)["count"] == 500


def test_what_cannot_fit_is_refused(server, choices):
    too_few = choices[-1][2] - 1
    with pytest.raises(DoesNotFit):
        loaded("smollm2").truncate_chat(CHAT, max_tokens=too_few)
    reply = server.post("/v1/truncate", messages=CHAT, max_tokens=too_few)
    assert (reply.status_code, reply.json()["error"]["code"]) == (422, "does_not_fit")


@pytest.mark.parametrize("room", [1, 2, 700, 1999])
def test_fitting_takes_a_logarithmic_number_of_renders(room):
    counted = []

    def count(messages):
        counted.append(messages)
        return len(messages)

    assert fit_chat([said("user", "Hi")] * 2000, count, room).count == room
    assert len(counted) <= math.ceil(math.log2(2000)) + 2


@pytest.mark.parametrize(
    ("words", "output", "fits"), [(510, 0, True), (511, 0, False), (500, 10, True), (500, 11, False)]
)
def test_added_tokens_and_output_count_towards_the_limit(words, output, fits):
    """BERT takes 512 tokens, of which [CLS] and [SEP] are two."""
    assert tokenserve.estimate("a " * words, model=BERT, output_tokens=output).context.fits is fits


@pytest.mark.parametrize(("max_tokens", "truncated"), [(3, True), (4, False)])
def test_encode_says_whether_it_cut(server, max_tokens, truncated):
    fields = {"model": BERT, "text": "red fox", "add_special_tokens": True}
    assert server.ok("/v1/encode", max_tokens=max_tokens, **fields)["truncated"] is truncated
    assert grpc_call(server.channel, "Encode", max_tokens=max_tokens, **fields).truncated is truncated
    assert "truncated" not in server.ok("/v1/encode", **fields)
