"""SentencePiece's precompiled rules, which sentencepiece and tokenizers apply in different ways."""

from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcmp, memcpy, strlen

from ..base.byte_sets cimport ByteSet, fill_set, next_member
from ..base.memory cimport copy_padded
from ..base.native cimport load32
from ..base.utf8 cimport char_size, count_chars, is_continuation, read_char, write_char
from ..chain.stage cimport Span, Text, check_stopped, origin_of, origin_of_range
from ..tables.char_classes cimport CharClasses
from ..tables.trie cimport Trie, longest_match
from ..tables.vocabulary cimport Vocabulary
from .graphemes cimport CONSONANT, cluster_end
from .rewriters cimport Draft, Rewriter, change_at, keep, make_room, resolve_changes, write

from tokenserve.errors import InvalidVocabulary

cdef enum:
    LONGEST_RULE = 256   # A damaged trie may contain a cycle, so a walk stops after this many bytes.
    BASIC_CHARS = 0x10000
    LONGEST_PLAIN_RUN = 1 << 16
    LONGEST_ASCII_RUN = 8  # After this many, copy_simple is likely to be the quicker.
    LONGEST_CLUSTER = 5  # The tokenizers library looks a cluster up whole only if it has at most this many bytes.

ctypedef struct Rule:  # Replaces `consumed` bytes of text with the `size` bytes at `data`.
    size_t consumed
    const uint8_t* data
    size_t size


# The trie is in the format of the Darts-clone library: an array of 32-bit units, of two kinds.
#
#                31  30          10     9          8       7      0
#     A node:   [ 0 |    offset    | scaled | ends a rule |  byte  ]
#     A value:  [ 1 |   where the replacement starts in the pool   ]
#
# A node's child for a byte is at `position ^ offset ^ byte`, provided that the unit there has that byte. If a rule ends
# at the node, its value is at `position ^ offset`. From position 4 with offset 0x100, "a" (0x61) leads to 0x165.
cdef inline size_t child_offset(uint32_t unit) noexcept nogil:
    """A scaled offset counts in steps of 256. The unit 0x0C61 has the offset 3, and 0x0E61 has 3 << 8."""
    cdef uint32_t shift = (unit & 0x200) >> 6  # 8 if it is scaled, and otherwise 0.
    return <size_t>(unit >> 10) << shift


cdef inline uint32_t label_of(uint32_t unit) noexcept nogil:
    """The byte that leads to a node. The top bit is kept, so that a value never equals any byte."""
    return unit & 0x800000FFu


cdef inline bint ends_rule(uint32_t unit) noexcept nogil:
    return unit & 0x100


cdef class Rules:
    """The rules as a model file stores them. The file is untrusted, so every position is checked before it is read.

    [ size of the trie, in 4 bytes | trie of the texts to replace | pool of replacements, each ended by a NUL ]
    """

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
            if label_of(unit) != text[at]:
                break
            position ^= child_offset(unit)
            if ends_rule(unit) and position < self.unit_count and (at + 1 == size or not is_continuation(text[at + 1])):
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
        if position >= self.unit_count or label_of(load32(self.units + 4 * position)) != first:
            return False
        position ^= child_offset(load32(self.units + 4 * position))
        for second in range(1, 128):
            if position ^ second < self.unit_count:
                if label_of(load32(self.units + 4 * (position ^ second))) == second:
                    return True
        return False


cdef class ClusterRules(Rewriter):
    """Applies the rules as the tokenizers library does, one grapheme cluster at a time.

    If a rule matches the start of a short cluster, the shortest such rule replaces the whole cluster. Otherwise each
    of its characters is looked up alone.
    """

    cdef Rules rules
    cdef CharClasses graphemes
    cdef int[128] simple  # The byte that each ASCII character becomes when ASCII follows it, or -1 if it is not one.
    cdef ByteSet changing
    cdef uint8_t[BASIC_CHARS] plain  # Flags those that have no rule of their own, and never join one another.

    def __init__(self, Rules rules not None, CharClasses graphemes not None):
        cdef uint8_t byte
        cdef uint8_t[4] encoded
        cdef uint32_t code
        cdef Rule rule
        self.rules, self.graphemes = rules, graphemes
        for byte in range(128):
            if not rules.find(&byte, 1, False, &rule):
                rule = Rule(1, &byte, 1)
            self.simple[byte] = rule.data[0] if rule.size == 1 and byte != c"\r" else -1
        fill_set(&self.changing, [value for value in range(256) if value >= 128 or self.simple[value] != value])
        for code in range(BASIC_CHARS):
            self.plain[code] = (
                graphemes.of[code] <= CONSONANT and not rules.find(encoded, write_char(encoded, code), False, &rule)
            )

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef const uint8_t* data = text.data
        cdef size_t size, end, at = piece.start, written = draft.size
        cdef Py_ssize_t last = -1
        cdef Rule rule
        while at < piece.end:
            check_stopped(draft.run.stopped)
            if data[at] < 0x80 and draft.origin == NULL:
                at = self.copy_simple(data, at, piece.end, draft)
            if draft.origin == NULL:
                at = self.copy_plain(text, at, piece.end, draft)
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

    cdef inline Py_ssize_t copy_plain(self, const Text* text, size_t at, size_t end, Draft* draft) except -1 nogil:
        """The fast path for other scripts. It leaves the last plain character, which the next may join."""
        cdef size_t size, last = at, ahead = at, in_ascii = 0
        cdef uint32_t code
        end = min(end, at + LONGEST_PLAIN_RUN)
        while ahead < end and in_ascii < LONGEST_ASCII_RUN:
            size = read_char(text.data + ahead, &code)
            if code >= BASIC_CHARS or not self.plain[code]:
                break
            last, ahead, in_ascii = ahead, ahead + size, (in_ascii + 1) * (size == 1)
        keep(draft, text, at, last)
        return last

    cdef inline Py_ssize_t copy_simple(self, const uint8_t* data, size_t at, size_t end, Draft* draft) except -1 nogil:
        """The fast path for ASCII. Returns where it stopped, and always leaves a character for the caller."""
        make_room(draft, end - at)
        cdef uint8_t* out = draft.data + draft.size
        cdef size_t size
        while at + 1 < end and (data[at] | data[at + 1]) < 0x80 and self.simple[data[at]] >= 0:
            # Stop one character short of the next that may change, because the two may form one cluster.
            size = max(next_member(&self.changing, data, at + 1, end) - 1 - at, <size_t>1)
            copy_padded(out, data + at, size)
            out[0] = self.simple[data[at]]
            out, at = out + size, at + size
        draft.size = out - draft.data
        return at


cdef int replace(Draft* draft, const Rule* rule, int32_t replaced, Py_ssize_t* last) except -1 nogil:
    """Writes a rule's text in place of `replaced` characters, and notes the changes for resolve_changes.

    `last` is the position in the draft of the last character written, or -1 if there is none yet.
    """
    cdef size_t at = draft.size
    write(draft, rule.data, rule.size, Span(0, 0))
    if draft.origin == NULL:
        return 0
    while at < draft.size:
        change_at(draft, at)[0] = replaced <= 0
        last[0], at, replaced = at, at + char_size(draft.data[at]), replaced - 1
    # Removed characters are charged to the last one written. If there is none, the tokenizers library loses count of
    # them and its later offsets shift. Ours must shift alike.
    if replaced > 0 and last[0] >= 0:
        change_at(draft, last[0])[0] -= replaced
    return 0


cdef class LongestRules(Rewriter):
    """Applies the rules as the sentencepiece library does, taking the longest that matches at each point.

    The `protected` symbols are left as they are. In the same pass each space becomes `space`, `collapse` trims spaces
    and joins runs of them, and `dummy_prefix` and `dummy_suffix` add one at the start or the end.
    """

    cdef Rules rules
    cdef Trie protected
    cdef bint dummy_prefix, dummy_suffix, collapse, only_affixes
    cdef uint8_t[4] space
    cdef size_t space_size
    cdef uint8_t[256] plain  # Flags the ASCII characters that never change when more ASCII follows them.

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
            check_stopped(draft.run.stopped)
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
            check_stopped(draft.run.stopped)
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
        """The fast path for ASCII. Returns where it stopped, and always leaves a character for the caller."""
        make_room(draft, end - at)
        cdef uint8_t* out = draft.data + draft.size
        while at + 1 < end and self.plain[data[at]] and data[at + 1] < 0x80:
            out[0] = data[at]
            out, at = out + 1, at + 1
        draft.size = out - draft.data
        return at

    cdef inline bint ends_in_space(self, Draft* draft) noexcept nogil:
        return memcmp(draft.data + draft.size - self.space_size, self.space, self.space_size) == 0
