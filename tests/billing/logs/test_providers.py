"""The providers' replies, streams and batches.

For each million tokens, gpt-4o costs $2.50, $1.25 cached and $10. Sonnet 4.5 costs $3, $0.30 cached, $6 written to the
cache for an hour, and $15. Gemini 2.5 Pro costs $1.25 and $10.
"""

import json
from decimal import Decimal
from pathlib import Path

import pytest
from anthropic.types import Message, RawMessageDeltaEvent
from genai_prices import extract_usage
from google.genai.types import GenerateContentResponse
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion
from tokenserve.billing.logs.formats import anthropic, bedrock, gemini, openai

from tests.billing.bills import bill_of, listed_cost, notes

SAMPLES = Path(__file__).with_name("samples")
SONNET, ON_BEDROCK = "claude-sonnet-4-5", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"
COUNTS = {"input_tokens": 100_000, "output_tokens": 10_000}
USAGE = {"prompt_tokens": 100_000, "completion_tokens": 10_000, "total_tokens": 110_000}
CHAT = {"id": "chatcmpl-" + "a" * 29, "object": "chat.completion", "created": 1794700800, "model": "gpt-4o"}
CHAT |= {"choices": [], "usage": USAGE}
CHUNK = CHAT | {"object": "chat.completion.chunk", "usage": None}
RESPONSE = {"id": "resp_" + "a" * 48, "object": "response", "model": "gpt-4o", "output": [], "usage": COUNTS}
MESSAGE = {"id": "msg_" + "a" * 24, "type": "message", "role": "assistant", "model": SONNET, "content": []}
MESSAGE |= {"usage": COUNTS}
GEMINI = {"responseId": "a" * 22, "modelVersion": "gemini-2.5-pro", "candidates": [{"finishReason": "STOP"}]}
GEMINI |= {"usageMetadata": {"promptTokenCount": 100_000, "candidatesTokenCount": 10_000}}
GEMINIS_CHUNK = GEMINI | {"candidates": [{"index": 0}], "usageMetadata": {"trafficType": "ON_DEMAND"}}
INVOCATION = {"schemaType": "ModelInvocationLog", "requestId": "r", "modelId": ON_BEDROCK}


def start(letter="a", model=SONNET, input_tokens=100_000):
    usage = {"input_tokens": input_tokens, "output_tokens": 1}
    return {"type": "message_start", "message": MESSAGE | {"id": letter * 28, "model": model, "usage": usage}}


def delta(output_tokens=10_000, **usage):
    event = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
    return RawMessageDeltaEvent(**event, usage=usage | {"output_tokens": output_tokens}).model_dump()


def event(kind, **response):
    return {"type": f"response.{kind}", "sequence_number": 0, "response": RESPONSE | response}


@given(st.tuples(*[st.integers(1, 150_000)] * 5))
def test_usage_is_read_as_genai_prices_reads_it(counts):
    fresh, cached, audio, output, reasoning = counts
    whole = fresh + cached + audio
    chat = {"prompt_tokens": whole, "completion_tokens": output, "prompt_tokens_details": {"cached_tokens": cached}}
    responses = {"input_tokens": whole, "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": fresh}}
    responses |= {"output_tokens": output + reasoning, "output_tokens_details": {"reasoning_tokens": reasoning}}
    messages = {"input_tokens": fresh, "output_tokens": output, "cache_read_input_tokens": cached}
    messages |= {"cache_creation_input_tokens": audio + reasoning, "server_tool_use": {"web_search_requests": fresh}}
    messages |= {"cache_creation": {"ephemeral_5m_input_tokens": audio, "ephemeral_1h_input_tokens": reasoning}}
    googles = {"promptTokenCount": whole, "candidatesTokenCount": output, "thoughtsTokenCount": reasoning}
    googles |= {"toolUsePromptTokenCount": cached, "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": audio}]}
    converse = {"inputTokens": fresh, "outputTokens": output, "cacheReadInputTokens": cached}
    converse |= {"cacheWriteInputTokens": audio, "cacheDetails": [{"ttl": "1h", "inputTokens": audio}]}
    for seller, flavor, model, fields, usage in [
        ("openai", "chat", "gpt-4o", openai.CHAT_USAGE, chat),
        ("openai", "responses", "gpt-4o", openai.RESPONSES_USAGE, responses),
        ("anthropic", "default", SONNET, anthropic.USAGE, messages),
        ("google", "default", "gemini-2.5-flash", gemini.USAGE, googles),
        ("aws", "default", ON_BEDROCK, bedrock.CONVERSE_USAGE, converse),
    ]:
        reply = {"model": model, "modelVersion": model, "usage": usage, "usageMetadata": usage}
        expected = extract_usage(reply, provider_id=seller, api_flavor=flavor).usage
        ours, unknown = fields.read(usage)
        assert (ours, unknown) == ({unit: getattr(expected, unit) for unit in ours}, ())
        assert {unit for unit, count in vars(expected).items() if count and unit[0] != "_"} <= ours.keys()


AN_HOUR = {
    "messages": [{"role": "user", "content": [{"text": "Hi"}, {"cachePoint": {"type": "default", "ttl": "1h"}}]}]
}
BY_HAND = {
    "replies as the SDKs write them, each twice": (
        [
            kind.model_validate(reply).model_dump(mode="json")
            for kind, reply in [(ChatCompletion, CHAT), (Message, MESSAGE), (GenerateContentResponse, GEMINI)]
        ]
        + [CHAT, MESSAGE, GEMINI],
        3,
        "1.025",
    ),
    "running totals in chunks": (
        [CHUNK | {"usage": USAGE}, CHUNK, CHUNK | {"usage": {"prompt_tokens": 100_000, "completion_tokens": 5}}],
        1,
        "0.35",
    ),
    "a response's events, in any order": ([event("completed"), event("created", usage=None)], 1, "0.35"),
    "a response that failed": (
        [CHAT, event("created", usage=None), event("failed", usage=None, status="failed")],
        1,
        "0.35",
    ),
    "a delta with only the output": ([start(), {"type": "ping"}, delta(), {"type": "message_stop"}], 1, "0.45"),
    "a delta whose input has grown": (
        [start(input_tokens=5), delta(input_tokens=100_000), MESSAGE | {"id": "a" * 28}],
        1,
        "0.45",
    ),
    # Haiku 4.5 costs $1 and $5.
    "interleaved messages": (
        [start(), start("b", "claude-haiku-4-5", 1000), delta(input_tokens=100_000), delta(200, input_tokens=1000)],
        2,
        "0.452",
    ),
    "events in records of a log's own": ([{"event": each} for each in (start(), {"type": "ping"}, delta())], 1, "0.45"),
    "streams whose short id comes again": (
        [
            CHUNK | {"id": "chatcmpl-7", "created": time, "usage": usage}
            for time in (1794700800, 1794700900)
            for usage in (None, USAGE)
        ],
        2,
        "0.7",
    ),
    "Mistral's spelling": ([CHAT | {"usage": USAGE | {"prompt_token_details": {"cached_tokens": 80_000}}}], 1, "0.25"),
    "compaction": (
        [
            MESSAGE
            | {
                "usage": COUNTS
                | {
                    "iterations": [
                        COUNTS | {"type": "message"},
                        {"type": "compaction", "input_tokens": 50_000, "output_tokens": 1000},
                    ]
                }
            }
        ],
        1,
        "0.615",
    ),
    "Vertex AI's chunks": ([GEMINIS_CHUNK, GEMINI, GEMINIS_CHUNK], 1, "0.225"),
    "an invocation whose request has the cache's lifetime": (
        [
            INVOCATION
            | {
                "input": {"inputBodyJson": AN_HOUR, "inputTokenCount": 0, "cacheWriteInputTokenCount": 100_000},
                "output": {"outputTokenCount": 0},
            }
        ]
        * 2,
        1,
        "0.6",
    ),
}


@pytest.mark.parametrize("shape", BY_HAND)
def test_each_call_is_billed_once(bill, shape):
    records, requests, cost = BY_HAND[shape]
    made = bill(*records)
    assert (made.total.requests, made.total.cost, made.has_faults) == (requests, Decimal(cost), False)


@pytest.mark.parametrize(
    ("name", "cost"),
    [
        ("openai", "0.7"), ("openai-chunks", "0.35"), ("openai-events", "0.35"), ("openai-batch", "0.175"),
        ("anthropic", "0.45"), ("anthropic-stream", "0.45"), ("anthropic-batch", "0.225"), ("gemini", "0.225"),
        ("gemini-batch", "0.1125"), ("bedrock", "0.9"), ("bedrock-invocations", "1.05"), ("bedrock-batch", "0.225"),
    ],
)  # fmt: skip
def test_a_sample_costs_the_same_whether_its_format_is_found_or_named(name, cost):
    model = ON_BEDROCK if name in ("bedrock", "bedrock-batch") else None
    for log_format in (None, name):
        made = bill_of(SAMPLES / f"{name}.jsonl", model=model, log_format=log_format)
        assert (made.total.cost, made.has_faults) == (Decimal(cost), False)


def test_a_stream_may_be_saved_as_it_was_sent(bill):
    events = "".join(f"event: {each['type']}\r\ndata: {json.dumps(each)}\r\n\r\n" for each in (start(), delta()))
    made = bill(f": waiting\n\n{events}data:{json.dumps(CHUNK | {'usage': USAGE})}\n\ndata: [DONE]\n")
    assert (made.total.cost, made.has_faults) == (Decimal("0.8"), False)


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([CHUNK, CHUNK], "usage is not in the log"),
        ([event("created", usage=None), event("in_progress", usage=None)], "usage is not in the log"),
        ([CHUNK | {"id": "chatcmpl-7"}] * 2, "usage is not in the log"),
        ([GEMINIS_CHUNK], "usage is not in the log"),
        ([start()], "cut short"),
        ([delta(input_tokens=5)], "no message_start"),
        ([CHAT | {"usage": USAGE | {"hologram_tokens": 5}}], "hologram_tokens"),
        ([RESPONSE | {"output": [{"type": "code_interpreter_call"}]}], "code_interpreter_call"),
        ([MESSAGE | {"usage": COUNTS | {"iterations": [{"type": "advisor_message"}]}}], "advisor"),
    ],
)
def test_what_the_bill_lacks_is_a_fault(bill, records, cause):
    made = bill(*records)
    assert made.has_faults
    assert made.total.incomplete + made.total.refused == 1
    assert cause in str(notes(made))


def test_a_delta_that_may_be_another_models_is_noted(bill):
    assert "whose it is" in str(notes(bill(start(), start("b", "claude-haiku-4-5"), delta(), delta(5))))


SEARCHES = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "search", "open_page")]
GROUNDED = GEMINI | {"candidates": [{"groundingMetadata": {"webSearchQueries": ["a", "b"]}}]}
LLAMA = "llama-3.3-70b-versatile"
HEARD = {"input_token_details": {"audio_tokens": 100_000}, "output_token_details": {"audio_tokens": 10_000}}
LISTED = [
    ([RESPONSE | {"model": "gpt-5", "output": SEARCHES}], "gpt-5", "openai", {"web_searches": 2}),
    ([GROUNDED], "gemini-2.5-pro", "google", {"web_searches": 1}),
    ([GROUNDED | {"modelVersion": "gemini-3-flash-preview"}], "gemini-3-flash-preview", "google", {"web_searches": 2}),
    ([CHUNK | {"model": LLAMA, "x_groq": {"usage": USAGE | {"queue_time": 0.1}}}], LLAMA, "groq", {}),
    ([CHAT | {"id": "gen-1", "model": "qwen/qwen3-32b"}], "qwen/qwen3-32b", "openrouter", {}),
    (
        [CHAT | {"prompt_filter_results": [{}], "usage": USAGE | {"latency_checkpoint": {"engine_tbt_ms": 6}}}],
        "gpt-4o",
        "azure",
        {},
    ),
    (
        [
            CHAT
            | {
                "model": "deepseek-chat",
                "created": None,
                "usage": USAGE | {"prompt_cache_hit_tokens": 60_000, "prompt_cache_miss_tokens": 40_000},
            }
        ],
        "deepseek-chat",
        "deepseek",
        {"cache_read_tokens": 60_000},
    ),
    # xAI's completion_tokens leaves out the reasoning.
    (
        [
            CHAT
            | {
                "model": "grok-3-mini",
                "usage": USAGE
                | {
                    "completion_tokens": 1000,
                    "completion_tokens_details": {"reasoning_tokens": 9000},
                    "cost_in_usd_ticks": 0,
                },
            }
        ],
        "grok-3-mini",
        "x-ai",
        {},
    ),
    (
        [
            {"type": "session.created", "event_id": "e1", "session": {"model": "gpt-realtime"}},
            {"type": "response.output_audio.delta", "event_id": "e2", "delta": ""},
            {"type": "response.done", "event_id": "e3", "response": {"id": "r", "usage": COUNTS | HEARD}},
        ],
        "gpt-realtime",
        "openai",
        {"input_audio_tokens": 100_000, "output_audio_tokens": 10_000},
    ),
    (
        [{"created": 1794700800, "model": "gpt-image-1.5", "data": [{"b64_json": ""}], "usage": COUNTS}],
        "gpt-image-1.5",
        "openai",
        {"output_image_tokens": 10_000},
    ),
]


@pytest.mark.parametrize(("records", "model", "seller", "parts"), LISTED)
def test_a_reply_has_its_sellers_prices_and_fees(bill, records, model, seller, parts):
    made = bill(*records)
    assert (made.total.cost, made.has_faults) == (listed_cost(model, seller, **COUNTS, **parts), False)


def test_a_replys_own_cost_is_checked(bill):
    made = bill(CHAT | {"model": "grok-3-mini", "usage": USAGE | {"cost_in_usd_ticks": 5 * 10**9}})
    assert "is $0.5," in str(notes(made))


def test_a_model_that_ollama_ran_has_no_sellers_price(bill):
    made = bill_of(SAMPLES / "ollama.jsonl")
    assert (made.total.requests, made.total.input_tokens, made.total.cost, made.total.refused) == (1, 100_000, None, 0)
    assert made.total.cached_tokens == 500
    assert bill(CHAT | {"system_fingerprint": "fp_ollama"}).total.cost is None
