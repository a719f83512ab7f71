"""Checks fields against a pydantic schema, and says in one plain sentence what is wrong."""

import difflib
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from tokenserve.errors import InvalidField, excerpt

Schema = TypeVar("Schema", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def validated(schema: type[Schema], fields: dict[str, Any]) -> Schema:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise _invalid_field(error, schema) from None


def _invalid_field(error: ValidationError, schema: type[BaseModel]) -> InvalidField:
    problems = error.errors(include_url=False, include_input=False)
    # A misspelt field also makes the right one missing, and the misspelling is the more useful to hear of.
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:64]}" for part in problem["loc"]).lstrip(".")
    if problem["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(param, schema.model_fields, n=1)
        hint = f"did you mean {nearest[0]}?" if nearest else f"the fields are {', '.join(schema.model_fields)}"
        return InvalidField(f"there is no field {excerpt(param)}", remedy=hint, param=param)
    if isinstance(raised := problem.get("ctx", {}).get("error"), InvalidField):
        return raised
    if problem["type"] == "missing":
        return InvalidField(f"{param} is required", param=param)
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return InvalidField(f"{param} {reason}" if param else reason, param=param or None)
