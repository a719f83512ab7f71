"""Gives a call the usage that it is priced by, where that is not simply what was recorded."""

from collections.abc import Callable
from functools import lru_cache

from tokenserve.billing.counting.apis.detection import model_of
from tokenserve.billing.counting.by_provider import RequestCount
from tokenserve.billing.counting.requests import count_request
from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.billing.logs.calls import Call
from tokenserve.billing.logs.options import BillOptions
from tokenserve.billing.logs.usage import RecordedUsage
from tokenserve.billing.models import AnyModel
from tokenserve.billing.pricing.list_prices import is_part_of
from tokenserve.billing.pricing.price_options import replies_asked
from tokenserve.errors import InvalidLog, TokenserveError

# A call's caveats.
COUNTED, ESTIMATED, INCOMPLETE = "counted", "estimated", "incomplete"
OUTPUT_ASSUMED, OUTPUT_MISSING = "output assumed", "output missing"

NOT_RECOUNTED = InvalidLog("there is no whole request that can be counted again, so the recorded counts are priced")
FAR_FROM_RECORDED = InvalidLog(
    "the new count is under half the recorded one, so the log may have only part of a request"
)


class Recounter:
    def __init__(self, models: LazyResolver, options: BillOptions, note: Callable[[TokenserveError], None]) -> None:
        self._models, self._options, self._note = models, options, note
        self._any_model = lru_cache(maxsize=1024)(self._find_any_model)

    def complete(self, call: Call, model: str) -> None:
        """Counts its request if it has no usage or is priced on another model, and assumes its output if need be."""
        if call.recorded is None:
            call.recorded = self._counted(call, model)
        elif self._options.as_model:
            call.recorded = RecordedUsage(self._moved(call, call.recorded.usage, model), call.recorded.unknown)
        usage = call.recorded.usage
        if "output_tokens" in usage or "embed" in f"{call.api}{call.asked}{call.served}{self._options.model}":
            return
        if (assumed := self._options.output_tokens) is None:
            call.caveats |= {OUTPUT_MISSING}
        else:
            usage["output_tokens"] = assumed * replies_asked(call.request or {}) * call.requests
            call.caveats |= {OUTPUT_ASSUMED} if assumed else set()

    def _counted(self, call: Call, model: str) -> RecordedUsage:
        counted = self._count(call, model)
        call.caveats |= {COUNTED} if counted.accuracy == "exact" else {COUNTED, ESTIMATED}
        for part in counted.conversation.not_counted:
            call.caveats |= {INCOMPLETE}
            self._note(InvalidLog(f"not counted: {part}"))
        return RecordedUsage({"input_tokens": counted.breakdown.total})

    def _moved(self, call: Call, usage: dict[str, int], model: str) -> dict[str, int]:
        """A recorded usage as it would be on another model, with the same output and the same share cached."""
        if self._models.resolver.identity(model).provider != "anthropic":  # Only Anthropic sells a cache by lifetime.
            usage = {unit: count for unit, count in usage.items() if not unit.endswith(("_5m_tokens", "_1h_tokens"))}
        try:
            counted = self._count(call, model) if call.request else None
        except TokenserveError as error:
            self._note(error)
            counted = None
        old, new = usage["input_tokens"], counted.breakdown.total if counted else 0
        # A field named prompt often has only a prompt's name, or its start.
        is_a_stub = new < old / 2 and "prompt" in (call.request or ())
        if counted is None or counted.conversation.not_counted or is_a_stub:
            call.caveats |= {ESTIMATED}
            self._note(NOT_RECOUNTED)
            return usage
        if counted.accuracy != "exact":
            call.caveats |= {ESTIMATED}
        if new < old / 2:
            self._note(FAR_FROM_RECORDED)
        scaled = {unit: count * new // (old or 1) for unit, count in usage.items() if is_part_of(unit, "input_tokens")}
        return usage | scaled | {"input_tokens": new}

    def _count(self, call: Call, name: str) -> RequestCount:
        if call.request is None:
            raise InvalidLog("it has no usage and no request")
        if isinstance(model := self._any_model(model_of(call.request, name)), TokenserveError):
            raise model.with_traceback(None)
        return count_request(model, call.request, self._options.api or call.api, by_part=False)

    def _find_any_model(self, name: str) -> AnyModel | TokenserveError:
        try:
            return self._models.any_model(name)
        except TokenserveError as error:
            return error
