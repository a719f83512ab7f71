"""A tool as Gemini 2.5 sees it: a Python function, after a dataclass for each object among its parameters."""

import re

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json, label_of
from tokenserve.base.json.writer import compact

LINE_WITH_TEXT = re.compile(r"\n(?=.)")
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None", "object": "dict"}
# A class is named after the whole path to it, so without a limit the text would grow with the square of the depth.
LONGEST_CLASS_NAME = 64


def python_declaration(name: str, description: str, parameters: Json, response: Json, budget: Budget) -> str:
    '''The schemas come from `inlined`.

    >>> parameters = {"properties": {"city": {"type": "STRING", "description": "Where."}}, "required": ["city"]}
    >>> print(python_declaration("weather", "Looks.", parameters, {}, Budget()))
    def weather(
        city: str,
    ) -> dict:
      """Looks.
    <BLANKLINE>
      Args:
        city: Where.
      """
    '''
    return _Writer(budget).function(name, description, parameters, response)


class _Writer:
    """The methods append to lists of pieces, so that no text is copied once for each level of nesting."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._classes: list[str] = []

    def function(self, name: str, description: str, parameters: Json, response: Json) -> str:
        pieces = [f"def {name}(\n"]
        self._fields(parameters, _class_name("", name), "    ", ",\n", pieces)
        pieces.append(") -> ")
        self._type(response or {"type": "object"}, _class_name("", f"{name}_response"), pieces)
        pieces.append(":\n")
        self._docstring(description, "Args", parameters, pieces)
        return "".join(self._classes) + "".join(pieces)

    def _class(self, name: str, schema: Json) -> None:
        pieces = [f"@dataclasses.dataclass(kw_only=True)\nclass {name}:\n"]
        self._docstring(_description(schema), "Attributes", schema, pieces)
        pieces.append("\n")
        self._fields(schema, name, "  ", "\n", pieces)
        self._classes += (*pieces, "\n\n")

    def _fields(self, schema: Json, owner: str, indent: str, end: str, pieces: list[str]) -> None:
        for name, field, is_required in self._required_first(schema):
            pieces += (indent, name, ": ")
            self._type(field, _class_name(owner, name), pieces)
            if not is_required:
                pieces.append(" | None = None")
            pieces.append(end)

    def _docstring(self, description: str, heading: str, schema: Json, pieces: list[str]) -> None:
        pieces += ('  """', self._indented(description), f"\n\n  {heading}:\n")
        for name, field, _ in self._required_first(schema):
            pieces += ("    ", name, ": ", _description(field), "\n")
        pieces.append('  """')

    def _indented(self, text: str) -> str:
        return "".join(LINE_WITH_TEXT.sub("\n  ", piece) for piece in self._budget.slices(text, 1 << 16))

    def _required_first(self, schema: Json) -> list[tuple[str, Json, bool]]:
        listed = schema["required"] if isinstance(schema.get("required"), list) else []
        required = set(map(label_of, self._budget.paced(listed)))
        fields = schema.get("properties", {}).items()
        return [
            (name, field, wanted)
            for wanted in (True, False)
            for name, field in self._budget.paced(fields)
            if (name in required) == wanted
        ]

    def _type(self, schema: Json, class_name: str, pieces: list[str]) -> None:
        self._budget.tick()
        kind = schema["type"].lower() if isinstance(schema.get("type"), str) else ""
        if isinstance(schema.get("enum"), list):
            pieces += ("Literal", compact(schema["enum"], self._budget).replace('"', "'").replace("','", "', '"))
        elif schema.get("anyOf"):
            options = [each for each in self._budget.paced(schema["anyOf"]) if each.get("type") not in ("null", "NULL")]
            for at, option in enumerate(options):
                pieces.append(" | " if at else "")
                self._type(option, class_name, pieces)
        elif schema.get("properties"):
            self._class(class_name, schema)
            pieces.append(class_name)
        elif kind == "array" or "items" in schema:
            pieces.append("list[")
            self._type(schema.get("items", {}), class_name, pieces)
            pieces.append("]")
        else:
            pieces.append(SCALARS.get(kind, "Any"))


def _description(schema: Json) -> str:
    return text if isinstance(text := schema.get("description"), str) else ""


def _class_name(owner: str, name: str) -> str:
    """
    >>> _class_name("GetWeather", "time_window")
    'GetWeatherTimeWindow'
    """
    return (owner + name[:LONGEST_CLASS_NAME].title().replace("_", ""))[:LONGEST_CLASS_NAME]
