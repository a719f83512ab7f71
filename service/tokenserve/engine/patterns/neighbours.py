"""What a pattern can do at two neighbouring characters, whatever text is around them."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tokenserve.engine import unicode
from tokenserve.engine.patterns.syntax import Chars, Group, Node, Repeat, can_be_empty, parse, parts_of
from tokenserve.engine.preprocessing import Pattern
from tokenserve.engine.unicode import Edges

PLAIN, ATOMIC = ":", ">"
LOOKING_BACK = ("<=", "<!")


class Reach(NamedTuple):
    """What a part of a pattern may do with a `left` character and a `right` one. Each answer errs towards yes."""

    reads_right_first: bool
    ends_on_left: bool
    reads_across: bool


def tree_of(pattern: Pattern) -> Node:
    if isinstance(pattern, str):
        return Group((tuple(Chars(unicode.of_chars(char)) for char in pattern),))
    return parse(pattern)


def has(members: Edges, char: str) -> bool:
    return bisect_right(members, ord(char)) % 2 == 1


def group_kinds(node: Node) -> set[str]:
    return {part.kind for part in parts_of(node) if isinstance(part, Group)}


def may_read(node: Node, char: str) -> bool:
    return any(isinstance(part, Chars) and has(part.members, char) for part in parts_of(node))


@lru_cache(maxsize=4096)
def keeps_apart(pattern: Pattern, left: str, right: str) -> bool:
    """Whether the matches before and after a point between these characters are found independently.

    That holds if no attempt can go on from the left one to the right one, even to look ahead, and none looks back.

    >>> from tokenserve.engine.preprocessing import Regex
    >>> keeps_apart(Regex(" ?[a-z]+"), "a", " "), keeps_apart(Regex(" ?[a-z]+"), " ", "a")
    (True, False)
    """
    node = tree_of(pattern)
    looks_back = not group_kinds(node).isdisjoint(LOOKING_BACK)
    return not (can_be_empty(node) or looks_back or _reach(node, left, right).reads_across)


def _reach(node: Node, left: str, right: str) -> Reach:
    match node:
        case Chars(members):
            return Reach(has(members, right), has(members, left), False)
        case Repeat(item, _, most):
            once = _reach(item, left, right)
            again = most != 1 and once.ends_on_left and once.reads_right_first
            return once._replace(reads_across=once.reads_across or again)
        case Group(branches, kind):
            either = Reach(*map(any, zip(*(_reach_in_turn(items, left, right) for items in branches), strict=True)))
            return either if kind in (PLAIN, ATOMIC) else either._replace(ends_on_left=False)


def _reach_in_turn(items: Sequence[Node], left: str, right: str) -> Reach:
    reads_right_first = ends_on_left = reads_across = False
    may_be_at_start = True
    for item in items:
        own, may_be_empty = _reach(item, left, right), can_be_empty(item)
        reads_across |= own.reads_across or (ends_on_left and own.reads_right_first)
        reads_right_first |= may_be_at_start and own.reads_right_first
        ends_on_left = own.ends_on_left or (may_be_empty and ends_on_left)
        may_be_at_start &= may_be_empty
    return Reach(reads_right_first, ends_on_left, reads_across)


def surely_matches(node: Node, char: str) -> bool:
    """Whether an attempt that starts at this character always succeeds, because it can match the character alone."""
    match node:
        case Chars(members):
            return has(members, char)
        case Repeat(item, least, most):
            return least <= 1 and most != 0 and surely_matches(item, char)
        case Group(branches, kind):
            return kind == PLAIN and any(_surely_matches_in_turn(items, char) for items in branches)


def _surely_matches_in_turn(items: Sequence[Node], char: str) -> bool:
    """One item takes the character. Those before it give way, and those after it cannot fail."""
    for index, item in enumerate(items):
        if surely_matches(item, char) and all(map(_is_optional, items[index + 1 :])):
            return True
        if not _is_optional(item) or (isinstance(item, Repeat) and item.mode == "+" and may_read(item, char)):
            return False
    return False


def _is_optional(node: Node) -> bool:
    return isinstance(node, Repeat) and node.least == 0
