"""The server that hostile traffic is sent to, and how its answers are judged."""

import json
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc

from tests.chat.images.vision_folders import vision_folder
from tests.references import hub_file
from tests.servers import COMMAND, free_port, serving
from tests.wire import answer_to, post

KEY = "a-key"
HEADERS = (f"X-Api-Key: {KEY}", "Content-Type: application/json")
INDENTING_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}{{ tools | tojson(indent=4) }}"
# It looks two characters ahead, so it has no automaton.
# On a run of a's with no b, the regex library tries every way of cutting the run in two, three and four.
BACKTRACKING = "a+a+a+a+(?=bb)"
CONFIG = f"""
api_keys = ["{KEY}"]
allowed_media_domain = ["127.0.0.1"]
vocabulary = [
    "gpt2",
    %s
    {{ name = "indenting", source = "tiny-bpe", chat_template = "indenting.jinja" }},
    {{ name = "backtracking", source = "backtracking.json" }},
    {{ name = "vision", source = "./vision" }},
]
"""
GRPC_REFUSALS = {"UNAVAILABLE", "RESOURCE_EXHAUSTED", "DEADLINE_EXCEEDED", "UNAUTHENTICATED"}


@dataclass(frozen=True)
class Target:
    """It pickles, so that other processes can send to it."""

    port: int
    grpc_port: int

    def channel(self):
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        options.append(("grpc.max_receive_message_length", -1))
        return grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}", options)

    def count(self, text):
        return answer_to(self, post("/v1/count", {"text": text}, *HEADERS))


@contextmanager
def target_server(*options, with_gpt_4o=True):
    """One worker at the default limits, with gRPC and a key. It may download images from loopback."""
    document = json.loads(hub_file("gpt2").read_text())
    split = {"type": "Split", "pattern": {"Regex": BACKTRACKING}, "behavior": "Isolated", "invert": False}
    steps = [{"type": "WhitespaceSplit"}, split, document["pre_tokenizer"]]
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": steps}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "backtracking.json").write_text(json.dumps(document))
        vision_folder(Path(folder, "vision"), "qwen2.5-vl")
        Path(folder, "indenting.jinja").write_text(INDENTING_TEMPLATE)
        (config := Path(folder, "config.toml")).write_text(CONFIG % ('"o200k_base",' if with_gpt_4o else ""))
        grpc_port = free_port()
        options = ("--config", config, "--grpc-port", grpc_port, *options)
        with serving(*options, command=COMMAND, headers={"x-api-key": KEY}) as server:
            yield server, Target(server.port, grpc_port)


def outcome_of(answer, is_right=lambda _: True):
    """Gives "right", or the code of a clear refusal. Anything else fails."""
    if answer.status == 200:
        assert is_right(answer.json()), answer.body[:200]
        return "right"
    assert answer.status in (400, 408, 413, 422, 503), answer
    assert answer.json()["error"]["message"]
    return answer.json()["error"]["code"]


def grpc_outcome(ask, is_right, seconds):
    deadline = time.monotonic() + seconds
    try:
        assert is_right(ask(timeout=seconds))
    except grpc.RpcError as error:
        # Past the deadline, the status depends on which side noticed first.
        status = "DEADLINE_EXCEEDED" if time.monotonic() > deadline else error.code().name
        said = f"{error.details()}, {deadline - time.monotonic():.2f} s before the deadline"
    else:
        return "right"
    assert status in GRPC_REFUSALS, f"{status}: {said}"
    return status
