"""Tools and response schemas as the text that OpenAI puts in the system message."""

from typing import Any
from urllib.parse import unquote

from tokenserve.billing.conversation import Json, as_text, compact
from tokenserve.errors import LimitExceeded

MAX_NODES = 300_000
MAX_DEPTH = 64
MAX_CHARS = 16 << 20
SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
NAMED_SCHEMAS = ("properties", "$defs", "definitions")


class ToolWriter:
    """Writes TypeScript-like declarations. References are expanded, within a budget for the whole request."""

    def __init__(self, style: str) -> None:
        """The style is "lines", "one line" (for objects without comments), or the oldest, "indented"."""
        self._style = style
        self._nodes = self._chars = 0
        self._root: Json = {}
        self._open_references: list[str] = []

    def namespace(self, functions: list[Json]) -> str:
        declarations = "".join(map(self._function, functions))
        return f"# Tools\n\n## functions\n\nnamespace functions {{\n\n{declarations}}} // namespace functions"

    def _function(self, function: Json) -> str:
        self._root = parameters = _schema(function.get("parameters"))
        argument = (
            f"_: {self._comment(parameters.get('description'))}{self._type(parameters, 0)}"
            if parameters.get("properties")
            else ""
        )
        return f"{self._comment(function.get('description'))}type {function.get('name')} = ({argument}) => any;\n\n"

    def _comment(self, text: object) -> str:
        lines = filter(None, map(str.strip, text.splitlines())) if isinstance(text, str) else ()
        return self._spent("".join(f"// {line}\n" for line in lines))

    def _spent(self, text: str) -> str:
        self._nodes, self._chars = self._nodes + 1, self._chars + len(text)
        if self._nodes > MAX_NODES or self._chars > MAX_CHARS:
            raise LimitExceeded("the tools' schemas expand too far through $ref", param="tools", limit=MAX_NODES)
        return text

    def _type(self, schema: Json, depth: int) -> str:
        self._spent("")
        reference, kind = schema.get("$ref"), schema.get("type")
        if depth > MAX_DEPTH or reference in self._open_references:
            return "any"
        if isinstance(reference, str):
            self._open_references.append(reference)
            written = self._type(self._resolved(reference), depth + 1)
            self._open_references.pop()
            return written
        if "const" in schema:
            return self._spent(compact(schema["const"]))
        if isinstance(schema.get("enum"), list):
            return self._spent(" | ".join(map(compact, schema["enum"])))
        for key in ("anyOf", "oneOf", "allOf"):
            if isinstance(schema.get(key), list):
                return " | ".join(self._type(_schema(option), depth + 1) for option in schema[key])
        if isinstance(kind, list):
            return " | ".join(self._type(schema | {"type": str(each)}, depth + 1) for each in kind)
        if kind == "array":
            return f"{self._type(_schema(schema.get('items')), depth + 1)}[]"
        if kind == "object" or "properties" in schema:
            return self._object(schema, depth)
        return SCALARS.get(str(kind), "any")

    def _object(self, schema: Json, depth: int) -> str:
        required = schema.get("required")
        names = set(map(str, required)) if isinstance(required, list) else set()
        fields, commented = [], False
        for name, given in _schema(schema.get("properties")).items():
            field = _schema(given)
            before = self._comment(field.get("title")) + self._comment(field.get("description"))
            if self._style == "indented" and depth:
                before = "  "
            after = f" // default: {self._spent(as_text(field['default']))}" if "default" in field else ""
            declaration = f"{self._spent(name)}{'' if name in names else '?'}: {self._type(field, depth + 1)}"
            commented = commented or bool(before or after) or "\n" in declaration
            fields.append((before, declaration, after))
        if not fields:
            return "object"
        if self._style == "one line" and not commented:
            return f"{{ {', '.join(declaration for _, declaration, _ in fields)} }}"
        return "{\n" + "".join(f"{before}{declaration},{after}\n" for before, declaration, after in fields) + "}"

    def _resolved(self, reference: str) -> Json:
        found = self._root if reference.startswith("#") else {}
        for key in self._spent(reference).split("/")[1:]:
            found = _schema(found.get(unquote(key).replace("~1", "/").replace("~0", "~")))
        return found


def response_format(wanted: Json) -> str:
    comment = f"// {wanted['description']}\n" if wanted.get("description") else ""
    return f"# Response Formats\n\n## {wanted.get('name')}\n\n{comment}{compact(_pruned(wanted.get('schema')))}"


def _pruned(schema: Any, names: bool = False) -> Any:
    if isinstance(schema, list):
        return list(map(_pruned, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: _pruned(value, not names and key in NAMED_SCHEMAS)
        for key, value in schema.items()
        if names or key not in ("required", "additionalProperties")
    }


def _schema(value: object) -> Json:
    return value if isinstance(value, dict) else {}
