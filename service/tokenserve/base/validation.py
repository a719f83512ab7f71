"""Checks fields against a pydantic schema."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidatorFunctionWrapHandler

from tokenserve.base.gil import slices_of
from tokenserve.base.model_rules import quick_model
from tokenserve.base.quick_models import speed_up_attributes
from tokenserve.base.validation_errors import first_problem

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
        raise first_problem(error, fields, schema.model_fields) from None


def first_fields(given: Any) -> Any:
    """pydantic makes an error for every unknown field, and one is all that is reported."""
    return dict(islice(given.items(), MANY_FIELDS)) if isinstance(given, dict) else given


def checked_slices(items: list[Any], check: ValidatorFunctionWrapHandler) -> Iterator[list[Any]]:
    """Checks a long list a slice at a time, since pydantic holds the GIL while it works."""
    for index, portion in enumerate(slices_of(items, SLICE_ITEMS)):
        try:
            yield check(portion)
        except ValidationError as error:
            problems: list[Any] = error.errors(include_url=False)
            for problem in problems:
                problem["loc"] = (index * SLICE_ITEMS + problem["loc"][0], *problem["loc"][1:])
            raise ValidationError.from_exception_data(error.title, problems) from None
