"""Whatever our compiler and kernels do in Jinja's place gives transformers' text, and fails where that fails."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2.compiler import CodeGenerator
from jinja2.runtime import Context
from tokenserve.chat.formats.jinja.compiler import Compiler
from tokenserve.chat.formats.jinja.environment import environment
from tokenserve.chat.kernels.sandbox import new_context

from tests.chat.rendering import REFUSED, ours, theirs

VARIABLES = {
    "text": " a<b>\n\n'é'\u2028😀 ",
    "long": "one\r\ntwo\n\n" * 3000,
    "row": [1, "b", None, [2.5, True], {"role": "user"}],
    "table": {"role": "user", "items": 1, "pop": 2, "_hidden": 3, "none": None, "inner": {"b": [], "a": "'\""}},
    "number": 2,
}
RENDERED = [
    "{{ table.role }}{{ table['items'] }}{{ table.items() | list }}{{ table._hidden }}{{ table.none }}{{ table.no }}",
    "{{ table['keys']() | list }}{{ table.get('role') }}{{ table.pop is defined }}{{ table[0] is defined }}",
    "{{ row[-1].role }}{{ row[9] }}{{ row[true] }}{{ row[1:3] }}{{ row.role }}{{ text.role }}{{ text[1] }}",
    "{{ row }}{{ table }}{{ (1, row) }}{{ table | string }}{{ row ~ table ~ no ~ none }}{{ row | trim }}",
    "{{ text + 'a' + text }}{{ row + row + [1] }}{{ number + 0.5 + number }}{{ text * 2 }}{{ -1 * row }}",
    "{{ text + (text | safe) + text }}{{ text | safe | string + '<' }}{{ (text | safe) ~ '<' }}{{ text | e | trim }}",
    "{% autoescape true %}{{ text }}{{ [text, '<' | safe] | join('&') }}{{ text ~ ('<' | safe) }}{% endautoescape %}",
    "{% macro f(a) %}<{{ a }}{% endmacro %}{% autoescape number > 1 %}{{ f(text) }}{% endautoescape %}",
    "{% for x in row %}{{ [loop.index, loop.index0, loop.revindex, loop.revindex0, loop.length] }}{% endfor %}",
    "{% for x in row | select %}{{ [loop.first, loop.last, loop.previtem, loop.nextitem, loop.length] }}{% endfor %}",
    "{% for x in row %}{% for y in range(loop.index) %}{{ loop.index }}{% endfor %}{{ loop.last }}{% endfor %}",
    "{% for x in row if x %}{{ loop.cycle('a', 'b') }}{{ loop.length }}{% else %}none{% endfor %}",
    "{% for x in row recursive %}{{ loop.depth }}{{ loop(x) if x is sequence and x is not string }}{% endfor %}",
    "{% for x in row %}{% if loop.first %}{% continue %}{% elif not x %}{% break %}{% endif %}{{ x }}{% endfor %}",
    "{% set a = 1 %}{% for x in row %}{{ a }}{% set a = x %}{{ a }}{% endfor %}{{ a }}{{ x }}{{ loop }}",
    "{% set all %}{% for key, x in table.items() %}{% set y = key %}{{ y }}{{ x }}{% endfor %}{% endset %}{{ all }}",
    "{% for x in no %}a{% endfor %}",
    "{% for x in row %}{% macro f() %}{{ loop.index }}{% endmacro %}{{ f() }}{% endfor %}",
    "{% set n = namespace({'a': 1}, b=text) %}{% for x in row %}{% set n.a = n.a + 1 %}{% endfor %}{{ n }}{{ n['b'] }}",
    "{% macro f(a, b=a) %}{{ a }}{{ b }}{% endmacro %}{{ f() }}{{ f(1) }}{{ f(1, 2) }}{{ f(b=row) }}{{ f.name }}",
    "{% macro f() %}{{ varargs }}{{ kwargs }}{{ caller(1) }}{% endmacro %}{% call(x) f(2, a=3) %}{{ x }}{% endcall %}",
    "{% filter upper %}{{ row }}{% endfilter %}{% block b %}{{ row }}{% endblock %}{{ self.b() }}",
    "{% set a = 1 %}{% generation %}{% set a = 2 %}{{ a }}{% endgeneration %}{{ a }}",
    "{% generation %}{{ varargs }}{{ kwargs }}{% endgeneration %}",
    "{{ long.split('\\n') }}{{ long.split() | length }}{{ long.split('o', 2) | length }}{{ text.split(sep='a') }}",
    "{{ text.replace('', '--', 3) }}{{ text | replace('a', row) }}{{ text.join(table) }}{{ text.center(30) }}",
    "{{ long | indent }}{{ text | indent('> ', true, true) }}{{ '' | indent(2, true) }}{{ text | safe | indent }}",
    "{{ row | join }}{{ row | join(1) }}{{ [table, table] | join(',', attribute='inner.a') }}{{ no | join }}",
    "{{ '{0[role]} {0.items}'.format(table) | length > 0 }}{{ '%s' % text }}{{ dict(a=1) }}{{ dict.fromkeys('ab') }}",
    "{% for x in row + [no, table] %}{{ [x is string, x is mapping, x is iterable, x is sequence] }}{% endfor %}",
    "{{ table | tojson(indent=2, sort_keys=true) }}{{ text | tojson(true) }}",
    "{% set all = range(9000) | list %}{{ [8999 in all, 9000 in all, 4096 not in all, 'a' in text, no in row] }}",
    "{{ {1: (2,), none: text | safe} | tojson }}",
]
FAILING = [
    "{{ table.no.more }}",
    "{{ row[9][0] }}",
    "{{ text + no }}",
    "{{ text + number }}",
    "{{ text + row + text }}",
    "{{ no | tojson }}",
    "{{ {(1, 2): 3} | tojson }}",
    "{{ text.join(row) }}",
    "{{ long.split('') }}",
    "{{ number | indent }}",
    "{% for x in number %}{% endfor %}",
    "{% for a, b in row %}{% endfor %}",
    "{% for loop in row %}{% endfor %}",
    "{% for x in row %}{{ loop.previtem.role }}{% endfor %}",
    "{% set table.role = 1 %}",
    "{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}",
    "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
    "{% for x in row %}{% generation %}{% break %}{% endgeneration %}{% endfor %}",
    "{{ raise_exception('no') }}",
    "{% filter length %}{{ text }}{% endfilter %}",
    "{{ text in number }}",
]


@pytest.mark.parametrize("source", RENDERED)
def test_a_construct_renders_as_in_transformers(source):
    assert ours(source, **VARIABLES) == theirs(source, **VARIABLES) != REFUSED


@pytest.mark.parametrize("source", FAILING)
def test_a_construct_fails_as_in_transformers(source):
    assert ours(source, **VARIABLES) is theirs(source, **VARIABLES) is REFUSED


@pytest.mark.parametrize("middle", ["", "a", "é", "\u2028", "😀"])
def test_texts_of_many_slices_render_as_in_transformers(middle):
    source = (
        "{{ text.strip('-\\n') }}|{{ text.lstrip('-\\n') }}|{{ text.rstrip('-\\n') }}|{{ text + 'a' + text }}"
        "{% for part in text.split('-')[:9000] %}{{ part * 300 }}{% endfor %}"
    )
    text = "-\n" * 150_001 + middle + "\n-" * 150_000
    assert ours(source, text=text) == theirs(source, text=text) != REFUSED


def test_each_turn_of_a_loop_starts_with_the_given_variables():
    body = "{% if loop.first %}{% set text, y = 'set', 1 %}{% endif %}{{ text }} {{ y is defined }};"
    source = "{% for x in [1, 2] %}" + body + "{% endfor %}"
    assert ours(source, text="given") == theirs(source, text="given") == "set True;given False;"


def filled(forms, *parts):
    return st.builds(lambda form, *values: form.format(*values), st.sampled_from(forms), *parts)


ATOMS = ["text", "row", "table", "number", "no", "x", "n.a", "none", "0", "'role'", "'a'", "loop.index0", "loop.last"]
OPERATIONS = [
    *("({0} + {1})", "({0} ~ {1})", "({0} or {1})", "({0} == {1})", "[{0}, {1}]", "{0}[{1}]", "({0} * 2)", "f({0})"),
    *("({0}).role", "({0}).inner", "({0}).get({1})", "({0}).split({1})", "({0}).strip()", "({0})[1:]"),
    *("({0} | tojson)", "({0} | tojson(indent=1))", "({0} | trim)", "({0} | string)", "({0} | safe)", "({0} | indent)"),
    *("({0} | join({1}))", "({0} | replace('a', {1}))", "({0} | default({1}))", "({0} | select | list)"),
    *("({0} is defined)", "({0} is mapping)", "({0} is iterable)", "({0} is sequence)", "({0} is string)"),
]
BLOCKS = [
    "{1}{2}",
    "{{% for x in row %}}{1}{{% endfor %}}{2}",
    "{{% for x in {0} %}}{1}{{% endfor %}}{2}",
    "{{% for x in row if {0} %}}{1}{{% else %}}{2}{{% endfor %}}",
    "{{% if {0} %}}{1}{{% else %}}{2}{{% endif %}}",
    "{{% set x %}}{1}{{% endset %}}{2}",
    "{{% generation %}}{1}{{% endgeneration %}}{2}",
]
EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), lambda inner: filled(OPERATIONS, inner, inner), max_leaves=4)
STATEMENTS = filled(["{{{{ {0} }}}}", "{{% set x = {0} %}}", "{{% set n.a = {0} %}}"], EXPRESSIONS)
BODIES = st.recursive(STATEMENTS, lambda inner: filled(BLOCKS, EXPRESSIONS, inner, inner), max_leaves=4)


@pytest.mark.filterwarnings("ignore::SyntaxWarning")  # Python warns of code such as True[1:].
@settings(max_examples=300, deadline=None)
@given(BODIES)
def test_generated_templates_render_as_in_transformers(body):
    setting = "{% set n = namespace(a='') %}{% macro f(a) %}<{{ a }}>{% endmacro %}"
    source = setting + "{% for x in [text, table] %}" + body + "{{ x }}{% endfor %}{{ x }}{{ n.a }}"
    assert ours(source, **VARIABLES) == theirs(source, **VARIABLES)


def test_a_context_has_all_that_jinja_gives_one():
    arguments = environment, {"a": 1}, {"block": print}
    made, expected = vars(new_context(*arguments)), vars(Context(*arguments[:2], None, arguments[2]))
    assert vars(made.pop("eval_ctx")) == vars(expected.pop("eval_ctx"))
    assert made == expected


def test_jinja_still_has_the_methods_that_we_override():
    overridden = {name for name in vars(Compiler) if not name.startswith("_")}
    assert overridden
    assert overridden <= set(dir(CodeGenerator))
