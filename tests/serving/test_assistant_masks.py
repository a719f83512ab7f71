import json

import pytest

from tests.rpc_clients import call, serving_both

pytestmark = pytest.mark.xdist_group("assistant masks")

CHAT = [{"role": "system", "content": "Hi"}, {"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}]
# Each of the first two turns has 6 tokens. Then come <|im_start|>, "ass", "istant" and a newline.
MASK = [0] * 16 + [1, 1, 0]


@pytest.fixture(scope="module")
def server():
    with serving_both("-v", "smollm2", "--max-tokens=100") as running:
        yield running


def test_the_mask_is_there_only_when_it_is_asked_for_however_often_the_chat_repeats(server):
    for _ in range(3):
        plain = server.post("/v1/encode", messages=CHAT, add_generation_prompt=False).json()
        assert server.post("/v1/encode", messages=CHAT, assistant_mask=True).json() == plain | {"assistant_mask": MASK}
        assert "assistant_mask" not in plain
    cut = server.post("/v1/encode", messages=CHAT, assistant_mask=True, max_tokens=4, truncation_side="left").json()
    assert (cut["ids"], cut["assistant_mask"]) == (plain["ids"][-4:], MASK[-4:])


def test_a_batch_pads_its_masks_with_zeros(server):
    chats = [{"messages": CHAT}, {"messages": CHAT, "add_generation_prompt": True}]
    options = {"assistant_mask": True, "padding": "longest", "pad_id": 0}
    results = server.post("/v1/encode/batch", chats=chats, **options).json()["results"]
    assert [(each["count"], each["assistant_mask"]) for each in results] == [(19, MASK + [0] * 4), (23, MASK + [0] * 4)]
    over_grpc = call(server.channel, "EncodeBatch", chats_json=map(json.dumps, chats), **options)
    assert [list(each.assistant_mask) for each in over_grpc.results] == [MASK + [0] * 4] * 2
    assert call(server.channel, "Encode", chat_json=json.dumps(chats[0]), assistant_mask=True).assistant_mask == MASK


@pytest.mark.parametrize(
    ("route", "fields", "param"),
    [
        ("", {"text": "a"}, "assistant_mask"),
        ("", {"messages": CHAT, "text_pair": "a"}, "text_pair"),
        ("", {"messages": CHAT[:2]}, "messages"),
        ("/batch", {"texts": ["a"]}, "assistant_mask"),
        ("/batch", {"chats": [{"messages": CHAT}, {"messages": CHAT[:2]}]}, "chats[1].messages"),
        ("/batch", {"chats": [{}]}, "chats[0].messages"),
    ],
)
def test_what_has_no_mask_is_refused(server, route, fields, param):
    reply = server.post(f"/v1/encode{route}", assistant_mask=True, **fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (422, param)


def test_a_batch_has_one_limit_on_its_tokens(server):
    reply = server.post("/v1/encode/batch", chats=[{"messages": CHAT}] * 6, assistant_mask=True)
    assert reply.json()["error"]["code"] == "too_many_tokens"
