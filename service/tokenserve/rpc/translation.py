"""Between protocol buffers and the operations' requests, replies and errors."""

from array import array
from typing import Any

from google.protobuf.message import Message
from grpc import StatusCode

from tokenserve import errors
from tokenserve.operations.parsing import json_object
from tokenserve.operations.replies import Pairs, Reply
from tokenserve.runner.remedies import SERVER_REMEDIES
from tokenserve.settings import Settings
from tokenserve.validation import Schema, validated

STATUSES: dict[type[errors.TokenserveError], StatusCode] = {
    errors.UnreadableBody: StatusCode.INVALID_ARGUMENT,
    errors.InvalidField: StatusCode.INVALID_ARGUMENT,
    errors.Unauthorized: StatusCode.UNAUTHENTICATED,
    errors.UnknownModel: StatusCode.NOT_FOUND,
    errors.ModelUnavailable: StatusCode.NOT_FOUND,
    errors.SlowBody: StatusCode.DEADLINE_EXCEEDED,
    errors.LimitExceeded: StatusCode.RESOURCE_EXHAUSTED,
    errors.Overloaded: StatusCode.UNAVAILABLE,
}
REMEDIES: errors.Remedies = {
    **SERVER_REMEDIES,
    errors.NoPublicVocabulary: "use Count",
    errors.InvalidJson: "chat_json takes a JSON object",
}


def status_of(error: errors.TokenserveError) -> StatusCode:
    return error.look_up(STATUSES, StatusCode.INTERNAL)


def request_from(message: Message, schema: type[Schema], settings: Settings) -> Schema:
    fields = _fields(message)
    if chat := fields.pop("chat_json", None):
        fields = json_object(chat.encode(), settings) | fields
    else:
        # An empty value is not sent, but is a value.
        empty: Reply = {"text": "", "texts": [], "ids": [], "sequences": []}
        fields = {name: value for name, value in empty.items() if name in schema.model_fields} | fields
    return validated(schema, fields)


def _fields(message: Message) -> Reply:
    fields: Reply = {}
    for field, value in message.ListFields():
        if field.name == "sequences":
            fields[field.name] = [list(sequence.ids) for sequence in value]
        else:
            fields[field.name] = list(value) if field.is_repeated else _fields(value) if field.message_type else value
    return fields


def fill(message: Any, reply: Reply) -> Any:
    """Sets the fields that the message has; a reply may have more."""
    for name, value in reply.items():
        if value is None or name not in message.DESCRIPTOR.fields_by_name:
            continue
        value = value.numbers if isinstance(value, Pairs) else value
        if isinstance(value, dict):
            getattr(message, name).update(value)
        elif not isinstance(value, list | array):
            setattr(message, name, value)
        elif value and isinstance(value[0], dict):
            for item in value:
                fill(getattr(message, name).add(), item)
        else:
            getattr(message, name).extend(value)
    return message
