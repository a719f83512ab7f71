r"""Decides whether the engine may run an encoding's split pattern.

The engine always finishes, whereas tiktoken raises an error once its regex has backtracked a million times. With
`(?:a+(?!c))+b|.`, twenty letters are enough. So a pattern is accepted only if we can tell which texts those are.

tiktoken runs a branch without backtracking unless it has a lookaround, an atomic group or a possessive repeat. The only
other branches that are accepted are those with few ways to match, and `\s+(?!\S)`, whose long runs `engine_core` hands
back. Each character that no branch matches also counts as backtracking, so there must be none.
"""

from collections.abc import Sequence

from tokenserve.engine import unicode
from tokenserve.engine.patterns import known
from tokenserve.engine.patterns.syntax import ANY, Chars, Group, Node, Repeat, can_be_empty, look, parse, parts_of
from tokenserve.engine.preprocessing import Regex
from tokenserve.engine.unicode import Edges

MOST_ITEMS = 8  # Each may be optional, which makes 256 ways to match.
END = look("!", ANY)
Branch = Sequence[Node]


def why_unsuitable(pattern: str) -> str | None:
    regex = Regex(pattern, "rust")
    if (published := known.recognize(regex)) and not published.leaves_gaps:
        return None  # These all pass, and parsing one can take a third of the time to start.
    tree = parse(regex)
    if can_be_empty(tree):
        return "The encoding's pattern can match empty text, on which tiktoken fails."
    if not _backtracks([tree]):
        return None
    branches = _branches(tree)
    (spaces,) = _branches(parse(Regex(r"\s+(?!\S)", "rust")))
    if not all(branch == spaces or not _backtracks(branch) or _has_few_ways(branch) for branch in branches):
        return "The encoding's pattern may make tiktoken fail by backtracking too much, and the engine would not fail."
    if unicode.union(*map(_sure_starts, branches)) != unicode.EVERYTHING:
        return "The encoding's pattern may skip characters, and tiktoken fails on a long run of those."
    return None


def _branches(tree: Node) -> Sequence[Branch]:
    return tree.branches if isinstance(tree, Group) and tree.kind == ":" else [(tree,)]


def _backtracks(branch: Branch) -> bool:
    return any(
        (isinstance(part, Group) and part.kind != ":") or (isinstance(part, Repeat) and part.mode == "+")
        for item in branch
        for part in parts_of(item)
    )


def _has_few_ways(branch: Branch) -> bool:
    def has_at_most_two(item: Node) -> bool:
        if isinstance(item, Repeat):
            return isinstance(item.item, Chars) and (item.mode == "+" or item.most == 1)
        return isinstance(item, Chars) or item == END

    return len(branch) <= MOST_ITEMS and all(map(has_at_most_two, branch))


def _sure_starts(branch: Branch) -> Edges:
    """Characters at which the branch matches whatever follows. For `[^a]?+[a-c]+x*`, that is only "a"."""
    required = [item for item in branch if not (isinstance(item, Repeat) and item.least == 0)]
    match required:
        case [Chars(members)] | [Repeat(Chars(members), 1)]:
            for item in branch[: branch.index(required[0])]:
                if isinstance(item, Repeat) and item.mode == "+" and isinstance(item.item, Chars):
                    members = unicode.intersection(members, unicode.complement(item.item.members))
            return members
    return ()
