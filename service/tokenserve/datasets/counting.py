"""Counts and prices texts of any length and columns of any size, in bounded memory and on all cores."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from tokenserve.base.cores import usable_cores
from tokenserve.base.fields import Json
from tokenserve.base.frozen import frozen
from tokenserve.base.heap import give_back_freed_memory
from tokenserve.base.plaintext import between_words
from tokenserve.base.records.chats import ChatCells
from tokenserve.billing.models import AnyModel, is_open_model
from tokenserve.engine.batches.texts import Texts
from tokenserve.engine.long_texts import Slice, exact_slices
from tokenserve.errors import InvalidField
from tokenserve.model.chat_batches import as_request, map_chats
from tokenserve.model.model import Model

# A thread takes a slice at a time, so a batch has several for each.
SLICE_CHARS = 256 << 10
BATCH_CHARS_FOR_A_THREAD = 4 * SLICE_CHARS
MOST_BATCH_CHARS = 8 << 20
BATCHES_BETWEEN_TRIMS = 16
TEXT_OVERHEAD = 256
# An estimate of a longer text is the sum of its parts' estimates.
LONGEST_ESTIMATED_CHARS = 16 << 20
WARNED_CHARS = 32 << 20


@dataclass(slots=True)
class FileCount:
    """Its numbers are whole once the DataCounter has been closed."""

    name: str
    tokens: int = 0
    rows: Counter[int] | None = None  # Of a column: how many texts have each count.
    has_chats: bool = False
    is_estimate: bool = False  # Whether a provider's rules are not known to be exact for one of its chats.

    @property
    def texts_by_count(self) -> Counter[int]:
        return Counter([self.tokens]) if self.rows is None else self.rows


@frozen
class CountOptions:
    add_special_tokens: bool = False
    parse_special_tokens: bool = False
    threads: int | None = None


class DataCounter:
    """One batch is counted while the next is read."""

    def __init__(self, model: AnyModel, options: CountOptions, warn: Callable[[str], None]) -> None:
        self._model, self._options, self._warn = model, options, warn
        self._counting = ThreadPoolExecutor(1, "tokenserve-count")
        # Slices of several files wait here, so that a folder of small files is counted on all cores too.
        self._queue: list[tuple[FileCount, Slice]] = []
        self._queued_chars = 0
        self._batch_chars = min((options.threads or usable_cores()) * BATCH_CHARS_FOR_A_THREAD, MOST_BATCH_CHARS)
        self._batches = 0
        self._in_progress: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._counting:
            if failure is None:
                self._count_queue()
                self._wait()

    def add_text(self, file: FileCount, blocks: Iterable[str]) -> None:
        for piece in self._slices(file, blocks):
            self._queue.append((file, piece))
            self._queued_chars += len(piece.text) + TEXT_OVERHEAD
            if self._queued_chars >= self._batch_chars:
                self._count_queue()

    def add_column(self, file: FileCount, batches: Iterable[Any]) -> None:
        file.rows = Counter()
        for texts in batches:
            if isinstance(texts, ChatCells):
                # Rendering holds the GIL, and on this thread a faulty row is reported as its own file's.
                self._wait()
                file.has_chats = True
                _tally(file, file.rows, self._chat_counts(file, texts))
            else:
                self._start(partial(self._count_rows, file, file.rows, texts))

    def _chat_counts(self, file: FileCount, chats: ChatCells) -> list[int | None]:
        if is_open_model(model := self._model):
            return model.count_chat_batch(chats)
        from tokenserve.billing.counting.requests import count_request

        def count(fields: Json) -> int:
            counted = count_request(self._model, as_request(fields), "openai-chat", by_part=False)
            if left_out := counted.conversation.not_counted:
                raise InvalidField(f"its count would leave out {left_out[0]}")
            file.is_estimate |= counted.accuracy != "exact"
            return counted.breakdown.total

        return list(map_chats(count, chats, {}))

    def _slices(self, file: FileCount, blocks: Iterable[str]) -> Iterator[Slice]:
        if not isinstance(self._model, Model):
            yield from (Slice(text, 1) for text in between_words(blocks, LONGEST_ESTIMATED_CHARS))
            return
        held = 0

        def watched() -> Iterator[str]:
            nonlocal held
            for block in blocks:
                if held <= WARNED_CHARS < (held := held + len(block)):
                    self._warn(
                        f"{file.name}: it has no place where {self._model.name}'s ids are sure to stay the same if it "
                        "is cut, so it is counted whole, which needs about 10 times its size in memory and works "
                        "up to 2 GB; split it into files, or put its documents in the rows of a data set"
                    )
                yield from (block[at : at + SLICE_CHARS] for at in range(0, len(block), SLICE_CHARS))

        for piece in exact_slices(watched(), self._model.compiled.can_cut):
            held = 0
            yield piece

    def _count_queue(self) -> None:
        slices, self._queue, self._queued_chars = self._queue, [], 0
        self._start(partial(self._count_slices, slices))

    def _start(self, work: Callable[[], None]) -> None:
        self._wait()
        self._batches += 1
        if self._batches % BATCHES_BETWEEN_TRIMS == 0:
            give_back_freed_memory()
        if self._options.threads == 1:
            work()
        else:
            self._in_progress = self._counting.submit(work)

    def _wait(self) -> None:
        if self._in_progress:
            self._in_progress.result()

    def _count_slices(self, slices: Sequence[tuple[FileCount, Slice]]) -> None:
        counts = self._counts([piece.text for _, piece in slices], lambda row: slices[row][0])
        for (file, piece), count in zip(slices, counts, strict=True):
            file.tokens += piece.sign * (count or 0)

    def _count_rows(self, file: FileCount, rows: Counter[int], texts: Any) -> None:
        _tally(file, rows, self._counts(texts, lambda row: file))

    def _counts(self, texts: Any, file_of: Callable[[int], FileCount]) -> list[int | None]:
        if not isinstance(self._model, Model):
            try:
                strings = Texts(texts, "texts").rows(0, len(texts)).strings()
            except UnicodeDecodeError:
                raise InvalidField(f"{file_of(0).name}: a text in it is not valid UTF-8") from None
            count = self._model.counter(None)
            return [None if text is None else count(text) for text in strings]
        try:
            return self._model.count_batch(
                texts,
                add_special_tokens=self._options.add_special_tokens,
                parse_special_tokens=self._options.parse_special_tokens,
                threads=self._options.threads,
            )
        except InvalidField as error:
            row, cause = re.findall(r"(?s)texts\[(\d+)\]: (.*)", error.cause)[0]
            raise InvalidField(f"{file_of(int(row)).name}: {cause}", remedy=error.remedy) from None


def _tally(file: FileCount, rows: Counter[int], counts: list[int | None]) -> None:
    found = {count: texts for count, texts in Counter(counts).items() if count is not None}
    rows.update(found)
    file.tokens += sum(count * texts for count, texts in found.items())
