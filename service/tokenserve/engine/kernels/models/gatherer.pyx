"""The stage before the model, which in a batch collects the words of several short rows.

The model hides its waits for memory by looking up hundreds of words at once, and a short row has only a few.
"""

from libc.string cimport memcpy

from ..chain.stage cimport BATCH, Text, account_for_tokens


cdef class Gatherer(Stage):
    def __init__(self, WordEncoder model not None):
        self.next = self.model = model

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef Gathered* gathered = <Gathered*>run.gathered
        if gathered == NULL or not count:
            return self.next.take(run, text, pieces, count)
        cdef size_t index, start = pieces[0].start, size = pieces[count - 1].end - start
        if count > BATCH // 2 or size > GATHERED_BYTES:
            self.settle(run)
            return self.next.take(run, text, pieces, count)
        if gathered.count + count > BATCH or gathered.size + size > GATHERED_BYTES:
            self.settle(run)
        cdef Span* words = gathered.words + gathered.count
        cdef uint32_t shift = gathered.size - start  # It may wrap around, and the sums below then wrap back.
        memcpy(gathered.data + gathered.size, text.data + start, size)
        for index in range(count):
            words[index] = Span(pieces[index].start + shift, pieces[index].end + shift)
        gathered.count, gathered.size = gathered.count + count, gathered.size + size
        return 0

    cdef int settle(self, Run* run) except -1 nogil:
        cdef Gathered* gathered = <Gathered*>run.gathered
        cdef Text text = Text(&gathered.data[0], NULL)
        cdef uint32_t[BATCH_ROOM + 1] ids_before
        cdef size_t index, row
        ids_before[0] = run.count + run.counted
        if gathered.count:
            self.model.take_cached(run, &text, gathered.words, gathered.count, ids_before + 1)
        for index in range(gathered.count):
            ids_before[index + 1] += ids_before[index]
        for row in range(gathered.settled_rows, gathered.rows):
            gathered.offsets[row + 1] = ids_before[gathered.offsets[row + 1]]
        gathered.settled_rows, gathered.count, gathered.size = gathered.rows, 0, 0
        return account_for_tokens(run)
