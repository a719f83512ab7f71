"""Between protocol buffers and the operations' requests and replies."""

import dataclasses
from array import array
from collections import deque
from functools import cache
from itertools import chain, islice
from typing import Any, get_origin

from google.protobuf.message import DecodeError, Message

from tokenserve import errors
from tokenserve.base.gil import offering_gil, slices_of
from tokenserve.base.json.reader import parsing_costs
from tokenserve.base.validation import Schema, validated
from tokenserve.billing.estimates import EstimateOptions
from tokenserve.serving.grpc.methods import Method
from tokenserve.serving.grpc.wire import length_delimited_fields, length_delimited_tag
from tokenserve.serving.operations.estimates import EstimateRequest
from tokenserve.serving.operations.parsing import Body, json_object
from tokenserve.serving.operations.replies import Indexes, JsonText, LazyList, Pairs, Reply
from tokenserve.serving.operations.requests import MAX_LISTED_TOKENS
from tokenserve.serving.runner.request_state import RequestState
from tokenserve.serving.settings import Settings

BATCH_FIELDS = {
    "EncodeBatchRequest": "texts",
    "CountBatchRequest": "texts",
    "DecodeBatchRequest": "sequences",
    "LookupRequest": "pieces",
}
MODEL_TAG, TEXT_TAG = length_delimited_tag(1)[0], length_delimited_tag(2)[0]
SCALARS = frozenset({str, int, bool, float})
WORD_FIELDS = ("words", "words_pair", "words_pairs")
# A message of up to this many bytes cannot have enough items to matter.
COUNTED_FROM = 64 << 10
# A byte may be a whole id, which takes four in protobuf's array, four as that grows, and four in ours.
BYTES_PER_MESSAGE_BYTE = 12
BYTES_PER_VALUE = 16
# protobuf holds the GIL while it converts a list, and this many items take it under a millisecond.
SLICE_ITEMS = 4 << 10
SLICE_RESULTS = 128


def message_costs(data: Body, kind: type[Message], settings: Settings) -> tuple[int, int]:
    """As `parsing_costs` for JSON. A chat's JSON is inside the message, where it can be measured as it is."""
    by_name = kind.DESCRIPTOR.fields_by_name
    if chat_field := by_name.get("chat_json") or by_name.get("request_json"):
        # Where a field is given twice, protobuf takes the last.
        chats = (value for number, value in length_delimited_fields(data) if number == chat_field.number)
        for chat in deque(chats, maxlen=1):
            values, parsed_bytes = parsing_costs(bytes(chat), settings)
            return values, parsed_bytes + BYTES_PER_MESSAGE_BYTE * len(data)
    if chats_field := by_name.get("chats_json"):
        # A batch that has more fields than these is refused before any is parsed.
        fields = islice(length_delimited_fields(data), _most_batch_fields(kind, settings))
        if joined := b",".join([value for number, value in fields if number == chats_field.number]):
            values, parsed_bytes = parsing_costs(joined, settings)
            return values, parsed_bytes + BYTES_PER_MESSAGE_BYTE * len(data)
    return len(data) // BYTES_PER_VALUE, BYTES_PER_MESSAGE_BYTE * len(data)


def request_from(data: Body, method: Method, state: RequestState) -> Any:
    if method.starts_with_text and type(data) is bytes and (given := model_and_text(data)) is not None:
        state.asked_model = given.get("model")
        return validated(method.schema, given)
    kind, schema, settings = method.request_type, method.schema, state.settings
    if len(data) > COUNTED_FROM:
        _check_batch(data, kind, settings)
        _check_words(data, kind, settings)
    fields = _fields(parsed(data, kind), settings)
    if schema is EstimateOptions:
        body = json_object(fields.pop("request_json", "").encode(), settings)
        state.asked_model = fields.get("model") or body.get("model")
        return EstimateRequest(body, validated(EstimateOptions, fields))
    if chat := fields.pop("chat_json", None):
        fields = json_object(chat.encode(), settings) | fields
    elif chats := fields.pop("chats_json", None):
        if len(chats) > (limit := settings.max_batch_items):
            raise errors.BatchTooLarge(f"chats has over {limit:,} items", param="chats", limit=limit)
        fields["chats"] = [json_object(each.encode(), settings) for each in chats]
    elif "words" not in fields:
        # An empty value is not sent, but is a value.
        for name, empty in _empty_values(schema):
            if name not in fields:
                fields[name] = empty()
    state.asked_model = state.asked_model or fields.get("model")
    return validated(schema, fields)


def model_and_text(data: bytes) -> dict[str, str] | None:
    r"""The fields of a short message that has a text, perhaps after a model, and no more. Otherwise None.

    That is the commonest request, and protobuf would add a tenth to its cost.

    >>> model_and_text(b"\x0a\x04gpt2\x12\x02hi")
    {'model': 'gpt2', 'text': 'hi'}
    """
    end, at = len(data), 0
    if end > 2 and data[0] == MODEL_TAG and 0 < data[1] < 0x80:
        at = 2 + data[1]
    if end < at + 3 or data[at] != TEXT_TAG:
        return None
    size, start = data[at + 1], at + 2
    if size >= 0x80:  # A length has seven bits in each byte, lowest first.
        size, start = size - 0x80 + (data[start] << 7), start + 1
    if not 0 < size < 1 << 14 or start + size != end:
        return None
    try:
        return {"model": data[2:at].decode(), "text": data[start:].decode()} if at else {"text": data[start:].decode()}
    except UnicodeDecodeError:
        return None


def parsed(data: Body, kind: type[Message]) -> Message:
    try:
        return kind.FromString(data)  # type: ignore[arg-type]
    except DecodeError:
        raise errors.UnreadableBody(f"the message is not a {kind.__name__}, or its text is not UTF-8") from None


@cache
def _empty_values(schema: type[Schema]) -> list[tuple[str, type]]:
    fields = schema.model_fields
    lists = [name for name, field in fields.items() if name == "texts" or get_origin(field.annotation) is list]
    return [(name, list) for name in lists] + ([("text", str)] if "text" in fields else [])


def _most_batch_fields(kind: type[Message], settings: Settings) -> int:
    """A batch may have a second text for each of its texts, special tokens, and a few other fields."""
    return 2 * settings.max_batch_items + MAX_LISTED_TOKENS + len(kind.DESCRIPTOR.fields)


def _check_batch(data: Body, kind: type[Message], settings: Settings) -> None:
    """An empty text is two bytes on the wire and many more once parsed, so items are counted before parsing."""
    if batch := BATCH_FIELDS.get(kind.__name__):
        limit = settings.max_batch_items
        if next(islice(length_delimited_fields(data), _most_batch_fields(kind, settings), None), None):
            raise errors.BatchTooLarge(f"{batch} has over {limit:,} items", param=batch, limit=limit)


def _check_words(data: Body, kind: type[Message], settings: Settings) -> None:
    """Words have the limit that they have in JSON. Each takes at least two bytes."""
    limit = settings.max_json_objects
    if len(data) > 2 * limit:
        numbers = {field.number for field in kind.DESCRIPTOR.fields if field.name in WORD_FIELDS}
        texts = (bytes(text) for number, text in length_delimited_fields(data) if number in numbers)
        if next(islice(chain.from_iterable(map(length_delimited_fields, texts)), limit, None), None):
            raise errors.BodyTooComplex(f"the message has over {limit:,} words", param="words", limit=limit)


def _fields(message: Message, settings: Settings) -> Reply:
    fields: Reply = {}
    for field, value in message.ListFields():
        if type(value) in SCALARS:
            fields[field.name] = value
        elif field.name == "sequences":
            _check_tokens(sum(len(sequence.ids) for sequence in value), settings)
            fields[field.name] = [_as_array_in_slices(sequence.ids) for sequence in value]
        elif field.name == "ids":
            fields[field.name] = ids_in(message, settings)
        elif field.name in WORD_FIELDS:
            fields[field.name] = _words(value)
        elif field.message_type:
            fields[field.name] = _fields(value, settings)
        elif field.name == "allowed_special_tokens":
            # Fields come in the order of their numbers, so this replaces the flag. One too many shows the excess.
            fields["parse_special_tokens"] = value[: MAX_LISTED_TOKENS + 1]
        else:
            fields[field.name] = list(value)
    return fields


def ids_in(message: Any, settings: Settings) -> "array[int]":
    ids = message.ids
    _check_tokens(len(ids), settings)
    return array("I", ids[:]) if len(ids) <= SLICE_ITEMS else _as_array_in_slices(ids)


def _words(value: Any) -> list[Any]:
    """The words of one text, or those of each text in a batch."""
    if not hasattr(value, "words"):
        return [_words(text) for text in value]
    words: list[str] = []
    for portion in slices_of(value.words, SLICE_ITEMS):
        words += portion
    return words


def _check_tokens(count: int, settings: Settings) -> None:
    if count > settings.max_tokens:
        raise errors.TooManyTokens(limit=settings.max_tokens)


def _as_array_in_slices(ids: Any) -> "array[int]":
    packed = array("I")
    for portion in slices_of(ids, SLICE_ITEMS):
        packed.fromlist(portion)
    return packed


@cache
def _field_names(kind: type[Message]) -> frozenset[str]:
    return frozenset(kind.DESCRIPTOR.fields_by_name)


def serialized(kind: type[Message], reply: Reply) -> Any:
    """protobuf holds the GIL while it writes, so a batch is written in parts. Messages that are joined read as one."""
    results = reply.get("results", ())
    if len(results) <= SLICE_RESULTS:
        return fill(kind(), reply).SerializeToString()
    parts = [fill(kind(), reply | {"results": None}).SerializeToString()]
    for portion in slices_of(results, SLICE_RESULTS):
        parts.append(fill(kind(), {"results": portion}).SerializeToString())
    return b"".join(parts)


def fill(message: Any, reply: Reply) -> Any:
    """Sets the fields that the message has; a reply may have more."""
    names = _field_names(message.__class__)
    for name, value in reply.items():
        if type(value) is JsonText:
            name, value = f"{name}_json", value.text
        if value is None or name not in names:
            continue
        if type(value) in SCALARS:
            setattr(message, name, value)
        else:
            _fill_field(message, name, value)
    return message


def _fill_field(message: Any, name: str, value: Any) -> None:
    value = value.numbers if isinstance(value, Pairs) else value
    if isinstance(value, Indexes):
        value = array("i", value.numbers.tobytes())
    if isinstance(value, dict) and isinstance(part := getattr(message, name), Message):
        part.SetInParent()
        fill(part, value)
    elif isinstance(value, dict):
        getattr(message, name).update(value)
    elif isinstance(value, LazyList):
        for item in offering_gil(value.items):
            getattr(message, name).add(**{field.name: getattr(item, field.name) for field in dataclasses.fields(item)})
    elif not isinstance(value, list | array):
        setattr(message, name, value)
    elif value and isinstance(value[0], dict):
        for item in offering_gil(value):
            fill(getattr(message, name).add(), item)
    else:
        for portion in slices_of(value, SLICE_ITEMS):
            getattr(message, name).extend(portion)
