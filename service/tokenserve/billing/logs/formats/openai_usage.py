"""OpenAI's usage API, and the CSV files that its dashboard exports."""

from collections.abc import Iterator

from tokenserve.base.fields import Json
from tokenserve.billing.logs.calls import Call
from tokenserve.billing.logs.formats.base import Found
from tokenserve.billing.logs.formats.usage_reports import COST_REPORT, Cells, UsageReport, first_row, is_wrapped
from tokenserve.billing.logs.usage import UsageFields, flattened, is_some_number
from tokenserve.billing.logs.values import is_true
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.errors import InvalidLog

GROUPING = ("end_time", "project_id", "user_id", "api_key_id", "service_tier", "api_source", "completion_window")
COUNTS = {
    "input_tokens": "input_tokens",
    "output_tokens": "output_tokens",
    "input_cached_tokens": "cache_read_tokens",
    "input_cache_write_tokens": "cache_write_tokens",
    # The input of each kind leaves out what was cached.
    "input_audio_tokens": "input_audio_tokens",
    "input_cached_audio_tokens": "input_audio_tokens cache_audio_read_tokens",
    "input_image_tokens": "input_image_tokens",
    "input_cached_image_tokens": "input_image_tokens cache_image_read_tokens",
    "output_audio_tokens": "output_audio_tokens",
    "output_image_tokens": "output_image_tokens",
    "characters": "input_characters",
    "seconds": "audio_seconds",
    "num_requests": "web_searches",
}
# The price list has no rate for input_cache_write_12h_tokens or for a completion_window, so those stay unknown.
FREE = (
    "*_text_tokens", "input_uncached_tokens", "input_cache_write_30m_tokens", "num_model_requests", "start_time*",
    "end_time*", "*_id", "*_name", "*_email", "model", "batch", "next_page",
)  # fmt: skip
USAGE = UsageFields(COUNTS, free=FREE)
# Before the reports had input_uncached_tokens, their input_tokens and output_tokens were only the text.
OLDER_USAGE = UsageFields(
    COUNTS | {f"{side}_audio_tokens": f"{side}_tokens {side}_audio_tokens" for side in ("input", "output")}, free=FREE
)
UNPRICED = {"images": "images", "usage_bytes": "vector stores", "num_sessions": "code interpreter sessions"}


class OpenAIUsage(UsageReport):
    """A row is one result of a bucket. A bucket with no use is no call. An API key's id is an owner's.

    Written from UsageCompletionsResponse in openai 3.76, from the older descriptions in OpenAI's OpenAPI document, and
    from the headers of exports in public repositories.
    """

    name = "openai-usage"
    markers = ("object data", "start_time end_time results", "start_time_iso end_time_iso", "num_model_requests")

    def recognizes(self, record: Json) -> bool:
        return not is_wrapped(record) or first_row(record).get("object") == "bucket" or record.get("object") == "page"

    def read_row(self, row: Json, cells: Cells) -> Iterator[Found]:
        if cells.get("amount", "amount_value") is not None:
            raise InvalidLog(COST_REPORT, remedy="export the usage instead")
        for field, kind in UNPRICED.items():
            if is_some_number(cells.get(field)):
                raise InvalidLog(f"it is a report of {kind}, which the price list has no price for")
        requests, searches = cells.count("num_model_requests"), cells.count("num_requests")
        if searches and cells.get("num_model_requests") is None:
            raise InvalidLog("it is a report of file searches, which names no model to price them by")
        values = flattened(row)
        if cells.get("input_tokens") is None and cells.get("characters", "seconds", "num_requests") is not None:
            values["input_tokens"] = 0
        recorded = (OLDER_USAGE if cells.get("input_uncached_tokens") is None else USAGE).read_flat(values)
        if recorded is None and requests:
            raise InvalidLog("it has requests, but no count of tokens")
        if recorded is None or not (any(recorded.usage.values()) or recorded.unknown):
            return
        usage = recorded.usage
        usage.setdefault("output_tokens", 0)
        for kind in ("audio", "image"):
            if "cache_read_tokens" in usage and f"input_{kind}_tokens" in usage:
                usage.setdefault(f"cache_{kind}_read_tokens", 0)
        is_batch = is_true(cells.get("batch"))
        call = Call(
            recorded,
            self.model_in(cells, "model"),
            time=cells.get("start_time", "start_time_iso"),
            time_field="start_time",
            price_options=PriceOptions("batch" if is_batch else tier_named(cells.get("service_tier"))),
            requests=1 if searches else requests or 1,  # The requests that searched are in the report of completions.
            is_long=None if requests else False,
            record=row,
        )
        keys = (*map(cells.text, GROUPING), cells.text("context_level"), str(is_batch), str(bool(searches)))
        yield self.keyed(call, keys, has_an_owner=bool(cells.text("api_key_id")))
