"""Text to ids and back, for one vocabulary."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import index as as_integer
from typing import Any

from tokenserve.base.arguments import as_text, as_token_limit
from tokenserve.base.budget import UNLIMITED, Budget
from tokenserve.engine import explaining, single_texts, truncating
from tokenserve.engine.batches.batch import Batch, Part
from tokenserve.engine.batches.padding import Side
from tokenserve.engine.batches.parallel import map_row_groups
from tokenserve.engine.batches.plan import SIDES, Plan, check_choice, check_pairs, naming_the_row
from tokenserve.engine.batches.plan import Unit as Unit
from tokenserve.engine.batches.texts import SplitTexts, Texts, sequences_in
from tokenserve.engine.chunking.chunk import Chunk
from tokenserve.engine.compiled import CompiledPipeline
from tokenserve.engine.decoding import NO_LIMIT
from tokenserve.engine.kernels import offsets as spans
from tokenserve.engine.kernels.batch.columns import Rows
from tokenserve.engine.kernels.batch.encoding import count_rows
from tokenserve.engine.pipeline import Pipeline
from tokenserve.engine.post_processor import Encoding, Strategy, assemble, room_for_texts
from tokenserve.engine.prompt import Prompt
from tokenserve.engine.sampling import Sample, check_sample_type, seeded
from tokenserve.engine.special_tokens import ParseSpecial, chosen_special_tokens
from tokenserve.engine.streaming import StreamDecoder
from tokenserve.errors import InvalidField

DEFAULT_STRATEGY: Strategy = "longest_first"


class Tokenizer:
    """Turns text into ids and back. It never changes once it is built, so threads may share it.

    Two switches recur. `add_special_tokens` adds the model's own tokens, such as [CLS] and [SEP].
    `parse_special_tokens` lets text such as <|endoftext|> become its special token; leave it off for users' text.
    It may also be a collection of the only spellings that may.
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
        parse_special_tokens: ParseSpecial = False,
        budget: Budget | None = None,
    ) -> "array[int]":
        """The text's ids, as an array of unsigned 32-bit integers. `tolist()` makes that a list.

        >>> import tokenserve
        >>> tokenserve.load("bert-base-uncased").encode("hello world", add_special_tokens=True).tolist()
        [101, 7592, 2088, 102]
        """
        if type(text) is str:
            ids = self._encoder.encode(text, parse_special_tokens, budget)
        elif isinstance(text, Prompt):
            ids = single_texts.prompt_ids(self.compiled, text, self._shared(budget))
        else:
            ids = self._encoder.encode(as_text(text), parse_special_tokens, budget)
        if self._is_plain_with_special if add_special_tokens else self._is_plain:
            return ids
        return assemble(self._post_processor.layout(1, add_special_tokens), Encoding(ids)).ids

    def count(
        self,
        text: str | Prompt,
        *,
        add_special_tokens: bool = False,
        parse_special_tokens: ParseSpecial = False,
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
            count = sum(single_texts.segment_count(self.compiled, segment, budget) for segment in text.segments)
        else:
            count = self._encoder.count(as_text(text), parse_special_tokens, budget)
        count *= self._text_copies
        return count + self._added_count if add_special_tokens else count

    def tokenize(
        self,
        text: str | Prompt | Sequence[str],
        text_pair: str | Sequence[str] | None = None,
        *,
        add_special_tokens: bool = False,
        parse_special_tokens: ParseSpecial = False,
        offsets: Unit | None = None,
        max_tokens: int | None = None,
        truncation: Strategy = DEFAULT_STRATEGY,
        truncation_side: Side | None = None,
        stride: int | None = None,
        word_ids: bool = False,
        special_tokens_mask: bool = False,
        is_split_into_words: bool = False,
        sample: Sample | None = None,
        budget: Budget | None = None,
    ) -> Encoding:
        """Encodes with the extras: a second text and type ids, offsets, word ids, a token limit, or a random split.

        `offsets` is the unit that each token's start and end are given in: "char", "byte" or "utf16".
        `max_tokens` drops tokens, and sets `truncated` if it does. `truncation` says from which text of a pair:
        "longest_first", "only_first" or "only_second". They are dropped on the `truncation_side`, "right" or "left",
        which is the model's own unless it is given. With a `stride`, even 0, they are kept in `overflowing`, as
        windows that each repeat that many tokens of the one before.

        `word_ids` and `special_tokens_mask` have those worked out at once, and not when they are first read. With
        `is_split_into_words`, each text is a list of words, and a token's offsets count from the start of its word.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").tokenize("hello world", offsets="char").offsets
        [(0, 5), (5, 11)]
        >>> encoding = tokenserve.load("gpt2").tokenize("a tokenizer", max_tokens=2, stride=1)
        >>> encoding.word_ids, [window.word_ids for window in encoding.overflowing]
        ([0, 1], [[1, 1]])
        """
        if (
            text_pair is None and offsets is None and max_tokens is None and sample is None and stride is None
            and not (word_ids or special_tokens_mask or is_split_into_words)
            and type(text) is str and type(parse_special_tokens) is bool
            and truncation is DEFAULT_STRATEGY and (truncation_side is None or truncation_side in SIDES)
            and (self._is_plain_with_special if add_special_tokens else self._is_plain)
        ):  # fmt: skip
            encoding = Encoding(self._encoder.encode(text, parse_special_tokens, budget))
            if budget is None:
                origin = (_plain_with_words, self, text, parse_special_tokens, add_special_tokens)
                encoding.origin = origin  # type: ignore[misc]  # To call set_origin would show on short texts.
            return encoding
        texts = (text,) if text_pair is None else (text, text_pair)
        samples = (None, None) if sample is None else self._seeded(sample)
        # A list of words could change before its word ids were read, and they cost little.
        word_ids = word_ids or is_split_into_words
        pairs, sequence_ids, type_ids = text_pair is not None, word_ids or special_tokens_mask, None
        if truncation_side is None:
            truncation_side = self.compiled.pipeline.truncation_side
        # To pass these by name would add a tenth to the time of a short text.
        plan = Plan(
            self._post_processor, pairs, add_special_tokens, parse_special_tokens, offsets, max_tokens, truncation,
            truncation_side, stride, word_ids, sequence_ids, type_ids, is_split_into_words,
        )  # fmt: skip
        encoding = single_texts.encoding_of(self.compiled, plan, texts, samples, self._shared(budget))
        # Work that is left for later would escape a budget.
        if budget is None and not word_ids:
            single_texts.note_origins(
                encoding, (_with_words, self, plan, texts, samples, add_special_tokens, max_tokens)
            )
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
        parse_special_tokens: ParseSpecial = False,
        offsets: Unit | None = None,
        max_tokens: int | None = None,
        truncation: Strategy = DEFAULT_STRATEGY,
        truncation_side: Side | None = None,
        stride: int | None = None,
        word_ids: bool = False,
        special_tokens_mask: bool = False,
        is_split_into_words: bool = False,
        sample: Sample | None = None,
        threads: int | None = None,
        budget: Budget | None = None,
    ) -> Batch:
        """Encodes a list of texts, or a NumPy, pandas, polars or Arrow column, on all cores or on `threads`.

        The options are those of `tokenize`, and `text_pairs` has a second text for each. A null stays a null. With a
        seeded `sample`, row i has the seed plus i. With a `stride`, each window is a row of the batch.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").encode_batch(["hello world", "hi"]).tolist()
        [[31373, 995], [5303]]
        """
        check_sample_type(sample)
        read = SplitTexts if is_split_into_words else Texts
        firsts, seconds = read(texts, "texts"), None if text_pairs is None else read(text_pairs, "text_pairs")
        if seconds is not None:
            check_pairs(len(firsts), len(seconds))
        plan = Plan(
            self._post_processor,
            pairs=seconds is not None,
            add_special_tokens=add_special_tokens,
            parse_special_tokens=parse_special_tokens,
            offsets=offsets,
            max_tokens=max_tokens,
            truncation=truncation,
            truncation_side=self.truncation_side if truncation_side is None else truncation_side,
            stride=stride,
            word_ids=word_ids,
            sequence_ids=word_ids or special_tokens_mask,
            type_ids=None,
            is_split_into_words=is_split_into_words,
        )

        def encode(start: int, rows: Rows) -> Part:
            sides = [rows] if seconds is None else [rows, seconds.rows(start, start + rows.count)]
            samples = (None, None) if sample is None else self._seeded(sample.for_row(start))
            return plan.encode_group(self._encoder, sides, samples, budget, start)

        asked = {"word_ids": word_ids, "special_tokens_mask": special_tokens_mask, "overflow": stride is not None}
        extras = [name for name, is_asked in asked.items() if is_asked]
        return Batch(map_row_groups(firsts, encode, threads), plan.has_type_ids, self.compiled.padding, extras)

    def count_batch(
        self,
        texts: Any,
        *,
        add_special_tokens: bool = False,
        parse_special_tokens: ParseSpecial = False,
        threads: int | None = None,
        budget: Budget | None = None,
    ) -> list[int | None]:
        """What `count` gives for each of the texts that `encode_batch` takes, with None for a null.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").count_batch(["hello world", None])
        [2, None]
        """
        column, added = Texts(texts, "texts"), self._added_count if add_special_tokens else 0
        parse = chosen_special_tokens(parse_special_tokens)

        def count(start: int, rows: Rows) -> list[int | None]:
            try:
                return count_rows(self._encoder, rows, parse, budget, self._text_copies, added)
            except InvalidField as error:
                raise naming_the_row(error, "texts", start) from None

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

    def token_to_id(self, piece: str) -> int | None:
        """The id of a token as `pieces` spells it, or None if there is no such token.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").token_to_id("Ġworld"), tokenserve.load("gpt2").token_to_id("no such token")
        (995, None)
        """
        return self.compiled.token_to_id(as_text(piece, "piece"))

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
        parse_special_tokens: ParseSpecial = False,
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
        check_choice("keep", keep, ("start", "end"))
        room_for_texts(self._post_processor.layout(1, add_special_tokens), limit := as_token_limit(max_tokens))
        return truncating.truncate(self._tokenized(text, add_special_tokens, parse_special_tokens, budget), limit, keep)

    def chunks(
        self,
        text: str,
        max_tokens: int,
        *,
        overlap: int = 0,
        add_special_tokens: bool = True,
        parse_special_tokens: ParseSpecial = False,
        budget: Budget | None = None,
    ) -> Iterator[Chunk]:
        """Slices that each encode within the limit and together cover the text. Positions are characters.

        Each begins at a section, paragraph, line, sentence or word, the largest that fits, and a heading stays with
        what follows it. A chunk repeats up to `overlap` tokens of the one before it.

        >>> import tokenserve
        >>> [chunk.text for chunk in tokenserve.load("gpt2").chunks("one two three", 2)]
        ['one two', ' three']
        """
        # Compiling its patterns would slow the start of every program that makes no chunks.
        from tokenserve.engine.chunking.chunker import Chunker, check_chunk_size

        limit, overlap = as_token_limit(max_tokens), as_integer(overlap)
        check_chunk_size(limit, overlap, self._added_count if add_special_tokens else 0)
        return Chunker(self._tokenized(text, add_special_tokens, parse_special_tokens, budget), limit, overlap).chunks()

    def explain(
        self, text: str, *, nbest: int = 5, parse_special_tokens: ParseSpecial = False
    ) -> list[explaining.ExplainedWord]:
        """Why each word splits as it does: its merges, its longest matches, or its `nbest` best splits."""
        if nbest < 1:
            raise InvalidField("nbest must be at least 1", param="nbest")
        parse = chosen_special_tokens(parse_special_tokens)
        words = self._encoder.words(as_text(text), parse)
        parses_all = parse if isinstance(parse, bool) else parse.issuperset(self.special_tokens)
        return explaining.explain(self.compiled.pipeline, words, self.pieces, as_integer(nbest), parses_all)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a tokenizer pickles only if it has files; save it, and pickle tokenserve.load(folder)")

    def _seeded(self, sample: Sample) -> tuple[Sample | None, Sample | None]:
        """For the first text and the second."""
        check_sample_type(sample)
        return seeded(sample, self.compiled.pipeline, 0), seeded(sample, self.compiled.pipeline, 1)

    def _shared(self, budget: Budget | None) -> Budget | None:
        """A budget for work of several parts. Even a caller who gave none gets one time limit for all the searches."""
        return Budget() if budget is None and self._encoder.uses_regex else budget

    def _tokenized(self, text: str, add: bool, parse: ParseSpecial, budget: Budget | None) -> truncating.TokenizedText:
        text = as_text(text)
        budget, parse = budget or Budget(), chosen_special_tokens(parse)
        _, positions = self._encoder.track(text, parse, budget)
        spans.convert(text, positions, "byte", "char", budget)
        view = memoryview(positions)

        def count(part: str) -> int:
            # The text has been paid for, so counting its slices again spends only time.
            unlimited = budget.renewed(UNLIMITED, UNLIMITED)
            return self.count(part, add_special_tokens=add, parse_special_tokens=parse, budget=unlimited)

        return truncating.TokenizedText(text, view[::2], view[1::2], count, budget)


def _plain_with_words(tokenizer: Tokenizer, text: str, parse: bool, add: bool) -> Encoding:
    return tokenizer.tokenize(text, add_special_tokens=add, parse_special_tokens=parse, word_ids=True)


def _with_words(
    tokenizer: Tokenizer,
    plan: Plan,
    texts: Sequence[Any],
    samples: Sequence[Sample | None],
    add: bool,
    limit: int | None,
) -> Encoding:
    """The samples have their seeds, so that a random split comes out as it did."""
    detailed = Plan(
        tokenizer.compiled.pipeline.post_processor,
        pairs=len(texts) == 2,
        add_special_tokens=add,
        parse_special_tokens=plan.parse_special,
        max_tokens=limit,
        truncation=plan.truncation,
        truncation_side=plan.truncation_side,
        stride=plan.stride,
        word_ids=True,
        sequence_ids=True,
    )
    return single_texts.encoding_of(tokenizer.compiled, detailed, texts, samples, None)
