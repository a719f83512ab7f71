"""Finds the usage in a line that has no reply, and says why if it has none."""

from collections.abc import Iterator

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import MISSING, value_at
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.calls import Call, Note
from tokenserve.billing.logs.own.key_roles import LogObject, ObjectPath, columns_of, first_in
from tokenserve.billing.logs.own.usage_names import read_usage, unit_spelled
from tokenserve.errors import InvalidLog, excerpt

NAME_THE_USAGE = "if that is the usage of this one call, and no total of several, name it with --usage-field"
A_LINE_EACH = "write each call on a line of its own"
WHICH_USAGE = f"if the line is one call, name its usage with --usage-field; otherwise {A_LINE_EACH}"

# A usage, the objects around it, and the name of its object, which columns do not have.
FoundUsage = tuple[Json, ObjectPath, str]


def find_usage(paths: list[ObjectPath], named: str | None) -> FoundUsage:
    """It is empty if the line has no counts of tokens."""
    top = paths[0]
    if named and (found := _named_usage(top[0], named)):
        return found
    usages = [
        (usage, around, key)
        for around in paths
        for key in around[-1].roles.usage
        if type(usage := around[-1].fields[key]) is dict and usage
    ]
    if usages:
        return _the_one(usages)
    with_counts = [around for around in paths if around[-1].roles.usage_columns]
    # A logger may put a whole row under a key of its own.
    if rows := [(columns_of(each[-1]), each, "") for each in with_counts if each is top or each[-1].roles.model]:
        _check_are_alike(rows)
        return rows[0]
    if with_counts:
        cause = f"it has counts of tokens in {excerpt(_path_to(with_counts[0]))}, which no log format describes"
        raise InvalidLog(cause, remedy=NAME_THE_USAGE)
    return {}, top, ""


def _named_usage(top: LogObject, path: str) -> FoundUsage | None:
    """The path may lead to a usage object, or to the count of input tokens among other columns."""
    if (usage := unpacked(value_at(top.fields, path))) in (MISSING, None, ""):
        return None
    holder = value_at(top.fields, path.rpartition(".")[0])
    around = (top, LogObject(holder)) if isinstance(holder, dict) else (top,)
    if isinstance(usage, dict):
        return usage, around, path
    name = path.rpartition(".")[2]
    beside = {
        key: n for key, n in columns_of(around[-1]).items() if key != name and unit_spelled(key) != "input_tokens"
    }
    return beside | {"input_tokens": usage}, around, path


def _the_one(usages: list[FoundUsage]) -> FoundUsage:
    """A line may repeat its usage. The one with a model beside it is a reply's, and has the most detail."""
    _check_are_alike(usages)
    return next((each for each in usages if each[1][-1].roles.model), usages[0])


def _check_are_alike(usages: list[FoundUsage]) -> None:
    if len(usages) > 1:
        recorded = filter(None, (read_usage(usage) for usage, _, _ in usages))
        if len({(each.usage["input_tokens"], each.usage.get("output_tokens", 0)) for each in recorded}) > 1:
            names = " and ".join(
                excerpt(_path_to(around, key) or next(iter(usage))) for usage, around, key in usages[:2]
            )
            raise InvalidLog(f"it has different usages in {names}", remedy=WHICH_USAGE)


def check_has_no_counts(in_lists: list[ObjectPath]) -> None:
    """For the objects in a line's lists, which may be its calls, or the totals so far of one."""
    for around in in_lists:
        holder = around[-1]
        if holder.roles.usage_columns or any(type(holder.fields[key]) is dict for key in holder.roles.usage):
            cause = f"it has counts of tokens in {excerpt(_path_to(around))}, in a list that no log format describes"
            raise InvalidLog(cause, remedy=A_LINE_EACH)


def other_calls(outside: list[ObjectPath], calls: list[Call]) -> Iterator[Note]:
    """Beside a reply, an object with a model and a usage is a copy of it or another call.

    The output tells which, since copies differ in whether their input has the cached tokens.
    """
    outputs = {call.recorded.usage.get("output_tokens", 0) for call in calls if call.recorded}
    for around in outside:
        if type(usage := first_in(around[-1:], "usage")[1]) is dict and (recorded := read_usage(usage)):
            output = recorded.usage.get("output_tokens", 0)
            if output and output not in outputs:
                cause = f"the cost leaves out the usage in {excerpt(_path_to(around))}, which is not the reply's"
                yield Note(InvalidLog(cause, remedy=A_LINE_EACH), is_fault=True)


def _path_to(around: ObjectPath, *last: str) -> str:
    return ".".join(filter(None, [*(each.key for each in around[1:]), *last]))
