"""Anthropic's usage reports, the CSV files that its console exports, and its report on Claude Code."""

from collections.abc import Iterator

from tokenserve.base.fields import Json, object_in
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import Call, Note
from tokenserve.billing.logs.formats.base import Found
from tokenserve.billing.logs.formats.usage_reports import (
    COST_REPORT,
    Cells,
    UsageReport,
    first_row,
    is_wrapped,
    rows_under,
)
from tokenserve.billing.logs.usage import UsageFields
from tokenserve.billing.logs.values import dollars_in
from tokenserve.billing.pricing.price_options import PriceOptions, tier_named
from tokenserve.errors import InvalidLog

GROUPING = (
    "ending_at", "api_key_id", "workspace_id", "account_id", "service_account_id", "api_key", "workspace", "actor",
    "service_tier", "usage_type", "context_window", "inference_geo", "speed", "product", "rbac_group_id",
    "slack_channel_id", "claude_tag_category", "claude_tag_user_id",
)  # fmt: skip
WRITTEN = "input_tokens cache_write_tokens"
USAGE = UsageFields(
    {
        "uncached_input_tokens": "input_tokens",
        "cache_creation.ephemeral_5m_input_tokens": f"{WRITTEN} cache_write_5m_tokens",
        "cache_creation.ephemeral_1h_input_tokens": f"{WRITTEN} cache_write_1h_tokens",
        "cache_read_input_tokens": "input_tokens cache_read_tokens",
        "output_tokens": "output_tokens",
        "total_tokens": "total_tokens",
        "server_tool_use.web_search_requests": "web_searches",
        # The console's names.
        "usage_input_tokens_no_cache": "input_tokens",
        "usage_input_tokens_cache_write_5m": f"{WRITTEN} cache_write_5m_tokens",
        "usage_input_tokens_cache_write_1h": f"{WRITTEN} cache_write_1h_tokens",
        "usage_input_tokens_cache_read": "input_tokens cache_read_tokens",
        "usage_output_tokens": "output_tokens",
        "web_search_count": "web_searches",
    },
    free=(*GROUPING, "*_at", "*_id", "actor.*", "usage_date_utc", "model*", "requests", "next_page"),
)
CLAUDE_CODE_USAGE = UsageFields(
    {
        "input": "input_tokens",
        "cache_creation": WRITTEN,
        "cache_read": "input_tokens cache_read_tokens",
        "output": "output_tokens",
    }
)
GROUPS_OVERLAP = InvalidLog(
    "the report is grouped by rbac_group_id, which repeats users' usage in each of their groups",
    remedy="for a total, export it without that grouping",
)


class AnthropicUsage(UsageReport):
    """A row is one result of a bucket, a user's row, or a row of the export. An API key's id is an owner's.

    The export has only names, which two keys may share. Only context_window says that a row's requests are long.
    Written from the BetaAnalyticsUsage types in anthropic 2.25, the Admin API's reference, and exports of 2025 and 2026
    in public repositories.
    """

    name = "anthropic-usage"
    markers = (
        "data", "starting_at results", "starting_at uncached_input_tokens", "usage_input_tokens_no_cache",
        "usage_date_utc token_type",
    )  # fmt: skip

    def recognizes(self, record: Json) -> bool:
        if not is_wrapped(record):
            return True
        keys = first_row(record).keys()
        return keys >= {"starting_at", "results"} or (
            "actor" in keys and not keys.isdisjoint(("uncached_input_tokens", "list_amount"))
        )

    def read_row(self, row: Json, cells: Cells) -> Iterator[Found]:
        if cells.get("uncached_input_tokens", "usage_input_tokens_no_cache") is None:
            if cells.get("amount", "cost_usd") is not None:
                raise InvalidLog(COST_REPORT, remedy="export the usage instead")
            raise InvalidLog("it has no uncached_input_tokens or usage_input_tokens_no_cache")
        nested = {key: unpacked(row[key]) for key in ("cache_creation", "server_tool_use") if key in row}
        recorded = USAGE.read(row | nested)
        if recorded is None or not (any(recorded.usage.values()) or recorded.unknown):
            return
        recorded.usage.setdefault("output_tokens", 0)
        tier = tier_named(cells.get("speed")) or tier_named(cells.get("service_tier", "usage_type"))
        call = Call(
            recorded,
            self.model_in(cells, "model", "model_version"),
            time=cells.get("starting_at", "usage_date_utc"),
            time_field="starting_at" if "starting_at" in row else "usage_date_utc",
            price_options=PriceOptions(tier, cells.text("inference_geo").lower() == "us"),
            requests=cells.count("requests") or 1,
            is_long=cells.text("context_window").lower().startswith(("200k", ">")),
            record=row,
        )
        if cells.get("rbac_group_id"):
            yield Note(GROUPS_OVERLAP, is_fault=True)
        yield self.keyed(call, map(cells.text, GROUPING), has_an_owner=bool(cells.text("api_key_id")))


class ClaudeCodeAnalytics(UsageReport):
    """A row is one model's part of one actor's day. Written from ClaudeCodeUsageReport in the API's reference."""

    name = "claude-code-analytics"
    markers = ("data", "actor model_breakdown")

    def recognizes(self, record: Json) -> bool:
        return first_row(record).keys() >= {"actor", "model_breakdown"}

    def rows_in(self, record: Json) -> list[Json]:
        return [row for day in rows_under("data", record) for row in rows_under("model_breakdown", day)]

    def read_row(self, row: Json, cells: Cells) -> Iterator[Found]:
        if (recorded := CLAUDE_CODE_USAGE.read(object_in(row.get("tokens")))) is None:
            raise InvalidLog("a model's part of it has no tokens")
        cost = object_in(row.get("estimated_cost"))
        cents = dollars_in(cost.get("amount")) if str(cost.get("currency")).upper() == "USD" else None
        call = Call(
            recorded,
            self.model_in(cells, "model"),
            time=cells.get("date"),
            time_field="date",
            is_long=False,
            own_cost=cents and cents / 100,
            record=row,
        )
        keys = ("organization_id", "actor", "customer_type", "subscription_type", "terminal_type")
        yield self.keyed(call, map(cells.text, keys))
