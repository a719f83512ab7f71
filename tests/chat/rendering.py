"""Renders a template our way and transformers' way, so that the two can be compared."""

from tokenserve.base.budget import Budget
from tokenserve.chat.formats.jinja.template import ChatTemplate
from tokenserve.errors import InvalidVocabulary, TemplateRefused

REFUSED = object()


def ours(source, **variables):
    try:
        return ChatTemplate(source).render(variables, Budget(max_bytes=1 << 24))
    except (InvalidVocabulary, TemplateRefused):
        return REFUSED


def theirs(source, **variables):
    from transformers.utils.chat_template_utils import _compile_jinja_template

    try:
        return _compile_jinja_template(source).render(variables)
    except Exception:
        return REFUSED
