"""Requests that a client of the release could send, each with the status that the release answers."""

import gzip
import json
from dataclasses import dataclass

from tests.release.comparing import observed, without_estimates

KEY = "first-key"
BERT, T5, SMOL, CLAUDE = "bert-base-uncased", "t5-small", "smollm2", "claude-sonnet-4-5"
TEXT = "Größe 🧪 isn't  12345 東京 [SEP] </s> <|endoftext|>\r\n\nThe tokenizer splits words. It counts them too."
CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is the capital of France?"}]
OPEN_CHAT = [*CHAT, {"role": "assistant", "content": "It is"}]
IMAGE_CHAT = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
FUNCTION = {"name": "weather", "description": "Today's weather.", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]
CONTENTS = [{"role": "user", "parts": [{"text": "What is the capital of France?"}]}]
SPECIAL = {"add_special_tokens": True, "parse_special_tokens": True}
PLAIN_TEXT = {"content-type": "text/plain"}
# A past day keeps the costs the same when a newer genai-prices is installed.
DAY = "at=2025-11-01"


@dataclass(frozen=True)
class Request:
    status: int
    method: str
    target: str
    body: bytes | None = None
    headers: dict | None = None
    credentials: tuple = (("authorization", f"Bearer {KEY}"),)

    def __str__(self):
        return f"{self.status} {self.method} {self.target}"

    def send(self, server):
        headers = {"x-request-id": "guard", **dict(self.credentials), **(self.headers or {})}
        seen = observed(server.client.request(self.method, self.target, content=self.body, headers=headers))
        if self.target.startswith("/v1/estimate") and seen["body"].get("not_counted"):
            del seen["body"]["context"]  # The release wrongly says that such a request fits.
        if CLAUDE.encode() in (self.body or b"") or "gemini" in self.target:
            seen["body"] = without_estimates(seen["body"])
        return seen


def post(status, target, /, **fields):
    return Request(status, "POST", target, json.dumps(fields).encode(), {"content-type": "application/json"})


def get(status, target):
    return Request(status, "GET", target)


def for_each_vocabulary(model):
    return [
        post(200, "/v1/encode", model=model, text=TEXT),
        post(200, "/v1/encode", model=model, text="", add_special_tokens=True),
        *(
            post(200, "/v1/encode", model=model, text=TEXT, pieces=True, offsets=unit, **SPECIAL)
            for unit in ("char", "byte", "utf16")
        ),
        post(200, "/v1/encode", model=model, text=TEXT, text_pair="A second text.", max_tokens=12, **SPECIAL),
        post(200, "/v1/encode/batch", model=model, texts=[TEXT, ""], pieces=True, offsets="char"),
        post(200, "/v1/encode/batch", model=model, texts=["one", "two"], text_pairs=["three", "four"], **SPECIAL),
        post(200, "/v1/count", model=model, text=TEXT),
        post(200, "/v1/count/batch", model=model, texts=[TEXT, "two"], **SPECIAL),
        post(200, "/v1/decode", model=model, ids=[1, 101, 200, 150, 102]),
        post(200, "/v1/decode/batch", model=model, sequences=[[1, 101, 200], []], skip_special_tokens=True),
        post(200, "/v1/truncate", model=model, text=TEXT, max_tokens=9),
        post(200, "/v1/truncate", model=model, text=TEXT, max_tokens=9, keep="end", add_special_tokens=False),
        post(200, "/v1/chunk", model=model, text=TEXT, max_tokens=12),
        post(200, "/v1/chunk", model=model, text=TEXT, max_tokens=12, overlap=3, offsets="utf16"),
        post(200, "/v1/explain", model=model, text="größe tokenizer </s>", nbest=3, parse_special_tokens=True),
        post(200, "/tokenize", model=model, prompt=TEXT, return_token_strs=True),
        post(200, "/tokenize", model=model, content=TEXT, add_special=True, with_pieces=True),
        post(200, "/tokenize", model=model, inputs=[TEXT, "two"]),
        post(200, "/detokenize", model=model, tokens=[1, 101, 200, 150]),
        post(200, "/decode", model=model, ids=[1, 101, 200, 150]),
        get(200, f"/tokenizer_info?model={model}"),
        get(200, f"/v1/models/{model}"),
    ]


NATIVE = [
    post(200, "/v1/encode", text="The default model."),
    post(200, "/v1/encode", model="GPT2", text="Any letter case."),
    post(200, "/v1/encode", model="gpt2", text=TEXT, sample={"dropout": 0.3, "seed": 7}),
    post(200, "/v1/encode/batch", model=T5, texts=[TEXT, TEXT], sample={"alpha": 0.1, "nbest": 4, "seed": 7}),
    post(200, "/v1/encode", model=SMOL, messages=CHAT, tools=TOOLS, offsets="char", chat_template_kwargs={"a": 1}),
    post(200, "/v1/encode", model=SMOL, messages=OPEN_CHAT, continue_final_message=True),
    post(200, "/v1/count", model=SMOL, messages=CHAT, add_generation_prompt=False),
    post(200, "/v1/truncate", model=SMOL, messages=[*OPEN_CHAT, CHAT[1]], max_tokens=40, reserve=5),
    post(200, "/v1/encode/batch", model=BERT, texts=["a", "b c"], text_pairs=["d", "e"], padding="longest"),
    post(404, "/v1/encode", model="no-such-model", text="a"),
    post(404, "/v1/encode", model="roberta-base", text="a"),
    post(404, "/v1/encode", model=CLAUDE, text="a"),
    post(422, "/v1/encode"),
    post(422, "/v1/encode", txet="a"),
    post(422, "/v1/encode", text=5),
    post(422, "/v1/encode", text="a", offsets="lines"),
    post(422, "/v1/encode", model=BERT, text="a", sample={"dropout": 0.1}),
    post(422, "/v1/encode", model="gpt2", messages=CHAT),
    post(422, "/v1/encode", model=SMOL, messages=IMAGE_CHAT),
    post(422, "/v1/encode/batch", texts=["a", 5]),
    post(413, "/v1/encode/batch", texts=["a"] * 4097),
    post(422, "/v1/count", text="a", messages=CHAT),
    post(422, "/v1/count/batch", texts="a"),
    post(422, "/v1/decode", ids=[1, 99_999_999]),
    post(422, "/v1/decode/batch", sequences=[[1], [2, -1]]),
    post(422, "/v1/truncate", max_tokens=5),
    post(422, "/v1/chunk", text=TEXT, max_tokens=4, overlap=9),
    post(413, "/v1/explain", text="a " * 4096),
    post(404, "/v1/no-such-route"),
    get(405, "/v1/encode"),
]

BODIES = [
    Request(200, "POST", "/v1/encode", b'{"text": "a b"}'),
    Request(200, "POST", "/v1/encode", b'{"text": "a b"}', {"content-type": "application/x-www-form-urlencoded"}),
    Request(200, "POST", f"/v1/encode?model={BERT}&pieces=true&offsets=byte&max_tokens=5", TEXT.encode(), PLAIN_TEXT),
    Request(200, "POST", f"/v1/count?model={T5}&add_special_tokens=true", TEXT.encode("utf-16"), PLAIN_TEXT),
    Request(200, "POST", "/v1/encode", "Größe".encode("cp1252"), {"content-type": "text/plain; charset=cp1252"}),
    Request(200, "POST", "/v1/truncate?max_tokens=3&keep=end", TEXT.encode(), PLAIN_TEXT),
    Request(200, "POST", "/v1/chunk?max_tokens=10", TEXT.encode(), PLAIN_TEXT),
    Request(200, "POST", "/v1/encode", gzip.compress(b'{"text": "a b"}'), {"content-encoding": "gzip"}),
    Request(200, "POST", "/v1/count", gzip.compress(TEXT.encode() * 2000), PLAIN_TEXT),
    post(200, f"/v1/encode?model={T5}&pieces=true", text=TEXT),
    post(422, "/v1/encode?peices=true", text="a"),
    Request(400, "POST", "/v1/encode", b'{"text": '),
    Request(400, "POST", "/v1/encode", b"\xc3\x28", PLAIN_TEXT),
    Request(400, "POST", "/v1/encode", b"not gzip", {"content-encoding": "gzip"}),
    Request(413, "POST", "/v1/encode", b'{"text": ' + b"[" * 200 + b"]" * 200 + b"}"),
]

VLLM = [
    post(200, "/tokenize", model=BERT, prompt="a b", add_special_tokens=False, unknown_field=1),
    post(200, "/tokenize", model=SMOL, messages=CHAT, tools=TOOLS, return_token_strs=True),
    post(200, "/v1/completions/render", model=BERT, prompt=["a b", "c"], return_token_offsets=True, max_tokens=5),
    post(200, "/v1/completions/render", prompt=[1, 2, 3], truncate_prompt_tokens=2, truncation_side="right"),
    post(200, "/v1/chat/completions/render", model=SMOL, messages=CHAT, temperature=0.5, top_p=0.9, stream=True),
    post(200, "/v1/messages/render", model=SMOL, system="Be brief.", messages=CHAT[1:], max_tokens=5),
    post(200, "/v1/responses/render", model=SMOL, instructions="Be brief.", input="Hello"),
    post(404, "/tokenize", model="no-such-model", prompt="a"),
    post(400, "/tokenize", model=SMOL, messages=CHAT, chat_template="{{ messages }}"),
    post(400, "/detokenize", tokens=[99_999_999]),
    post(400, "/v1/completions/render", model=BERT, prompt="a " * 600),
    post(400, "/v1/chat/completions/render", model="gpt2", messages=CHAT),
    get(404, "/tokenizer_info?model=no-such-model"),
]

LLAMA_CPP = [
    post(200, "/tokenize", content=["hello", 995, "<|endoftext|>"], parse_special=False),
    post(200, "/apply-template", model=SMOL, messages=CHAT),
    post(400, "/tokenize", content=5),
    post(400, "/apply-template", model=SMOL),
]

TEI = [
    post(200, "/tokenize", model=BERT, inputs="a b", add_special_tokens=False),
    post(200, "/decode", model=BERT, ids=[[101, 7592], [102]], skip_special_tokens=False),
    post(400, "/tokenize", inputs=[]),
    post(422, "/tokenize", inputs="a", prompt_name="query"),
]

BILLING = [
    post(200, f"/v1/estimate?{DAY}&output_tokens=500", model=SMOL, messages=CHAT),
    post(200, "/v1/compare", text=TEXT),
    post(200, "/v1/compare", text=TEXT, models=["gpt2", T5], budget=300, **SPECIAL),
    post(400, "/v1/messages/count_tokens", model=BERT, messages=CHAT[1:]),
    post(400, f"/v1beta/models/{SMOL}:countTokens", contents=CONTENTS),
    post(404, "/v1/estimate", model="no-such-model", messages=CHAT),
    post(422, "/v1/estimate?output_tokens=many", model=SMOL, messages=CHAT),
    post(404, "/v1/compare", text="a", models=["no-such-model"]),
    post(400, "/v1/responses/input_tokens", input="Hello"),
    post(404, "/v1/messages/count_tokens", model="no-such-model", messages=CHAT[1:]),
    post(404, "/v1beta/models/no-such-model:countTokens", contents=CONTENTS),
]

HOSTED_MODELS = [
    post(200, "/v1/count", model="gpt-4o", messages=CHAT, tools=TOOLS),
    post(200, "/v1/count", model=CLAUDE, text=TEXT),
    post(200, f"/v1/estimate?{DAY}&output_tokens=500&cached_tokens=5", model="gpt-4o", messages=CHAT),
    post(200, f"/v1/estimate?{DAY}", model="gpt-4o", messages=IMAGE_CHAT, tools=TOOLS),
    post(200, f"/v1/estimate?{DAY}&api=openai-responses", model="gpt-5", input="Hello", instructions="Be brief."),
    post(200, f"/v1/estimate?{DAY}&cache_write_tokens=5", model=CLAUDE, system="Be brief.", messages=CHAT[1:]),
    post(200, f"/v1/estimate?{DAY}&model=gemini-2.5-flash", contents=CONTENTS),
    post(422, f"/v1/estimate?{DAY}&tier=no-such-tier", model="gpt-4o", messages=CHAT),
    post(200, "/v1/responses/input_tokens", model="gpt-4o", input="Hello", tools=[{"type": "function", **FUNCTION}]),
    post(200, "/v1/messages/count_tokens", model=CLAUDE, messages=CHAT[1:]),
    post(200, "/v1beta/models/gemini-2.5-flash:countTokens", contents=CONTENTS),
]

STATUS = [
    get(200, "/v1/models"),
    get(404, "/v1/models/no-such-model"),
    get(200, "/metrics"),
    *(
        Request(200, method, path, credentials=())
        for path in ("/health", "/livez", "/", "/docs")
        for method in ("GET", "HEAD")
    ),
]

KEYS = [
    Request(200, "POST", "/v1/count", b'{"text": "a"}', credentials=(("x-api-key", "second-key"),)),
    Request(200, "POST", "/v1/count", b'{"text": "a"}', credentials=(("x-goog-api-key", KEY),)),
    Request(401, "POST", "/v1/count", b'{"text": "a"}', credentials=(("authorization", "Bearer wrong"),)),
    *(Request(401, "GET", path, credentials=()) for path in ("/v1/models", "/metrics")),
    *(
        Request(401, "POST", path, b"{}", credentials=())
        for path in (
            "/v1/encode",
            "/tokenize",
            "/apply-template",
            "/decode",
            "/v1/responses/input_tokens",
            "/v1/messages/count_tokens",
            "/v1beta/models/gemini-2.5-flash:countTokens",
        )
    ),
]

HUB_VOCABULARIES = ("gpt2", BERT, T5, SMOL)
WITH_HUB_VOCABULARIES = [
    *(request for model in HUB_VOCABULARIES for request in for_each_vocabulary(model)),
    *NATIVE,
    *BODIES,
    *VLLM,
    *LLAMA_CPP,
    *TEI,
    *BILLING,
    *HOSTED_MODELS,
    *STATUS,
    *KEYS,
]

WITH_OPENAI_VOCABULARIES = [
    *for_each_vocabulary("gpt-4o"),
    get(200, "/v1/models/tiny-bpe"),
    post(200, "/v1/encode", text=TEXT),
    post(200, "/v1/encode", model="gpt-4", text=TEXT),
    post(200, f"/v1/estimate?{DAY}", model="text-embedding-3-small", input=["one", "two"]),
    *HOSTED_MODELS,
]
