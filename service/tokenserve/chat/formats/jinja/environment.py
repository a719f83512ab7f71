"""The Jinja environment that transformers gives to chat templates, with our faster and bounded parts in it."""

from datetime import datetime
from typing import Any, ClassVar, NoReturn

from jinja2 import TemplateError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokenserve.base import budget
from tokenserve.base.json.writer import to_json
from tokenserve.chat.formats.jinja import filters
from tokenserve.chat.formats.jinja.compiler import Compiler
from tokenserve.chat.kernels import builtin_filters, operators, output, sandbox


class _Generation(Extension):
    """{% generation %} marks the assistant's text for training. Here it only renders its body."""

    tags: ClassVar = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        scope = nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)
        # transformers makes a macro of the body. A scope is cheaper, and the same unless the body has one of these.
        names = {name.name for name in scope.find_all(nodes.Name)}
        if names & {"caller", "kwargs", "varargs"} or any(scope.find_all((nodes.Break, nodes.Continue, nodes.Block))):
            return nodes.CallBlock(self.call_method("_render"), [], [], scope.body, lineno=line)
        return scope

    def _render(self, caller: Macro) -> str:
        return caller()


class _Dict:
    """Makes dicts without giving a template the type itself, from which other types can be reached."""

    def __call__(self, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        return dict(*args, **kwargs)

    def fromkeys(self, *args: Any, **kwargs: Any) -> dict[Any, Any]:
        return dict.fromkeys(*args, **kwargs)


def raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def strftime_now(format: str) -> str:
    return datetime.now().strftime(format)


class _Environment(ImmutableSandboxedEnvironment):
    code_generator_class = Compiler
    intercepted_binops = frozenset("*")
    concat = staticmethod(output.concat)
    call = staticmethod(sandbox.call)
    getitem = staticmethod(sandbox.get_item)  # type: ignore[assignment]
    tick = staticmethod(budget.tick)


environment = _Environment(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, "jinja2.ext.loopcontrols"])
environment.binop_table["*"] = operators.multiply
environment.tests.update(builtin_filters.TESTS)
environment.filters.update(builtin_filters.FILTERS | filters.FILTERS, tojson=to_json)
environment.globals.update(
    raise_exception=raise_exception, strftime_now=strftime_now, dict=_Dict(), namespace=sandbox.Namespace
)
