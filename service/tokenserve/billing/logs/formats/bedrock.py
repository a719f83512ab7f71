"""Amazon Bedrock's replies and invocation logs."""

from collections.abc import Iterable

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import FAILED, Call, NotBilled, identity_of
from tokenserve.billing.logs.formats import anthropic, openai
from tokenserve.billing.logs.formats.base import LogFormat
from tokenserve.billing.logs.formats.replies import dated, recorded_in, text_or_none
from tokenserve.billing.logs.usage import UsageFields
from tokenserve.billing.pricing.price_options import PriceOptions, caches_for_an_hour, tier_named
from tokenserve.errors import InvalidLog

OTHER_EVENTS = ("messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop")
# Converse's name for each count that an invocation log, or a model's own reply, has under another.
COUNTS = {
    "inputTokenCount": "inputTokens",
    "outputTokenCount": "outputTokens",
    "cacheReadInputTokenCount": "cacheReadInputTokens",
    "cacheWriteInputTokenCount": "cacheWriteInputTokens",
    "prompt_token_count": "inputTokens",  # Llama.
    "generation_token_count": "outputTokens",
}

CONVERSE_USAGE = UsageFields(
    {
        "inputTokens": "input_tokens",
        "cacheReadInputTokens": "input_tokens cache_read_tokens",
        "cacheWriteInputTokens": "input_tokens cache_write_tokens",
        "cacheDetails.5m.inputTokens": "cache_write_5m_tokens",
        "cacheDetails.1h.inputTokens": "cache_write_1h_tokens",
        "outputTokens": "output_tokens",
        "totalTokens": "total_tokens",
    },
    # Replies give the cached tokens a second time under these names.
    free=["cache_read_input_token_count", "cache_write_input_token_count", "*.ttl"],
)


class ConverseReplies(LogFormat):
    """A reply of Converse, or the metadata event of ConverseStream, is a call. Neither names its model.

    It is known by the request's id, where boto3 has added that. Written from botocore 1.45's model of the service.
    """

    name = "bedrock"
    markers = ("stopReason usage", "metrics usage", "metadata", *OTHER_EVENTS)
    is_often_wrapped = True

    def recognizes(self, record: Json) -> bool:
        if len(record) == 1:
            return _is_another_event(record) or _is_converses(object_in(record.get("metadata")))
        return _is_converses(record)

    def read(self, record: Json) -> Iterable[Call]:
        if _is_another_event(record):
            return ()
        call = _converses_call(record if "usage" in record else object_in(record.get("metadata")))
        call.asked = text_or_none(record.get("modelId") or record.get("model"))
        about = object_in(record.get("ResponseMetadata"))
        call.identity = identity_of(about.get("RequestId"), call.recorded)
        return (dated(dated(call, record), object_in(about.get("HTTPHeaders"))),)


class InvocationLog(LogFormat):
    """Each record is a call, known by its reply's id if the reply was logged, or else by the request's.

    Written from AWS's description of the record, and from published records.
    """

    name = "bedrock-invocations"
    markers = ("schemaType modelId",)

    def recognizes(self, record: Json) -> bool:
        return record.get("schemaType") == "ModelInvocationLog"

    def read(self, record: Json) -> Iterable[Call]:
        given, output = object_in(unpacked(record.get("input"))), object_in(unpacked(record.get("output")))
        if record.get("errorCode") and not output.get("outputTokenCount"):
            raise NotBilled(FAILED)
        request = object_in(unpacked(given.get("inputBodyJson")))
        call = call_of(unpacked(output.get("outputBodyJson")), request, given | output)
        call.asked, call.seller = text_or_none(record.get("modelId")), "aws"
        call.identity = call.identity or identity_of(record.get("requestId"), record.get("timestamp"), call.recorded)
        return (dated(call, record),)


def call_of(body: object, request: Json, counts: Json) -> Call:
    """`body` is any model's reply, or its stream's events. `counts` has Bedrock's own, which have less detail."""
    reply = _gathered(objects_in(body), counts) if type(body) is list else object_in(body)
    usage = object_in(reply.get("usage"))
    if "inputTokens" in usage:
        call = _converses_call(reply)
    elif "input_tokens" in usage and "object" not in reply:
        call = anthropic.call_of(reply)
    elif "input_tokens" in usage or "prompt_tokens" in usage:
        call = openai.call_of(reply)
    elif renamed := _renamed(counts):
        call = _converses_call({"usage": renamed})
    else:
        raise InvalidLog("the call has no counts of tokens")
    assert call.recorded
    units = call.recorded.usage
    has_lifetimes = "cache_write_5m_tokens" in units or "cache_write_1h_tokens" in units
    if "cache_write_tokens" in units and not has_lifetimes and _caches_for_an_hour(request):
        units["cache_write_1h_tokens"] = units["cache_write_tokens"]
    call.request = request if "messages" in request else None
    return call


def _gathered(events: list[Json], counts: Json) -> Json:
    """The reply that a stream comes to, if it is Claude's or ends with Converse's metadata."""
    reply: Json = {}
    for event in events:
        if event.get("type") == "message_start":
            reply = object_in(event.get("message"))
        elif event.get("type") == "message_delta":
            reply = anthropic.with_delta(reply, event)
        elif _is_converses(metadata := object_in(event.get("metadata"))):
            return metadata
    # The log may have only the first events.
    return anthropic.with_delta(reply, {"usage": {"output_tokens": counts.get("outputTokenCount")}})


def _converses_call(reply: Json) -> Call:
    usage = object_in(reply.get("usage"))
    router = object_in(object_in(reply.get("trace")).get("promptRouter"))
    call = Call(recorded_in(_renamed(usage) | usage, CONVERSE_USAGE), served=text_or_none(router.get("invokedModelId")))
    if object_in(reply.get("performanceConfig")).get("latency") == "optimized":
        call.price_options = PriceOptions("latency-optimized")
    elif tier := object_in(reply.get("serviceTier")).get("type"):
        call.price_options = PriceOptions(tier_named(tier))
    return call


def _renamed(counts: Json) -> Json:
    return {name: counts[other] for other, name in COUNTS.items() if counts.get(other) is not None}


def _is_converses(reply: Json) -> bool:
    is_marked = "stopReason" in reply or "latencyMs" in object_in(reply.get("metrics")) or len(reply) == 1
    return is_marked and "inputTokens" in object_in(reply.get("usage"))


def _is_another_event(record: Json) -> bool:
    return len(record) == 1 and next(iter(record)) in OTHER_EVENTS


def _caches_for_an_hour(request: Json) -> bool:
    """Converse has blocks of its own in place of Anthropic's markers."""
    lists = [request.get("system"), object_in(request.get("toolConfig")).get("tools")]
    lists += [message.get("content") for message in objects_in(request.get("messages"))]
    points = [object_in(block["cachePoint"]) for each in lists for block in objects_in(each) if "cachePoint" in block]
    return all(point.get("ttl") == "1h" for point in points) if points else caches_for_an_hour(request)
