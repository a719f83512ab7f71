"""Has Jinja compile a template to Python code that uses our kernels.

`{% for m in messages %}{{ m.role + ": " }}{% endfor %}` becomes, but for the names of its variables:

    loop = Loop(messages)
    for m in loop:
        yield add((get_field(m, 'role'), ': ', ))

Jinja documents that its code generator can be replaced, but not the generator's methods. tests/chat/test_compiler.py
fails if one that is overridden here goes away, and holds what is generated to transformers' results.
"""

from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame, optimizeconst
from jinja2.idtracking import VAR_LOAD_ALIAS, VAR_LOAD_RESOLVE

from tokenserve.chat.kernels.loop import ATTRIBUTES
from tokenserve.chat.kernels.sandbox import is_field

# These come last in the generated module, so Macro, Namespace and str_join replace Jinja's own.
IMPORTS = (
    "from tokenserve.chat.kernels.loop import Loop",
    "from tokenserve.chat.kernels.operators import add, is_in",
    "from tokenserve.chat.kernels.output import concat as str_join, only_text, start_output",
    "from tokenserve.chat.kernels.sandbox import Macro, Namespace, get_attribute, get_field, get_item",
    "from tokenserve.chat.kernels.sandbox import Variables, undefined as make_undefined",
)
# These can hand the `loop` variable to code that stands elsewhere, or that runs after the loop has ended.
CAPTURING = (nodes.Macro, nodes.CallBlock, nodes.Block, nodes.Include, nodes.Import, nodes.FromImport)


class Compiler(CodeGenerator):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._loops: list[str] = []  # The Python variables that hold a Loop at this point of the code.
        self._block_filters: set[int] = set()  # The ids of the nodes that filter a {% filter %} block.

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        super().visit_Template(node, frame)
        for line in IMPORTS:
            self.writeline(line)

    def write_commons(self) -> None:
        super().write_commons()
        self.writeline("undefined = make_undefined")
        self.writeline("resolve = Variables(context.vars, context.parent, environment.globals).resolve")

    def buffer(self, frame: Frame) -> None:
        frame.buffer = self.temporary_identifier()
        self.writeline(f"{frame.buffer} = start_output()")

    def visit_Output(self, node: nodes.Output, frame: Frame) -> None:
        """Writes values as they are, since whatever receives them turns them into text."""
        if frame.require_output_check or frame.eval_ctx.autoescape or frame.eval_ctx.volatile:
            super().visit_Output(node, frame)
            return
        for child in node.nodes:
            try:
                constant = str(child.as_const(frame.eval_ctx))
            except Exception:  # Jinja too leaves any error for the render to meet.
                self.start_write(frame, child)
                self.visit(child, frame)
                self.end_write(frame)
            else:
                self.simple_write(repr(constant), frame, child)

    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        if not _is_plain(node):
            super().visit_For(_with_ticks(node), frame)
            return
        inner = frame.inner()
        loop = inner.symbols.declare_parameter("loop")
        inner.symbols.analyze_node(node, for_branch="body")
        self._resolve_in_advance(inner)
        self.writeline(f"{loop} = Loop(", node)
        self.visit(node.iter, frame)
        self.write(")")
        self.writeline("for ")
        self.visit(node.target, inner)
        self.write(f" in {loop}:")
        self.indent()
        self.enter_frame(inner)
        self._loops.append(loop)
        self.blockvisit(node.body, inner)
        self._loops.pop()
        self.outdent()
        self.leave_frame(inner)

    @optimizeconst
    def visit_Getattr(self, node: nodes.Getattr, frame: Frame) -> None:
        if _is_loop(node.node) and (loop := frame.symbols.ref("loop")) in self._loops:
            self.write(f"{loop}.{node.attr}")
            return
        self.write("get_field(" if is_field(node.attr) else "get_attribute(")
        self.visit(node.node, frame)
        self.write(f", {node.attr!r})")

    @optimizeconst
    def visit_Getitem(self, node: nodes.Getitem, frame: Frame) -> None:
        if isinstance(node.arg, nodes.Slice):
            super().visit_Getitem(node, frame)
            return
        self.write("get_item(")
        self._write_all([node.node, node.arg], frame)
        self.write(")")

    @optimizeconst
    def visit_Add(self, node: nodes.BinExpr, frame: Frame) -> None:
        if isinstance(node.right, nodes.Const) and isinstance(node.right.value, int):
            # Only a number can have a number added to it, so there is no length to check.
            super().visit_Add(node, frame)
            return
        self.write("add((")
        self._write_all(_terms(node), frame)
        self.write("))")

    @optimizeconst
    def visit_Compare(self, node: nodes.Compare, frame: Frame) -> None:
        operand, *chained = node.ops
        if chained or operand.op not in ("in", "notin") or isinstance(operand.expr, nodes.Literal):
            super().visit_Compare(node, frame)
            return
        self.write("(is_in(" if operand.op == "in" else "(not is_in(")
        self._write_all([node.expr, operand.expr], frame)
        self.write("))")

    def visit_Test(self, node: nodes.Test, frame: Frame) -> None:
        """Makes no Undefined only to ask whether a variable is one."""
        if node.name != "defined" or not isinstance(node.node, nodes.Name) or _has_arguments(node):
            super().visit_Test(node, frame)
            return
        self.write(f"({frame.symbols.ref(node.node.name)} is not missing and ")
        super().visit_Test(node, frame)
        self.write(")")

    def visit_FilterBlock(self, node: nodes.FilterBlock, frame: Frame) -> None:
        self._block_filters.add(id(node.filter))
        super().visit_FilterBlock(node, frame)

    def visit_Filter(self, node: nodes.Filter, frame: Frame) -> None:
        """Jinja writes a filtered block's value without turning it into text, so any other value must fail."""
        self.write("only_text(" if id(node) in self._block_filters else "(")
        super().visit_Filter(node, frame)
        self.write(")")

    def _resolve_in_advance(self, body: Frame) -> None:
        """Jinja would ask the context for these variables in every turn, although no loop can change them there."""
        for target, (action, name) in body.symbols.loads.items():
            if action == VAR_LOAD_RESOLVE:
                self.writeline(f"{(held := self.temporary_identifier())} = {self.get_resolve_func()}({name!r})")
                body.symbols.loads[target] = VAR_LOAD_ALIAS, held

    def _write_all(self, values: list[nodes.Expr], frame: Frame) -> None:
        for value in values:
            self.visit(value, frame)
            self.write(", ")


def _terms(node: nodes.Expr) -> list[nodes.Expr]:
    return [*_terms(node.left), node.right] if isinstance(node, nodes.Add) else [node]


def _has_arguments(test: nodes.Test) -> bool:
    return bool(test.args or test.kwargs or test.dyn_args or test.dyn_kwargs)


def _is_loop(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Name) and node.name == "loop"


def _is_plain(loop: nodes.For) -> bool:
    """Whether a loop has no other clause, and does nothing with its `loop` variable but read what a Loop has."""
    if loop.recursive or loop.test or loop.else_ or any(loop.find_all(CAPTURING)):
        return False
    reads = [read for read in loop.find_all(nodes.Getattr) if _is_loop(read.node) and read.attr in ATTRIBUTES]
    is_assigned_to = any(target.name == "loop" for target in loop.find_all(nodes.NSRef))
    return len(reads) == sum(map(_is_loop, loop.find_all(nodes.Name))) and not is_assigned_to


def _with_ticks(loop: nodes.For) -> nodes.For:
    """The same loop, made to tell the render's budget of each item, even one that its test passes over."""
    tick = nodes.Call(nodes.EnvironmentAttribute("tick"), [], [], None, None)
    test = loop.test and nodes.Or(tick, loop.test)
    ticking = nodes.For(loop.target, loop.iter, [nodes.ExprStmt(tick), *loop.body], loop.else_, test, loop.recursive)
    ticking.set_lineno(loop.lineno).set_environment(loop.environment)  # type: ignore[arg-type]
    return ticking
