"""OpenAI's streams."""

from collections.abc import Iterable, Iterator

from tokenserve.base.fields import Json, object_in
from tokenserve.billing.logs.calls import FAILED, SHORTEST_UNIQUE_ID, Call, NotBilled, Part
from tokenserve.billing.logs.formats.base import Found, Log, LogFormat
from tokenserve.billing.logs.formats.openai import call_of, seller_of
from tokenserve.billing.logs.formats.replies import MOST_OPEN_STREAMS, dated, text_or_none, unfinished
from tokenserve.errors import InvalidLog

EVENTS = (
    "response.", "session.created", "session.updated", "conversation.created", "conversation.item.",
    "input_audio_buffer.", "output_audio_buffer.", "rate_limits.", "mcp_list_tools.", "image_generation.",
    "image_edit.",
)  # fmt: skip
CHUNK = "chat.completion.chunk"
ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")
TRANSCRIBED = "conversation.item.input_audio_transcription.completed"


class OpenAIChunks(LogFormat):
    """The chunks of Chat Completions or Completions that share an id are a call.

    The last has the usage, if the request asked for it. vLLM can give a running total in each. Written from the types
    of openai 3.76 and groq 1.7.
    """

    name = "openai-chunks"
    markers = ("object choices", "object usage")
    is_often_wrapped = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._awaited: dict[str, Call] = {}  # Streams whose ids are too short to be identities, as Ollama's are.

    def recognizes(self, record: Json) -> bool:
        kind = record.get("object")
        if kind == "text_completion":
            return not record.get("usage")
        # Azure starts a stream with what its filter made of the prompt.
        return kind == CHUNK or (kind == "" and "prompt_filter_results" in record)

    def read(self, record: Json) -> Iterable[Call]:
        reply_id = text_or_none(record.get("id")) or ""
        if usage := record.get("usage") or object_in(record.get("x_groq")).get("usage"):
            self._awaited.pop(reply_id, None)
            return (call_of(record | {"usage": usage}),)
        if not self.recognizes(record):
            raise InvalidLog("it is not a chunk of OpenAI's")
        call = _awaiting_usage(record)
        if call.identity:
            return (call,)
        if reply_id and record.get("object") == CHUNK and reply_id not in self._awaited:
            call.record, call.line = record, self.log.line
            self._awaited[reply_id] = call
        return [self._awaited.pop(next(iter(self._awaited)))] if len(self._awaited) > MOST_OPEN_STREAMS else []

    def finish(self) -> Iterable[Call]:
        return self._awaited.values()


class OpenAIEvents(LogFormat):
    """The event that ends a response of the Responses or Realtime API, an image or a transcription is a call.

    A response is known by its id. A Realtime response has the model of the latest session in its file. Written from
    the types of openai 3.76.
    """

    name = "openai-events"
    markers = ("type sequence_number", "type event_id", "type response", "type item_id", "type b64_json")

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._session: Json = {}

    def recognizes(self, record: Json) -> bool:
        kind = text_or_none(record.get("type")) or ""
        if kind == "error":
            return "sequence_number" in record or ("event_id" in record and type(record.get("error")) is dict)
        is_a_users_row = "model" in record and "b64_json" not in record
        return kind.startswith(EVENTS) and not is_a_users_row and type(record.get("response", {})) is dict

    def read(self, record: Json) -> Iterator[Found]:
        if not self.recognizes(record):
            raise InvalidLog("it is not an event of OpenAI's")
        kind = record["type"]
        if kind == "error":
            raise NotBilled(FAILED)
        if "session" in record:
            self._session = object_in(record["session"])
        elif "response" in record:
            yield from self._read_response(kind, record)
        elif kind == TRANSCRIBED:
            heard = object_in(object_in(self._session.get("audio")).get("input"))
            model = object_in(heard.get("transcription") or self._session.get("input_audio_transcription")).get("model")
            yield call_of(record | {"id": record.get("item_id"), "model": model})
        elif record.get("usage"):
            yield call_of(record)

    def _read_response(self, kind: str, event: Json) -> Iterator[Found]:
        response = {"model": self._session.get("model")} | event["response"]
        call = None
        if response.get("usage") and kind != "response.created":
            call = call_of(response)
        elif kind not in ENDINGS or response.get("status") != "failed":
            call = _awaiting_usage(response)
            if call.identity:
                yield Part(call.identity, None, call if call.time else dated(call, event))
            return
        if reply_id := text_or_none(response.get("id")):
            yield Part(reply_id, None)
        if call:
            yield call if call.time else dated(call, event)

    @classmethod
    def settle(cls, parts: list[Part]) -> Iterable[Call]:
        """A part without a call says that the response has ended."""
        calls = [part.call for part in parts if part.call]
        return calls if len(calls) == len(parts) else ()


def _awaiting_usage(reply: Json) -> Call:
    reply_id = text_or_none(reply.get("id")) or ""
    identity = reply_id if len(reply_id) >= SHORTEST_UNIQUE_ID else None
    call = Call(unfinished(), None, text_or_none(reply.get("model")), seller_of(reply), identity)
    return dated(call, reply, "created", "created_at")
