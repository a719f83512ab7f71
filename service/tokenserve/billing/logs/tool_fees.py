"""What a reply shows to be billed outside its usage: searches, and other work that the provider did for it."""

from tokenserve.base.fields import Json, objects_in
from tokenserve.base.records.fields import MISSING, value_at
from tokenserve.billing.counting.providers.gemini import version_of
from tokenserve.billing.logs.old_usage import RecordedUsage, read_usage

MARKER_KEYS = ("output", "content", "candidates", "tool_usage")
UNPRICED_CALLS = ("code_interpreter_call", "image_generation_call")


def add_tool_fees(recorded: RecordedUsage, reply: Json, model: str) -> None:
    items = objects_in(reply.get("output") or reply.get("content"))  # LangChain has them in its message.
    kinds = [item.get("type") for item in items]
    searches = _openais_searches(reply, items) or _geminis_searches(reply, model)
    for unit, count in (("web_searches", searches), ("storage_searches", kinds.count("file_search_call"))):
        if count:
            recorded.usage.setdefault(unit, count)
    recorded.unknown.extend(kind for kind in UNPRICED_CALLS if kind in kinds)


def add_iterations(recorded: RecordedUsage, usage: Json) -> None:
    """Anthropic's totals leave out compaction, which has the model's own price, and the work of an advisor model."""
    for iteration in objects_in(usage.get("iterations")):
        if iteration.get("type") == "advisor_message":
            recorded.unknown.append("an advisor model's tokens")
        elif iteration.get("type") == "compaction" and (more := read_usage(iteration)):
            for unit, count in more.usage.items():
                recorded.usage[unit] = recorded.usage.get(unit, 0) + count


def _openais_searches(reply: Json, items: list[Json]) -> int:
    if type(billed := value_at(reply.get("tool_usage"), "web_search.num_requests")) is int:
        return max(billed, 0)
    # Opening a page and looking through it are free.
    calls = [item for item in items if item.get("type") == "web_search_call"]
    return sum(value_at(call, "action.type") in ("search", MISSING) for call in calls)


def _geminis_searches(reply: Json, model: str) -> int:
    """Before version 3, a prompt is billed once however many searches it leads to."""
    lists = [value_at(each, "groundingMetadata.webSearchQueries") for each in objects_in(reply.get("candidates"))]
    queries = sum(len(each) for each in lists if isinstance(each, list))
    return queries if version_of(model) >= 3 else min(queries, 1)
