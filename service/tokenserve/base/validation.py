"""Checks fields against a pydantic schema, and says in one plain sentence what is wrong."""

import difflib
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidatorFunctionWrapHandler

from tokenserve.base.gil import slices_of
from tokenserve.base.model_rules import quick_model
from tokenserve.base.quick_models import speed_up_attributes
from tokenserve.errors import InvalidField, excerpt

Schema = TypeVar("Schema", bound=BaseModel)

# No schema has this many.
MANY_FIELDS = 64
SLICE_ITEMS = 1 << 16


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def validated(schema: type[Schema], fields: dict[str, Any]) -> Schema:
    request: Schema = validator_for(schema)(fields)
    return request


@cache
def validator_for(schema: type[BaseModel]) -> Callable[[dict[str, Any]], Any]:
    """What makes a schema's model of its fields. The model may share its lists with them."""
    by_pydantic = partial(validated_by_pydantic, schema)
    quick = quick_model(schema, by_pydantic)
    speed_up_attributes(schema)
    return quick.make if quick else by_pydantic


def validated_by_pydantic(schema: type[Schema], fields: dict[str, Any]) -> Schema:
    try:
        if len(fields) > MANY_FIELDS and issubclass(schema, Strict):
            fields = first_fields(fields)
        # This is what model_validate calls, after microseconds of checks on its own arguments.
        request: Schema = schema.__pydantic_validator__.validate_python(fields)
        return request
    except ValidationError as error:
        raise first_problem(error, schema) from None


def first_fields(given: Any) -> Any:
    """pydantic makes an error for every unknown field, and one is all that is reported."""
    return dict(islice(given.items(), MANY_FIELDS)) if isinstance(given, dict) else given


def checked_slices(items: list[Any], check: ValidatorFunctionWrapHandler) -> Iterator[list[Any]]:
    """Checks a long list a slice at a time, since pydantic holds the GIL while it works."""
    for index, portion in enumerate(slices_of(items, SLICE_ITEMS)):
        try:
            yield check(portion)
        except ValidationError as error:
            problem: Any = error.errors(include_url=False)[0]
            problem["loc"] = (index * SLICE_ITEMS + problem["loc"][0], *problem["loc"][1:])
            raise ValidationError.from_exception_data(error.title, [problem]) from None


def unknown_field(name: str, schema: type[BaseModel]) -> InvalidField:
    nearest = difflib.get_close_matches(name, schema.model_fields, n=1)
    hint = f"did you mean {nearest[0]}?" if nearest else f"the fields are {', '.join(schema.model_fields)}"
    return InvalidField(f"there is no field {excerpt(name)}", remedy=hint, param=name)


def first_problem(error: ValidationError, schema: type[BaseModel] = Strict) -> InvalidField:
    problems = error.errors(include_url=False, include_input=False)
    # A misspelt field also makes the right one missing, and the misspelling is the more useful to hear of.
    problem = next((problem for problem in problems if problem["type"] == "extra_forbidden"), problems[0])
    param = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:64]}" for part in problem["loc"]).lstrip(".")
    if problem["type"] == "extra_forbidden":
        return unknown_field(param, schema)
    if isinstance(raised := problem.get("ctx", {}).get("error"), InvalidField):
        return raised
    if problem["type"] == "missing":
        return InvalidField(f"{param} is required", param=param)
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    reason = reason.replace("an instance of dict", "an object")
    return InvalidField(f"{param} {reason}" if param else reason, param=param or None)
