"""Says in one plain sentence what pydantic found wrong."""

import difflib
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tokenserve.errors import InvalidField, excerpt

# The keys and indexes that lead to a value.
Place = tuple[str | int, ...]


def first_problem(error: ValidationError, given: dict[str, Any], field_names: Collection[str] = ()) -> InvalidField:
    problems = error.errors(include_url=False)
    # A misspelt field also makes the right one missing, and the misspelling is the more useful to hear of.
    if unknown := next((problem for problem in problems if problem["type"] == "extra_forbidden"), None):
        return unknown_field(_as_param(_place_of(unknown, given)), field_names)
    place, found = _furthest(problems, given)
    param = _as_param(place)
    if isinstance(raised := found[0].get("ctx", {}).get("error"), InvalidField):
        return raised
    if found[0]["type"] == "missing":
        return InvalidField(f"{param} is required", param=param)
    reason = " or ".join(dict.fromkeys(map(_reason, found))).replace(" or should be ", " or ")
    return InvalidField(f"{param} {reason}" if param else reason, param=param or None)


def unknown_field(name: str, field_names: Collection[str]) -> InvalidField:
    nearest = difflib.get_close_matches(name, field_names, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"the fields are {', '.join(field_names)}"
    return InvalidField(f"there is no field {excerpt(name)}", remedy=hint, param=name)


def _furthest(problems: list[ErrorDetails], given: dict[str, Any]) -> tuple[Place, list[ErrorDetails]]:
    """The first wrong value, and its problems.

    Each choice of a union has a problem of its own, and the choice that read furthest is the one that was meant.
    For `[[1], [2, "x"]]`, a list of ids fails at [0], and a list of such lists at [1][1].
    """
    location, place = problems[0]["loc"], _place_of(problems[0], given)
    if place == location:
        return place, problems[:1]
    depth = next(at for at in range(len(location)) if location[: at + 1] != place[: at + 1])
    choices = [(_place_of(each, given), each) for each in problems if each["loc"][:depth] == location[:depth]]
    place = max((at for at, _ in choices), key=lambda at: [part if isinstance(part, int) else 0 for part in at])
    return place, [problem for at, problem in choices if at == place]


def _place_of(problem: ErrorDetails, given: dict[str, Any]) -> Place:
    """A problem's location without pydantic's names for the choices of unions, such as `str` and `list[int]`."""
    if not problem["loc"]:
        return ()
    field, *inside = problem["loc"]
    place, value = [field], given.get(str(field))
    missing = [inside.pop()] if inside and problem["type"] == "missing" else []
    for part in inside:
        if isinstance(part, int):
            place.append(part)
            value = value[part] if isinstance(value, list) else None
        elif isinstance(value, dict) and part in value and value is not problem["input"]:
            place.append(part)
            value = value[part]
    return (*place, *missing)


def _as_param(place: Place) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part[:64]}" for part in place).lstrip(".")


def _reason(problem: ErrorDetails) -> str:
    if problem["type"] in ("dict_type", "model_type"):
        return "should be an object"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return reason.replace("an instance of dict", "an object")
