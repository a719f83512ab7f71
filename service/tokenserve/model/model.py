"""A model: a tokenizer with its chat format, its limit and its names."""

from array import array
from collections.abc import Iterable, Mapping
from operator import index as as_integer
from typing import Any, Unpack

from tokenserve.base.arguments import as_json_value, as_token_limit
from tokenserve.chat.chat import Chat, ChatOptions, Json
from tokenserve.chat.masks.tokens import as_array, kept_of
from tokenserve.chat.wire.completions import read_chat_completion
from tokenserve.engine.batches.batch import Batch
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.batches.plan import check_choice
from tokenserve.engine.post_processor import Encoding
from tokenserve.engine.tokenizer import Tokenizer
from tokenserve.errors import InvalidField, excerpt
from tokenserve.formats.end_tokens import end_tokens_named_by
from tokenserve.model.chat_batches import Encoded, chat_as_written, map_chats, parts_of
from tokenserve.model.context_window import room_in
from tokenserve.model.fitting import ChatTruncation, fit_chat
from tokenserve.model.loading import LoadedVocabulary

Objects = Iterable[Mapping[str, Any]]


class Model(Tokenizer):
    """A tokenizer that also knows its chat format, its limit and its names. `tokenserve.load` makes one.

    `name` is what it was asked for by, and `vocabulary` is the name of the vocabulary that it uses. `max_model_len` is
    the most tokens that it takes, or None if nothing says, and `max_model_len_source` is what says so. Its
    `fingerprint` changes whenever its ids could.

    >>> import tokenserve
    >>> model = tokenserve.load("openai-community/gpt2")
    >>> model.name, model.vocabulary, model.max_model_len
    ('openai-community/gpt2', 'gpt2', 1024)

    A model pickles as its source and a fingerprint of its files, so it is cheap to send to other processes. They load
    it again, and raise `VocabularyChanged` if the files are no longer the same.
    """

    def __init__(self, loaded: LoadedVocabulary, name: str) -> None:
        super().__init__(loaded.compiled)
        self.loaded = loaded
        self.name, self.vocabulary, self.fingerprint = name, loaded.info.name, loaded.info.files.fingerprint
        self.max_model_len, self.max_model_len_source = loaded.info.limit_for(name)

    @property
    def bos_id(self) -> int | None:
        """The id of the token that starts a text, as in transformers, or None if the model names none."""
        return self._id_in_role("bos_token")

    @property
    def eos_id(self) -> int | None:
        """The id of the token that ends a text, as in transformers, or None if the model names none.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").eos_id, tokenserve.load("bert-base-uncased").eos_id
        (50256, None)
        """
        return self._id_in_role("eos_token")

    @property
    def pad_id(self) -> int | None:
        """The id of the token that pads a batch, as in transformers, or None if the model names none."""
        files = self.loaded.info.files
        return files.pipeline.padding.id if files.config else self.compiled.padding.id

    @property
    def takes_chats(self) -> bool:
        """Whether it has a chat format, and so can render and encode a chat."""
        return self.loaded.chat.has_format

    @property
    def takes_images(self) -> bool:
        """Whether its chats may have images, as `image_url` parts with data URLs."""
        return self.loaded.chat.takes_images

    def render_chat(self, messages: Objects, tools: Objects | None = None, **options: Unpack[ChatOptions]) -> str:
        """The prompt that the model reads for a chat. Messages and tools are in OpenAI's Chat Completions form.

        An image shows as the template writes it, before that is expanded. The options are those of /v1/encode:

        - `add_generation_prompt` ends the prompt with the start of the assistant's turn. It is on by default.
        - `continue_final_message` leaves the last message open instead.
        - `reasoning_effort`, `documents` and `response_format` go to the formats that take them.
        - `tool_choice` and `parallel_tool_calls` change what a hosted model bills. An open model's prompt changes
          only if it was loaded with `exclude_tools_when_tool_choice_none`.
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
        return self.compiled.spell(self.loaded.chat.render(_chat(messages, tools, options)))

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
        prompt = self.loaded.chat.render(_chat(messages, tools, options))
        return self.tokenize(prompt, max_tokens=max_tokens, truncation_side=truncation_side).ids

    def tokenize_chat(
        self,
        messages: Objects,
        tools: Objects | None = None,
        *,
        max_tokens: int | None = None,
        truncation_side: Side | None = None,
        **options: Unpack[ChatOptions],
    ) -> Encoding:
        """A chat to train on: its `ids`, and an `assistant_mask` with 1 for each token that the assistant writes.

        That is its text, reasoning and calls and its end of turn, but not the header that prompts it, nor a message
        whose `weight` is 0. Here `add_generation_prompt` is off by default. If the mask cannot be told, or the chat has
        nothing to train on, it raises `InvalidField`.

        >>> import tokenserve
        >>> model = tokenserve.load("smollm2")
        >>> encoding = model.tokenize_chat([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes"}])
        >>> model.decode([id for id, masked in zip(encoding.ids, encoding.assistant_mask) if masked])
        'Yes<|im_end|>'
        """
        chat = _chat(messages, tools, options)
        chat.add_generation_prompt = bool(options.get("add_generation_prompt"))
        prompt, ids, mask = self.loaded.chat.render_masked(chat)
        encoding = Encoding(ids)
        if max_tokens is not None or truncation_side is not None:
            encoding = self.tokenize(prompt, max_tokens=max_tokens, truncation_side=truncation_side)
            mask = kept_of(mask, len(encoding.ids), truncation_side or self.truncation_side)
        encoding.assistant_mask = as_array(mask)
        return encoding

    def count_chat(self, messages: Objects, tools: Objects | None = None, **options: Unpack[ChatOptions]) -> int:
        """How many ids `encode_chat` would give.

        OpenAI does not publish its chat format, so for its models this is what it would bill. That comes with an
        `EstimateWarning` where it is not known to be exact; `tokenserve.estimate` gives the details.

        >>> import tokenserve
        >>> tokenserve.load("smollm2").count_chat([{"role": "system", "content": "Hi"}], add_generation_prompt=False)
        6
        """
        return self._count_chat(_chat_fields(messages, tools, options), stacklevel=3)

    def encode_chat_batch(
        self,
        chats: Iterable[Any],
        tools: Objects | None = None,
        *,
        assistant_mask: bool = False,
        max_tokens: int | None = None,
        truncation_side: Side | None = None,
        **options: Unpack[ChatOptions],
    ) -> Batch:
        """The ids of finished chats, as a trainer reads them, so with no generation prompt unless it is asked for.

        A chat is a list of messages in OpenAI's form or ShareGPT's, the JSON of one, or a data set's whole row. A row's
        own tools win over `tools`. With `assistant_mask`, the batch also marks the tokens that the assistant writes.

        >>> import tokenserve
        >>> chat = [{"from": "system", "value": "Hi"}, {"from": "gpt", "value": "Hi"}]
        >>> batch = tokenserve.load("smollm2").encode_chat_batch([chat, None])
        >>> len(batch[0]), batch[1]
        (13, None)
        """
        renderer, side = self.loaded.chat, truncation_side or self.truncation_side
        check_choice("truncation_side", side, ("right", "left"))

        def encode(fields: Json) -> Encoded:
            chat = chat_as_written(fields)
            return (
                renderer.encode_masked(chat) if assistant_mask else (self.encode(renderer.render_finished(chat)), None)
            )

        limit = None if max_tokens is None else as_token_limit(max_tokens)
        rows = map_chats(encode, chats, _chat_fields((), tools, options))
        parts = list(parts_of(rows, assistant_mask, limit, keeps_end=side == "left"))
        return Batch(parts, False, self.compiled.padding, ["assistant_masks"] if assistant_mask else [])

    def count_chat_batch(
        self, chats: Iterable[Any], tools: Objects | None = None, **options: Unpack[ChatOptions]
    ) -> list[int | None]:
        """How many ids `encode_chat_batch` would give for each chat. OpenAI's models count as in `count_chat`."""
        return list(map_chats(self._count_finished_chat, chats, _chat_fields((), tools, options)))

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

    def __repr__(self) -> str:
        return f"<tokenserve.Model {self.name!r}: {self.algorithm}, {self.vocab_size:,} tokens>"

    def __deepcopy__(self, memo: object = None) -> "Model":
        return self

    __copy__ = __deepcopy__

    def _id_in_role(self, role: str) -> int | None:
        spelling = end_tokens_named_by(self.loaded.info.files).get(role)
        return self.token_to_id(spelling) if spelling else None

    def _input_limit(self) -> int | None:
        return self.max_model_len

    def _count_finished_chat(self, fields: Json) -> int:
        renderer = self.loaded.chat
        return self.count(renderer.render_finished(chat_as_written(fields)))

    def _count_chat(self, fields: Json, stacklevel: int) -> int:
        """`stacklevel` is for a subclass that warns its caller of an estimate."""
        return self.count(self.loaded.chat.render(read_chat_completion(fields)))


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
