"""Jinja's filters that can make a text much longer, held to the limits of the render."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from jinja2 import filters, pass_eval_context
from jinja2.nodes import EvalContext

from tokenserve.base.budget import current_budget
from tokenserve.chat.kernels import output
from tokenserve.chat.kernels.operators import multiply
from tokenserve.chat.kernels.sandbox import call

# Whatever str.splitlines takes for the end of a line.
LINE_END = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
BLOCK_CHARS = 1 << 12


@pass_eval_context
def join(context: EvalContext, value: Iterable[Any], d: Any = "", attribute: Any = None) -> str:
    if context.autoescape:
        return filters.sync_do_join(context, value, d, attribute)
    if attribute is not None:
        value = map(filters.make_attrgetter(context.environment, attribute), value)
    return output.join(value, output.text_of(d))


@pass_eval_context
def replace(context: EvalContext, s: Any, old: Any, new: Any, count: Any = None) -> Any:
    if context.autoescape:
        return filters.do_replace(context, s, old, new, count)
    text, old, new = map(output.text_of, (s, old, new))
    return call(None, text.replace, old, new, -1 if count is None else count)


def indent(s: Any, width: Any = 4, first: Any = False, blank: Any = False) -> str:
    margin = width if isinstance(width, str) else multiply(" ", width)
    if type(s) is not str or type(margin) is not str:
        return filters.do_indent(s, margin, first, blank)
    lines = _lines(s + "\n")
    top = margin + next(lines) if first else next(lines)
    return output.join(chain([top], (margin + line if line or blank else line for line in lines)), "\n")


def _lines(text: str) -> Iterator[str]:
    """What str.splitlines gives, a block at a time, since millions of short lines take a great deal of memory."""
    current_budget().allow(len(text))
    start = 0
    while start < len(text):
        end = found.end() if (found := LINE_END.search(text, start + BLOCK_CHARS)) else len(text)
        yield from text[start:end].splitlines()
        start = end


FILTERS: dict[str, Callable[..., Any]] = {"indent": indent, "join": join, "replace": replace}
