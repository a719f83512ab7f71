"""The tests and filters of Jinja's that templates use for every message, compiled."""

from collections.abc import Mapping

import jinja2
from jinja2 import tests

from .output cimport text_of

cdef object Undefined = jinja2.Undefined


cdef inline bint is_container(value):
    return type(value) is str or type(value) is list or type(value) is dict


def is_defined(value):
    return is_container(value) or not isinstance(value, Undefined)


def is_undefined(value):
    return not is_container(value) and isinstance(value, Undefined)


def is_string(value):
    return isinstance(value, str)


def is_mapping(value):
    if is_container(value) or value is None or type(value) is Undefined:
        return type(value) is dict
    return isinstance(value, Mapping)


def is_iterable(value):
    return is_container(value) or tests.test_iterable(value)


def is_sequence(value):
    return is_container(value) or tests.test_sequence(value)


cpdef string(value):
    # Markup is a kind of str, and must stay Markup.
    return value if isinstance(value, str) else text_of(value)


def trim(value, chars=None):
    return string(value).strip(chars)


TESTS = {
    "defined": is_defined,
    "undefined": is_undefined,
    "string": is_string,
    "mapping": is_mapping,
    "iterable": is_iterable,
    "sequence": is_sequence,
}
FILTERS = {"string": string, "trim": trim}
