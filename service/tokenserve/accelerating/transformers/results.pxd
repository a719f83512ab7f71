cimport cython


cdef class Call:
    cdef readonly object steps, post_processing, part, rows
    cdef readonly list texts, pairs, encodings
    cdef readonly bint is_split_into_words, add_special_tokens
    cdef public object truncation, padding
    cdef object _details

    cpdef room_within(self, max_length)
    cpdef bint run(self, bint type_ids, bint sequence_ids, bint offsets) except -1
    cpdef details(self)
    cdef _encode(self, bint type_ids, bint sequence_ids, bint offsets, bint word_ids)
    cpdef bint has_row(self, index) except -1


cpdef batch_encoding(dict data, Call call)


@cython.locals(attributes=dict, call=Call)
cdef Call _call_of(result, row)
