"""Encodes texts of any length and columns of any size, in order, in bounded memory and on all cores."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Self

from tokenserve.base.cores import usable_cores
from tokenserve.base.frozen import frozen
from tokenserve.base.records.chats import ChatCells
from tokenserve.base.records.data_sets import DataFile, DataReader
from tokenserve.base.records.line_blocks import NeedsFullReader, field_for_blocks, line_blocks, texts_in
from tokenserve.datasets.documents import Documents
from tokenserve.engine.batches.plan import Plan
from tokenserve.engine.batches.texts import Texts, utf8_column
from tokenserve.engine.long_texts import Slice, exact_slices, shared_end
from tokenserve.errors import InvalidField, TokenserveError
from tokenserve.formats.end_tokens import added_end_ids
from tokenserve.model.model import Model

TASK_CHARS = 256 << 10
TASKS_FOR_A_THREAD = 12  # They keep it busy while the calling thread waits for the disk.
# Tasks wait with their text or their ids, so on a large machine this is what bounds the memory.
MOST_WAITING_CHARS = 32 << 20
TEXT_OVERHEAD = 256
WARNED_CHARS = 32 << 20


@frozen
class EncodeOptions:
    append_eos: bool = False
    add_special_tokens: bool = False
    parse_special_tokens: bool = False


@dataclass(slots=True)
class Totals:
    documents: int = 0
    tokens: int = 0
    skipped_nulls: int = 0
    chats: int = 0


def end_ids_for(model: Model, options: EncodeOptions) -> tuple[int | None, int | None]:
    """The id to append to each text, and to each chat. One that add_special_tokens has put there is not repeated."""
    if not options.append_eos:
        return None, None
    if model.eos_id is None:
        raise InvalidField(f"{model.name} names no token that ends a text", remedy="leave out --append-eos")
    _, added = added_end_ids(model.compiled.pipeline)
    is_added = options.add_special_tokens and added == (model.eos_id,)
    return None if is_added else model.eos_id, model.eos_id


def id_bytes_for(model: Model) -> int:
    return 2 if model.vocab_size <= 1 << 16 else 4


class DataEncoder:
    """The calling thread reads and writes, and a pool encodes. `write` has had everything once this is closed."""

    def __init__(
        self,
        model: Model,
        options: EncodeOptions,
        reader: DataReader,
        write: Callable[[Documents], None],
        *,
        with_masks: bool,
        threads: int | None,
    ) -> None:
        self.totals = Totals()
        self._model, self._reader, self._write, self._with_masks = model, reader, write, with_masks
        self._end_id, self._chat_end_id = end_ids_for(model, options)
        self._id_bytes = id_bytes_for(model)
        self._plan = Plan(
            model.compiled.pipeline.post_processor,
            add_special_tokens=options.add_special_tokens,
            parse_special_tokens=options.parse_special_tokens,
        )
        self._tasks = _OrderedTasks(threads or usable_cores())
        # Short files wait here with their names, since a task for each would cost more than encoding it.
        self._short_texts: list[tuple[str, str]] = []
        self._short_chars = 0
        self._unwritten = memoryview(b"")  # The ids of a long text's latest slice.
        self._overlap_left = 0  # How many ids at the start of its next slice have been written already.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._start_short_texts()
                self._tasks.finish()
        finally:
            self._tasks.close()

    def add(self, file: DataFile) -> None:
        name, rows_done = str(file.path), 0
        if (field := field_for_blocks(file.path, self._reader.options)) is not None:
            self._start_short_texts()
            self._tasks.finish()
            before = self.totals.documents + self.totals.skipped_nulls
            try:
                for block in line_blocks(file.path):
                    self._tasks.start(partial(self._encode_lines, block, field), self._emit, len(block))
                self._tasks.finish()
                return
            except NeedsFullReader:
                self._tasks.abandon()
                rows_done = self.totals.documents + self.totals.skipped_nulls - before
        is_column, parts = self._reader.content(file)
        if is_column:
            self._add_column(name, parts, rows_done)
        else:
            self._add_text(name, parts)

    def _add_column(self, name: str, batches: Iterable[Any], skipped_rows: int) -> None:
        self._start_short_texts()
        for batch in batches:
            start = min(skipped_rows, len(batch))
            skipped_rows -= start
            if isinstance(batch, ChatCells):
                self._add_chats(ChatCells(batch[start:]))
                continue
            texts = Texts(batch, "texts")
            while start < len(texts):
                rows = texts.rows(start, len(texts), TASK_CHARS)
                self._tasks.start(partial(self._encode_rows, rows, lambda _: name), self._emit, rows.size)
                start += rows.count

    def _add_chats(self, chats: ChatCells) -> None:
        """Rendering holds the GIL, so the pool would be no help."""
        self._tasks.finish()
        for part in self._model.encode_chat_batch(chats, assistant_mask=self._with_masks).parts:
            self._emit(documents := Documents.of(part, self._chat_end_id, self._id_bytes))
            self.totals.chats += len(documents.lengths)

    def _add_text(self, name: str, blocks: Iterable[str]) -> None:
        slices = self._slices(name, blocks)
        first, second = next(slices), next(slices, None)
        if second is None:
            self._short_texts.append((name, first.text))
            self._short_chars += len(first.text) + TEXT_OVERHEAD
            if self._short_chars >= TASK_CHARS:
                self._start_short_texts()
            return
        self._start_short_texts()
        for text, sign in chain([first, second], slices):
            take = self._take_slice if sign > 0 else self._take_overlap
            self._tasks.start(partial(self._encode_files, [(name, text)]), take, len(text))
        self._tasks.start(lambda: Documents.stretch(memoryview(b""), False), self._end_long_text, 0)

    def _slices(self, name: str, blocks: Iterable[str]) -> Iterator[Slice]:
        compiled, held = self._model.compiled, 0

        def watched() -> Iterator[str]:
            nonlocal held
            for block in blocks:
                if held <= WARNED_CHARS < (held := held + len(block)):
                    self._reader.warn(
                        f"{name}: it has no place where {self._model.name}'s ids are sure to stay the same if it is "
                        "cut, so it is encoded whole, which needs about 10 times its size in memory"
                    )
                yield from (block[at : at + TASK_CHARS] for at in range(0, len(block), TASK_CHARS))

        for piece in exact_slices(watched(), compiled.can_cut if compiled.text_copies == 1 else lambda *_: False):
            held = 0
            yield piece

    def _start_short_texts(self) -> None:
        if files := self._short_texts:
            size, self._short_texts, self._short_chars = self._short_chars, [], 0
            self._tasks.start(partial(self._encode_files, files), self._emit, size)

    def _encode_lines(self, block: bytes, field: str) -> Documents:
        data, offsets, nulls = texts_in(block, field)
        texts = Texts(utf8_column(data, offsets), "texts")
        try:
            return self._encode_rows(texts.rows(0, len(texts)), str)._replace(nulls=nulls)
        except InvalidField:
            raise NeedsFullReader from None

    def _encode_files(self, files: list[tuple[str, str]]) -> Documents:
        rows = Texts([text for _, text in files], "texts").rows(0, len(files))
        return self._encode_rows(rows, lambda row: files[row][0])

    def _encode_rows(self, rows: Any, file_of: Callable[[int], str]) -> Documents:
        try:
            part = self._plan.encode_group(self._model.compiled.encoder, [rows], (None, None), None, 0)
        except InvalidField as error:
            raise _naming_the_file(error, file_of) from None
        return Documents.of(part, self._end_id, self._id_bytes)

    def _take_slice(self, encoded: Documents) -> None:
        self._unwritten, self._overlap_left = encoded.ids[self._overlap_left :], 0

    def _take_overlap(self, overlap: Documents) -> None:
        shared = shared_end(self._unwritten, overlap.ids)
        self._emit(Documents.stretch(self._unwritten[: len(self._unwritten) - shared], goes_on=True))
        self._overlap_left = len(overlap.ids) - shared

    def _end_long_text(self, _: Documents) -> None:
        self._emit(Documents.stretch(self._unwritten, goes_on=False))

    def _emit(self, documents: Documents) -> None:
        self.totals.tokens += len(documents.ids)
        self.totals.skipped_nulls += documents.nulls
        if not documents.goes_on:
            self.totals.documents += len(documents.lengths)
        self._write(documents)


def _naming_the_file(error: InvalidField, file_of: Callable[[int], str]) -> TokenserveError:
    row, cause = re.findall(r"(?s)texts\[(\d+)\]: (.*)", error.cause)[0]
    return InvalidField(f"{file_of(int(row))}: {cause}", remedy=error.remedy)


class _OrderedTasks:
    """Runs tasks on a pool. Their results are taken in order, on the thread that starts them."""

    def __init__(self, threads: int) -> None:
        self._pool, self._most_tasks = ThreadPoolExecutor(threads, "tokenserve-encode"), threads * TASKS_FOR_A_THREAD
        self._waiting: deque[tuple[Future[Documents], Callable[[Documents], None], int]] = deque()
        self._chars = 0

    def start(self, work: Callable[[], Documents], take: Callable[[Documents], None], chars: int) -> None:
        self._waiting.append((self._pool.submit(work), take, chars))
        self._chars += chars
        while len(self._waiting) > self._most_tasks or self._chars > MOST_WAITING_CHARS:
            self._take_next()

    def finish(self) -> None:
        while self._waiting:
            self._take_next()

    def abandon(self) -> None:
        self._waiting.clear()
        self._chars = 0

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _take_next(self) -> None:
        future, take, chars = self._waiting.popleft()
        self._chars -= chars
        take(future.result())
