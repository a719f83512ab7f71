"""The format of a line that no named format recognizes."""

from collections.abc import Iterable, Iterator

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import MISSING, plain_name, value_at
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.counting.apis.known_fields import ANTHROPIC, GEMINI, OPENAI
from tokenserve.billing.logs.calls import FAILED, SHORTEST_UNIQUE_ID, Call, NotBilled
from tokenserve.billing.logs.formats.base import Found, Log, LogFormat
from tokenserve.billing.logs.own.key_roles import LogObject, ObjectPath, first_in, paths_in, text_in
from tokenserve.billing.logs.own.sums import SO_FAR, RowsOfTotals, RunningTotals
from tokenserve.billing.logs.own.tiers import TierColumns
from tokenserve.billing.logs.own.unbilled import check_billed, has_failed
from tokenserve.billing.logs.own.usage_names import read_usage, unit_spelled
from tokenserve.billing.logs.values import NUMBER, count_of
from tokenserve.billing.pricing.price_options import caches_for_an_hour
from tokenserve.errors import InvalidLog, excerpt

REQUEST_FIELDS = frozenset(
    map(
        plain_name,
        OPENAI["chat"] | OPENAI["responses"] | ANTHROPIC["request"] | GEMINI["request"] | {"generateContentRequest"},
    )
)
REPLY_ID_STARTS = ("chatcmpl-", "resp_", "msg_")
NAME_THE_USAGE = "if that is the usage of this one call, and no total of several, name it with --usage-field"


class OwnLog(LogFormat):
    """A flat row, a request, or a record with a provider's reply or a usage object somewhere inside it.

    A reply is read by its own format, and keeps its identity. The line supplies what the reply lacks, such as its
    date. Counts of tokens anywhere else are refused by name, since they could mean anything.
    """

    name = "own"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._tiers, self._rows = TierColumns(log), RowsOfTotals()
        self._running: dict[str, RunningTotals] = {}

    def recognizes(self, record: Json) -> bool:
        """Whether it has counts of tokens, in whatever shape."""
        return any(around[-1].roles.has_usage for around in paths_in(LogObject(record)))

    def read(self, record: Json) -> Iterable[Found]:
        top = LogObject(record)
        if top.roles.has_dots or (top.roles.packed and str in map(type, map(record.get, top.roles.packed))):
            top = LogObject(_unflattened(record, top.roles.packed))
        if top.roles.signs_of_no_charge:
            check_billed(top.fields)
        paths = paths_in(top)
        request = self._request_in(paths)
        found, replies = self._read_replies(paths, request)
        if found:
            return found
        if replies:
            paths = [paths[0], *(around for around in paths[1:] if replies.isdisjoint(around))]
        usage, around, name = self._usage_in(paths)
        if replies and (top in replies or not usage) and not request:
            return ()
        if not usage:
            _check_for_unknown_counts(paths)
        call = Call(read_usage(usage) if usage else None, record=record, line=self.log.line)
        if call.recorded is None and (has_failed(top.fields) or not request):
            raise _nothing_to_bill(top)
        if call.recorded and len(around) > 1:
            call.served = text_in(around[-1:], "model")
        if call.recorded and name:
            call.identity = _reply_id_in(around[-1].fields)
        self._add_what_the_line_says(call, paths, around, request, usage if name else {})
        if call.recorded is None or call.identity:
            return (call,)
        self._watch_for_running_totals(call, name or around[-1].roles.usage_columns[0])
        if request:
            return (call,)
        call.may_be_a_sum = call.requests == 1 and not name
        return self._rows.take(call)

    def finish(self) -> Iterator[Found]:
        yield from self._rows.finish()
        for running in self._running.values():
            yield from running.finish()

    def _read_replies(self, paths: list[ObjectPath], request: ObjectPath) -> tuple[list[Found], set[LogObject]]:
        """What the named formats make of the replies in the line, and those replies."""
        found: list[Found] = []
        replies: set[LogObject] = set()
        if (named := self.log.options.usage_field) and not _leads_to_a_replys_usage(named):
            return found, replies
        for around in paths:
            reply = around[-1]
            if not replies.isdisjoint(around) or not (reader := self.log.reply_reader(reply.fields)):
                continue
            replies.add(reply)
            usage = first_in(around[-1:], "usage")[1]
            try:
                its = list(reader.read(reply.fields))
            except InvalidLog:
                if usage or not (request or any(each[-1].roles.has_usage for each in paths if each[-1] is not reply)):
                    raise
                continue  # The line has the usage elsewhere, or a request that can be counted.
            for call in its:
                if isinstance(call, Call):
                    call.format, call.record = reader.name, paths[0][0].fields
                    self._add_what_the_line_says(call, paths, around, request, usage if type(usage) is dict else {})
            found += its
        return found, replies

    def _usage_in(self, paths: list[ObjectPath]) -> tuple[Json, ObjectPath, str]:
        """The usage, the objects around it, and the name of its object, which columns do not have."""
        top = paths[0]
        if (named := self.log.options.usage_field) and (found := _named_usage(top[0], named)):
            return found
        if len(paths) == 1 and not top[0].roles.usage:
            return _columns_of(top[0]), top, ""
        usages = [
            (usage, around, key)
            for around in paths
            for key in around[-1].roles.usage
            if type(usage := around[-1].fields[key]) is dict and usage
        ]
        if usages:
            return _the_one(usages)
        # A logger may put a whole row under a key of its own.
        rows = (each for each in paths if each[-1].roles.usage_columns and (each is top or each[-1].roles.model))
        around = next(rows, top)
        return _columns_of(around[-1]), around, ""

    def _request_in(self, paths: list[ObjectPath]) -> ObjectPath:
        top = paths[0][0]
        if (named := self.log.options.request_field) and isinstance(
            body := unpacked(value_at(top.fields, named)), dict
        ):
            return top, LogObject(body)
        for around in paths:
            fields = around[-1].fields
            for key in around[-1].roles.prompt:
                value = fields[key]
                is_a_count = isinstance(value, int | float) or (type(value) is str and NUMBER.fullmatch(value.strip()))
                # A reply of the Responses API repeats its request's instructions, but not its input.
                if value not in (None, "") and not is_a_count and fields.get("object") != "response":
                    return around
        return ()

    def _add_what_the_line_says(
        self, call: Call, paths: list[ObjectPath], around: ObjectPath, request: ObjectPath, usage: Json
    ) -> None:
        top = around[0]
        everything = (*around, *request[1:]) if request else around
        call.asked = text_in((*request[::-1], top) if request else around[:1], "model") or call.asked
        if call.asked is None and len(paths) > 1:
            call.asked = _model_elsewhere(paths)
        call.seller = text_in(everything, "seller") if call.seller is None else call.seller
        name, time = first_in(everything, "time")
        if name:
            call.time_field, call.time = name, time
        if request:
            call.request = _without_the_logs_fields(request, bool(call.recorded or name))
        self._tiers.apply(call, around, usage)
        if top.roles.cost and call.own_cost is None:
            call.own_cost = first_in((top,), "cost")[1] or None
        if call.recorded is None:
            return
        if call.request and "cache_write_tokens" in (counts := call.recorded.usage):
            has_lifetimes = "cache_write_5m_tokens" in counts or "cache_write_1h_tokens" in counts
            if not has_lifetimes and caches_for_an_hour(call.request):
                counts["cache_write_1h_tokens"] = counts["cache_write_tokens"]
        if "requests" in usage or around[-1].roles.requests:
            name, requests = first_in((LogObject(usage), around[-1]), "requests")
            call.requests = max(count_of(requests, name), 1) if name else 1

    def _watch_for_running_totals(self, call: Call, name: str) -> None:
        if name not in self._running and (unit_spelled(name) == "total_tokens" or not SO_FAR.search(name)):
            return
        self._running.setdefault(name, RunningTotals(name)).add(call)


def _unflattened(row: Json, packed: Iterable[str]) -> Json:
    """A table has an object as JSON in a cell, or as columns such as usage.prompt_tokens."""
    nested: Json = {}
    for column, value in row.items():
        *outer, last = column.split(".")
        place = nested
        for key in outer:
            if not isinstance(place.get(key), dict):
                place[key] = {}
            place = place[key]
        place.setdefault(last, unpacked(value) if outer or column in packed else value)
    return nested


def _leads_to_a_replys_usage(path: str) -> bool:
    return plain_name(path.rpartition(".")[2]) in ("usage", "usagemetadata")


def _columns_of(row: LogObject) -> Json:
    fields = row.fields
    return {key: fields[key] for key in row.roles.usage_columns}


def _named_usage(top: LogObject, path: str) -> tuple[Json, ObjectPath, str] | None:
    """The path may lead to a usage object, or to the count of input tokens among other columns."""
    if (usage := unpacked(value_at(top.fields, path))) in (MISSING, None, ""):
        return None
    holder = value_at(top.fields, path.rpartition(".")[0])
    around = (top, LogObject(holder)) if isinstance(holder, dict) else (top,)
    if isinstance(usage, dict):
        return usage, around, path
    name = path.rpartition(".")[2]
    beside = {
        key: n for key, n in _columns_of(around[-1]).items() if key != name and unit_spelled(key) != "input_tokens"
    }
    return beside | {"input_tokens": usage}, around, path


def _the_one(usages: list[tuple[Json, ObjectPath, str]]) -> tuple[Json, ObjectPath, str]:
    """A line may repeat its usage. The one with a model beside it is a reply's, and has the most detail."""
    if len(usages) > 1:
        recorded = filter(None, (read_usage(usage) for usage, _, _ in usages))
        if len({(each.usage["input_tokens"], each.usage.get("output_tokens", 0)) for each in recorded}) > 1:
            names = " and ".join(excerpt(_path_to(around, key)) for _, around, key in usages[:2])
            raise InvalidLog(f"it has different usages in {names}", remedy="name this one call's with --usage-field")
    return next((each for each in usages if each[1][-1].roles.model), usages[0])


def _path_to(around: ObjectPath, *last: str) -> str:
    return ".".join([*(each.key for each in around[1:]), *last])


def _reply_id_in(holder: Json) -> str | None:
    """Only a provider's id is sure to be of one call. A log's own may be a user's, or be shared by retries."""
    id = holder.get("id")
    return id if type(id) is str and id.startswith(REPLY_ID_STARTS) and len(id) >= SHORTEST_UNIQUE_ID else None


def _model_elsewhere(paths: list[ObjectPath]) -> str | None:
    """A log may keep a request's model and leave out its text."""
    outside_replies = (around[-1] for around in paths[1:] if not around[-1].roles.usage)
    return text_in(tuple(outside_replies), "model")


def _without_the_logs_fields(request: ObjectPath, is_logged: bool) -> Json:
    """A log may put its own fields among a request's, where they would be reported as perhaps billed."""
    fields = request[-1].fields
    if len(request) > 1 or not is_logged:
        return fields
    return {key: value for key, value in fields.items() if plain_name(key) in REQUEST_FIELDS}


def _check_for_unknown_counts(paths: list[ObjectPath]) -> None:
    for around in paths:
        if len(around) > 1 and around[-1].roles.usage_columns:
            cause = f"it has counts of tokens in {excerpt(_path_to(around))}, which no log format describes"
            raise InvalidLog(cause, remedy=NAME_THE_USAGE)


def _nothing_to_bill(top: LogObject) -> Exception:
    if has_failed(top.fields):
        return NotBilled(FAILED)
    if top.roles.requests and top.roles.usage_columns and not first_in((top,), "model")[0]:
        return NotBilled("it is a period with no requests")
    return InvalidLog("it has no usage and no request", remedy="name them with --usage-field or --request-field")
