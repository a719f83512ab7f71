"""SentencePiece's precompiled rules, which sentencepiece and tokenizers apply in different ways."""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcmp, memcpy, strlen

from ..base.byte_sets cimport ByteSet, fill_set, next_member
from ..base.memory cimport copy_padded
from ..base.native cimport load32
from ..base.utf8 cimport char_size, count_chars, is_continuation
from ..chain.stage cimport Span, Text, origin_of, origin_of_range
from ..tables.char_classes cimport CharClasses
from ..tables.trie cimport Trie, longest_match
from ..tables.vocabulary cimport Vocabulary
from .graphemes cimport cluster_end
from .rewriters cimport Draft, Rewriter, change_at, keep, make_room, resolve_changes, write

from tokenserve.errors import InvalidVocabulary

cdef enum:
    LONGEST_RULE = 256  # A damaged trie may loop.
    LONGEST_CLUSTER = 5

ctypedef struct Rule:
    size_t consumed
    const uint8_t* data
    size_t size


cdef inline size_t child_offset(uint32_t unit) noexcept nogil:
    return <size_t>(unit >> 10) << ((unit & 0x200) >> 6)


cdef class Rules:
    """A Darts double array of the texts to replace, then their replacements, each ended by a NUL."""

    cdef bytes blob
    cdef const uint8_t* units
    cdef const uint8_t* pool
    cdef size_t unit_count, pool_size

    def __init__(self, bytes blob not None):
        if not blob:
            return
        trie_size = int.from_bytes(blob[:4], "little")
        if trie_size < 4 or trie_size % 4 or 4 + trie_size > len(blob):
            raise InvalidVocabulary("the precompiled character map is damaged")
        try:
            blob[4 + trie_size:].decode()
        except UnicodeDecodeError:
            raise InvalidVocabulary("the precompiled character map is not UTF-8") from None
        self.blob, self.unit_count, self.pool_size = blob, trie_size // 4, len(blob) - 4 - trie_size
        self.units = <const uint8_t*>self.blob + 4
        self.pool = self.units + 4 * self.unit_count

    cdef inline bint find(self, const uint8_t* text, size_t size, bint longest, Rule* rule) noexcept nogil:
        """Looks for the shortest or the longest rule that the text starts with."""
        cdef size_t at, position, value
        cdef const uint8_t* replacement = NULL
        cdef uint32_t unit
        if not self.unit_count:
            return False
        position = child_offset(load32(self.units))
        for at in range(min(size, <size_t>LONGEST_RULE)):
            position ^= text[at]
            if position >= self.unit_count or text[at] == 0:
                break
            unit = load32(self.units + 4 * position)
            if unit & 0x800000FFu != text[at]:
                break
            position ^= child_offset(unit)
            if unit & 0x100 and position < self.unit_count and (at + 1 == size or not is_continuation(text[at + 1])):
                value = load32(self.units + 4 * position) & 0x7FFFFFFF
                if value < self.pool_size and not is_continuation(self.pool[value]):
                    rule.consumed, replacement = at + 1, self.pool + value
                    if not longest:
                        break
        if replacement != NULL:
            rule.data, rule.size = replacement, strlen(<const char*>replacement)
        return replacement != NULL

    cdef bint continues_in_ascii(self, uint8_t first) noexcept nogil:
        """Whether some rule starts with this byte and then an ASCII one."""
        cdef size_t second, position
        if not self.unit_count:
            return False
        position = child_offset(load32(self.units)) ^ first
        if position >= self.unit_count or load32(self.units + 4 * position) & 0x800000FFu != first:
            return False
        position ^= child_offset(load32(self.units + 4 * position))
        for second in range(1, 128):
            if position ^ second < self.unit_count:
                if load32(self.units + 4 * (position ^ second)) & 0x800000FFu == second:
                    return True
        return False


cdef class ClusterRules(Rewriter):
    """As tokenizers: a short grapheme cluster is replaced whole by the rule for its shortest prefix."""

    cdef Rules rules
    cdef CharClasses graphemes
    cdef int[128] simple  # What an ASCII character becomes before another, if that is one byte; else -1.
    cdef ByteSet changing

    def __init__(self, Rules rules not None, CharClasses graphemes not None):
        cdef uint8_t byte
        cdef Rule rule
        self.rules, self.graphemes = rules, graphemes
        for byte in range(128):
            if not rules.find(&byte, 1, False, &rule):
                rule = Rule(1, &byte, 1)
            self.simple[byte] = rule.data[0] if rule.size == 1 and byte != c"\r" else -1
        fill_set(&self.changing, [value for value in range(256) if value >= 128 or self.simple[value] != value])

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef const uint8_t* data = text.data
        cdef size_t size, end, at = piece.start, written = draft.size
        cdef Py_ssize_t last = -1
        cdef Rule rule
        while at < piece.end:
            if data[at] < 0x80 and draft.origin == NULL:
                at = self.copy_simple(data, at, piece.end, draft)
            end = cluster_end(self.graphemes.of, data, at, piece.end)
            if char_size(data[at]) < end - at <= LONGEST_CLUSTER and self.rules.find(data + at, end - at, False, &rule):
                replace(draft, &rule, count_chars(data + at, end - at), &last)
                at = end
            while at < end:
                size = char_size(data[at])
                if self.rules.find(data + at, size, False, &rule):
                    replace(draft, &rule, 1, &last)
                else:
                    make_room(draft, 4)
                    memcpy(draft.data + draft.size, data + at, 4)
                    if draft.origin != NULL:
                        last = draft.size
                        change_at(draft, last)[0] = 0
                    draft.size += size
                at += size
        if draft.origin != NULL:
            resolve_changes(draft, written, text, piece)
        return 0

    cdef inline Py_ssize_t copy_simple(self, const uint8_t* data, size_t at, size_t end, Draft* draft) except -1 nogil:
        """Stops before the last character at the latest."""
        make_room(draft, end - at)
        cdef uint8_t* out = draft.data + draft.size
        cdef size_t size
        while at + 1 < end and (data[at] | data[at + 1]) < 0x80 and self.simple[data[at]] >= 0:
            # The character before one that may change is left for the next turn: they may be one cluster.
            size = max(next_member(&self.changing, data, at + 1, end) - 1 - at, <size_t>1)
            copy_padded(out, data + at, size)
            out[0] = self.simple[data[at]]
            out, at = out + size, at + size
        draft.size = out - draft.data
        return at


cdef int replace(Draft* draft, const Rule* rule, int32_t replaced, Py_ssize_t* last) except -1 nogil:
    cdef size_t at = draft.size
    write(draft, rule.data, rule.size, Span(0, 0))
    if draft.origin == NULL:
        return 0
    while at < draft.size:
        change_at(draft, at)[0] = replaced <= 0
        last[0], at, replaced = at, at + char_size(draft.data[at]), replaced - 1
    # tokenizers forgets what is deleted before anything is written, which shifts the offsets after it.
    if replaced > 0 and last[0] >= 0:
        change_at(draft, last[0])[0] -= replaced
    return 0


cdef class LongestRules(Rewriter):
    """As sentencepiece: the longest rule at each point, with spaces handled in the same pass."""

    cdef Rules rules
    cdef Trie protected
    cdef bint dummy_prefix, dummy_suffix, collapse, only_affixes
    cdef uint8_t[4] space
    cdef size_t space_size
    cdef uint8_t[256] plain  # ASCII that starts no protected symbol and, before more ASCII, no rule.

    def __init__(self, Rules rules not None, protected, str space, bint dummy_prefix, bint dummy_suffix, bint collapse):
        cdef bytes encoded = space[0].encode()
        cdef uint8_t first
        cdef Rule rule
        self.rules, self.protected = rules, Trie(Vocabulary(protected))
        self.dummy_prefix, self.dummy_suffix, self.collapse = dummy_prefix, dummy_suffix, collapse
        self.space_size, self.only_affixes = len(encoded), not (rules.unit_count or collapse) and space == " "
        memcpy(self.space, <const char*>encoded, self.space_size)
        starts = {symbol[0] for symbol in protected if symbol} | {ord(" ")}
        for first in set(range(128)) - starts:
            self.plain[first] = not rules.continues_in_ascii(first) and not rules.find(&first, 1, True, &rule)

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef size_t index, at = piece.start, written = draft.size
        cdef bint after_space = self.collapse
        cdef Span origin
        cdef Rule rule
        while self.collapse and at < piece.end:
            rule = self.rule_at(text.data + at, piece.end - at)
            if rule.size != 1 or rule.data[0] != c" ":
                break
            at += rule.consumed
        if at == piece.end:
            return 0
        if self.dummy_prefix:
            origin = origin_of(text, at)
            write(draft, self.space, self.space_size, Span(origin.start, origin.start))
        if self.only_affixes:
            keep(draft, text, at, piece.end)
            at = piece.end
        while at < piece.end:
            if draft.origin == NULL and self.plain[text.data[at]]:
                index = at
                at = self.copy_plain(text.data, at, piece.end, draft)
                after_space = after_space and at == index
            rule = self.rule_at(text.data + at, piece.end - at)
            if draft.origin != NULL:
                origin = origin_of_range(text, at, at + rule.consumed)
            at += rule.consumed
            while after_space and rule.size and rule.data[0] == c" ":
                rule.data, rule.size = rule.data + 1, rule.size - 1
            for index in range(rule.size):
                if rule.data[index] == c" ":
                    write(draft, self.space, self.space_size, origin)
                else:
                    write(draft, rule.data + index, 1, origin)
                after_space = self.collapse and rule.data[index] == c" "
        while self.collapse and draft.size - written >= self.space_size and self.ends_in_space(draft):
            draft.size -= self.space_size
        if self.dummy_suffix:
            origin = origin_of(text, piece.end - 1)
            write(draft, self.space, self.space_size, Span(origin.end, origin.end))
        return 0

    cdef inline Rule rule_at(self, const uint8_t* text, size_t size) noexcept nogil:
        cdef uint32_t unused
        cdef size_t kept = longest_match(self.protected.nodes, self.protected.nodes, text, size, NULL, &unused)
        cdef Rule rule
        if not kept and self.rules.find(text, size, True, &rule):
            return rule
        kept = kept or char_size(text[0])
        return Rule(kept, text, kept)

    cdef inline Py_ssize_t copy_plain(self, const uint8_t* data, size_t at, size_t end, Draft* draft) except -1 nogil:
        """Stops before the last character at the latest."""
        make_room(draft, end - at)
        cdef uint8_t* out = draft.data + draft.size
        while at + 1 < end and self.plain[data[at]] and data[at + 1] < 0x80:
            out[0] = data[at]
            out, at = out + 1, at + 1
        draft.size = out - draft.data
        return at

    cdef inline bint ends_in_space(self, Draft* draft) noexcept nogil:
        return memcmp(draft.data + draft.size - self.space_size, self.space, self.space_size) == 0
