"""Reads from a model's pydantic schema which values it would take just as they are.

A part of a schema that has any type or key that is not listed here passes nothing, and so is left to pydantic.
"""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from tokenserve.base.quick_models import QuickModel, Rule

CoreSchema = Mapping[str, Any]

# These have no say in whether a value of exactly the right type is valid.
HARMLESS_KEYS = {"type", "ref", "metadata", "serialization", "strict"}
KNOWN_KEYS = {
    "any": set(),
    "bool": set(),
    "str": set(),
    "int": {"ge", "gt", "le", "lt"},
    "literal": {"expected"},
    "is-instance": {"cls"},
    "list": {"items_schema", "max_length", "fail_fast"},
    "nullable": {"schema"},
    "union": {"choices", "custom_error_type", "custom_error_message"},
    "json-or-python": {"json_schema", "python_schema"},
    "default": {"schema", "default"},
    "model-field": {"schema"},
    "model-fields": {"fields", "model_name", "computed_fields"},
    "model": {"cls", "schema", "config", "custom_init", "root_model"},
    "function-after": {"function", "schema"},
}
KNOWN_CONFIG = {"title", "strict", "allow_inf_nan", "extra_fields_behavior"}
UNCHANGING_TYPES = (type(None), bool, int, float, str)


def quick_model(model: type[BaseModel], otherwise: Callable[[dict[str, Any]], Any]) -> QuickModel | None:
    """None if only pydantic can make this model. `otherwise` is given the fields that only pydantic can judge."""
    schema: CoreSchema = model.__pydantic_core_schema__
    validators: tuple[Any, ...] = ()
    while _known_type(schema) == "function-after" and schema["function"]["type"] == "no-info":
        validators, schema = (schema["function"]["function"], *validators), schema["schema"]
    if not _is_plain_model(schema):
        return None
    rules, defaults, required = {}, {}, []
    for name, field in schema["schema"]["fields"].items():
        if not _known_type(field):
            return None
        inner, defaults[name] = field["schema"], field["schema"].get("default")
        if inner["type"] != "default":
            required.append(name)
        elif _known_type(inner) and type(defaults[name]) in UNCHANGING_TYPES:
            inner = inner["schema"]
        else:
            return None
        rules[name] = _rules(inner)
    ignores_extra = schema["config"].get("extra_fields_behavior", "ignore") == "ignore"
    return QuickModel(model, rules, defaults, tuple(required), ignores_extra, validators, otherwise)


def _is_plain_model(schema: CoreSchema) -> bool:
    if _known_type(schema) != "model" or schema.get("custom_init") or schema.get("root_model"):
        return False
    config = schema["config"]
    is_known = KNOWN_CONFIG.issuperset(config) and _known_type(schema["schema"]) == "model-fields"
    return is_known and config.get("extra_fields_behavior") != "allow"


def _known_type(schema: CoreSchema) -> str | None:
    kind: str = schema["type"]
    return kind if kind in KNOWN_KEYS and schema.keys() <= KNOWN_KEYS[kind] | HARMLESS_KEYS else None


def _rules(schema: CoreSchema) -> tuple[Rule, ...]:
    match _known_type(schema):
        case "any":
            return (Rule(None),)
        case "bool":
            return (Rule(bool),)
        case "str":
            return (Rule(str),)
        case "int":
            least = max(schema.get("ge", -sys.maxsize), schema.get("gt", -sys.maxsize) + 1)
            end = min(schema.get("lt", sys.maxsize), schema.get("le", sys.maxsize) + 1)
            return (Rule(int, range(least, end)),)
        case "literal":
            return (Rule(str, frozenset(each for each in schema["expected"] if type(each) is str)),)
        case "is-instance":
            return (Rule(schema["cls"]),)
        case "list" if items := _rules(schema["items_schema"]):
            return (Rule(list, None, items, schema.get("max_length", sys.maxsize)),)
        case "nullable":
            return (*_rules(schema["schema"]), Rule(type(None)))
        case "json-or-python":
            return _rules(schema["python_schema"])
        case "union":
            return _first_choices(schema["choices"])
    return ()


def _first_choices(choices: list[Any]) -> tuple[Rule, ...]:
    """pydantic takes the first choice that fits exactly. One that is not understood may fit, and change the value."""
    rules: tuple[Rule, ...] = ()
    for choice in choices:
        if not isinstance(choice, dict) or choice["type"] in ("union", "nullable") or not (more := _rules(choice)):
            break
        rules += more
    return rules
