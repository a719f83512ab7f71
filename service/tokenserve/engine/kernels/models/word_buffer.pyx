"""The stage before the model, which in a batch collects the words of several short rows.

The model hides its waits for memory by looking up hundreds of words at once, and a short row has only a few.
"""

from libc.string cimport memcpy

from ..chain.stage cimport BATCH, Text, account_for_tokens


cdef class WordBuffer(Stage):
    def __init__(self, WordEncoder model not None):
        self.next = self.model = model

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef PendingWords* pending = <PendingWords*>run.pending
        if pending == NULL or not count:
            return self.next.take(run, text, pieces, count)
        cdef size_t index, start = pieces[0].start, size = pieces[count - 1].end - start
        if count > BATCH // 2 or size > PENDING_BYTES:
            self.encode_pending(run)
            return self.next.take(run, text, pieces, count)
        if pending.count + count > BATCH or pending.size + size > PENDING_BYTES:
            self.encode_pending(run)
        cdef Span* words = pending.words + pending.count
        cdef uint32_t shift = pending.size - start  # It may wrap around, and the sums below then wrap back.
        memcpy(pending.data + pending.size, text.data + start, size)
        for index in range(count):
            words[index] = Span(pieces[index].start + shift, pieces[index].end + shift)
        pending.count, pending.size = pending.count + count, pending.size + size
        return 0

    cdef int encode_pending(self, Run* run) except -1 nogil:
        cdef PendingWords* pending = <PendingWords*>run.pending
        cdef Text text = Text(&pending.data[0], NULL)
        cdef uint32_t[BATCH_ROOM + 1] ids_before
        cdef size_t index, row
        ids_before[0] = run.count + run.counted
        if pending.count:
            self.model.take_cached(run, &text, pending.words, pending.count, ids_before + 1)
        for index in range(pending.count):
            ids_before[index + 1] += ids_before[index]
        for row in range(pending.encoded_rows, pending.rows):
            pending.offsets[row + 1] = ids_before[pending.offsets[row + 1]]
        pending.encoded_rows, pending.count, pending.size = pending.rows, 0, 0
        return account_for_tokens(run)
