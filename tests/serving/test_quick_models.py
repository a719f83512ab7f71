"""A request that is made without pydantic is the one that pydantic would have made."""

from typing import Annotated

import pytest
import tokenserve.serving.app  # noqa: F401 (it defines every route's schema)
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PrivateAttr
from tokenserve.base.model_rules import quick_model
from tokenserve.base.validation import validated, validated_by_pydantic
from tokenserve.errors import InvalidField
from tokenserve.serving.http.dialects.vllm import TokenizePrompt
from tokenserve.serving.http.dialects.vllm_requests import RenderChat, RenderCompletion
from tokenserve.serving.operations.context import Request
from tokenserve.serving.operations.requests import CountRequest, EncodeRequest

CHAT = [{"role": "user", "content": "Hi"}]
VALUES = [
    *(None, True, False, 0, 1, -1, -2, 2**31 - 1, 2**31, 2**70, 1.0, 0.5, float("inf")),
    *("", "a", "1", "true", "\ud800", "left", "char", "auto", "none", "longest"),
    *([], ["a"], ["a", 1], [1], [[1]], [["a"]], [None], ["a"] * 257, ["a"] * 1025, CHAT, [*CHAT, "a"], {}, {"seed": 1}),
]
USUAL = {"text": "a", "texts": ["a"], "prompt": "a", "messages": CHAT, "input": "a", "max_tokens": 1, "pieces": ["a"]}


def descendants(kind):
    return {each for child in kind.__subclasses__() for each in (child, *descendants(child))}


SCHEMAS = sorted((each for each in descendants(Request) if issubclass(each, BaseModel)), key=repr)


def outcome(validate, schema, fields):
    try:
        made = validate(schema, fields)
    except InvalidField as error:
        return str(error), error.param
    return type(made), repr(made.__getstate__() | {"__pydantic_fields_set__": sorted(made.model_fields_set)})


def check(schema, fields):
    assert outcome(validated, schema, fields) == outcome(validated_by_pydantic, schema, fields)


def least_for(schema):
    needed = {name for name, field in schema.model_fields.items() if field.is_required()}
    return {name: USUAL.get(name, "a") for name in needed or {"text", "texts"} & schema.model_fields.keys()}


def test_each_value_in_each_field_of_each_schema():
    assert {CountRequest, RenderChat} < set(SCHEMAS)
    for schema in SCHEMAS:
        check(schema, {})
        for name in (*schema.model_fields, "unknown"):
            for value in VALUES:
                check(schema, least_for(schema) | {name: value})


@settings(max_examples=200)
@given(st.data())
def test_several_fields_together(data):
    schema = data.draw(st.sampled_from([each for each in SCHEMAS if each.model_fields]))
    names, values = st.sampled_from(list(schema.model_fields)), st.sampled_from([None, True, 1, "a", CHAT])
    check(schema, least_for(schema) | data.draw(st.dictionaries(names, values, max_size=3)))


@pytest.mark.parametrize(
    ("schema", "fields"),
    [
        (CountRequest, {"model": "m", "text": "a", "parse_special_tokens": True}),
        (EncodeRequest, {"messages": CHAT, "max_tokens": 5, "offsets": "char"}),
        (TokenizePrompt, {"prompt": "a", "add_special_tokens": False}),
        (RenderCompletion, {"prompt": ["a", "b"], "temperature": 0.5}),
        (RenderChat, {"messages": CHAT, "tools": None, "max_tokens": 5}),
    ],
)
def test_usual_requests_need_no_pydantic(schema, fields):
    assert quick_model(schema, pytest.fail).make(fields) == schema.model_validate(fields)


class Constrained(BaseModel):
    short: str = Field("", max_length=1)
    even: int = Field(0, multiple_of=2)
    between: int = Field(1, gt=0, le=1)
    changed: Annotated[str, AfterValidator(str.upper)] | str = ""


class Stripped(BaseModel):
    model_config = ConfigDict(str_to_upper=True)
    text: str = ""


class Renamed(BaseModel):
    text: str = Field("", alias="unknown")


class Open(BaseModel):
    model_config = ConfigDict(extra="allow")


class Private(BaseModel):
    _secret: int = PrivateAttr(5)


@pytest.mark.parametrize("schema", [Constrained, Stripped, Renamed, Open, Private])
def test_what_no_schema_has_yet_is_left_to_pydantic(schema):
    for name in (*schema.model_fields, "unknown"):
        for value in VALUES:
            check(schema, {name: value})


def test_extra_fields_and_private_attributes_can_still_be_read():
    assert (validated(Open, {"a": 1}).a, validated(Private, {})._secret) == (1, 5)
