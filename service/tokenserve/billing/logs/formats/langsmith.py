"""LangSmith's runs."""

from collections.abc import Iterator

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import Call, Note
from tokenserve.billing.logs.formats import langchain
from tokenserve.billing.logs.formats.base import Found
from tokenserve.billing.logs.formats.traces import HAS_FAILED, Span, TraceFormat, counts_of, each_apart, first_text
from tokenserve.errors import InvalidLog

COLUMNS = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "total_tokens": "total_tokens",
    "input_token_details": "prompt_token_details",
    "output_token_details": "completion_token_details",
}
FROM_THE_CACHE = Note(InvalidLog(f"left out, since {langchain.FROM_THE_CACHE}"))


class LangSmithRuns(TraceFormat):
    """A run is a span. The provider's id identifies its call, or else the run's.

    Written from the Run of langsmith 0.18.4, and from what the tracer of langchain-core 1.9.8 sends.
    """

    name = "langsmith"
    markers = ("run_type trace_id", "run_type parent_run_id", "run_type outputs")

    def read(self, record: Json) -> Iterator[Found]:
        runs = [record]
        for run in runs:
            runs += objects_in(run.get("child_runs"))
        return each_apart(map(self._read_run, runs)) if len(runs) > 1 else self._read_run(record)

    def _read_run(self, run: Json) -> Iterator[Found]:
        is_wrapper, trace = run.get("run_type") not in ("llm", "embedding"), first_text(run, "trace_id")
        span = Span(
            first_text(run, "id"), first_text(run, "parent_run_id"), run.get("start_time"), run.get("end_time"),
            is_wrapper,
        )  # fmt: skip
        metadata = object_in(object_in(unpacked(run.get("extra"))).get("metadata"))
        message = _message_of(run, {} if is_wrapper else object_in(unpacked(run.get("outputs"))), metadata)
        found = langchain.call_of(message)
        found.asked = first_text(metadata, "ls_model_name") or first_text(run, "model")
        found.seller = first_text(metadata, "ls_provider") or found.seller
        found.time, found.time_field, found.record = span.start, "start_time", run
        found.own_cost = run.get("total_cost")
        call: Call | None = found
        if langchain.is_from_the_cache(message):
            span, call = span._replace(counts=counts_of(found)), None
            yield FROM_THE_CACHE
        elif not any(counts_of(found) or ()):
            found.recorded = None
            if is_wrapper:
                call = None
            elif first_text(run, "error"):
                call = None
                yield HAS_FAILED
        yield from self.placed(trace, span, call)


def _message_of(run: Json, outputs: Json, metadata: Json) -> Json:
    """What the run says of its reply, as a message of LangChain's."""
    if "generations" in outputs:
        message = langchain.messages_in(outputs)[0]
    else:  # A wrapped client's outputs are the provider's reply.
        about = {name: outputs.get(name) for name in ("id", "model", "service_tier")}
        message = {"response_metadata": about, "usage_metadata": outputs.get("usage_metadata")}
    if message.get("usage_metadata"):
        return message
    columns = {name: unpacked(run.get(column)) for name, column in COLUMNS.items()}
    return message | {"usage_metadata": metadata.get("usage_metadata") or (columns["input_tokens"] and columns)}
