"""Each provider's batch files, whose requests have a lower price.

A line of an input file has a request, which is counted. Its custom_id or key may come again in another batch, so it has
no identity. A line of a result file is known by its reply's id, and takes the place of one request with its custom_id.
"""

from collections.abc import Iterable, Iterator
from operator import attrgetter

from tokenserve.base.fields import Json, object_in
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import FAILED, Call, NotBilled, Note, Part, left_out
from tokenserve.billing.logs.formats import anthropic, bedrock, gemini, openai
from tokenserve.billing.logs.formats.base import Found, LogFormat
from tokenserve.billing.logs.formats.replies import dated, text_or_none
from tokenserve.billing.pricing.price_options import price_options_of
from tokenserve.errors import InvalidLog, excerpt

APIS = {
    "/v1/chat/completions": "openai-chat",
    "/chat/completions": "openai-chat",
    "/v1/responses": "openai-responses",
    "/v1/completions": "openai-completions",
    "/v1/embeddings": "openai-embeddings",
}
GEMINIS_KEYS = {"key", "request", "response", "error", "status", "processed_time"}
ANTHROPICS_FAILURES = ("errored", "canceled", "expired")
NAMES_OF_A_REQUEST = ("custom_id", "key", "recordId")
REQUEST, RESULT = "request", "result"
HAS_A_RESULT = left_out("its result is among the logs, and is billed in its place")


class _Batch(LogFormat):
    def read(self, record: Json) -> Iterable[Found]:
        name = next(filter(None, map(text_or_none, map(record.get, NAMES_OF_A_REQUEST))), None)
        try:
            call = self.call_of(record)
        except NotBilled as reason:
            if name is None:
                raise
            return Note(left_out(str(reason))), Part(name, RESULT)
        call.price_options = call.price_options._replace(tier="batch")
        call = call if call.time else dated(call, record, "processed_time")
        return (Part(name, RESULT if call.recorded else REQUEST, call) if name else call,)

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterator[Call | Note]:
        results = [part.call for part in parts if part.details == RESULT]
        answered = len({(call and call.identity) or number for number, call in enumerate(results)})
        requests = [part.call for part in parts if part.details == REQUEST and part.call]
        requests.sort(key=attrgetter("file", "line"))
        yield from (Note(HAS_A_RESULT, call=call) for call in requests[:answered])
        yield from filter(None, results + requests[answered:])

    def call_of(self, record: Json) -> Call:
        raise NotImplementedError


class OpenAIBatch(_Batch):
    """Written from the Batch API's reference. Azure, Groq and Mistral have the same files."""

    name = "openai-batch"
    markers = ("custom_id body", "custom_id response")

    def recognizes(self, record: Json) -> bool:
        # A proxy's log may have a body too, but with the reply beside it.
        if "response" not in record:
            return bool(_part(record, "body"))
        if response := _part(record, "response"):
            return "status_code" in response and "body" in response
        return bool(_part(record, "error"))

    def call_of(self, record: Json) -> Call:
        if "response" not in record:
            url = text_or_none(record.get("url"))
            if url and url not in APIS:
                raise InvalidLog(f"requests to {excerpt(url)} cannot be counted")
            return _to_count(_part(record, "body"), APIS.get(url or ""))
        response = _part(record, "response")
        body = _part(response, "body")
        if not body.get("usage") and (_part(record, "error") or response.get("status_code", 200) != 200):
            raise NotBilled(FAILED)
        return openai.call_of(body)


class AnthropicBatch(_Batch):
    """Written from the types of anthropic 2.25."""

    name = "anthropic-batch"
    markers = ("custom_id params", "custom_id result")

    def recognizes(self, record: Json) -> bool:
        if result := _part(record, "result"):
            return result.get("type") in ("succeeded", *ANTHROPICS_FAILURES)
        return "messages" in _part(record, "params") and not {"usage", "response"} & record.keys()

    def call_of(self, record: Json) -> Call:
        if not (result := _part(record, "result")):
            return _to_count(_part(record, "params"), "anthropic")
        if result.get("type") in ANTHROPICS_FAILURES:
            raise NotBilled(FAILED)
        return anthropic.call_of(_part(result, "message"))


class GeminiBatch(_Batch):
    """Written from the Gemini API's and Vertex AI's guides. Only Vertex AI gives a processed_time."""

    name = "gemini-batch"
    markers = ("key request", "key response", "key error", "processed_time request", "processed_time response")

    def recognizes(self, record: Json) -> bool:
        if "processed_time" not in record and not record.keys() <= GEMINIS_KEYS:
            return False
        is_a_failure = record.keys() == {"key", "error"} and "code" in _part(record, "error")
        return is_a_failure or "contents" in _part(record, "request") or "usageMetadata" in _part(record, "response")

    def call_of(self, record: Json) -> Call:
        request, response = _part(record, "request"), _part(record, "response")
        if response:
            call = gemini.call_of(response, self.log.options.model)
            call.request, call.asked = request or None, text_or_none(request.get("model"))
        elif record.get("error") or record.get("status"):
            raise NotBilled(FAILED)
        else:
            call = _to_count(request, None)
        if "processed_time" in record:
            call.seller = "vertex_ai"
        return call


class BedrockBatch(_Batch):
    """Written from published result files. An input file does not name its model."""

    name = "bedrock-batch"
    markers = ("recordId modelInput", "recordId modelOutput")

    def call_of(self, record: Json) -> Call:
        request, reply = _part(record, "modelInput"), _part(record, "modelOutput")
        if reply:
            return bedrock.call_of(reply, request, reply)
        if record.get("error"):
            raise NotBilled(FAILED)
        return _to_count(request, None)


def _part(record: Json, name: str) -> Json:
    return object_in(unpacked(record.get(name)))


def _to_count(request: Json, api: str | None) -> Call:
    if not request:
        raise InvalidLog("it has no usage and no request")
    return Call(
        asked=text_or_none(request.get("model")), request=request, api=api, price_options=price_options_of(request)
    )
