"""Chooses a pattern's matcher, and runs one that has no automaton on the regex package, under a time limit.

That package has its own Unicode tables, so it never sees the text. Characters that the pattern cannot
tell apart get one class number, and it searches the numbers.
"""

from collections.abc import Iterator
from functools import lru_cache
from time import monotonic, thread_time

from tokenserve.base.budget import Budget
from tokenserve.engine import gil_slices, unicode
from tokenserve.engine.kernels.chain.matchers import LiteralMatcher, Matcher, RegexMatcher, RunMatcher, ThousandsMatcher
from tokenserve.engine.patterns.alphabet import Alphabet
from tokenserve.engine.patterns.automaton import automaton_for
from tokenserve.engine.patterns.syntax import Chars, Group, Node, Repeat, can_be_empty, look, parse
from tokenserve.engine.preprocessing import Pattern, Regex
from tokenserve.engine.unicode import Edges
from tokenserve.errors import PatternTimeout, UnsupportedVocabulary

Span = tuple[int, int]

# A request's searches may take the base, once, and what each of them adds to it.
BASE_SECONDS = 1.0
SECONDS_PER_CHAR = 5e-6
SECONDS_PER_SEARCH = 1e-5
TURN_SECONDS = 0.01
NO_MATCH = (-1, -1)
MAX_UNROLLED = 100_000
UNBOUNDED = 1 << 32


class Search:
    def __init__(self, tree: Node) -> None:
        import regex

        if _unrolled_size(tree) > MAX_UNROLLED:
            raise UnsupportedVocabulary("a pattern is too large")
        self._alphabet = Alphabet(tree)
        spelled = {
            edges: "".join(f"\\u{number:04x}" for number in sorted(classes))
            for edges, classes in self._alphabet.classes_in.items()
        }
        self._pattern = regex.compile(_source(tree, spelled))
        self._span_of = regex.Match.span
        self._can_be_empty = can_be_empty(tree)

    def matcher(self) -> Matcher:
        return RegexMatcher(self._alphabet.table(), self.find_all)

    def spell(self, text: str) -> str:
        return "".join(chr(self._alphabet.class_of(char)) for char in text)

    def find_all(self, spelled: str, budget: Budget) -> Iterator[Span]:
        """The spans of the matches. The time that they take is charged to the budget, which a request's searches share.

        Only a timeout interrupts the regex package, and that counts the CPU time of every thread. So the search runs
        in short turns, each resuming after the last match, and this thread's own time is measured around them.
        """
        # The overrun is a balance. Each search first takes its allowance off it, and then adds the time that it spends.
        budget.search_overrun -= SECONDS_PER_SEARCH + SECONDS_PER_CHAR * len(spelled)
        last, turn = NO_MATCH, TURN_SECONDS
        while True:
            budget.checkpoint()
            if budget.search_overrun > BASE_SECONDS:
                raise PatternTimeout
            resumed_after, started = last, thread_time()
            try:
                for last in self._matches_after(resumed_after, spelled, turn):
                    yield last
                return
            except TimeoutError:
                pass
            except MemoryError:
                raise PatternTimeout from None
            finally:
                spent = thread_time() - started
                budget.search_overrun += spent
            # A turn that found nothing must start over, so the next is twice as long, but ends at about the limit.
            # After a turn of 0.4 s, for example, with 0.2 s left, the next lasts half as long.
            left = BASE_SECONDS - budget.search_overrun
            growth = 2 if left >= 2 * spent else max(left, 0) / spent
            turn = TURN_SECONDS + (turn * growth if last == resumed_after else 0)

    def _matches_after(self, last: Span, spelled: str, seconds: float) -> Iterator[Span]:
        """The matches that follow `last`. It raises TimeoutError after about this many seconds."""
        if self._can_be_empty:
            return self._stepping_past_empty(last, spelled, seconds)
        return map(self._span_of, self._pattern.finditer(spelled, max(last[1], 0), timeout=seconds))

    def _stepping_past_empty(self, last: Span, spelled: str, seconds: float) -> Iterator[Span]:
        """The references step past an empty match, and ignore one right after another match."""
        (start, end), deadline = last, monotonic() + seconds
        while (at := max(end, start + 1)) <= len(spelled):
            if not (match := self._pattern.search(spelled, at, timeout=seconds)):
                return
            last_end, (start, end) = end, match.span()
            if end > start or end != last_end:
                yield start, end
                if monotonic() > deadline:
                    raise TimeoutError


@lru_cache(maxsize=64)
def _search_for(pattern: Regex) -> Search:
    return Search(parse(pattern))


def can_match_empty(pattern: Pattern) -> bool:
    return can_be_empty(parse(pattern)) if isinstance(pattern, Regex) else not pattern


def matcher_for(pattern: Pattern) -> Matcher:
    """The quickest matcher that can run the pattern."""
    if isinstance(pattern, str):
        return LiteralMatcher(pattern) if pattern else matcher_for(Regex(""))
    match tree := parse(pattern):
        case Chars(members):
            return RunMatcher(members, 1, 1)
        case Repeat(Chars(members), least, most, "" | "+") if least:
            return RunMatcher(members, least, most or UNBOUNDED)
        case Group(((Repeat(Chars() as digit, least, 3, ""), ahead),), ":") if least and ahead == _whole_threes(digit):
            return ThousandsMatcher(digit.members, least)
    return automaton.matcher if (automaton := automaton_for(tree)) else _search_for(pattern).matcher()


def _whole_threes(digit: Chars) -> Group:
    """(?=(?:D{3})*(?!D)), which holds where the rest of a number is a multiple of three digits long."""
    return look("=", Repeat(Group(((Repeat(digit, 3, 3),),)), 0, None), look("!", digit))


def replace_all(pattern: Pattern, content: str, text: str, budget: Budget | None = None) -> str:
    if not text:
        return text
    if isinstance(pattern, str):
        is_long = pattern and len(text) > gil_slices.CHARS
        return gil_slices.replace(text, [(pattern, content)]) if is_long else text.replace(pattern, content)
    search = _search_for(pattern)
    matches = search.find_all(search.spell(text), budget or Budget())
    cuts = [0, *(point for span in matches for point in span), len(text)]
    return content.join(text[start:end] for start, end in unicode.ranges(cuts))


def _unrolled_size(node: Node) -> int:
    match node:
        case Chars():
            return 1
        case Repeat():
            return (node.least + 1) * _unrolled_size(node.item)
        case Group():
            return 1 + sum(_unrolled_size(item) for items in node.branches for item in items)


def _source(node: Node, spelled: dict[Edges, str]) -> str:
    match node:
        case Chars():
            return f"[{spelled[node.members]}]" if node.members else "(?!)"
        case Repeat(item, least, most, mode):
            repeated = f"(?:{_source(item, spelled)}){{{least},{'' if most is None else most}}}"
            return f"(?>{repeated})" if mode == "+" else repeated + mode
        case Group(branches, kind):
            return f"(?{kind}{'|'.join(''.join(_source(item, spelled) for item in items) for items in branches)})"
