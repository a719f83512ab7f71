"""One chat template, rendered byte for byte as transformers renders it."""

from functools import cached_property
from typing import Any

from jinja2 import Environment, Template, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokenserve.base.budget import Budget
from tokenserve.chat.formats.jinja.content_format import wants_parts
from tokenserve.chat.formats.jinja.environment import environment
from tokenserve.chat.formats.jinja.time_formats import time_formats
from tokenserve.chat.formats.jinja.tracing import TRACE_VARIABLE, TemplateTrace, is_generation, traced
from tokenserve.chat.kernels.output import collect
from tokenserve.chat.kernels.sandbox import new_context
from tokenserve.chat.masks.trace import Trace
from tokenserve.errors import CallerLeft, InvalidVocabulary, LimitExceeded, TemplateFailed

QUOTED_CHARS = 300


class ChatTemplate:
    """The source is the operator's, and is trusted to be sane. What it is given is a user's, and is not."""

    def __init__(self, source: str, environment: Environment = environment) -> None:
        self._environment = environment
        try:
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise InvalidVocabulary(f"line {error.lineno} of the chat template: {error.message}") from None
        except SyntaxError as error:  # Jinja leaves some mistakes, such as a break outside a loop, for Python to find.
            raise InvalidVocabulary(f"the chat template cannot be compiled: {error.msg}") from None
        self.source = source
        tree = environment.parse(source)
        self.wants_parts = wants_parts(tree)
        self.variables = {name.name for name in tree.find_all(nodes.Name) if name.ctx == "load"}
        self.time_formats = time_formats(tree)
        self.knows_developer = "'developer'" in source or '"developer"' in source
        self.mentions_content = "content" in source

    @cached_property
    def has_generation_tags(self) -> bool:
        return any(map(is_generation, self._environment.parse(self.source).find_all((nodes.Scope, nodes.CallBlock))))

    @cached_property
    def switches(self) -> list[str]:
        """The marks that it looks for in texts, such as /no_think."""
        tests = self._environment.parse(self.source).find_all(nodes.Compare)
        sought = [test.expr for test in tests if test.ops[0].op in ("in", "notin")]
        constants = {each.value for each in sought if isinstance(each, nodes.Const)}
        return sorted(each for each in constants if isinstance(each, str) and not each.isidentifier())

    @cached_property
    def _traced(self) -> Template:
        return traced(self.source, self._environment)

    def render(self, variables: dict[str, Any], budget: Budget, trace: Trace | None = None) -> str:
        if trace is None or not isinstance(trace, TemplateTrace):
            return self._run(self._template, variables, budget, None)
        trace.given = variables["messages"]
        trace.text = self._run(self._traced, variables | {TRACE_VARIABLE: trace}, budget, trace)
        return trace.text

    def _run(self, template: Template, variables: dict[str, Any], budget: Budget, trace: TemplateTrace | None) -> str:
        # Template.render would take longer to set up than a short chat takes to render.
        context = new_context(self._environment, variables.copy(), template.blocks)
        try:
            values = template.root_render_func(context)
            return collect(trace.texts(values) if trace else values, budget)
        except (LimitExceeded, CallerLeft):
            raise
        except Exception as error:  # A template is a program, and can fail on its input in any way.
            reason = str(error)[:QUOTED_CHARS].encode(errors="replace").decode()
            raise TemplateFailed(reason) from None
        finally:
            # A macro and its context refer to each other, which would keep the chat until the garbage collector ran.
            context.vars.clear()
            context.parent.clear()


def renders_late_system(source: str) -> bool:
    """Whether a template takes a system message after a user's, as vLLM tests that.

    Its test gives the template none of transformers' variables and functions, and takes any failure for a no.
    """
    bare = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    messages = [{"role": role, "content": "t"} for role in ("system", "user", "system", "user")]
    try:
        bare.from_string(source).render(messages=messages, add_generation_prompt=False)
    except Exception:
        return False
    return True
