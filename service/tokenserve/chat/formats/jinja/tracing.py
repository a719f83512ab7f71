"""A second compilation of a template, which tells a trace which message each part of its output is written for.

`{% for m in messages %}BODY{% endfor %}` becomes, in effect:

    {% for m in messages %}{% do trace.enter(m) %}BODY{% endfor %}{% do trace.leave() %}
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, Template, nodes
from jinja2.visitor import NodeTransformer

from tokenserve.base.fields import Json
from tokenserve.chat.kernels.output import text_of
from tokenserve.chat.masks.trace import Span, Trace, no_mask

TRACE_VARIABLE = "tokenserve_trace"


@dataclass(slots=True)
class Turn:
    """What one pass of a loop wrote for its message. A loop inside it, over other messages, divides its spans."""

    message: Json
    depth: int
    spans: list[Span]


class TemplateTrace(Trace):
    def __init__(self, messages: list[Json]) -> None:
        super().__init__(messages)
        self.text = ""
        self.given: list[Json] = []  # The messages as the template got them.
        self.turns: list[Turn] = []  # Those that wrote anything.
        self.generated: list[tuple[Span, Turn | None]] = []  # Each {% generation %} block, and the turn that it is in.
        self._open: list[Turn] = []
        self._attributed = 0

    def texts(self, values: Iterable[object]) -> Iterator[str]:
        for value in values:
            text = value if type(value) is str else text_of(value)
            self.length += len(text)
            yield text

    def enter(self, depth: int, item: Any, indexed: object = None) -> None:
        """A loop starts a pass. Its item may be an index into a list of messages."""
        self.leave(depth)
        if type(item) is int and isinstance(indexed, list) and 0 <= item < len(indexed):
            item = indexed[item]
        if isinstance(item, dict) and "role" in item:
            self._open.append(Turn(item, depth, []))

    def leave(self, depth: int) -> None:
        if self._open:
            turn = self._open[-1]
            if self.length > self._attributed:
                if not turn.spans:
                    self.turns.append(turn)
                turn.spans.append((self._attributed, self.length))
            if turn.depth >= depth:
                self._open.pop()
        self._attributed = self.length

    def generation(self, text: str) -> str:
        """As in transformers, a block starts where the output has got to, even if a macro is holding its text back."""
        turn = self._open[0] if self._open else self.turns[-1] if self.turns else None
        self.generated.append(((self.length, self.length + len(text)), turn))
        return text

    def without_untrained(self, spans: list[tuple[Span, Turn | None]]) -> list[Span]:
        if all(self.trained.values()):
            return [span for span, _ in spans]
        answers = [message for message in self.given if message["role"] == "assistant"]
        written = [turn.message for turn in self.turns if turn.message["role"] == "assistant"]
        trained: dict[int, bool] = {}
        for messages in (written, answers):  # A template may skip a message, or write from a copy of it.
            if len(messages) == len(self.trained):
                trained.update(zip(map(id, messages), self.trained.values(), strict=True))
        if any(turn is None or id(turn.message) not in trained for _, turn in spans):
            raise no_mask("the template does not keep the assistant's messages apart, and their weights differ")
        return [span for span, turn in spans if turn and trained[id(turn.message)]]


# No template can spell these names as a filter's. A filter is called directly, and a method through the sandbox.
FILTERS = {
    "trace:enter": TemplateTrace.enter,
    "trace:leave": TemplateTrace.leave,
    "trace:generation": lambda text, trace: trace.generation(text),
}


def traced(source: str, environment: Environment) -> Template:
    environment = environment.overlay()
    environment.filters = environment.filters | FILTERS
    tree = _Tracer().visit(environment.parse(source))
    return environment.from_string(tree.set_lineno(1).set_environment(environment))


def is_generation(node: nodes.Node) -> bool:
    """Whether it is what the environment's extension makes of {% generation %}."""
    if isinstance(node, nodes.CallBlock):
        return isinstance(node.call.node, nodes.ExtensionAttribute)
    return isinstance(node, nodes.Scope) and not any(isinstance(each, nodes.EvalContextModifier) for each in node.body)


class _Tracer(NodeTransformer):
    def __init__(self) -> None:
        self._depth = 0
        self._macros = 0

    def visit_Scope(self, node: nodes.Scope | nodes.CallBlock) -> nodes.Node:
        self.generic_visit(node)
        if not is_generation(node):
            return node
        return nodes.FilterBlock([node], nodes.Filter(None, "trace:generation", [_trace()], [], None, None))

    visit_CallBlock = visit_Scope

    def visit_Macro(self, node: nodes.Macro) -> nodes.Node:
        self._macros += 1
        self.generic_visit(node)
        self._macros -= 1
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node | list[nodes.Node]:
        self._depth += 1
        self.generic_visit(node)
        self._depth -= 1
        if self._macros or not isinstance(node.target, nodes.Name):
            return node
        item = nodes.Name(node.target.name, "load")
        indexed = [each.node for each in node.find_all(nodes.Getitem) if each.arg == item]
        lists = [nodes.Name(each.name, "load") for each in indexed if isinstance(each, nodes.Name)]
        if self._depth and not _reads_roles(node):  # Most inner loops are over parts or calls.
            return node
        node.body.insert(0, _statement("trace:enter", nodes.Const(self._depth), item, *lists[:1]))
        return [node, _statement("trace:leave", nodes.Const(self._depth))]


def _reads_roles(loop: nodes.For) -> bool:
    attributes, constants = loop.find_all(nodes.Getattr), loop.find_all(nodes.Const)
    return any(each.attr == "role" for each in attributes) or any(each.value == "role" for each in constants)


def _trace() -> nodes.Name:
    return nodes.Name(TRACE_VARIABLE, "load")


def _statement(name: str, *arguments: nodes.Expr) -> nodes.ExprStmt:
    return nodes.ExprStmt(nodes.Filter(_trace(), name, list(arguments), [], None, None))
