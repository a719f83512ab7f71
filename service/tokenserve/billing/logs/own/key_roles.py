"""Finds the parts of a record by their names, wherever its writer has put them."""

from functools import lru_cache
from typing import Any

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


class KeyRoles:
    """Which of an object's keys have each role."""

    def __init__(self, keys: tuple[str, ...]) -> None:
        by_name = {plain_name(key): key for key in reversed(keys)}
        self.by_role = roles = {
            role: tuple([by_name[name] for name in names.split() if name in by_name]) for role, names in NAMES.items()
        }
        self.usage, self.model, self.prompt = roles["usage"], roles["model"], roles["prompt"]
        self.tier, self.batch, self.requests = roles["tier"], roles["batch"], roles["requests"]
        self.cost, self.packed, self.signs_of_no_charge = roles["cost"], roles["packed"], roles["signs_of_no_charge"]
        columns = tuple(filter(is_usage_column, keys))
        self.usage_columns = columns if any(map(unit_spelled, columns)) else ()
        self.has_usage, self.has_dots = bool(self.usage or self.usage_columns), "." in "".join(keys)
        taken = {*self.usage_columns, *self.usage}
        # These may hold objects that are worth a look.
        self.others = tuple([key for key in keys if plain_name(key) not in CONTENT and key not in taken])


class LogObject:
    """A record, or an object inside one, with the roles of its keys."""

    def __init__(self, fields: Json, key: str = "") -> None:
        keys = tuple(fields)
        self.fields, self.key = fields, key
        self.roles = _remembered_roles_of(keys) if len(keys) <= MOST_REMEMBERED_KEYS else KeyRoles(keys)


ObjectPath = tuple[LogObject, ...]  # A record, and each object on the way to one inside it.


_remembered_roles_of = lru_cache(maxsize=512)(KeyRoles)


def header_score(cells: list[str]) -> int:
    """How many of a row's cells name something that a bill needs."""
    names = [name for cell in cells for name in {cell, cell.rpartition(".")[2]} if len(name) < 100]
    roles = KeyRoles(tuple(names))
    return len({*roles.usage, *roles.model, *roles.packed, *roles.prompt, *roles.usage_columns})


def paths_in(record: LogObject) -> list[ObjectPath]:
    """The record and the objects inside it, the outer ones first."""
    paths: list[ObjectPath] = [(record,)]
    for path in paths:
        holder = path[-1]
        for key in holder.roles.others:
            if type(value := holder.fields[key]) is dict and value and len(paths) < MOST_OBJECTS:
                paths.append((*path, LogObject(value, key)))
    return paths


def columns_of(row: LogObject) -> Json:
    return {key: row.fields[key] for key in row.roles.usage_columns}


def first_in(parts: ObjectPath, role: str) -> tuple[str, Any]:
    """The first key with this role that has a value, and that value. Both are empty if there is none."""
    for part in parts:
        for key in part.roles.by_role[role]:
            if (value := part.fields[key]) is not None and value != "":
                return key, value
    return "", None


def first_text_in(parts: ObjectPath, role: str) -> str | None:
    value = first_in(parts, role)[1]
    return value.strip() or None if isinstance(value, str) else None
