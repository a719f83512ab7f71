"""Encode, count, decode and look up tokens. Each docstring is its route's description."""

from array import array
from collections.abc import Sequence

from tokenserve.base.gil import offering_gil
from tokenserve.billing.counting.requests import count_chat, dropped_part_notes
from tokenserve.billing.models import AnyModel, is_open_model
from tokenserve.chat.chat import Chat
from tokenserve.chat.images.prompt import ImagePrompt
from tokenserve.chat.parts import image_parts
from tokenserve.engine.post_processor import NONE, Encoding, longest_first
from tokenserve.engine.prompt import Prompt
from tokenserve.errors import InvalidField, LimitExceeded, TextTooLong
from tokenserve.model.model import Model
from tokenserve.serving.operations import cached_calls, chat_encodings, requests, uncached_encodings
from tokenserve.serving.operations.caching import Item, Text
from tokenserve.serving.operations.context import RequestContext
from tokenserve.serving.operations.estimates import counted_reply
from tokenserve.serving.operations.replies import Indexes, Pairs, Reply, from_model, image_spans

UNCACHED_OPTIONS = frozenset({"sample", "stride", "truncation", "word_ids", "special_tokens_mask"})
PLAIN_FIELDS = frozenset({"model", "text", "add_special_tokens", "parse_special_tokens"})


def encode(model: Model, request: requests.EncodeRequest, context: RequestContext) -> Reply:
    """Text, or a chat, to ids."""
    if PLAIN_FIELDS.issuperset(request.__pydantic_fields_set__):  # This is quicker than reading each of the others.
        given, add, parse = request.text, request.add_special_tokens, request.parse_special_tokens
        if given is not None and type(parse) is bool and model.compiled.surroundings[add]:  # It has no type ids.
            ids = cached_calls.ids_of(model, given, context, add, parse)
            return {"model": model.name, "vocabulary": model.vocabulary, "ids": ids, "count": len(ids)}
    if request.assistant_mask:
        return _encode_with_mask(model, request, context)
    if request.words is not None or request.words_pair is not None:
        return _encode_words(model, request, context)
    text: Text = request.chat() if request.text is None else request.text
    chat = text if isinstance(text, Chat) else None
    if chat and (request.offsets or image_parts(chat)):
        # Offsets refer to the prompt, so the reply has that too. Only the prompt knows where its images are.
        text = cached_calls.prompt_for(model, chat, context)
    item: Item = (text,) if request.text_pair is None else (text, request.text_pair)
    (encoding,) = _encodings(model, [item], request, context, chat)
    reply = {"model": model.name, "vocabulary": model.vocabulary, **_tokens(model, encoding, request)}
    if isinstance(text, Prompt):
        if isinstance(text, ImagePrompt):
            reply["images"] = image_spans(text, -_cut_from_start(model, text, encoding, request, context))
        else:
            reply["prompt"] = model.compiled.spell(text)
    return reply


def _encode_with_mask(model: Model, request: requests.EncodeRequest, context: RequestContext) -> Reply:
    if request.messages is None or request.words is not None or request.words_pair is not None:
        raise InvalidField("assistant_mask needs messages in place of text", param="assistant_mask")
    ((prompt, encoding),) = chat_encodings.encodings(model, [request], request, context)
    reply = from_model(model, **_tokens(model, encoding, request))
    if isinstance(prompt, ImagePrompt):
        reply["images"] = image_spans(prompt, -_cut_from_start(model, prompt, encoding, request, context))
    elif request.offsets:
        reply["prompt"] = model.compiled.spell(prompt)
    return reply


def _encode_words(model: Model, request: requests.EncodeRequest, context: RequestContext) -> Reply:
    words, pair = request.words, request.words_pair
    if words is None or request.text is not None or request.messages is not None or request.text_pair is not None:
        raise InvalidField("send words and words_pair in place of text and text_pair, not with them", param="words")
    (encoding,) = uncached_encodings.encodings(model, [(words,) if pair is None else (words, pair)], request, context)
    return from_model(model, **_tokens(model, encoding, request))


def _cut_from_start(
    model: Model, prompt: Prompt, encoding: Encoding, request: requests.EncodeRequest, context: RequestContext
) -> int:
    """How many of the prompt's first ids max_tokens has dropped."""
    if not encoding.truncated or (request.truncation_side or model.truncation_side) != "left":
        return 0
    whole = model.count(prompt)
    if request.text_pair is None:
        return whole - len(encoding.ids)
    if request.truncation == "only_second":
        return 0
    paired = model.count(request.text_pair, parse_special_tokens=True, budget=context.budget.renewed())
    if request.truncation == "only_first":
        return whole + paired - len(encoding.ids)
    return whole - longest_first([whole, paired], len(encoding.ids))[0]


def encode_batch(model: Model, request: requests.EncodeBatchRequest, context: RequestContext) -> Reply:
    """Several texts, or chats, to ids. A batch succeeds or fails whole."""
    if request.chats is not None:
        encodings = [each for _, each in chat_encodings.encodings(model, request.chats, request, context, "chats[{}].")]
    elif request.texts is None or request.words is not None or request.words_pairs is not None:
        encodings = uncached_encodings.encodings(model, _word_items(request), request, context)
    else:
        encodings = _encodings(model, _text_items(request.texts, request, context), request, context)
    if request.padding:
        results = _padded(model, encodings, request, context)
    else:
        results = [_tokens(model, encoding, request) for encoding in offering_gil(encodings)]
    return {"model": model.name, "vocabulary": model.vocabulary, "results": results, "total": context.tokens}


def _word_items(request: requests.EncodeBatchRequest) -> list[uncached_encodings.WordItem]:
    words, pairs = request.words, request.words_pairs
    if words is None or (request.texts, request.text_pairs, request.text_pair) != (None, None, None):
        raise InvalidField("send words and words_pairs in place of texts and their pairs, not with them", param="words")
    if pairs is not None and len(pairs) != len(words):
        raise InvalidField("words_pairs needs one list for each list in words", param="words_pairs")
    return list(zip(words) if pairs is None else zip(words, pairs, strict=True))


def _text_items(texts: list[str], request: requests.EncodeBatchRequest, context: RequestContext) -> list[Item]:
    pairs = request.text_pairs
    context.check_batch(len(texts), "texts")
    if pairs is not None and (len(pairs) != len(texts) or request.text_pair is not None):
        raise InvalidField("text_pairs needs one text for each of texts, and no text_pair", param="text_pairs")
    if request.text_pair is not None:
        pairs = [request.text_pair] * len(texts)
    if pairs and sum(map(len, pairs)) > context.settings.max_text_bytes:
        raise TextTooLong(limit=context.settings.max_text_bytes)
    return list(zip(texts) if pairs is None else zip(texts, pairs, strict=True))


def count(model: AnyModel, request: requests.CountRequest, context: RequestContext) -> Reply:
    """How many tokens a text, or a chat, has."""
    if (text := request.text) is None:
        return _count_chat(model, request, context)
    pair = request.text_pair
    if not isinstance(model, Model):
        counted = sum(_estimated_counts(model, [text] if pair is None else [text, pair], context))
        return from_model(model, count=counted, accuracy=model.accuracy, note=model.note)
    add, parse = request.add_special_tokens, request.parse_special_tokens
    (counted,) = cached_calls.counts(model, [(text,) if pair is None else (text, pair)], context, add, parse)
    # This is the commonest request, and calling from_model would add 2% to it.
    return {"model": model.name, "vocabulary": model.vocabulary, "count": counted, "accuracy": model.accuracy}


def count_batch(model: AnyModel, request: requests.CountBatchRequest, context: RequestContext) -> Reply:
    """How many tokens each of several texts has."""
    context.check_batch(len(request.texts), "texts")
    if isinstance(model, Model):
        add, parse = request.add_special_tokens, request.parse_special_tokens
        counts = cached_calls.counts(model, list(zip(request.texts)), context, add, parse)
    else:
        counts = _estimated_counts(model, request.texts, context)
    results = [{"count": counted, "accuracy": model.accuracy} for counted in counts]
    reply = from_model(model, results=results, total=sum(counts), accuracy=model.accuracy)
    return reply | {"note": model.note} if model.note else reply


def decode(model: Model, request: requests.DecodeRequest, context: RequestContext) -> Reply:
    """Ids to text."""
    (text,) = cached_calls.decodings(
        model, [request.ids], context, skip_special=request.skip_special_tokens, param="ids"
    )
    return from_model(model, text=text)


def decode_batch(model: Model, request: requests.DecodeBatchRequest, context: RequestContext) -> Reply:
    """Several sequences of ids to text."""
    skip = request.skip_special_tokens
    texts = cached_calls.decodings(model, request.sequences, context, skip_special=skip, param="sequences[{}]")
    return from_model(model, results=[{"text": text} for text in texts])


def lookup(model: Model, request: requests.LookupRequest, context: RequestContext) -> Reply:
    """The ids of tokens, by their spellings in the vocabulary."""
    context.check_batch(len(request.pieces), "pieces")
    ids = map(model.token_to_id, request.pieces)
    return from_model(model, ids=Indexes(array("I", [NONE if id is None else id for id in ids])))


def _encodings(
    model: Model,
    items: list[Item],
    options: requests.EncodeOptions,
    context: RequestContext,
    chat: Chat | None = None,
) -> list[Encoding]:
    parse = options.parse_special_tokens
    if isinstance(parse, list) or _is_uncached(options):
        return uncached_encodings.encodings(model, items, options, context, chat)
    return cached_calls.encodings(
        model,
        items,
        context,
        add_special=options.add_special_tokens if chat is None else model.loaded.chat.adds_special_tokens(chat),
        # A chat format may write special tokens as text, and text that is paired with it may have them too.
        parse_special=parse or chat is not None,
        offsets=options.offsets,
        max_tokens=options.max_tokens,
        truncation_side=options.truncation_side,
        detailed=options.pieces,
    )


def _is_uncached(options: requests.EncodeOptions) -> bool:
    if UNCACHED_OPTIONS.isdisjoint(options.__pydantic_fields_set__):  # This is quicker than reading each of them.
        return False
    return options.stride is not None or any(getattr(options, name) for name in UNCACHED_OPTIONS)


def _tokens(model: Model, encoding: Encoding, options: requests.EncodeOptions) -> Reply:
    fields: Reply = {"ids": encoding.ids, "count": len(encoding.ids)}
    if options.max_tokens is not None:
        fields["truncated"] = encoding.truncated
    if options.pieces:
        fields["pieces"] = model.pieces(encoding.ids)
    if encoding.spans is not None:
        fields["offsets"] = Pairs(encoding.spans)
    if encoding.type_ids is not None:
        fields["type_ids"] = encoding.type_ids
    if encoding.sequence_numbers is not None:
        if options.word_ids and encoding.word_numbers is not None:
            fields["word_ids"] = Indexes(encoding.word_numbers)
            fields["sequence_ids"] = Indexes(encoding.sequence_numbers)
        if options.special_tokens_mask:
            fields["special_tokens_mask"] = encoding.special_flags()
    if encoding.assistant_mask is not None:
        fields["assistant_mask"] = encoding.assistant_mask
    if encoding.windows is not None:
        fields["overflowing"] = [_as_window(_tokens(model, each, options)) for each in offering_gil(encoding.windows)]
    return fields


def _as_window(fields: Reply) -> Reply:
    del fields["truncated"]
    return fields


def _padded(
    model: Model, encodings: list[Encoding], request: requests.EncodeBatchRequest, context: RequestContext
) -> list[Reply]:
    """`count` stays that of the text's own tokens."""
    padding = model.compiled.padding.overridden(request.pad_id)
    rows = [row for encoding in encodings for row in (encoding, *encoding.overflowing)]
    longest = max((len(row.ids) for row in rows), default=0)
    if padding.id is not None and padding.id >= model.vocab_size:
        raise InvalidField(f"pad_id must be below {model.vocab_size:,}, the vocabulary's size", param="pad_id")
    width = padding.width(longest, request.max_tokens if request.padding == "max_tokens" else None, None)
    if width * len(rows) > (limit := cached_calls.token_limit(context, request.is_detailed())):
        raise LimitExceeded(f"the padded batch has over {limit:,} tokens", remedy="send it in parts", limit=limit)

    def padded(encoding: Encoding) -> Reply:
        filled, mask = padding.pad(encoding, width)
        filled.windows = None
        fields = _tokens(model, filled, request) | {"count": len(encoding.ids)}
        if padding.has_mask:
            fields["attention_mask"] = mask
        if encoding.windows is not None:
            fields["overflowing"] = [_as_window(padded(window)) for window in offering_gil(encoding.windows)]
        return fields

    return list(map(padded, offering_gil(encodings)))


def _count_chat(model: AnyModel, request: requests.CountRequest, context: RequestContext) -> Reply:
    pair = request.text_pair
    if not is_open_model(model):
        if pair is not None:
            raise InvalidField("a hosted model's chat cannot be paired with a text", param="text_pair")
        return counted_reply(model, count_chat(model, request.chat_fields(), context.budget), context)
    # This is the count that `count_chat` makes, through the cache.
    chat = request.chat()
    add = model.loaded.chat.adds_special_tokens(chat)
    (counted,) = cached_calls.counts(model, [(chat,) if pair is None else (chat, pair)], context, add, True)
    reply = from_model(model, count=counted, accuracy=model.accuracy)
    if (chat.tools or chat.documents) and (ignored := dropped_part_notes(model, chat)):
        reply["not_counted"] = ignored
    return reply


def _estimated_counts(model: AnyModel, texts: Sequence[str], context: RequestContext) -> list[int]:
    counts = list(map(model.counter(context.budget), texts))
    context.tokens += sum(counts)
    return counts
