"""Turns a pattern's program into a deterministic automaton, which kernels/chain/automaton.pyx runs.

A state is the ordered list of instructions that a backtracking matcher could be at, best first. When one of them
accepts, those after it are dropped, so the automaton finds the match that Oniguruma or fancy-regex would find.

A guard needs the next character, so a match is seen one character late. For `a+(?!b)` on "aab":

    reading    a    a            b
    a match    no   ends at 1    no, because of the b; no instruction is left, so the match is "a"
"""

from array import array

from tokenserve.engine.kernels.chain.automaton import AutomatonMatcher
from tokenserve.engine.patterns.alphabet import Alphabet
from tokenserve.engine.patterns.program import Accept, Fork, Guard, Inexpressible, Program, Read
from tokenserve.engine.patterns.syntax import Node

MAX_STATES = 4096
MAX_STEPS = 1_500_000  # About a second of building.

State = tuple[tuple[int, ...], int]  # The instructions, and the class of the character before.
DEAD: State = ((), 0)


def automaton_for(tree: Node) -> AutomatonMatcher | None:
    alphabet = Alphabet(tree)
    try:
        return _Builder(Program(tree, alphabet), alphabet).matcher()
    except Inexpressible:
        return None


class _Builder:
    def __init__(self, program: Program, alphabet: Alphabet) -> None:
        self._program, self._alphabet = program, alphabet
        self._columns = range(alphabet.size + 1)  # The last stands for an edge of the text.
        self._states, self._numbers, self._steps = [DEAD], {DEAD: 0}, 0
        self._stand_in = self._stand_ins()

    def matcher(self) -> AutomatonMatcher:
        starts = [self._number((self._program.start,), before) for before in self._columns]
        targets, accepts = array("I"), array("B")
        for threads, before in self._states:  # The list grows as new states are found.
            for after in self._columns:
                following, is_match = self._advance(threads, before, after)
                targets.append(self._number(following, after))
                accepts.append(is_match)
        cells = [(after, start * len(self._columns) + after) for start in set(starts) for after in self._columns]
        openers = self._alphabet.members_of({after for after, cell in cells if targets[cell] or accepts[cell]})
        return AutomatonMatcher(self._alphabet.table(), starts, targets, accepts, openers)

    def _stand_ins(self) -> list[int]:
        """For each class, the first that no guard can tell from it when it comes before a point. That saves states."""
        guards, first = self._program.guards.values(), dict[tuple[bool, ...], int]()
        rows = [tuple((row, after) in guard for guard in guards for after in self._columns) for row in self._columns]
        return [first.setdefault(row, before) for before, row in enumerate(rows)]

    def _number(self, threads: tuple[int, ...], before: int) -> int:
        state = (threads, self._stand_in[before]) if threads else DEAD
        if state not in self._numbers:
            if len(self._states) == MAX_STATES:
                raise Inexpressible
            self._numbers[state] = len(self._states)
            self._states.append(state)
        return self._numbers[state]

    def _advance(self, threads: tuple[int, ...], before: int, after: int) -> tuple[tuple[int, ...], bool]:
        """The instructions that are left once `after` is read, and whether a match ends just before it."""
        following, seen, waiting, is_match = dict[int, None](), set[int](), list(reversed(threads)), False
        while waiting and not is_match:
            if (at := waiting.pop()) in seen:
                continue
            seen.add(at)
            match self._program.instructions[at]:
                case Read(classes, then) if after in classes:
                    following[then] = None
                case Fork(ways):
                    waiting += reversed(ways)
                case Guard(allowed, then) if (before, after) in allowed:
                    waiting.append(then)
                case Accept():
                    is_match = True
        self._steps += len(seen)
        if self._steps > MAX_STEPS:
            raise Inexpressible
        return tuple(following), is_match
