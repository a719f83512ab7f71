"""Ollama's own replies."""

from collections.abc import Iterable

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import Call
from tokenserve.billing.logs.formats.base import LogFormat
from tokenserve.billing.logs.formats.replies import dated, recorded_in, text_or_none
from tokenserve.billing.logs.usage import UsageFields, flattened
from tokenserve.billing.logs.values import is_true

USAGE = UsageFields(
    {
        "prompt_eval_count": "input_tokens",
        "prompt_eval_cached_count": "cache_read_tokens",
        "eval_count": "output_tokens",
    }
)


class OllamaReplies(LogFormat):
    """A reply, or the last chunk of a stream, is a call. Written from the types of the ollama package 0.6.

    It has no id, and is known by its time and its duration, which are in nanoseconds.
    """

    name = "ollama"
    markers = ("model created_at done", "prompt_eval_count total_duration")
    is_often_wrapped = True

    def recognizes(self, record: Json) -> bool:
        if "eval_count" in record or "prompt_eval_count" in record:
            return True
        return record.keys() <= {
            "model",
            "created_at",
            "done",
            "done_reason",
            "message",
            "response",
            "thinking",
            "logprobs",
        }

    def read(self, record: Json) -> Iterable[Call]:
        counts = flattened(
            {name: value for name, value in record.items() if "eval_" in name and name.endswith("_count")}
        )
        if not counts and (record.get("done_reason") in ("load", "unload") or not is_true(record.get("done", True))):
            return ()
        # It leaves out a count of 0.
        recorded = recorded_in(counts and {"prompt_eval_count": 0, "eval_count": 0} | counts, USAGE)
        time, duration = text_or_none(record.get("created_at")), record.get("total_duration")
        identity = f"ollama {time} {duration}" if time and duration else None
        return (
            dated(Call(recorded, None, text_or_none(record.get("model")), "ollama", identity), record, "created_at"),
        )
