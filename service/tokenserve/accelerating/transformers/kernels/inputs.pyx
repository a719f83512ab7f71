"""Reads the ordinary forms of `text` and `text_pair` as transformers does, and copies them."""

from libc.stdint cimport uint16_t, uint32_t

from tokenserve.base.string_views cimport String, view_of


def read_inputs(text, pair, is_split_into_words):
    """Returns the first texts, the second ones or None, and whether the call is a batch. Any other form gives None.

    A text that is split into words becomes a list of them.
    """
    if is_split_into_words is not True and is_split_into_words is not False:
        return None
    cdef bint split = is_split_into_words, is_batched = is_sequence(text)
    if is_batched and not text:
        return None
    if split:
        is_batched = is_batched and is_sequence(text[0])
    if not is_batched:
        if pair is not None and not (is_sequence(pair) if split else type(pair) is str):
            return None
        text, pair = (text,), (pair,) if pair else None
    elif pair is not None:
        if not is_sequence(pair) or len(pair) != len(text):
            return None
    elif not split and is_sequence(text[0]):
        for row in text:
            if not is_sequence(row) or len(row) != 2:
                return None
        text, pair = [row[0] for row in text], [row[1] for row in text]
    firsts = copied(text, split)
    seconds = None if pair is None else copied(pair, split)
    return None if firsts is None or (seconds is None and pair is not None) else (firsts, seconds, is_batched)


cdef inline bint is_sequence(value) noexcept:
    return type(value) is list or type(value) is tuple


cdef list copied(texts, bint split):
    cdef list copy = list(texts)
    cdef Py_ssize_t index
    for index in range(len(copy)):
        text = copy[index]
        if split:
            if not is_sequence(text) or (words := copied(text, False)) is None:
                return None
            copy[index] = words
        elif not isinstance(text, str) or has_surrogate(<str>text):
            return None
    return copy


cdef bint has_surrogate(str text) noexcept:
    """tokenizers refuses such a text. The loops have no early exit, so that the compiler can use vectors."""
    cdef String string = view_of(text)
    cdef size_t at
    cdef uint16_t found = 0
    if string.width == 2:
        for at in range(string.length):
            found |= (<const uint16_t*>string.data)[at] >> 11 == 0xD800 >> 11
    elif string.width == 4:
        for at in range(string.length):
            found |= (<const uint32_t*>string.data)[at] >> 11 == 0xD800 >> 11
    return found
