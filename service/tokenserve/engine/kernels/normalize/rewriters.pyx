"""Stages that change the text and, when asked, remember where each byte came from."""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from ..base.byte_sets cimport ByteSet, fill_set, fill_with_starts, member_mask
from ..base.memory cimport Pages, copy_padded, reserve
from ..base.native cimport lowest_bit, without_lowest_bit
from ..base.utf8 cimport CODE_POINTS, char_at, char_size, read_char, skip_whitespace, skip_whitespace_back, write_char
from ..chain.matchers cimport Matcher, Search, new_search
from ..chain.stage cimport BATCH_ROOM, STRIDE, too_much_text
from ..tables.char_classes cimport CharClasses

cdef enum:  # A CharMap gives each character a class: KEPT, SPACED, or the index of the Entry that replaces it.
    KEPT = 0
    SPACED = 1
    FIRST_ENTRY = 128  # The entries before this say what each ASCII character becomes, so that it needs no class.
    BLOCK = 64

# A replacement, in 16 bytes so that one fixed-size copy writes it:   [ up to 15 bytes of UTF-8 | size ]
ctypedef struct Entry:
    uint8_t[15] data
    uint8_t size

MAX_MAPPED_BYTES = 15


cdef int grow_draft(Draft* draft, size_t more) except -1 nogil:
    cdef Workspace* workspace = draft.workspace
    check_stopped(draft.run.stopped)
    if workspace.written + draft.size > draft.run.max_bytes:
        return too_much_text(draft.run)
    draft.data = <uint8_t*>reserve(&workspace.text, draft.size + more)
    # The draft is told of only one stride of its room, so every rewriter often returns here to check the stop flag.
    draft.room = min(workspace.text.capacity, draft.size + more + STRIDE)
    if draft.run.tracking:
        draft.origin = <Span*>reserve(&workspace.origin, workspace.text.capacity * sizeof(Span))
    return 0


cdef int resolve_changes(Draft* draft, size_t start, const Text* text, Span source) except -1 nogil:
    """Works out the origins of the draft from `start` on, in the same way as the tokenizers library.

    Each character written has a "change", which says how it altered the number of characters:

         1    It was inserted, and shares the origin of the source character before it.
         0    It replaces the next source character, and takes its origin.
        -n    It replaces the next source character, and the n after that were removed.

    Decomposing "é" into "e" and an accent gives the changes 0 and 1. Composing them again gives -1.
    """
    cdef size_t size, byte, at = start, cursor = source.start
    cdef int32_t change
    cdef Span origin
    while at < draft.size:
        check_stopped(draft.run.stopped)
        change, size = change_at(draft, at)[0], char_size(draft.data[at])
        if cursor > source.start and (change > 0 or cursor == source.end):
            origin = origin_of(text, cursor - 1)
        else:
            origin = origin_of(text, cursor)
        while change <= 0 and cursor < source.end:
            cursor, change = cursor + char_size(text.data[cursor]), change + 1
        for byte in range(size):
            draft.origin[at + byte] = origin
        at += size
    return 0


cdef inline int send_draft(Stage stage, Draft* draft, const Span* pieces, size_t count) except -1 nogil:
    draft.workspace.written += draft.size
    if draft.workspace.written > draft.run.max_bytes:
        return too_much_text(draft.run)
    cdef Text result = Text(draft.data, draft.origin)
    return stage.next.take(draft.run, &result, pieces, count) if count else 0


cdef class Rewriter(Stage):
    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        cdef Draft draft = Draft(NULL, NULL, 0, 0, run, &run.workspaces[self.slot])
        cdef Span[BATCH_ROOM] rewritten
        cdef size_t index, start, kept = 0
        grow_draft(&draft, 0)
        for index in range(count):
            start = draft.size
            self.rewrite(text, pieces[index], &draft)
            rewritten[kept] = Span(start, draft.size)
            kept += draft.size > start
        return send_draft(self, &draft, rewritten, kept)

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        return keep(draft, text, piece.start, piece.end)


cdef class CharMap(Rewriter):
    """Replaces single characters, drops them, or puts a space on each side of them.

    `dropped` and `spaced` are sets of characters, given as edges (see CharClasses). If a character is listed more than
    once, dropping wins over replacing, and replacing over spacing.
    """

    cdef CharClasses classes
    cdef Pages entries
    cdef ByteSet changing

    def __init__(self, dict replaced not None, dropped=(), spaced=()):
        cdef list results = [chr(code) for code in range(FIRST_ENTRY)] + list(replaced.values()) + [""]
        cdef size_t index
        cdef bytes encoded
        cdef Entry* entries
        self.classes = CharClasses([
            (spaced, SPACED),
            *[([ord(char), ord(char) + 1], FIRST_ENTRY + number) for number, char in enumerate(replaced)],
            (dropped, len(results) - 1),
        ])
        fill_with_starts(&self.changing, spaced)
        fill_with_starts(&self.changing, dropped)
        fill_set(&self.changing, {char.encode()[0] for char, result in replaced.items() if result != char})
        self.entries = Pages(len(results) * sizeof(Entry))
        entries = <Entry*>self.entries.data
        for index in range(len(results)):
            mapped = index < FIRST_ENTRY and self.classes.of[index] >= FIRST_ENTRY
            encoded = results[self.classes.of[index] if mapped else index].encode()
            if len(encoded) > MAX_MAPPED_BYTES:
                raise ValueError("a replacement is too long for a character map")
            memcpy(entries[index].data, <const char*>encoded, len(encoded))
            entries[index].size = len(encoded)

    cdef inline size_t map_char(self, const uint8_t* source, uint8_t** out) noexcept nogil:
        """Maps one character, advances `out` past the result, and returns the source's size. It may write 16 bytes."""
        cdef uint32_t code
        cdef size_t size = read_char(source, &code)
        cdef uint16_t kind = self.classes.of[code]
        cdef const Entry* entry = <Entry*>self.entries.data + kind
        if kind == KEPT:
            memcpy(out[0], source, 4)
            out[0] += size
        elif kind == SPACED:
            memcpy(out[0] + 1, source, 4)
            out[0][0] = out[0][size + 1] = c" "
            out[0] += size + 2
        else:
            memcpy(out[0], entry, sizeof(Entry))
            out[0] += entry.size
        return size

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef uint8_t* out
        cdef size_t stop, size, byte, at = piece.start
        cdef Span origin
        while at < piece.end:
            check_stopped(draft.run.stopped)
            stop = min(at + BLOCK, <size_t>piece.end)
            make_room(draft, (stop - at) * sizeof(Entry))
            if draft.origin == NULL:
                at = self.map_block(text.data, at, stop, draft)
            out = draft.data + draft.size
            while at < stop:
                size = self.map_char(text.data + at, &out)
                origin = text.origin[at] if text.origin != NULL else Span(at, at + size)
                for byte in range(draft.size, out - draft.data):
                    draft.origin[byte] = origin
                draft.size, at = out - draft.data, at + size
        return 0

    cdef inline size_t map_block(self, const uint8_t* data, size_t at, size_t stop, Draft* draft) noexcept nogil:
        """Maps a block without tracking origins, copying in bulk between the characters that may change.

        Returns the position reached, which is past `stop` if a mapped character straddles it.
        """
        cdef const Entry* ascii = <Entry*>self.entries.data
        cdef uint8_t* out = draft.data + draft.size
        cdef uint64_t changing = member_mask(&self.changing, data + at, stop - at)
        cdef size_t position, block = at
        while changing:
            position, changing = block + lowest_bit(changing), without_lowest_bit(changing)
            copy_padded(out, data + at, position - at)
            out += position - at
            if data[position] < 0x80:
                memcpy(out, ascii + data[position], sizeof(Entry))
                out, at = out + ascii[data[position]].size, position + 1
            else:
                at = position + self.map_char(data + position, &out)
        stop = max(stop, at)
        memcpy(out, data + at, BLOCK)
        draft.size = out + (stop - at) - draft.data
        return stop


cdef class ByteSpeller(Rewriter):
    """Writes each byte as its character of a byte-level alphabet."""

    cdef uint8_t[256][4] spelled
    cdef uint8_t[256] sizes

    def __init__(self, str alphabet not None):
        cdef size_t byte
        for byte in range(256):
            self.sizes[byte] = write_char(self.spelled[byte], ord(alphabet[byte:byte + 1]))

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef const uint8_t* data = text.data
        cdef uint8_t* end = draft.data + draft.size
        cdef size_t at
        if draft.origin != NULL or draft.size + 4 * <size_t>(piece.end - piece.start) > draft.room:
            for at in range(piece.start, piece.end):
                write(draft, self.spelled[data[at]], self.sizes[data[at]], origin_of(text, at))
            return 0
        # With room to spare, four bytes are written for each, and the next overwrites those that it does not need.
        for at in range(piece.start, piece.end):
            memcpy(end, self.spelled[data[at]], 4)
            end += self.sizes[data[at]]
        draft.size = end - draft.data
        return 0


cdef class Replacer(Rewriter):
    """Replaces each match that is not empty. The new text has the origin of the match's last character."""

    cdef Matcher matcher
    cdef bytes content
    cdef const uint8_t* data
    cdef size_t size

    def __init__(self, Matcher matcher not None, str content not None):
        self.matcher, self.content = matcher, content.encode()
        self.data, self.size = self.content, len(self.content)
        self.uses_regex = matcher.uses_regex

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef Search search = new_search(draft.run, text.data, piece, &draft.workspace.scratch)
        cdef size_t done = piece.start
        cdef Span match
        self.matcher.begin(&search)
        while self.matcher.advance(&search, &match):
            check_stopped(draft.run.stopped)
            if match.end - match.start == self.size == 1 and text.data[match.start] == self.data[0]:
                continue  # Where runs of spaces become one space, most are that already.
            keep(draft, text, done, match.start)
            if match.end > match.start:
                write(draft, self.data, self.size, origin_of(text, match.end - 1))
            done = match.end
        return keep(draft, text, done, piece.end)


cdef class Prepender(Rewriter):
    """Puts a prefix before each piece, unless the piece starts with one of the (at most two) characters of `unless`.

    With `only_first`, only a piece that begins at the very start of the input gets the prefix.
    """

    cdef bytes prefix
    cdef const uint8_t* data
    cdef size_t size
    cdef uint32_t[2] unless
    cdef bint only_first
    cdef uint32_t short_prefix  # The prefix's bytes, if they fit.

    def __init__(self, str prefix not None, str unless not None, bint only_first):
        self.prefix, self.only_first = prefix.encode(), only_first
        self.unless = [*map(ord, unless), CODE_POINTS, CODE_POINTS][:2]
        self.data, self.size = self.prefix, len(self.prefix)
        memcpy(&self.short_prefix, self.data, min(self.size, sizeof(self.short_prefix)))

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef Span origin = origin_of(text, piece.start)
        cdef uint32_t first = char_at(text.data + piece.start)
        if first != self.unless[0] and first != self.unless[1] and not (self.only_first and origin.start > 0):
            write(draft, self.data, self.size, origin)
        return keep(draft, text, piece.start, piece.end)

    cdef int take(self, Run* run, const Text* text, const Span* pieces, size_t count) except -1 nogil:
        """A piece is often one word, so the usual case has a loop of its own, with no calls in it."""
        if run.tracking or self.only_first or self.size > sizeof(self.short_prefix) or count < 2:
            return Rewriter.take(self, run, text, pieces, count)
        cdef Draft draft = Draft(NULL, NULL, 0, 0, run, &run.workspaces[self.slot])
        cdef Span[BATCH_ROOM] rewritten
        cdef size_t index, size, at = 0
        cdef uint32_t first
        grow_draft(&draft, pieces[count - 1].end - pieces[0].start + count * self.size)
        for index in range(count):
            first, size = char_at(text.data + pieces[index].start), pieces[index].end - pieces[index].start
            rewritten[index].start = at
            memcpy(draft.data + at, &self.short_prefix, sizeof(self.short_prefix))
            at += self.size * ((first != self.unless[0]) & (first != self.unless[1]))
            copy_padded(draft.data + at, text.data + pieces[index].start, size)
            at += size
            rewritten[index].end = at
        draft.size = at
        return send_draft(self, &draft, rewritten, count)


cdef class Stripper(Rewriter):
    cdef bint left, right

    def __init__(self, bint left, bint right):
        self.left, self.right = left, right

    cdef int rewrite(self, const Text* text, Span piece, Draft* draft) except -1 nogil:
        cdef size_t start = skip_whitespace(text.data, piece.start, piece.end) if self.left else piece.start
        cdef size_t end = skip_whitespace_back(text.data, start, piece.end) if self.right else piece.end
        return keep(draft, text, start, end)
