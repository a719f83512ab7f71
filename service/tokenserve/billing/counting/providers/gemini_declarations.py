"""A tool as Gemini 3 sees it, which is the style of FunctionGemma's declarations."""

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json
from tokenserve.base.json.writer import compact

# It stands for the string delimiter, which is a special token. A digit is always a token by itself in Gemma's
# vocabulary, and no digit in the text has to be told apart from it.
DELIMITER = "0"
LEFT_OUT = ("additionalProperties", "additional_properties", "propertyOrdering", "property_ordering", "$schema")


def declaration(name: str, fields: Json, budget: Budget) -> str:
    """The schemas among the fields come from `inlined`.

    >>> declaration("f", {"parameters": {"type": "object"}, "description": "Does."}, Budget())
    'declaration:f{description:0Does.0,parameters:{type:0OBJECT0}}'
    """
    pieces = ["declaration:", name]
    _write(fields, pieces, budget)
    return "".join(pieces)


def _write(value: object, pieces: list[str], budget: Budget, has_names: bool = False) -> None:
    """The keys of `properties` are names, and none of them means what a schema's key of that name does."""
    if isinstance(value, str):
        pieces += (DELIMITER, value, DELIMITER)
    elif isinstance(value, list):
        pieces.append("[")
        for at, item in enumerate(budget.paced(value)):
            pieces.append("," if at else "")
            _write(item, pieces, budget)
        pieces.append("]")
    elif isinstance(value, dict):
        pieces.append("{")
        keys = (key for key in budget.in_order(value) if has_names or _is_written(key, value[key]))
        for at, key in enumerate(keys):
            item = value[key]
            pieces += ("," if at else "", key, ":")
            is_type = key == "type" and isinstance(item, str)
            _write(item.upper() if is_type else item, pieces, budget, key == "properties" and not has_names)
        pieces.append("}")
    else:
        pieces.append(compact(value, budget))


def _is_written(key: str, value: object) -> bool:
    return key not in LEFT_OUT and value not in ("", [], {})
