"""Tools and response schemas as the text that OpenAI puts in the system message."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from urllib.parse import unquote

from tokenserve.base.budget import Budget
from tokenserve.base.fields import Json, label_of, name_of, object_in
from tokenserve.base.json.writer import compact, compact_items
from tokenserve.errors import LimitExceeded

T = TypeVar("T")

MAX_NODES = 300_000
MAX_DEPTH = 64
MAX_CHARS = 16 << 20
MAX_REFERENCE_CHARS = 10_000
# What a budget is charged for a node, besides its text. The default 64 MiB has room for both MAX_NODES and MAX_CHARS.
NODE_BYTES = 160
SCALARS = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
NAMED_SCHEMAS = ("properties", "$defs", "definitions")


class ToolWriter:
    """Writes TypeScript-like declarations. References are expanded, within limits for the whole request.

    A `$ref`, or a list of types, can lead to one schema many times. A visit must therefore cost no more than the
    nodes and the text that it writes, and anything that takes longer to work out goes through `_once`.
    """

    def __init__(self, budget: Budget, indented: bool = False) -> None:
        """The oldest style is indented. It has a line for each field, and no nested comments or constants."""
        self._budget, self._indented = budget, indented
        self._pieces: list[str] = []
        self._nodes = self._chars = 0
        self._line_breaks = 0  # How many of the fields so far cannot share a line with others.
        self._root: Json = {}
        self._open_references: set[str] = set()
        self._open_type_lists = 0
        self._known: dict[tuple[str, int], Any] = {}

    def declarations(self, functions: list[Json]) -> str:
        for function in functions:
            self._function(function)
        return "".join(self._pieces)

    def _function(self, function: Json) -> None:
        self._root = parameters = object_in(function.get("parameters"))
        self._known.clear()
        name = name_of(function.get("name"), "tools")
        self._pieces += (self._comment(function.get("description")), f"type {name} = (")
        if parameters.get("properties"):
            self._pieces += ("_: ", "" if self._indented else self._heading(parameters))
            self._type(parameters, 0)
        self._pieces.append(") => any;\n\n")

    def _once(self, work: Callable[[Any], T], part: object) -> T:
        """The result for a part of the request. The request keeps its parts alive, so no id is used twice."""
        if not (self._open_references or self._open_type_lists):
            return work(part)
        if (key := (work.__name__, id(part))) not in self._known:
            self._known[key] = work(part)
        result: T = self._known[key]
        return result

    def _charge(self, text: str = "") -> str:
        """Charges one node, and its text, to the limits. It returns the text, so that it can wrap what is written."""
        self._nodes, self._chars = self._nodes + 1, self._chars + len(text)
        self._require_room(0)
        if self._open_references or self._open_type_lists:
            self._budget.charge(NODE_BYTES + len(text))
        self._budget.tick()
        return text

    def _require_room(self, chars: int) -> None:
        if self._nodes > MAX_NODES or self._chars + chars > MAX_CHARS:
            raise LimitExceeded("the tools' schemas expand too far through $ref", param="tools", limit=MAX_NODES)

    def _type(self, schema: Json, depth: int) -> None:
        self._charge()
        reference = schema.get("$ref")
        if depth > MAX_DEPTH:
            self._pieces.append("any")
        elif isinstance(reference, str):
            self._reference(reference, depth)
        elif "const" in schema and not self._indented:
            self._pieces.append(self._charge(self._once(self._constant, schema["const"])))
        elif isinstance(schema.get("enum"), list):
            self._pieces.append(self._charge(self._once(self._choices, schema["enum"])))
        elif (options := _options(schema)) is not None:
            for at, option in enumerate(options):
                self._pieces.append(" | " if at else "")
                self._type(object_in(option), depth + 1)
        elif isinstance(schema.get("type"), list):
            self._type_list(schema, depth + 1)
        else:
            self._single_type(schema, schema.get("type"), depth)

    def _reference(self, reference: str, depth: int) -> None:
        if len(reference) > (limit := MAX_REFERENCE_CHARS):
            raise LimitExceeded(f"a $ref has over {limit:,} characters", param="tools", limit=limit)
        if reference in self._open_references:
            self._pieces.append("any")
            return
        self._open_references.add(reference)
        target = self._once(self._resolved, self._charge(reference))
        self._pieces.append(heading := self._heading(target))
        self._line_breaks += bool(heading)
        self._type(target, depth + 1)
        self._open_references.remove(reference)

    def _type_list(self, schema: Json, depth: int) -> None:
        self._open_type_lists += 1
        for at, kind in enumerate(schema["type"]):
            self._charge()
            self._pieces.append(" | " if at else "")
            if depth > MAX_DEPTH:
                self._pieces.append("any")
            else:
                self._single_type(schema, kind, depth)
        self._open_type_lists -= 1

    def _single_type(self, schema: Json, kind: object, depth: int) -> None:
        if kind == "array":
            self._type(object_in(schema.get("items")), depth + 1)
            self._pieces.append("[]")
        elif kind == "object" or "properties" in schema:
            self._object(schema, depth)
        else:
            self._pieces.append(SCALARS.get(kind, "any") if isinstance(kind, str) else "any")

    def _object(self, schema: Json, depth: int) -> None:
        pieces, properties = self._pieces, object_in(schema.get("properties"))
        if not properties:
            pieces.append("object")
            return
        required, line_breaks = self._once(self._required, schema), self._line_breaks
        start, field_ends = len(pieces), []
        pieces.append("{\n")
        for name, given in properties.items():
            self._field(name, object_in(given), name in required, depth)
            field_ends.append(len(pieces) - 1)
        pieces.append("}")
        # Only now is it known whether any field, at any depth, has a comment.
        if self._line_breaks == line_breaks and not self._indented:
            pieces[start] = "{ "
            for end in field_ends:
                pieces[end] = ", "
            pieces[field_ends[-1]] = " "

    def _field(self, name: str, field: Json, is_required: bool, depth: int) -> None:
        before = "  " if self._indented and depth else self._heading(field)
        after = (
            f" // default: {self._charge(self._once(self._constant, field['default']))}" if "default" in field else ""
        )
        self._line_breaks += bool(before or after) or "\n" in name
        self._pieces += (before, self._charge(name), ": " if is_required else "?: ")
        self._type(field, depth + 1)
        self._pieces.append(f",{after}\n")

    def _heading(self, schema: Json) -> str:
        return self._comment(schema.get("title")) + self._comment(schema.get("description"))

    def _comment(self, text: object) -> str:
        return self._charge(self._once(self._commented, text) if isinstance(text, str) else "")

    def _commented(self, text: str) -> str:
        comments, chars = [], 0
        for lines in _lines(text, self._budget):
            comments.append("".join([f"// {line}\n" for line in map(str.strip, lines) if line]))
            chars += len(comments[-1])
            self._require_room(chars)
        return "".join(comments)

    def _constant(self, value: object) -> str:
        return compact(value, self._budget)

    def _choices(self, values: list[object]) -> str:
        return compact_items(values, " | ", self._budget)

    def _required(self, schema: Json) -> set[str]:
        if not isinstance(names := schema.get("required"), list):
            return set()
        return {name for name in map(label_of, self._budget.paced(names)) if name in schema["properties"]}

    def _resolved(self, reference: str) -> Json:
        found = self._root if reference.startswith("#") else {}
        for key in reference.split("/")[1:]:
            if not found:
                break
            found = object_in(found.get(unquote(key).replace("~1", "/").replace("~0", "~")))
        return found


def _lines(text: str, budget: Budget) -> Iterator[list[str]]:
    """The lines of a text, a slice of it at a time. There may be extra empty lines."""
    unfinished: list[str] = []
    for piece in budget.slices(text):
        # The added dot makes the last item be whatever follows the last line break, even if that is nothing.
        *lines, rest = f"{piece}.".splitlines()
        if lines:
            lines[0], unfinished = "".join([*unfinished, lines[0]]), []
            yield lines
        unfinished.append(rest[:-1])
    yield ["".join(unfinished)]


def _options(schema: Json) -> list[object] | None:
    for key in ("anyOf", "oneOf", "allOf"):
        if isinstance(options := schema.get(key), list):
            return options
    return None


def response_format(wanted: Json, budget: Budget) -> str:
    name, description = (name_of(wanted.get(key), f"the response format's {key}") for key in ("name", "description"))
    comment = f"// {description}\n" if wanted.get("description") else ""
    return f"# Response Formats\n\n## {name}\n\n{comment}{compact(_pruned(wanted.get('schema'), budget), budget)}"


def _pruned(schema: Any, budget: Budget, names: bool = False) -> Any:
    if isinstance(schema, list):
        return [_pruned(item, budget) for item in budget.paced(schema)]
    if not isinstance(schema, dict):
        return schema
    return {
        key: _pruned(value, budget, not names and key in NAMED_SCHEMAS)
        for key, value in budget.paced(schema.items())
        if names or key not in ("required", "additionalProperties")
    }
