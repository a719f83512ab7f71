"""llama.cpp has a Jinja of its own. This is ours, changed where that one gives other results."""

import re
from collections.abc import Iterator
from typing import Any

from jinja2 import Undefined, nodes
from jinja2.compiler import Frame

from tokenserve.base.json.writer import to_json
from tokenserve.chat.formats.jinja import environment as of_transformers
from tokenserve.chat.formats.jinja.compiler import Compiler
from tokenserve.chat.formats.llama_cpp.values import as_operand, as_text, comparable, printed

ASCII_SPACE = " \t\n\v\f\r"
ESCAPE = re.compile(r"(\\\\)|\\u007f")
# What these methods of a text take if they are given nothing.
DEFAULT_ARGUMENTS = {"strip": ASCII_SPACE, "lstrip": ASCII_SPACE, "rstrip": ASCII_SPACE, "split": " ", "rsplit": " "}


def trim(value: Any, chars: str | None = None) -> str:
    return as_text(value).strip(ASCII_SPACE if chars is None else chars)


def string(value: Any) -> str:
    """It also stands for `safe`, since llama.cpp never escapes HTML."""
    return str(value) if type(value) is float else as_text(value)


def default(value: Any, default_value: Any = "", boolean: bool = False) -> Any:
    return default_value if value is None or isinstance(value, Undefined) or (boolean and not value) else value


def with_floats_as_text(items: Any) -> Any:
    is_list = isinstance(items, list | tuple | Iterator)
    return (as_text(item) if type(item) is float else item for item in items) if is_list else items


def tojson(value: Any, *arguments: Any, **options: Any) -> str:
    """DEL counts as ASCII, and so is never escaped."""
    text = to_json(list(value) if isinstance(value, Iterator) else value, *arguments, **options)
    return ESCAPE.sub(lambda found: found[1] or "\x7f", text) if r"\u007f" in text else text


class _Compiler(Compiler):
    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        for call in node.find_all(nodes.Call):
            if (
                isinstance(call.node, nodes.Getattr)
                and call.node.attr in DEFAULT_ARGUMENTS
                and not (call.args or call.kwargs)
            ):
                call.args = [nodes.Const(DEFAULT_ARGUMENTS[call.node.attr], environment=self.environment)]
        for addition in [*node.find_all(nodes.Add)]:
            if _is_text(addition):
                addition.left, addition.right = self._through("as_operand", [addition.left, addition.right])
        for joining in [*node.find_all(nodes.Concat)]:
            joining.nodes = self._through("as_operand", joining.nodes)
        for filtering in [*node.find_all(nodes.Filter)]:
            if filtering.name == "join" and filtering.node:
                (filtering.node,) = self._through("with_floats_as_text", [filtering.node])
        for test in [*node.find_all(nodes.Compare)]:
            if test.ops[0].op in ("eq", "ne") and not isinstance(test.ops[0].expr, nodes.Const):
                (test.expr,) = self._through("comparable", [test.expr])
        for output in node.find_all(nodes.Output):
            output.nodes = self._through("printed", output.nodes)
        super().visit_Template(node, frame)

    def _through(self, name: str, values: list[nodes.Expr]) -> list[nodes.Expr]:
        def filtered(value: nodes.Expr) -> nodes.Expr:
            return nodes.Filter(value, name, [], [], None, None, lineno=value.lineno, environment=self.environment)

        return [value if _is_text(value) else filtered(value) for value in values]


def _is_text(node: nodes.Expr) -> bool:
    """Whether it is sure to be."""
    if isinstance(node, nodes.Add):
        return _is_text(node.right) or _is_text(node.left)
    return isinstance(node, nodes.TemplateData | nodes.Concat) or (
        isinstance(node, nodes.Const) and isinstance(node.value, str)
    )


environment = of_transformers.environment.overlay()
environment.filters = environment.filters | {"trim": trim, "string": string, "safe": string, "tojson": tojson}
environment.filters |= {"default": default, "d": default}
environment.filters |= {each.__name__: each for each in (printed, as_operand, comparable, with_floats_as_text)}
environment.code_generator_class = _Compiler
