"""LiteLLM's logs, its table of spend and its daily sums."""

from collections.abc import Iterator

from tokenserve.base.fields import Json, object_in, objects_in
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import FAILED, SHORTEST_UNIQUE_ID, Call, NotBilled
from tokenserve.billing.logs.formats import openai
from tokenserve.billing.logs.formats.base import Found, LogFormat
from tokenserve.billing.logs.formats.traces import each_apart, first_text
from tokenserve.billing.logs.usage import RecordedUsage
from tokenserve.billing.logs.values import count_of, dollars_in, is_true
from tokenserve.billing.pricing.price_options import PriceOptions, caches_for_an_hour, price_options_of, tier_named
from tokenserve.errors import InvalidLog

# Its prompt_tokens has the cached tokens, whatever the provider.
COLUMNS = (
    "prompt_tokens", "completion_tokens", "total_tokens", "cache_read_input_tokens", "cache_creation_input_tokens",
    "cached_tokens",
)  # fmt: skip
LIFETIMES = ("cache_write_5m_tokens", "cache_write_1h_tokens")
FLATTENED_USAGE = "metadata.usage_object."


class LiteLlmCalls(LogFormat):
    """A standard logging payload, or a row of LiteLLM_SpendLogs, is a call. The reply's id identifies it.

    Written from what litellm 1.115.1 logs, and from its proxy's schema.
    """

    name = "litellm"
    markers = ("call_type response_cost prompt_tokens", "call_type spend prompt_tokens", "data total_pages")

    def recognizes(self, record: Json) -> bool:
        return all("call_type" in row and "prompt_tokens" in row for row in objects_in(record.get("data")) or [record])

    def read(self, record: Json) -> Iterator[Found]:
        if rows := objects_in(record.get("data")):
            return each_apart(map(self._read_row, rows))
        return self._read_row(record)

    def _read_row(self, row: Json) -> Iterator[Call]:
        cost = row.get("response_cost", row.get("spend"))
        # A stream that breaks off has a cost.
        if row.get("status") == "failure" and not dollars_in(cost):
            raise NotBilled(FAILED)
        if is_true(row.get("cache_hit")):
            raise NotBilled("the gateway answered it from its own cache")
        metadata, reply = object_in(unpacked(row.get("metadata"))), object_in(unpacked(row.get("response")))
        usage = _usage_of(row, metadata, reply)
        call = Call(_recorded(usage, cost), first_text(row, "model"), first_text(reply, "model"), record=row)
        call.seller, call.own_cost = first_text(row, "custom_llm_provider"), cost
        call.time, call.time_field = row.get("startTime"), "startTime"
        reply_id = first_text(row, "request_id", "id") or ""
        call.identity = reply_id if len(reply_id) >= SHORTEST_UNIQUE_ID else first_text(row, "litellm_call_id")
        parameters = object_in(unpacked(row.get("model_parameters")))
        costs = object_in(row.get("cost_breakdown") or metadata.get("cost_breakdown"))
        said = price_options_of(usage)
        tier = reply.get("service_tier") or costs.get("service_tier") or parameters.get("service_tier")
        call.price_options = PriceOptions(said.tier or tier_named(tier), said.in_us_only)
        if str(row.get("call_type")).endswith("retrieve_batch"):
            call.price_options, call.is_long = PriceOptions("batch"), False
        assert call.recorded
        if "output" in reply:
            call.recorded = openai.with_tool_fees(call.recorded, reply)
        counts = call.recorded.usage
        lacks_lifetimes = "cache_write_tokens" in counts and counts.keys().isdisjoint(LIFETIMES)
        if (lacks_lifetimes or self.log.options.as_model) and (messages := objects_in(unpacked(row.get("messages")))):
            call.request = parameters | {"messages": messages}
            if lacks_lifetimes and caches_for_an_hour(call.request):
                counts["cache_write_1h_tokens"] = counts["cache_write_tokens"]
        yield call


class LiteLlmDays(LogFormat):
    """A row of a table of daily spend, or a model in a day's activity, is a sum. A row's id identifies it.

    Written from the schema and the types of litellm 1.115.1's proxy.
    """

    name = "litellm-daily"
    markers = ("api_requests spend prompt_tokens", "results metadata", "date metrics breakdown")

    def recognizes(self, record: Json) -> bool:
        if "results" in record:
            return "total_api_requests" in object_in(record.get("metadata"))
        return "prompt_tokens" in record or "api_requests" in object_in(record.get("metrics"))

    def read(self, record: Json) -> Iterator[Found]:
        if "results" not in record and "breakdown" not in record:
            return _read_sum(record)
        days = objects_in(record["results"]) if "results" in record else [record]
        return each_apart(_read_sum(row) for day in days for row in _rows_of(day))


def _rows_of(day: Json) -> Iterator[Json]:
    if not (models := object_in(object_in(day.get("breakdown")).get("models"))):
        yield object_in(day.get("metrics")) | {"date": day.get("date")}
    for model, about in models.items():
        yield object_in(object_in(about).get("metrics")) | {"model": model, "date": day.get("date")}


def _read_sum(row: Json) -> Iterator[Call]:
    recorded = _recorded({name: row.get(name) for name in COLUMNS}, row.get("spend"))
    requests = count_of(row.get("successful_requests") or row.get("api_requests") or 0, "successful_requests")
    row_id = first_text(row, "id") or ""
    yield Call(
        recorded, first_text(row, "model"), seller=first_text(row, "custom_llm_provider"),
        identity=row_id if len(row_id) >= SHORTEST_UNIQUE_ID else None, time=row.get("date"), time_field="date",
        requests=max(requests, 1), may_be_a_sum=not requests, own_cost=row.get("spend"), record=row,
    )  # fmt: skip


def _usage_of(row: Json, metadata: Json, reply: Json) -> Json:
    for usage in (metadata.get("usage_object"), reply.get("usage")):
        if type(usage) is dict and usage.get("prompt_tokens"):
            return usage
    flat = {key.removeprefix(FLATTENED_USAGE): value for key, value in row.items() if key.startswith(FLATTENED_USAGE)}
    return object_in(metadata.get("additional_usage_values")) | flat | {key: row[key] for key in COLUMNS if key in row}


def _recorded(usage: Json, cost: object) -> RecordedUsage:
    if (recorded := openai.CHAT_USAGE.read(usage)) is None:
        raise InvalidLog("it has no usage")
    if any(recorded.usage.values()) or recorded.unknown:
        return recorded
    if dollars_in(cost):
        raise InvalidLog("it has a cost but no tokens, so it cannot be priced")
    raise NotBilled("it used no tokens")
