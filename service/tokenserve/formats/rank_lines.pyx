"""Reads the lines of a tiktoken rank file. This loop is compiled because it takes most of the time to load one."""

from libc.stdint cimport uint8_t

from binascii import a2b_base64

from tokenserve.errors import InvalidVocabulary, excerpt
from tokenserve.formats.fields import checked_id

cdef enum:
    RANK_CEILING = 1 << 30


def tokens_by_rank(bytes data not None):
    """Lists the tokens in order of rank, with None for a rank that no line has.

    Each line is blank, or has a token in Base64 and its rank. The one line "YQ== 1" gives [None, b"a"].
    """
    cdef const uint8_t* text = data
    cdef list tokens = []
    cdef size_t start, token_end, digits, rank, size = len(data), at = skip_blanks(text, 0, True)
    while at < size:
        start = at
        while at < size and text[at] != c"\n" and not is_blank(text[at]):
            at += 1
        token_end, rank = at, 0
        digits = at = skip_blanks(text, at, False)
        while c"0" <= text[at] <= c"9":
            rank, at = min(10 * rank + text[at] - c"0", <size_t>RANK_CEILING), at + 1
        at = skip_blanks(text, at, False)
        try:
            if at == digits or rank == RANK_CEILING or at < size and text[at] != c"\n":
                raise ValueError
            # Whisper's file spells an empty token so.
            token = b"" if text[start:token_end] == b"=" else a2b_base64(text[start:token_end], strict_mode=True)
        except ValueError:
            line = data[start:].partition(b"\n")[0].decode().strip()
            raise InvalidVocabulary(f"the line {excerpt(line)} is not Base64 and a rank") from None
        if rank == len(tokens):
            tokens.append(token)
        else:
            tokens += [None] * (checked_id(rank) + 1 - len(tokens))
            if tokens[rank] is not None:
                raise InvalidVocabulary(f"rank {rank} belongs to two tokens")
            tokens[rank] = token
        at = skip_blanks(text, at, True)
    return tokens


cdef inline bint is_blank(uint8_t byte) noexcept:
    return byte in b" \t\v\f"


cdef inline size_t skip_blanks(const uint8_t* text, size_t at, bint and_newlines) noexcept:
    """This needs no bounds check, because Python ends every bytes object with a NUL, which is not a blank."""
    while is_blank(text[at]) or and_newlines and text[at] == c"\n":
        at += 1
    return at
