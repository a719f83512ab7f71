"""A tool call's arguments, which may be JSON inside a string. The limits on a request's own JSON cannot see that."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from tokenserve.billing.counting.meter import Meter
from tokenserve.engine import measure_json
from tokenserve.errors import BodyTooComplex

MAX_VALUES_IN_A_REQUEST = 1_000_000
# One call's arguments are parsed in one step, and this many lists or strings hold the GIL for tens of milliseconds.
MAX_VALUES_IN_A_CALL = 200_000
SHORT_TEXT = 1 << 16


def parsed_arguments(arguments: object, meter: Meter) -> object:
    """The value of JSON text. Anything else is returned as it is.

    >>> parsed_arguments('{"a": 1}', Meter()), parsed_arguments("plain words", Meter())
    ({'a': 1}, 'plain words')
    """
    if not isinstance(arguments, str):
        return arguments
    if arguments.lstrip().startswith(("{", "[")):
        _check_size(arguments, meter)
    try:
        if len(arguments) <= SHORT_TEXT:
            return json.loads(arguments)
        # Long numbers are slow to parse. Calling back into Python for each one lets other threads have the GIL.
        return json.loads(arguments, parse_int=partial(_number, meter, int), parse_float=partial(_number, meter, float))
    except ValueError:
        return arguments


def _check_size(text: str, meter: Meter) -> None:
    encoded = b"".join(piece.encode(errors="surrogatepass") for piece in meter.slices(text))
    _, objects, commas, _ = measure_json(encoded)
    values = max(objects, commas)
    meter.argument_values += values
    if values > (limit := MAX_VALUES_IN_A_CALL):
        raise BodyTooComplex(f"a tool call's arguments have over {limit:,} JSON values", limit=limit)
    if meter.argument_values > (limit := MAX_VALUES_IN_A_REQUEST):
        cause = f"the tool calls' arguments have over {limit:,} JSON values between them"
        raise BodyTooComplex(cause, remedy="send the request in parts", limit=limit)


def _number(meter: Meter, kind: Callable[[str], Any], digits: str) -> Any:
    meter.step()
    return kind(digits)
