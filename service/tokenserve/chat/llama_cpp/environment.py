"""llama.cpp has a Jinja of its own. This is ours, with the filters that it gives other results for."""

from typing import Any

from tokenserve.chat import environment as of_transformers
from tokenserve.chat.kernels.json_writer import to_json_with_short_floats
from tokenserve.chat.kernels.output import text_of

ASCII_SPACE = " \t\n\v\f\r"


def trim(value: Any, chars: str | None = None) -> str:
    return text_of(value).strip(ASCII_SPACE if chars is None else chars)


def string(value: Any) -> str:
    return format(value, "g") if type(value) is float else text_of(value)


environment = of_transformers.environment.overlay()
environment.filters = environment.filters | {"tojson": to_json_with_short_floats, "string": string, "trim": trim}
