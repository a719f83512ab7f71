"""A request's JSON."""

from typing import Any

from tokenserve.base.json.pieces import Body as Body
from tokenserve.base.json.reader import read_body
from tokenserve.errors import InvalidField
from tokenserve.serving.settings import Settings

# A prompt has all the digits of a long integer in these, as in a schema's maximum.
PROMPT_FIELDS = ("messages", "input", "tools", "documents", "chat_template_kwargs", "response_format", "output_config")


def json_object(body: Body, settings: Settings) -> dict[str, Any]:
    value = read_body(body, settings, PROMPT_FIELDS)
    if not isinstance(value, dict):
        raise InvalidField('the body should be a JSON object, such as {"text": "hello"}')
    return value
