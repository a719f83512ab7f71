"""Finds the usage in a line that has no reply, and says why if it has none."""

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import MISSING, value_at
from tokenserve.base.records.json_values import unpacked
from tokenserve.billing.logs.own.key_roles import LogObject, ObjectPath, columns_of
from tokenserve.billing.logs.own.usage_names import read_usage, unit_spelled
from tokenserve.errors import InvalidLog, excerpt

NAME_THE_USAGE = "if that is the usage of this one call, and no total of several, name it with --usage-field"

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
    for around in with_counts:
        if around is top or around[-1].roles.model:  # A logger may put a whole row under a key of its own.
            return columns_of(around[-1]), around, ""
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
    if len(usages) > 1:
        recorded = filter(None, (read_usage(usage) for usage, _, _ in usages))
        if len({(each.usage["input_tokens"], each.usage.get("output_tokens", 0)) for each in recorded}) > 1:
            names = " and ".join(excerpt(_path_to(around, key)) for _, around, key in usages[:2])
            raise InvalidLog(f"it has different usages in {names}", remedy="name this one call's with --usage-field")
    return next((each for each in usages if each[1][-1].roles.model), usages[0])


def _path_to(around: ObjectPath, *last: str) -> str:
    return ".".join([*(each.key for each in around[1:]), *last])
