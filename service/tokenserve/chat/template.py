"""One chat template, rendered byte for byte as transformers renders it."""

import json
from datetime import datetime
from time import monotonic
from typing import Any, ClassVar, NoReturn

from jinja2 import TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tokenserve.chat.content_format import wants_parts
from tokenserve.errors import InvalidVocabulary, LimitExceeded, TemplateRefused, TextTooLong

MAX_SECONDS = 10
QUOTED_CHARS = 300


class _Generation(Extension):
    """{% generation %} marks the assistant's text for training. Here it only renders its body."""

    tags: ClassVar = {"generation"}  # type: ignore[misc]

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)


_environment = ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, "jinja2.ext.loopcontrols"]
)
_environment.filters["tojson"] = _to_json
_environment.globals |= {"raise_exception": _refuse, "strftime_now": lambda format: datetime.now().strftime(format)}


class ChatTemplate:
    """The source is the operator's, and is trusted to be sane. What it is given is a user's, and is not."""

    def __init__(self, source: str) -> None:
        try:
            self._template = _environment.from_string(source)
        except TemplateSyntaxError as error:
            raise InvalidVocabulary(f"line {error.lineno} of the chat template: {error.message}") from None
        self.wants_parts = wants_parts(_environment.parse(source))
        self.knows_developer = "'developer'" in source or '"developer"' in source

    def render(self, variables: dict[str, Any], max_chars: int) -> str:
        parts, size, deadline = [], 0, monotonic() + MAX_SECONDS
        try:
            for part in self._template.generate(variables):
                parts.append(part)
                if (size := size + len(part)) > max_chars:
                    raise TextTooLong(limit=max_chars)
                if monotonic() > deadline:
                    raise LimitExceeded(f"the chat takes over {MAX_SECONDS} seconds to render", limit=MAX_SECONDS)
        except LimitExceeded:
            raise
        except Exception as error:  # A template is a program, and can fail on its input in any way.
            reason = str(error)[:QUOTED_CHARS].encode(errors="replace").decode()
            raise TemplateRefused(
                f"the model's chat template failed on these messages: {reason}", param="messages"
            ) from None
        return "".join(parts)
