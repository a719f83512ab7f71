"""A text's headings and fenced code, as Markdown and reStructuredText write them."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from tokenserve.base.budget import Budget
from tokenserve.engine.chunking.breaks import CONTENT, SEARCH_BLOCK, UNINDENTED_PARAGRAPH, Breaks
from tokenserve.engine.chunking.scanning import possible_marks

LONGEST_LINE = 1000  # A longer one is neither a heading nor a fence.
MARK = re.compile(r"#{1,6}[ \t]|==|--|[ ]{0,3}(?:(?:[-*+]|\d{1,3}[.)])[ ]{1,3})?(?:```|~~~)")
OPENING_FENCE = re.compile(r"[-*+\d.) ]*+(`{3,}+(?!.*`)|~{3,})")
UNDERLINE = re.compile(r"==+|--+|~~~~+")


class Spans:
    """Stretches of a text, which are in order and do not overlap."""

    def __init__(self) -> None:
        self.starts, self.ends = array("I"), array("I")

    def add(self, start: int, end: int) -> None:
        self.starts.append(start)
        self.ends.append(end)

    def around(self, point: int) -> tuple[int, int] | None:
        """The span that a cut at this point would divide."""
        index = bisect_left(self.starts, point) - 1
        return (self.starts[index], self.ends[index]) if index >= 0 and point < self.ends[index] else None


class Outline:
    """`headings` has a span for each run of headings, which takes in the first character of what follows them.

    A lone comment at the margin of a program looks like a heading, and it too is best kept with what follows.
    """

    def __init__(self, text: str, budget: Budget) -> None:
        self._text, self._budget = text, budget
        self.headings, self.fences = Spans(), Spans()
        fence, fence_start, previous_end = "", 0, 0
        for start, end in self._marked_lines():
            line = text[start:end].strip()
            if fence:
                if line.startswith(fence) and not line.strip(fence[0]):
                    self.fences.add(fence_start, end)
                    fence = ""
            elif line[0] == "#":
                if not self._is_in_comment_block(start, end):
                    self._add_heading(start, end)
            elif start > previous_end and (title := self._title_above(start, line)) is not None:
                self._add_heading(title, end)
            elif opening := OPENING_FENCE.match(line):
                fence, fence_start = opening[1], start
            previous_end = end
        if fence:
            self.fences.add(fence_start, len(text))

    def _marked_lines(self) -> Iterator[tuple[int, int]]:
        """The start and end of each line that begins as a heading, an underline or a fence does."""
        text = self._text
        for block in range(0, len(text), SEARCH_BLOCK):
            self._budget.tick()
            starts = possible_marks(text, block, block + SEARCH_BLOCK)
            if not block:
                starts.insert(0, int(text.startswith("\ufeff")))
            for start in starts:
                self._budget.tick()
                end = text.find("\n", start, start + LONGEST_LINE) + 1 or len(text)
                if end - start <= LONGEST_LINE and MARK.match(text, start):
                    yield start, end

    def _line_before(self, start: int) -> str:
        """With its line break. It is empty if there is none, or if it is too long."""
        low = max(start - LONGEST_LINE, 0)
        found = self._text.rfind("\n", low, max(start - 1, 0)) + 1
        return self._text[found:start] if found or not low else ""

    def _is_in_comment_block(self, start: int, end: int) -> bool:
        comments = ("# ", "#\n", "#\r", "#!")
        return self._text.startswith(comments, start) and (
            self._text.startswith(comments, end) or self._line_before(start).startswith(comments)
        )

    def _title_above(self, start: int, line: str) -> int | None:
        """Where the heading starts that this line underlines, if it does."""
        if not UNDERLINE.fullmatch(line):
            return None
        title = self._line_before(start)
        if not title.strip() or title.startswith(("    ", "\t", "- ", "* ", ">", "|")):
            return None
        # Tildes also open a fence, but reStructuredText's underline is as long as its title.
        if line[0] == "~" and len(line) != len(title.strip()):
            return None
        start -= len(title)
        overline = self._line_before(start)
        return start - len(overline) if overline.strip() == line else start

    def _add_heading(self, start: int, end: int) -> None:
        following = CONTENT.first(self._text, end, len(self._text), self._budget)
        end, ends = len(self._text) if following is None else following + 1, self.headings.ends
        if ends and start < ends[-1]:
            ends[-1] = end
        else:
            self.headings.add(start, end)


class Sections(Breaks):
    """The breaks before headings."""

    def __init__(self, outline: Outline) -> None:
        self._starts = outline.headings.starts

    def first(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        index = bisect_left(self._starts, low)
        return self._starts[index] if index < len(self._starts) and self._starts[index] <= high else None

    def last(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        index = bisect_right(self._starts, high) - 1
        return self._starts[index] if index >= 0 and self._starts[index] >= low else None


class Blocks(Breaks):
    """The breaks before paragraphs that are neither indented nor in fenced code, such as a program's functions."""

    def __init__(self, outline: Outline) -> None:
        self._fences = outline.fences

    def first(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        point = UNINDENTED_PARAGRAPH.first(text, low, high, budget)
        if point is not None and (fence := self._fences.around(point)):
            return fence[1] if fence[1] <= high else None
        return point

    def last(self, text: str, low: int, high: int, budget: Budget) -> int | None:
        point = UNINDENTED_PARAGRAPH.last(text, low, high, budget)
        if point is not None and (fence := self._fences.around(point)):
            return fence[0] if fence[0] >= low else None
        return point
