"""One record of a request file, a batch file or a log, as what a bill needs of it."""

from dataclasses import dataclass, field
from typing import Any

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import MISSING, plain_name, value_at
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.counting.apis.known_fields import ANTHROPIC, GEMINI, OPENAI
from tokenserve.billing.logs import batches, spans, tool_fees
from tokenserve.billing.logs.key_roles import LogObject, ObjectPath, first_in, paths_in
from tokenserve.billing.logs.old_usage import RecordedUsage, read_usage, unit_spelled
from tokenserve.billing.logs.options import BillOptions
from tokenserve.billing.logs.unbilled import FAILED, NO_CALL, NotBilled, check_billed, has_failed, is_a_row_of_totals
from tokenserve.billing.logs.values import NUMBER, count_of, is_true
from tokenserve.billing.pricing.price_options import (
    USUAL_TIERS,
    PriceOptions,
    caches_for_an_hour,
    price_options_of,
    tier_named,
)
from tokenserve.errors import InvalidLog

REQUEST_FIELDS = frozenset(
    map(
        plain_name,
        OPENAI["chat"] | OPENAI["responses"] | ANTHROPIC["request"] | GEMINI["request"] | {"generateContentRequest"},
    )
)
LANGCHAINS_DETAILS = ("response_metadata", "llm_output")
TIER_OR_PLAN = InvalidLog("a column's value, priority, is taken as the provider's tier", remedy="--tier overrides it")


@dataclass(slots=True)
class LoggedRequest:
    asked: str | None = None  # The model that the request names.
    served: str | None = None  # The one that the reply names.
    seller: str | None = None
    recorded: RecordedUsage | None = None
    request: Json | None = None
    api: str | None = None
    price_options: PriceOptions = field(default_factory=PriceOptions)
    time: tuple[str, Any] = ("", None)  # The field, and its value.
    requests: int = 1  # A row may sum many.
    is_long: bool | None = None  # Whether they have the long-context rate, if the row says.
    own_cost: Any = None  # What the log's writer made it.
    caveat: InvalidLog | None = None


def read_line(record: Json, named: BillOptions, wants_request: bool = False) -> LoggedRequest:
    """`wants_request` has the request found even where its usage is recorded."""
    top = LogObject(record)
    roles = top.roles
    if roles.packed:
        record = top.fields = record | {key: unpacked(record[key]) for key in roles.packed}
    attributes = spans.attributes_of(record) if "attributes" in record or roles.has_dots else None
    if attributes is not None and not (named.usage_field or named.request_field or roles.usage or roles.usage_columns):
        logged = _read_span(record, attributes, wants_request)
    else:
        check_billed(record)
        logged = _read_record(LogObject(_nested(record)) if roles.has_dots else top, named)
    if named.time_field:
        value = value_at(record, named.time_field)
        logged.time = (named.time_field, None if value is MISSING or value == "" else value)
    return logged


def _read_span(record: Json, attributes: Json, wants_request: bool) -> LoggedRequest:
    asked, served = spans.first_of(attributes, spans.ASKED), spans.first_of(attributes, spans.SERVED)
    recorded = read_usage(spans.usage_in(attributes), input_has_cached=True)
    if spans.is_around_calls(attributes) or not (recorded or asked or served):
        raise NotBilled(NO_CALL)
    if recorded is None and (attributes.get("error.type") or _has_error_status(record)):
        raise NotBilled(FAILED)
    request = spans.request_in(attributes) if wants_request or recorded is None else None
    if recorded is None and request is None:
        raise InvalidLog("the span has a model, but no gen_ai.usage attributes")
    seller = spans.first_of(attributes, spans.SELLER)
    price_options = PriceOptions(tier_named(spans.first_of(attributes, spans.TIER)))
    return LoggedRequest(
        asked, served, seller, recorded, request, None, price_options, first_in((LogObject(record),), "time")
    )


def _has_error_status(span: Json) -> bool:
    return value_at(span, "status.status_code") == "ERROR" or value_at(span, "status.code") in (2, "STATUS_CODE_ERROR")


def _nested(row: Json) -> Json:
    """A row with columns such as usage.prompt_tokens, as the object that was flattened to make it."""
    nested: Json = {}
    for column, value in row.items():
        *outer, last = column.split(".")
        place = nested
        for key in outer:
            if not isinstance(place.get(key), dict):
                place[key] = {}
            place = place[key]
        place.setdefault(last, unpacked(value))
    return nested


def _read_record(top: LogObject, named: BillOptions) -> LoggedRequest:
    record, paths = top.fields, paths_in(top)
    usage, around_usage = _named_usage(top, named.usage_field) or _find_usage(paths)
    around_request = _named_request(top, named.request_field) or _find_request(paths)
    logged = LoggedRequest(recorded=read_usage(usage) if usage else None)
    if logged.recorded is None and has_failed(record):
        raise NotBilled(FAILED)
    if around_request:
        logged.request = _request_in(around_request[-1].fields)
        logged.price_options = price_options_of(logged.request)
    elif logged.recorded is None:
        raise _nothing_to_bill(top)

    # LangChain keeps a reply's model, and more, beside its usage.
    holder = around_usage[-1]
    beside = [LogObject(each) for name in LANGCHAINS_DETAILS if type(each := holder.fields.get(name)) is dict]
    reply, everything = (holder, *beside), (*around_usage, *beside, *around_request)
    logged.asked = _text_in((*around_request[::-1], top), "model") or _model_elsewhere(paths)
    logged.served = _text_in(reply, "model") if logged.recorded else None
    logged.seller = _seller_in(everything, usage)
    logged.time = first_in(everything, "time")
    if logged.request and around_request[-1] is top and (logged.recorded or logged.time[0]):
        # The log has put its own fields among the request's, where they would be reported as perhaps billed.
        logged.request = {key: value for key, value in logged.request.items() if plain_name(key) in REQUEST_FIELDS}
    if logged.recorded:
        _add_what_the_reply_says(logged, logged.recorded, usage, (*reply, top))
    if is_a_row_of_totals(top, logged.asked or logged.served, bool(logged.time[0])):
        raise NotBilled("it is a row of totals")
    if batches.is_from_a_batch(record):
        logged.price_options = logged.price_options._replace(tier="batch")
        logged.api = None if logged.recorded else batches.api_of(record)
    else:
        _add_what_columns_say(logged, top)
    return logged


def _named_usage(top: LogObject, path: str | None) -> tuple[Json, ObjectPath] | None:
    if path is None or (usage := unpacked(value_at(top.fields, path))) in (MISSING, None, ""):
        return None
    holder = value_at(top.fields, path.rpartition(".")[0])
    around = (top, LogObject(holder)) if isinstance(holder, dict) else (top,)
    if isinstance(usage, dict):
        return usage, around
    beside = {key: around[-1].fields[key] for key in around[-1].roles.usage_columns if key != path.rpartition(".")[2]}
    return {key: value for key, value in beside.items() if unit_spelled(key) != "input_tokens"} | {
        "input_tokens": usage
    }, around


def _find_usage(paths: list[ObjectPath]) -> tuple[Json, ObjectPath]:
    """A usage object has more detail than columns beside it, and one in a reply has the reply's model beside it."""
    without_model = None
    for path in paths:
        holder = path[-1]
        for key in holder.roles.usage:
            if type(usage := holder.fields[key]) is dict and usage:
                if holder.roles.model:
                    return usage, path
                without_model = without_model or (usage, path)
    if without_model:
        return without_model
    for path in paths:
        if columns := (holder := path[-1]).roles.usage_columns:
            return {key: holder.fields[key] for key in columns}, path
    return {}, paths[0]


def _named_request(top: LogObject, path: str | None) -> ObjectPath:
    return (
        (top, LogObject(request)) if path and isinstance(request := unpacked(value_at(top.fields, path)), dict) else ()
    )


def _find_request(paths: list[ObjectPath]) -> ObjectPath:
    for path in paths:
        fields = path[-1].fields
        for key in path[-1].roles.prompt:
            value = fields[key]
            is_a_count = isinstance(value, int | float) or (isinstance(value, str) and NUMBER.fullmatch(value.strip()))
            # A reply of the Responses API repeats its request's instructions, but not its input.
            if value not in (None, "") and not is_a_count and fields.get("object") != "response":
                return path
    return ()


def _request_in(fields: Json) -> Json:
    if isinstance(parameters := fields.get("model_parameters"), dict):  # LiteLLM has the tools there.
        return parameters | fields
    return fields


def _nothing_to_bill(top: LogObject) -> Exception:
    if top.roles.requests and top.roles.usage_columns and not first_in((top,), "model")[0]:
        return NotBilled("it is a period with no requests")
    if top.fields.get("type") in ("human", "system", "tool"):  # LangChain's other messages.
        return NotBilled(NO_CALL)
    return InvalidLog("it has no usage and no request", remedy="name them with --usage-field or --request-field")


def _text_in(objects: ObjectPath, role: str) -> str | None:
    value = first_in(objects, role)[1]
    return value.strip() or None if isinstance(value, str) else None


def _model_elsewhere(paths: list[ObjectPath]) -> str | None:
    """A log may keep a request's model and leave out its text."""
    for path in paths[1:]:
        is_a_reply = path[-1].roles.usage
        if not is_a_reply and (model := _text_in(path[-1:], "model")):
            return model
    return None


def _add_what_the_reply_says(logged: LoggedRequest, recorded: RecordedUsage, usage: Json, reply: ObjectPath) -> None:
    """A provider may serve a request on another tier than it asked for."""
    said, own = price_options_of(usage), LogObject(usage)
    key, tier = first_in((own, *reply), "tier")
    if not key and isinstance(details := usage.get("input_token_details"), dict):  # LangChain counts by tier.
        key = tier = next((each for each in USUAL_TIERS if each in details), "")
    if said.tier or said.in_us_only or key or "speed" in usage:
        in_us_only = said.in_us_only or logged.price_options.in_us_only
        logged.price_options = logged.price_options._replace(tier=said.tier or tier_named(tier), in_us_only=in_us_only)
    if not reply[0].fields.keys().isdisjoint(tool_fees.MARKER_KEYS):
        tool_fees.add_tool_fees(recorded, reply[0].fields, logged.served or logged.asked or "")
    if "iterations" in usage:
        tool_fees.add_iterations(recorded, usage)
    counts = recorded.usage
    has_no_lifetimes = "cache_write_5m_tokens" not in counts and "cache_write_1h_tokens" not in counts
    if "cache_write_tokens" in counts and has_no_lifetimes and logged.request and caches_for_an_hour(logged.request):
        counts["cache_write_1h_tokens"] = counts["cache_write_tokens"]
    key, requests = first_in((own, reply[0]), "requests")
    if key:
        logged.requests = max(count_of(requests, key), 1)


def _add_what_columns_say(logged: LoggedRequest, row: LogObject) -> None:
    for key in row.roles.batch:
        value = str(row.fields[key]).strip().lower()
        if "batch" in key.lower() and is_true(value):
            logged.price_options = logged.price_options._replace(tier="batch")
        elif value in USUAL_TIERS:
            logged.price_options = logged.price_options._replace(tier=value)
            logged.caveat = TIER_OR_PLAN if value == "priority" else None
    if row.roles.cost:
        logged.own_cost = first_in((row,), "cost")[1]
        if not logged.price_options.tier:  # LiteLLM's table of spend has no reply.
            tier = tier_named(value_at(row.fields, "metadata.cost_breakdown.service_tier"))
            logged.price_options = logged.price_options._replace(tier=tier)
    # Anthropic's usage reports keep the requests that have the long-context rate apart.
    if "200k" in (window := str(row.fields.get("context_window"))):
        logged.is_long = window.startswith(("200k", ">"))


def _seller_in(parts: ObjectPath, usage: Json) -> str | None:
    """OpenRouter's records name the provider that it bought from."""
    record = parts[0].fields
    if "model_permaslug" in record or ("provider" in record and str(record.get("id")).startswith("gen-")):
        return "openrouter"
    return _text_in(parts, "seller") or ("vertex_ai" if usage.get("trafficType") or usage.get("traffic_type") else None)
