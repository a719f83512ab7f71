"""A model: a tokenizer with its chat format, its limit and its names."""

import warnings
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from operator import index as as_integer
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

from tokenserve.base.arguments import as_json_value
from tokenserve.billing.counting.conversation import Count
from tokenserve.billing.model_identity import listing_for
from tokenserve.catalog import published
from tokenserve.catalog.vocabularies import VocabularyInfo, VocabularySpec, read_vocabulary
from tokenserve.chat.chat import Chat, ChatOptions, Json
from tokenserve.chat.renderer import ChatRenderer
from tokenserve.chat.wire.completions import read_chat_completion
from tokenserve.engine import Budget
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import EstimateWarning, InvalidField, excerpt
from tokenserve.formats.file_set import blaming
from tokenserve.formats.model_files import ModelFiles, varied
from tokenserve.model.context_window import room_in
from tokenserve.model.fitting import ChatTruncation, fit_chat

if TYPE_CHECKING:
    from tokenserve.billing.pricing.prices import PriceList

Objects = Iterable[Mapping[str, Any]]


class Model(Tokenizer):
    """A tokenizer that also knows its chat format, its limit and its names. `tokenserve.load` makes one.

    `name` is what it was asked for by, and `vocabulary` is the name of the vocabulary that it uses. `max_model_len` is
    the most tokens that it takes, or None if nothing says, and `max_model_len_source` is what says so.

    >>> import tokenserve
    >>> model = tokenserve.load("openai-community/gpt2")
    >>> model.name, model.vocabulary, model.max_model_len
    ('openai-community/gpt2', 'gpt2', 1024)

    A model pickles as its source and a fingerprint of its files, so it is cheap to send to other processes. They load
    it again, and raise `VocabularyChanged` if the files are no longer the same.
    """

    # Of a plain text's count. A hosted model, which has the same two attributes, gives estimates.
    accuracy: ClassVar = "exact"
    note: ClassVar = None

    prices: Mapping[str, Json] = MappingProxyType({})  # Those of the config file that it was loaded with.

    def __init__(self, origin: VocabularyInfo, tokenizer: Tokenizer | None = None) -> None:
        """It shares the tables of `tokenizer`, if there is one, which must have been built from the same files."""
        self._take_attributes(tokenizer := tokenizer or tokenizer_for(origin.files))
        self.origin, self.vocabulary, self.fingerprint = origin, origin.name, origin.files.fingerprint
        self.cache_identity = origin.files.identity
        self.chat = ChatRenderer(origin)
        self._as_written = cache(partial(_as_written, origin))
        self._for_vllm = cache(partial(_for_vllm, origin, tokenizer))
        self._take_name(origin.name)

    def named(self, name: str) -> "Model":
        """The model of this name among those that share this one's vocabulary. Nothing is loaded again."""
        model = object.__new__(type(self))
        model._take_attributes(self)
        model._take_name(name)
        return model

    def as_written(self) -> "Model":
        """The model that its tokenizer.json describes, for programs that do not read the config beside that."""
        return self._as_written().named(self.name) if self.origin.files.as_written else self

    def for_vllm(self) -> "Model":
        """The model as vLLM's tokenizer routes have it, which is without sentence-transformers' settings."""
        return self._for_vllm().named(self.name) if self.origin.files.for_vllm else self

    def prepare(self) -> None:
        """Does now what would otherwise wait for its first use, such as compiling the chat template."""
        self.chat.prepare()
        _ = self.is_slow, self.is_byte_level, self.vocab_size

    @cached_property
    def is_slow(self) -> bool:
        """Whether even a short text may take long, so that a server should give it a thread."""
        return self.uses_regex

    @property
    def takes_chats(self) -> bool:
        """Whether it has a chat format, and so can render and encode a chat."""
        return self.chat.has_format

    def render_chat(self, messages: Objects, tools: Objects | None = None, **options: Unpack[ChatOptions]) -> str:
        """The prompt that the model reads for a chat. Messages and tools are in OpenAI's Chat Completions form.

        The options are those of /v1/encode:

        - `add_generation_prompt` ends the prompt with the start of the assistant's turn. It is on by default.
        - `continue_final_message` leaves the last message open instead.
        - `reasoning_effort`, `documents` and `response_format` go to the formats that take them.
        - `tool_choice` and `parallel_tool_calls` change what a hosted model bills, and no open model's prompt.
        - `chat_template_kwargs` gives the template further variables.

        >>> import tokenserve
        >>> chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
        >>> print(tokenserve.load("smollm2").render_chat(chat), end="")
        <|im_start|>system
        Be brief.<|im_end|>
        <|im_start|>user
        Hi<|im_end|>
        <|im_start|>assistant
        """
        return self.spell(self.chat.render(_chat(messages, tools, options)))

    def encode_chat(
        self,
        messages: Objects,
        tools: Objects | None = None,
        *,
        max_tokens: int | None = None,
        truncation_side: Side | None = None,
        **options: Unpack[ChatOptions],
    ) -> "array[int]":
        """The ids of the prompt that `render_chat` shows. `max_tokens` and `truncation_side` are as in `tokenize`.

        >>> import tokenserve
        >>> model = tokenserve.load("smollm2")
        >>> model.pieces(model.encode_chat([{"role": "system", "content": "Hi"}], add_generation_prompt=False))
        ['<|im_start|>', 'system', 'Ċ', 'Hi', '<|im_end|>', 'Ċ']
        """
        return self.tokenize(
            self.chat.render(_chat(messages, tools, options)), max_tokens=max_tokens, truncation_side=truncation_side
        ).ids

    def count_chat(self, messages: Objects, tools: Objects | None = None, **options: Unpack[ChatOptions]) -> int:
        """How many ids `encode_chat` would give.

        OpenAI does not publish its chat format, so for its models this is what it would bill. That comes with an
        `EstimateWarning` where it is not known to be exact; `tokenserve.estimate` gives the details.

        >>> import tokenserve
        >>> tokenserve.load("smollm2").count_chat([{"role": "system", "content": "Hi"}], add_generation_prompt=False)
        6
        """
        return self._count_chat(_chat_fields(messages, tools, options), stacklevel=3)

    def truncate_chat(
        self,
        messages: Objects,
        tools: Objects | None = None,
        *,
        max_tokens: int | None = None,
        reserve: int = 0,
        **options: Unpack[ChatOptions],
    ) -> ChatTruncation:
        """Drops the oldest whole turns until the chat leaves `reserve` of `max_tokens`, or of the model's limit, free.

        System and developer messages and the last turn always stay, and a call is never parted from its result. If
        those are too long, it raises `DoesNotFit`.

        >>> import tokenserve
        >>> chat = [{"role": role, "content": "Hi"} for role in ("system", "user", "assistant", "user")]
        >>> result = tokenserve.load("smollm2").truncate_chat(chat, max_tokens=20)
        >>> result.dropped, result.count
        ([1, 2], 16)
        """
        limit = self._input_limit() if max_tokens is None else as_integer(max_tokens)
        fields, room = _chat_fields(messages, tools, options), room_in(limit, as_integer(reserve))
        given = read_chat_completion(fields).messages
        return fit_chat(given, lambda kept: self._count_chat(fields | {"messages": kept}, stacklevel=6), room)

    def price_list(self) -> "PriceList":
        """The list prices, with those of its config over them."""
        from tokenserve.billing.pricing.prices import PriceList, PriceSpec

        return PriceList({name: PriceSpec(**fields) for name, fields in self.prices.items()})

    def counter(self, budget: Budget | None) -> Count:
        """A function that counts the plain texts of one request, within a budget that they share."""
        return partial(self.count, budget=budget)

    def __repr__(self) -> str:
        return f"<tokenserve.Model {self.name!r}: {self.algorithm}, {self.vocab_size:,} tokens>"

    def __reduce__(self) -> tuple[Any, ...]:
        from tokenserve import _restore
        from tokenserve.model.pickling import recipe_for

        return _restore, (recipe_for(self),)

    def __deepcopy__(self, memo: object = None) -> "Model":
        return self

    __copy__ = __deepcopy__

    def _take_attributes(self, other: Tokenizer) -> None:
        # Updating `vars(self)` instead would make every attribute slower to read, which shows on short texts.
        self.__dict__ = dict(vars(other))

    def _input_limit(self) -> int | None:
        return self.price_list().limits(self.identity, self.max_model_len).input

    def _count_chat(self, fields: Json, stacklevel: int) -> int:
        from tokenserve.billing.counting.requests import count_chat

        counted = count_chat(self, fields)
        if counted.accuracy != "exact":
            left_out = "".join(f", and leaves out {part}" for part in counted.conversation.not_counted[:1])
            message = f"this count for {self.name} is an estimate{left_out}; tokenserve.estimate gives the details"
            warnings.warn(message, EstimateWarning, stacklevel=stacklevel)
        return counted.breakdown.total

    def _take_name(self, name: str) -> None:
        self.name, self.identity = name, listing_for(name, self.origin)
        self.max_model_len, self.max_model_len_source = self.origin.limit_for(name)


def load_model(spec: VocabularySpec, offline: bool) -> Model:
    return as_asked_for(Model(read_vocabulary(spec, offline)), spec)


def as_asked_for(model: Model, spec: VocabularySpec) -> Model:
    """The model under the name that it was asked for by: gpt-4o, say, although its vocabulary is o200k_base."""
    is_model_name = spec.name is None and model.origin.entry and published.find(spec.source)
    return model.named(spec.source) if is_model_name else model


def tokenizer_for(files: ModelFiles) -> Tokenizer:
    with blaming(files.file):
        return Tokenizer(files.pipeline)


def _as_written(origin: VocabularyInfo) -> Model:
    files = origin.files
    assert files.as_written
    fingerprint = varied(files.fingerprint, "as written")
    files = replace(files, pipeline=files.as_written(), fingerprint=fingerprint, as_written=None, for_vllm=None)
    return Model(replace(origin, files=files))


def _for_vllm(origin: VocabularyInfo, tokenizer: Tokenizer) -> Model:
    assert origin.files.for_vllm
    files = replace(origin.files, for_vllm=None, **origin.files.for_vllm._asdict())
    return Model(replace(origin, files=files), tokenizer if files.fingerprint == origin.files.fingerprint else None)


def _chat(messages: Objects, tools: Objects | None, options: ChatOptions) -> Chat:
    return read_chat_completion(_chat_fields(messages, tools, options))


def _chat_fields(messages: Objects, tools: Objects | None, options: ChatOptions) -> Json:
    known = ChatOptions.__annotations__
    if unknown := options.keys() - known.keys():
        cause, listed = f"there is no chat option {excerpt(min(unknown))}", ", ".join(known)
        remedy = f"the options are {listed}; a template's own variables go in the last"
        raise InvalidField(cause, remedy=remedy, param=min(unknown))
    fields = {"messages": messages, "tools": tools, **options}
    return {name: as_json_value(value, name) for name, value in fields.items()}
