"""The short cuts through Jinja's sandbox give a template nothing that transformers' sandbox keeps from it."""

import pytest
from tokenserve.chat.wire.completions import read_chat_completion
from tokenserve.errors import InvalidField

from tests.chat.rendering import REFUSED, ours, theirs

SETTING = "{% set n = namespace(a=1) %}{% macro f() %}{% endmacro %}"
VALUES = ["text", "row", "table", "number", "no", "n", "f", "namespace", "dict", "text.strip", "table.get", "loop"]
NAMES = ["__class__", "__globals__", "__self__", "__call__", "__init__", "mro", "_func", "_plain_function", "_values"]
NAMES += ["pop", "clear", "update", "append", "sort", "keys", "strip", "_iterator", "_undefined_exception"]


def variables():
    return {"text": "a", "row": [2, 1], "table": {"a": 1}, "number": 1}


@pytest.mark.parametrize("value", VALUES)
def test_a_value_shows_the_attributes_that_it_shows_in_transformers(value):
    forms = ("{0}.{1}", "{0}['{1}']", "({0} | attr('{1}'))", "([{0}] | map(attribute='{1}') | list)[0]")
    probes = "".join(f"{{{{ {form.format(value, name)} is defined }}}}" for form in forms for name in NAMES)
    source = SETTING + "{% for _ in [1] %}" + probes + "{% endfor %}"
    assert ours(source, **variables()) == theirs(source, **variables())


@pytest.mark.parametrize(
    "source",
    [
        "{{ text.__class__.__mro__ }}",
        "{{ table['__class__']() }}",
        "{{ raise_exception.__globals__.keys() }}",
        "{{ namespace.mro() }}",
        "{{ dict.mro() }}",
        "{{ f._plain_function.__globals__ }}",
        "{{ '{0.__class__.__name__}'.format(text) }}",
        "{{ '{a.__class__.__name__}'.format_map(table) }}",
        "{{ '{0.__class__.__name__}'['format'](text) }}",
        "{% set n.a = '{0.__class__.__name__}'.format %}{{ n.a(text) }}",
        "{% set n.__class__ = 1 %}",
        "{{ namespace(_a=1) }}",
        "{% for x in row %}{{ loop._iterator.__class__.__name__ }}{% endfor %}",
        "{{ row.append(1) }}",
        "{{ table.pop('a') }}",
        "{{ table['clear']() }}",
        "{{ range(100001) }}",
        "{% include 'secret' %}",
    ],
)
def test_what_transformers_refuses_is_refused(source):
    given = variables()
    assert ours(SETTING + source, **given) is theirs(SETTING + source, **variables()) is REFUSED
    assert given == variables()


def test_a_request_cannot_bring_a_template():
    with pytest.raises(InvalidField, match="only from the operator"):
        read_chat_completion({"messages": [{"role": "user", "content": "a"}], "chat_template": "{{ 1 }}"})
