"""Reads a line of a user's own log."""

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name, value_at
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.counting.apis.known_fields import ANTHROPIC, GEMINI, OPENAI
from tokenserve.billing.logs.calls import SHORTEST_UNIQUE_ID, Call
from tokenserve.billing.logs.formats.base import Found, Log
from tokenserve.billing.logs.formats.replies import unfinished
from tokenserve.billing.logs.own.key_roles import LogObject, ObjectPath, columns_of, first_in, first_text_in, paths_in
from tokenserve.billing.logs.own.sums import RowsOfTotals, RunningTotals, may_be_running
from tokenserve.billing.logs.own.tiers import SAID_IN_A_USAGE, TierColumns
from tokenserve.billing.logs.own.unbilled import check_billed, check_has_a_request
from tokenserve.billing.logs.own.usage_names import read_usage
from tokenserve.billing.logs.own.usage_search import check_has_no_counts, find_usage, other_calls
from tokenserve.billing.logs.values import NUMBER, count_of
from tokenserve.billing.pricing.price_options import caches_for_an_hour
from tokenserve.errors import InvalidLog

REQUEST_FIELDS = frozenset(
    map(
        plain_name,
        OPENAI["chat"] | OPENAI["responses"] | ANTHROPIC["request"] | GEMINI["request"] | {"generateContentRequest"},
    )
)
REPLY_ID_STARTS = ("chatcmpl-", "resp_", "msg_")
MOST_WATCHED_NAMES = 100


class LineReader:
    def __init__(self, log: Log) -> None:
        self._log, self._tiers = log, TierColumns(log)
        self._usage_field, self._request_field = log.options.usage_field, log.options.request_field
        last_key = plain_name((self._usage_field or "usage").rpartition(".")[2])
        self._reads_replies = last_key in ("usage", "usagemetadata")
        self.rows = RowsOfTotals()
        self.running: dict[str, RunningTotals | None] = {}  # By the name of a usage.

    def read(self, record: Json) -> list[Found]:
        top = LogObject(record)
        if top.roles.has_dots or _has_json_in_a_cell(top):
            top = LogObject(_unflattened(record, top.roles.packed))
        if top.roles.signs_of_no_charge:
            check_billed(top.fields)
        paths = paths_in(top)
        request = self._request_in(paths)
        replies: list[LogObject] = []
        if self._reads_replies and (found := self._read_replies(paths, request, replies)):
            if not _may_have_more_beside(replies[0], paths):
                return found
            return self._with_usage_outside(self._with_listed(found, paths, request, replies), paths, replies)
        if replies:
            paths = [around for around in paths if len(around) == 1 or not _is_inside(around, replies)]
        if len(paths) == 1 and not (top.roles.usage or self._usage_field):
            usage, around, name = columns_of(top), paths[0], ""
        else:
            usage, around, name = find_usage(paths, self._usage_field)
        if replies and (top in replies or not usage) and not request:
            return []
        call = Call(read_usage(usage) if usage else None)
        call.record, call.line = record, self._log.line
        if call.recorded is None:
            if (listed := self._read_lists(paths, request)) is not None:
                return listed
            check_has_a_request(top, request)
            self._add_what_the_line_says(call, paths, around, request, {})
            return [call]
        if len(around) > 1:
            call.served = first_text_in(around[-1:], "model")
        self._add_what_the_line_says(call, paths, around, request, usage if name else {})
        if identity := _reply_id_in(around[-1].fields):
            call.identity = identity
            return [call]
        self._watch_for_running_totals(call, name or around[-1].roles.usage_columns[0])
        if request:
            return [call]
        call.may_be_a_sum = call.requests == 1 and not name
        return self.rows.take(call)

    def _read_replies(self, paths: list[ObjectPath], request: ObjectPath, replies: list[LogObject]) -> list[Found]:
        """What the named formats make of the replies in the line. It adds those to `replies`."""
        found: list[Found] = []
        for around in paths:
            reply = around[-1]
            if (replies and _is_inside(around, replies)) or not (reader := self._log.reply_reader(reply.fields)):
                continue
            replies.append(reply)
            usage = first_in(around[-1:], "usage")[1]
            try:
                its = list(reader.read(reply.fields))
            except InvalidLog:
                if usage or not (request or _has_usage_outside(reply, paths)):
                    raise
                continue
            for each in its:
                if isinstance(each, Call):
                    call = each
                    call.format, call.record = reader.name, paths[0][0].fields
                    self._add_what_the_line_says(call, paths, around, request, usage if type(usage) is dict else {})
            found += its
        return found

    def _with_listed(
        self, found: list[Found], paths: list[ObjectPath], request: ObjectPath, replies: list[LogObject]
    ) -> list[Found]:
        """Beside its last reply, a line may list those that led to it. Only identities can tell them from copies."""
        skipped = [*replies, *request[1:][-1:]]
        items = _items_in([around for around in paths if not _is_inside(around, skipped)])
        if not items or self._usage_field or not all(map(_is_identified, found)):
            return found
        for item in items:
            found += filter(_is_identified, self._read_replies(_paths_from(item), request, []))
        return found

    def _with_usage_outside(self, found: list[Found], paths: list[ObjectPath], replies: list[LogObject]) -> list[Found]:
        """A line's own usage makes up for a chunk that has none. Beside a whole reply, it may be another call's."""
        outside = [around for around in paths if around[-1].roles.has_usage and not _is_inside(around, replies)]
        if not outside:
            return found
        calls = [each for each in found if isinstance(each, Call)]
        if len(calls) == 1 and calls[0].recorded == unfinished():
            usage = find_usage([paths[0], *filter(_is_nested, outside)], self._usage_field)[0]
            calls[0].recorded = read_usage(usage) or calls[0].recorded
            return found
        if self._usage_field or not calls:
            return found
        with_models = [around for around in outside if _is_nested(around) and around[-1].roles.model]
        return [*found, *other_calls(with_models, calls)]

    def _read_lists(self, paths: list[ObjectPath], request: ObjectPath) -> list[Found] | None:
        """A line with no usage of its own may keep a stream's chunks, or several replies. None if it does not."""
        found: list[Found] = []
        in_lists: list[ObjectPath] = []
        has_replies = False
        for item in _items_in(paths):
            replies: list[LogObject] = []
            inside = _paths_from(item)
            found += self._read_replies(inside, request, replies)
            has_replies |= bool(replies)
            in_lists += [around for around in inside if not _is_inside(around, replies)]
        if has_replies:
            return found
        check_has_no_counts(in_lists)
        return None

    def _request_in(self, paths: list[ObjectPath]) -> ObjectPath:
        top = paths[0][0]
        if self._request_field and isinstance(body := unpacked(value_at(top.fields, self._request_field)), dict):
            return top, LogObject(body)
        for around in paths:
            holder = around[-1]
            for key in holder.roles.prompt:
                # A reply of the Responses API repeats its request's instructions, but not its input.
                if _is_a_prompt(holder.fields[key]) and holder.fields.get("object") != "response":
                    return around
        return ()

    def _add_what_the_line_says(
        self, call: Call, paths: list[ObjectPath], around: ObjectPath, request: ObjectPath, usage: Json
    ) -> None:
        top, holder = around[0], around[-1]
        everything = around + request[1:] if request else around
        if asked := first_text_in(request[::-1] if request else around[:1], "model"):
            call.asked = asked
        elif call.asked is None and len(paths) > 1:
            call.asked = _model_elsewhere(paths)
        if call.seller is None:
            call.seller = first_text_in(everything, "seller")
        name, time = first_in(everything, "time")
        if name:
            call.time_field, call.time = name, time
        if request:
            call.request = _without_the_logs_fields(request, bool(call.recorded or name))
        if request or top.roles.batch or top.roles.tier or holder.roles.tier or not SAID_IN_A_USAGE.isdisjoint(usage):
            self._tiers.apply(call, around, usage)
        if top.roles.cost and call.own_cost is None:
            call.own_cost = first_in((top,), "cost")[1] or None
        if call.recorded is None:
            return
        if request and "cache_write_tokens" in call.recorded.usage:
            _add_the_caches_lifetime(call.recorded.usage, request[-1].fields)
        if holder.roles.requests or "requests" in usage:
            name, requests = first_in((LogObject(usage), holder), "requests")
            call.requests = max(count_of(requests, name), 1) if name else 1

    def _watch_for_running_totals(self, call: Call, name: str) -> None:
        if name not in self.running and len(self.running) < MOST_WATCHED_NAMES:
            self.running[name] = RunningTotals(name) if may_be_running(name) else None
        if running := self.running.get(name):
            running.add(call)


def _may_have_more_beside(reply: LogObject, paths: list[ObjectPath]) -> bool:
    """Most lines have no usage and no list outside their reply."""
    for around in paths:
        holder = around[-1]
        if reply not in around and (holder.roles.has_usage or list in map(type, holder.fields.values())):
            return True
    return False


def _has_json_in_a_cell(row: LogObject) -> bool:
    for key in row.roles.packed:  # noqa: SIM110  Cython cannot make a C function of one with a generator.
        if type(row.fields[key]) is str:
            return True
    return False


def _unflattened(row: Json, packed: tuple[str, ...]) -> Json:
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


def _items_in(paths: list[ObjectPath]) -> list[ObjectPath]:
    return [
        (*around, LogObject(item, key))
        for around in paths
        for key in around[-1].roles.others
        if type(items := around[-1].fields[key]) is list
        for item in items
        if type(item) is dict
    ]


def _paths_from(item: ObjectPath) -> list[ObjectPath]:
    return [item + around[1:] for around in paths_in(item[-1])]


def _is_identified(found: Found) -> bool:
    return isinstance(found, Call) and found.identity is not None


def _is_nested(around: ObjectPath) -> bool:
    return len(around) > 1


def _is_inside(around: ObjectPath, objects: list[LogObject]) -> bool:
    return not set(around).isdisjoint(objects)


def _has_usage_outside(reply: LogObject, paths: list[ObjectPath]) -> bool:
    return any(around[-1].roles.has_usage for around in paths if around[-1] is not reply)


def _is_a_prompt(value: object) -> bool:
    """A column named prompt or input may hold a count instead."""
    if isinstance(value, str):
        return bool(value) and not NUMBER.fullmatch(value.strip())
    return isinstance(value, list | dict)


def _reply_id_in(holder: Json) -> str | None:
    """Only a provider's id is sure to be of one call. A log's own may be a user's, or be shared by retries."""
    id = holder.get("response_id") or holder.get("id")
    return id if type(id) is str and id.startswith(REPLY_ID_STARTS) and len(id) >= SHORTEST_UNIQUE_ID else None


def _model_elsewhere(paths: list[ObjectPath]) -> str | None:
    """A log may keep a request's model and leave out its text."""
    for around in paths[1:]:
        holder = around[-1]
        if not holder.roles.usage and (model := first_text_in((holder,), "model")):
            return model
    return None


def _add_the_caches_lifetime(usage: dict[str, int], request: Json) -> None:
    has_lifetimes = "cache_write_5m_tokens" in usage or "cache_write_1h_tokens" in usage
    if not has_lifetimes and caches_for_an_hour(request):
        usage["cache_write_1h_tokens"] = usage["cache_write_tokens"]


def _without_the_logs_fields(request: ObjectPath, is_logged: bool) -> Json:
    """A log may put its own fields among a request's, where they would be reported as perhaps billed."""
    fields = request[-1].fields
    if len(request) > 1 or not is_logged:
        return fields
    return {key: value for key, value in fields.items() if plain_name(key) in REQUEST_FIELDS}
