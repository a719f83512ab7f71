"""The points at which a text can be cut: between paragraphs, lines, sentences, words and graphemes."""

import re

from tokenserve.base.budget import Budget

# One search holds the GIL until it ends, so a long stretch is searched in blocks of this many characters.
SEARCH_BLOCK = 1 << 16
LONGEST_GRAPHEME = 64
FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))


class Breaks:
    """One kind of break. A search takes in both `low` and `high`, and gives None if there is no break between them."""

    def first(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        raise NotImplementedError

    def last(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        raise NotImplementedError


class Matches(Breaks):
    """The breaks that lie wherever a match of the pattern ends.

    A match has at most `longest` characters. It must look ahead at exactly one more, so that a search which is shown
    the text up to the character at some position finds the breaks up to that position, and no others.
    """

    def __init__(self, pattern: str, longest: int = 1) -> None:
        self._first = re.compile(pattern, re.DOTALL).search
        self._last = re.compile(f".*(?:{pattern})", re.DOTALL).match
        self._longest = longest

    def first(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        while low <= high:
            stop, at = min(low + SEARCH_BLOCK, high), low - self._longest
            while match := self._first(text, at, stop + 1):
                if match.end() >= low:
                    return match.end()
                at = match.start() + 1
            budget.tick()
            low = stop + 1
        return None

    def last(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        while low <= high:
            stop = max(high - SEARCH_BLOCK, low)
            if (match := self._last(text, stop - self._longest, high + 1)) and match.end() >= stop:
                return match.end()
            budget.tick()
            high = stop - 1
        return None


class Content(Matches):
    """The points before the characters that are not white space."""

    def __init__(self) -> None:
        Matches.__init__(self, r"(?=\S)", 0)

    def first(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        # It is nearly always the very first, and a search costs several times as much as this.
        if low <= high and low < len(text) and not text[low].isspace():
            return low
        return Matches.first(self, text, low, high, budget)


_BLANK_LINE = r"\n[ \t\r]{0,40}\n"
_SPACE = r"[^\S\xa0\u2007\u202f]"  # Any but the no-break spaces.
_CLOSERS = r"\"'”’»)\]*_」』）"
_NO_ABBREVIATION = r"(?<!\b\w\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!\bMrs\.)"
# The letters of Thai, Lao, Burmese, Khmer, Japanese and Chinese, without their combining marks.
_UNSPACED = (
    r"\u0e01-\u0e2e\u0e40-\u0e44\u0e81-\u0eae\u1000-\u102a\u1780-\u17b3\u3041-\u3096\u30a1-\u30fa\u3400-\u9fff"
    r"\U00020000-\U0003ffff"
)
# Thai and Lao write some vowels before their consonant, and Burmese and Khmer stack one consonant under another.
_JOINS_NEXT = r"\u0e40-\u0e44\u0ec0-\u0ec4\u1039\u17d2\u200d「『（"

# A line keeps its line break and its indentation. A word takes the space before it, as most tokens do.
UNINDENTED_PARAGRAPH = Matches(_BLANK_LINE + r"(?=\S)", 42)
PARAGRAPH = Matches(_BLANK_LINE + r"(?=[^\r\n])", 42)
LINE = Matches(r"[\n\r\u2028\u2029](?:(?<!\r)(?=.)|(?=[^\n]))")
SENTENCE = Matches(
    rf"[.!?…।؟։።。！？](?:{_NO_ABBREVIATION}[{_CLOSERS}]{{0,3}}(?={_SPACE})"
    rf"|(?<=[。！？])[{_CLOSERS}]{{0,3}}(?=[^{_CLOSERS}。！？]))",
    4,
)
WORD = Matches(rf"\S(?={_SPACE})|[、，；：\u200b](?=\w)")
UNSPACED_LETTER = Matches(rf"[^\s{_JOINS_NEXT}](?=[{_UNSPACED}])")
CONTENT = Content()


def last_grapheme_break(text: str, start: int, point: int) -> int:
    """The last point up to `point` that is not inside a character as a reader sees it. `start` is such a point.

    >>> last_grapheme_break("ae\\u0301", 0, 2)
    1
    """
    if (pair := text[point - 1 : point + 1]).isascii():
        return point - (pair == "\r\n")
    import regex  # It is slow to import, and few texts get this far.

    low = max(start, point - LONGEST_GRAPHEME)
    if text[low] in FLAG_LETTERS:
        # Two letters make a flag, counting from the first of their run.
        before = text[start:low]
        low -= (len(before) - len(before.rstrip(FLAG_LETTERS))) % 2
    found = point + 1 - len(regex.findall(r"\X", text[low : point + 1])[-1])
    return found if found > low or low == start else point
