"""Finds the parts of a record by their names, wherever its writer has put them."""

from functools import lru_cache
from typing import Any, NamedTuple

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name
from tokenserve.billing.logs.own.usage_names import is_usage_column, unit_spelled

# For each role, the names that it has, the surest first. They are as `plain_name` gives them.
NAMES = {
    "usage": "usage usagemetadata tokenusage",
    "model": "model modelname modelid modelversion llmmodel deployment engine",
    "seller": "customllmprovider provider modelprovider providername",
    "time": "timestamp starttime datetime date usagedate dateutc createdat "
    "created createtime day time ts requesttime requestedat eventtime loggedat timestamputc timeutc",
    "tier": "servicetier traffictype",
    "batch": "isbatch batch tier",
    "requests": "requests nummodelrequests numrequests nrequests requestcount successfulrequests apirequests "
    "totalrequests calls numcalls ncalls callcount apicalls",
    "cost": "cost costusd totalcost totalcostusd spend",
    "signs_of_no_charge": "cachehit firstpricedate findings",
    "prompt": "messages contents generatecontentrequest input instructions prompt",
    # A table, and some logs, have these as JSON in a string.
    "packed": "usage usagemetadata request requestbody response responsebody body result params metadata attributes "
    "messages contents tools modelparameters responsemetadata candidates output",
}
# What people and models wrote is in these, and may look like anything.
CONTENT = {"messages", "contents", "input", "tools", "choices", "content", "arguments", "args", "toolcalls"}
MOST_OBJECTS = 64
MOST_REMEMBERED_KEYS = 300


class KeyRoles(NamedTuple):
    """Which of an object's keys have each role."""

    usage: tuple[str, ...]
    model: tuple[str, ...]
    seller: tuple[str, ...]
    time: tuple[str, ...]
    tier: tuple[str, ...]
    batch: tuple[str, ...]
    requests: tuple[str, ...]
    cost: tuple[str, ...]
    signs_of_no_charge: tuple[str, ...]
    prompt: tuple[str, ...]
    packed: tuple[str, ...]
    usage_columns: tuple[str, ...]
    others: tuple[str, ...]  # These may hold objects that are worth a look.
    has_dots: bool

    @property
    def has_usage(self) -> bool:
        return bool(self.usage or self.usage_columns)


class LogObject:
    """A record, or an object inside one, with the roles of its keys."""

    __slots__ = ("fields", "key", "roles")

    def __init__(self, fields: Json, key: str = "") -> None:
        keys = tuple(fields)
        self.fields, self.key = fields, key
        self.roles = _remembered_roles_of(keys) if len(keys) <= MOST_REMEMBERED_KEYS else _roles_of(keys)


ObjectPath = tuple[LogObject, ...]  # A record, and each object on the way to one inside it.


def _roles_of(keys: tuple[str, ...]) -> KeyRoles:
    by_name = {plain_name(key): key for key in reversed(keys)}
    roles = {role: tuple(by_name[name] for name in names.split() if name in by_name) for role, names in NAMES.items()}
    columns = tuple(filter(is_usage_column, keys))
    columns = columns if any(map(unit_spelled, columns)) else ()
    taken = {*columns, *roles["usage"]}
    others = tuple(key for key in keys if plain_name(key) not in CONTENT and key not in taken)
    return KeyRoles(**roles, usage_columns=columns, others=others, has_dots=any("." in key for key in keys))


_remembered_roles_of = lru_cache(maxsize=512)(_roles_of)


def header_score(cells: list[str]) -> int:
    """How many of a row's cells name something that a bill needs."""
    names = [name for cell in cells for name in {cell, cell.rpartition(".")[2]} if len(name) < 100]
    roles = _roles_of(tuple(names))
    return len({*roles.usage, *roles.model, *roles.packed, *roles.prompt, *roles.usage_columns})


def paths_in(record: LogObject) -> list[ObjectPath]:
    """The record and the objects inside it, the outer ones first."""
    paths: list[ObjectPath] = [(record,)]
    for path in paths:
        fields = path[-1].fields
        for key in path[-1].roles.others:
            if type(value := fields[key]) is dict and value and len(paths) < MOST_OBJECTS:
                paths.append((*path, LogObject(value, key)))
    return paths


def first_in(parts: ObjectPath, role: str) -> tuple[str, Any]:
    """The first key with this role that has a value, and that value. Both are empty if there is none."""
    for part in parts:
        for key in getattr(part.roles, role):
            if (value := part.fields[key]) is not None and value != "":
                return key, value
    return "", None


def text_in(parts: ObjectPath, role: str) -> str | None:
    value = first_in(parts, role)[1]
    return value.strip() or None if isinstance(value, str) else None
