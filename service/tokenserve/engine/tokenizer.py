"""Text to ids and back, for one vocabulary."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import index as as_integer
from typing import Any, Literal, cast

from tokenserve.base.arguments import as_text, as_token_limit
from tokenserve.base.budget import UNLIMITED, Budget
from tokenserve.engine import explaining, gil_slices, truncating
from tokenserve.engine.batches import encoding as batches
from tokenserve.engine.batches.batch import Batch, Part
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.batches.parallel import map_row_groups
from tokenserve.engine.batches.texts import Texts, sequences_in
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.engine.decoding import NO_LIMIT
from tokenserve.engine.ids import Ids
from tokenserve.engine.kernels import offsets as spans
from tokenserve.engine.kernels.batch.columns import Rows
from tokenserve.engine.kernels.batch.encoding import count_rows
from tokenserve.engine.kernels.encoder import Encoder
from tokenserve.engine.pipeline import Pipeline
from tokenserve.engine.post_processor import Encoding, TextSlot, assemble, has_type_ids, longest_first, room_for_texts
from tokenserve.engine.prompt import ExpandedText, LiteralText, ParsedText, Prompt, Segment
from tokenserve.engine.sampling import Sample, check_sample_type, seeded
from tokenserve.engine.streaming import StreamDecoder
from tokenserve.errors import InvalidField

Unit = Literal["char", "byte", "utf16"]

SIDES = ("right", "left")


class Tokenizer:
    """Turns text into ids and back. It never changes once it is built, so threads may share it.

    Two switches recur. `add_special_tokens` adds the model's own tokens, such as [CLS] and [SEP].
    `parse_special_tokens` lets text such as <|endoftext|> become its special token; leave it off for users' text.
    A method that is given a `budget` stops with an error as soon as that is spent, or stopped.
    """

    def __init__(self, pipeline: Pipeline | CompiledPipeline) -> None:
        self.compiled = compiled = CompiledPipeline(pipeline) if isinstance(pipeline, Pipeline) else pipeline
        # Every call reads some of these, and a second lookup shows on short texts. So does a `cached_property` here or
        # in a subclass, since touching an object's `__dict__` makes all its attributes slower to read.
        self._encoder = compiled.encoder
        self._decoding = compiled.decoding
        self._post_processor = compiled.pipeline.post_processor
        self._added_count, self._text_copies = compiled.added_count, compiled.text_copies
        self._is_plain, self._is_plain_with_special = compiled.is_plain, compiled.is_plain_with_special

    @property
    def algorithm(self) -> str:
        """One of "bpe", "wordpiece" and "unigram"."""
        return self.compiled.pipeline.model.algorithm

    @property
    def vocab_size(self) -> int:
        """One more than the highest id. Some vocabularies have gaps below it."""
        return self.compiled.vocab_size

    @property
    def special_tokens(self) -> dict[str, int]:
        """The id of each special token, by its spelling."""
        return self.compiled.special_tokens

    @property
    def truncation_side(self) -> Side:
        """The side that a text loses tokens from unless a call chooses: "right", which is its end, or "left"."""
        return self.compiled.pipeline.truncation_side

    def encode(
        self,
        text: str | Prompt,
        *,
        add_special_tokens: bool = False,
        parse_special_tokens: bool = False,
        budget: Budget | None = None,
    ) -> "array[int]":
        """The text's ids, as an array of unsigned 32-bit integers. `tolist()` makes that a list.

        >>> import tokenserve
        >>> tokenserve.load("bert-base-uncased").encode("hello world", add_special_tokens=True).tolist()
        [101, 7592, 2088, 102]
        """
        if type(text) is str:
            ids = self._encoder.encode(text, parse_special_tokens, budget)
        else:
            ids = self._encode_part(text, parse_special_tokens, None, None, budget).ids
        if self._is_plain_with_special if add_special_tokens else self._is_plain:
            return ids
        return assemble(self._post_processor.layout(1, add_special_tokens), [Encoding(ids)]).ids

    def count(
        self,
        text: str | Prompt,
        *,
        add_special_tokens: bool = False,
        parse_special_tokens: bool = False,
        budget: Budget | None = None,
    ) -> int:
        """How many ids `encode` would give. It keeps none of them, so it needs less memory.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").count("hello world")
        2
        """
        if type(text) is str:
            count = self._encoder.count(text, parse_special_tokens, budget)
        elif isinstance(text, Prompt):
            budget = self._shared(budget)
            count = sum(self._count_segment(segment, budget) for segment in text.segments)
        else:
            count = self._encoder.count(as_text(text), parse_special_tokens, budget)
        count *= self._text_copies
        return count + self._added_count if add_special_tokens else count

    def tokenize(
        self,
        text: str | Prompt,
        text_pair: str | None = None,
        *,
        add_special_tokens: bool = False,
        parse_special_tokens: bool = False,
        offsets: Unit | None = None,
        max_tokens: int | None = None,
        truncation_side: Side | None = None,
        sample: Sample | None = None,
        budget: Budget | None = None,
    ) -> Encoding:
        """Encodes with the extras: a second text and type ids, offsets, a token limit, or a random split.

        `offsets` is the unit that each token's start and end are given in: "char", "byte" or "utf16".
        `max_tokens` drops tokens, from the longer text of a pair first, and sets `truncated` if it does. They are
        dropped on the `truncation_side`, "right" or "left", which is the model's own unless it is given.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").tokenize("hello world", offsets="char").offsets
        [(0, 5), (5, 11)]
        """
        if truncation_side is not None:
            _check_choice("truncation_side", truncation_side, SIDES)
        wants_only_ids = text_pair is None and offsets is None and max_tokens is None and sample is None
        if wants_only_ids and (self._is_plain_with_special if add_special_tokens else self._is_plain):
            return self._encode_part(text, parse_special_tokens, None, None, budget)
        check_sample_type(sample)
        texts = [text] if text_pair is None else [text, text_pair]
        layout, budget = self._post_processor.layout(len(texts), add_special_tokens), self._shared(budget)
        if offsets is not None:
            _check_choice("offsets", offsets, spans.UNITS)
            offsets = cast(Unit, as_text(offsets))
        room = None if max_tokens is None else room_for_texts(layout, max_tokens)
        pipeline = self.compiled.pipeline
        parts = [
            self._encode_part(part, parse_special_tokens, offsets, sample and seeded(sample, pipeline, at), budget)
            for at, part in enumerate(texts)
        ]
        sizes = kept = [len(part.ids) for part in parts]
        if room is not None:
            kept = longest_first(sizes, room)
            keep = Encoding.last if (truncation_side or self.truncation_side) == "left" else Encoding.first
            parts = list(map(keep, parts, kept))
            if isinstance(text, Prompt):
                _check_images_kept(text, kept[0], truncation_side or self.truncation_side)
        if layout == (TextSlot(0),) and text_pair is None:
            encoding = parts[0]
        else:
            with_type_ids = text_pair is not None or (self.compiled.has_single_type_ids and has_type_ids(layout, 1))
            encoding = assemble(layout, parts, with_type_ids)
        encoding.truncated = any(left < size for left, size in zip(kept, sizes, strict=True))
        return encoding

    def decode(self, ids: Iterable[int], *, skip_special_tokens: bool = False, max_bytes: int = NO_LIMIT) -> str:
        """The text that the ids stand for. An id that is not in the vocabulary is an error.

        Ids that stop inside a character give U+FFFD there. A text of over `max_bytes` is an error.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").decode([31373, 995])
        'hello world'
        """
        return self._decoding.decode(ids, skip_special_tokens, max_bytes)

    def encode_batch(
        self,
        texts: Any,
        text_pairs: Any = None,
        *,
        add_special_tokens: bool = False,
        parse_special_tokens: bool = False,
        offsets: Unit | None = None,
        max_tokens: int | None = None,
        truncation_side: Side | None = None,
        sample: Sample | None = None,
        threads: int | None = None,
        budget: Budget | None = None,
    ) -> Batch:
        """Encodes a list of texts, or a NumPy, pandas, polars or Arrow column, on all cores or on `threads`.

        The options are those of `tokenize`, and `text_pairs` has a second text for each. A null stays a null. With a
        seeded `sample`, row i has the seed plus i.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").encode_batch(["hello world", "hi"]).tolist()
        [[31373, 995], [5303]]
        """
        check_sample_type(sample)
        firsts, seconds = Texts(texts, "texts"), None if text_pairs is None else Texts(text_pairs, "text_pairs")
        if seconds is not None and len(seconds) != len(firsts):
            raise InvalidField("text_pairs needs one text for each of texts", param="text_pairs")
        texts_in_row = 1 if seconds is None else 2
        layout = self._post_processor.layout(texts_in_row, add_special_tokens)
        room = None if max_tokens is None else room_for_texts(layout, max_tokens)
        side = self.truncation_side if truncation_side is None else truncation_side
        _check_choice("truncation_side", side, SIDES)
        with_type_ids = has_type_ids(layout, texts_in_row)

        def tokenize(row: int, *texts: str) -> Encoding:
            return self.tokenize(
                *texts,
                add_special_tokens=add_special_tokens,
                parse_special_tokens=parse_special_tokens,
                offsets=offsets,
                max_tokens=max_tokens,
                truncation_side=side,
                sample=sample and sample.for_row(row),
                budget=budget,
            )

        def encode(start: int, rows: Rows) -> Part:
            sides = [(firsts, rows)]
            if seconds is not None:
                sides.append((seconds, seconds.rows(start, start + rows.count)))
            if offsets is None and sample is None:
                return batches.encoded_part(
                    self._encoder, start, sides, layout, room, side, parse_special_tokens, budget
                )
            return batches.tokenized_part(start, sides, tokenize, offsets is not None, with_type_ids)

        return Batch(map_row_groups(firsts, encode, threads), with_type_ids, self.compiled.padding)

    def count_batch(
        self,
        texts: Any,
        *,
        add_special_tokens: bool = False,
        parse_special_tokens: bool = False,
        threads: int | None = None,
        budget: Budget | None = None,
    ) -> list[int | None]:
        """What `count` gives for each of the texts that `encode_batch` takes, with None for a null.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").count_batch(["hello world", None])
        [2, None]
        """
        column, added = Texts(texts, "texts"), self._added_count if add_special_tokens else 0

        def count(start: int, rows: Rows) -> list[int | None]:
            with batches.naming_the_row(column, start):
                return count_rows(self._encoder, rows, parse_special_tokens, budget, self._text_copies, added)

        return list(chain.from_iterable(map_row_groups(column, count, threads)))

    def decode_batch(
        self, sequences: Any, *, skip_special_tokens: bool = False, max_bytes: int = NO_LIMIT
    ) -> list[str | None]:
        """What `decode` gives for each row of a batch, a list, a matrix or a column of lists, with None for a null.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").decode_batch([[31373, 995], None])
        ['hello world', None]
        """
        texts: list[str | None] = []
        try:
            for ids in sequences_in(sequences):
                texts.append(None if ids is None else self._decoding.decode(ids, skip_special_tokens, max_bytes))
        except InvalidField as error:
            raise error.prefixed(f"sequences[{len(texts)}]: ") from None
        return texts

    def stream_decoder(self, *, skip_special_tokens: bool = False) -> StreamDecoder:
        """A decoder for ids that arrive one at a time, as they do from a model.

        >>> import tokenserve
        >>> stream = tokenserve.load("gpt2").stream_decoder()
        >>> stream.feed(31373), stream.feed(995), stream.finish()
        ('hello', ' world', '')
        """
        return StreamDecoder(self._decoding, skip_special_tokens)

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """The vocabulary's spelling of each id. Raw bytes are spelled in GPT-2's alphabet."""
        return self.compiled.pieces(ids)

    def token_bytes(self, id: int) -> bytes:
        """What an id adds in the middle of a text: perhaps part of a character. A special token is its own text."""
        id_decoder = self._decoding.id_decoder
        return id_decoder.surface(id_decoder.select([id], False)[0]) or self.compiled.added.get(id, "").encode()

    def truncate(
        self,
        text: str,
        max_tokens: int,
        *,
        keep: truncating.Keep | None = None,
        add_special_tokens: bool = True,
        parse_special_tokens: bool = False,
        budget: Budget | None = None,
    ) -> truncating.Truncation:
        """The longest start or end of the text that stops between tokens and encodes within the limit.

        `keep` is "start" or "end". Without it, the text is cut on the model's `truncation_side`.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").truncate("one two three", 2)
        Truncation(text='one two', count=2, truncated=True)
        """
        if keep is None:
            keep = "end" if self.truncation_side == "left" else "start"
        _check_choice("keep", keep, ("start", "end"))
        room_for_texts(self._post_processor.layout(1, add_special_tokens), limit := as_token_limit(max_tokens))
        return truncating.truncate(self._tokenized(text, add_special_tokens, parse_special_tokens, budget), limit, keep)

    def chunks(
        self,
        text: str,
        max_tokens: int,
        *,
        overlap: int = 0,
        add_special_tokens: bool = True,
        parse_special_tokens: bool = False,
        budget: Budget | None = None,
    ) -> Iterator[truncating.Chunk]:
        """Slices that each encode within the limit and together cover the text. Positions are characters.

        Each chunk repeats `overlap` tokens of the one before it.

        >>> import tokenserve
        >>> [chunk.text for chunk in tokenserve.load("gpt2").chunks("one two three", 2)]
        ['one two', ' three']
        """
        if overlap < 0:
            raise InvalidField("overlap cannot be negative", param="overlap")
        limit, overlap = as_token_limit(max_tokens), as_integer(overlap)
        truncating.check_chunk_size(limit, overlap, self._added_count if add_special_tokens else 0)
        return truncating.chunks(
            self._tokenized(text, add_special_tokens, parse_special_tokens, budget), limit, overlap
        )

    def explain(
        self, text: str, *, nbest: int = 5, parse_special_tokens: bool = False
    ) -> list[explaining.ExplainedWord]:
        """Why each word splits as it does: its merges, its longest matches, or its `nbest` best splits."""
        if nbest < 1:
            raise InvalidField("nbest must be at least 1", param="nbest")
        words = self._encoder.words(as_text(text), parse_special_tokens)
        return explaining.explain(self.compiled.pipeline, words, self.pieces, as_integer(nbest), parse_special_tokens)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a tokenizer pickles only if it has files; save it, and pickle tokenserve.load(folder)")

    def _encode_part(
        self, text: str | Prompt, parse_special: bool, unit: Unit | None, sample: Sample | None, budget: Budget | None
    ) -> Encoding:
        if isinstance(text, Prompt):
            return self._encode_prompt(text, unit, sample, budget)
        if type(text) is not str:
            text = as_text(text)
        if unit is None:
            return Encoding(self._encoder.encode(text, parse_special, budget, sample))
        return self._with_offsets(self._encoder, text, parse_special, unit, sample, budget)

    def _with_offsets(
        self, encoder: Encoder, text: str, parse_special: bool, unit: Unit, sample: Sample | None, budget: Budget | None
    ) -> Encoding:
        trims = self._post_processor.trims
        ids, positions, margins = encoder.track(text, parse_special, budget, sample, bool(trims))
        if trims:
            spans.convert(text, positions, "byte", "char", budget)
            for spare_first_space in trims:
                spans.trim(positions, margins, spare_first_space, budget)
        spans.convert(text, positions, "char" if trims else "byte", unit, budget)
        return Encoding(ids, positions)

    def _encode_prompt(
        self, prompt: Prompt, unit: Unit | None, sample: Sample | None, budget: Budget | None
    ) -> Encoding:
        if len(prompt.segments) == 1 and isinstance(whole := prompt.segments[0], ParsedText):
            return self._encode_part(whole.text, True, unit, sample, budget)
        ids, positions, start = Ids("I"), array("I"), 0
        budget = self._shared(budget)
        for segment in prompt.segments:
            length = _length_in(unit, self.compiled.spell_segment(segment), budget) if unit else 0
            if isinstance(segment, int):
                part = Encoding(array("I", [segment]), array("I", [0, length]) if unit else None)
            elif isinstance(segment, ExpandedText):
                part = _expanded(segment, unit, sample, budget)
            elif type(segment) is not LiteralText:
                part = self._encode_part(segment.text, isinstance(segment, ParsedText), unit, sample, budget)
            elif unit is None:
                part = Encoding(self.compiled.literal_encoder.encode(segment.text, False, budget, sample))
            else:
                part = self._with_offsets(self.compiled.literal_encoder, segment.text, False, unit, sample, budget)
            gil_slices.extend(ids, part.ids)
            if part.spans is not None:
                for portion in gil_slices.sliced(part.spans):
                    if budget is not None:
                        budget.check_stopped()
                    positions.extend(map(start.__add__, portion) if start else portion)
            start += length
        return Encoding(ids, positions if unit else None)

    def _shared(self, budget: Budget | None) -> Budget | None:
        """A budget for work of several parts. Even a caller who gave none gets one time limit for all the searches."""
        return Budget() if budget is None and self._encoder.uses_regex else budget

    def _count_segment(self, segment: Segment, budget: Budget | None) -> int:
        if isinstance(segment, int):
            return 1
        if isinstance(segment, ExpandedText):
            return len(segment.ids)
        encoder = self.compiled.literal_encoder if type(segment) is LiteralText else self._encoder
        return encoder.count(segment.text, isinstance(segment, ParsedText), budget)

    def _tokenized(self, text: str, add: bool, parse: bool, budget: Budget | None) -> truncating.TokenizedText:
        text = as_text(text)
        budget = budget or Budget()
        _, positions, _ = self._encoder.track(text, parse, budget, None, False)
        spans.convert(text, positions, "byte", "char", budget)
        view = memoryview(positions)

        def count(part: str) -> int:
            # The text has been paid for, so counting its slices again spends only time.
            unlimited = budget.renewed(UNLIMITED, UNLIMITED)
            return self.count(part, add_special_tokens=add, parse_special_tokens=parse, budget=unlimited)

        return truncating.TokenizedText(text, view[::2], view[1::2], count, budget)


def _expanded(segment: ExpandedText, unit: Unit | None, sample: Sample | None, budget: Budget | None) -> Encoding:
    if unit is not None:
        raise InvalidField("a chat with images has no offsets, since an image's tokens have no text", param="offsets")
    if sample is not None:
        raise InvalidField("a chat with images cannot be split at random", param="sample")
    if budget is not None:
        budget.spend(len(segment.ids))
    return Encoding(segment.ids)


def _check_images_kept(prompt: Prompt, kept: int, side: Side) -> None:
    for segment in prompt.segments:
        if isinstance(segment, ExpandedText):
            needed = len(segment.ids) - segment.images.start if side == "left" else segment.images.stop
            if kept < needed:
                remedy = "raise it, or drop whole turns by truncating the chat"
                raise InvalidField("max_tokens would cut or drop an image", remedy=remedy, param="max_tokens")


def _length_in(unit: Unit, text: str, budget: Budget | None) -> int:
    whole = array("I", [0, len(text)])
    spans.convert(text, whole, "char", unit, budget)
    return whole[1]


def _check_choice(param: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InvalidField(f"{param} must be one of {', '.join(choices)}", param=param)
