"""Turns a pattern's program into a deterministic automaton, which kernels/chain/automaton.pyx runs.

A state is the ordered list of instructions that a backtracking matcher could be at, best first. When one of them
accepts, those after it are dropped, so the automaton finds the match that Oniguruma or fancy-regex would find.

A guard needs the next character, so a match is seen one character late. For `a+(?!b)` on "aab":

    reading    a    a            b
    a match    no   ends at 1    no, because of the b; no instruction is left, so the match is "a"
"""

from dataclasses import dataclass
from functools import lru_cache

from tokenserve.base.properties import cached_property
from tokenserve.engine.kernels.chain.automaton import AutomatonMatcher
from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.split.streaming import ENDS_MATCH, IS_STUCK, STARTS_ATTEMPT, StreamSplitter
from tokenserve.engine.kernels.tables.char_classes import CharClasses
from tokenserve.engine.patterns.alphabet import Alphabet
from tokenserve.engine.patterns.program import Accept, Fork, Guard, Inexpressible, Program, Read
from tokenserve.engine.patterns.syntax import Node

MAX_STATES = 4096
MAX_STEPS = 1_500_000  # About a second of building.

State = tuple[tuple[int, ...], int]  # The instructions, and the class of the character before.
DEAD: State = ((), 0)


@dataclass(frozen=True)
class Automaton:
    """`rows` has each state's next state, and whether a match ends, for each class and then for the text's end."""

    alphabet: Alphabet
    starts: list[int]  # For each class before the match.
    rows: list[list[tuple[int, bool]]]

    @cached_property
    def matcher(self) -> AutomatonMatcher:
        opening = {after for start in self.starts for after, cell in enumerate(self.rows[start]) if any(cell)}
        targets, accepts = zip(*(cell for row in self.rows for cell in row), strict=True)
        return AutomatonMatcher(self._classes, self.starts, targets, accepts, self.alphabet.members_of(opening))

    def splitter(self, keeps_gaps: bool) -> Stage | None:
        """A stage that sets each match apart in one pass. There is none if a match looks behind or can be empty."""
        first_row = self.rows[self.starts[0]]
        if len(set(self.starts)) > 1 or any(accepts for _, accepts in first_row):
            return None
        # State 0 is between attempts. Each other one has a copy for when the attempt has read only one character.
        opened = [target and target + len(self.rows) for target, _ in first_row]

        def cell(target: int, accepts: bool, after: int, has_read_one: bool) -> tuple[int, int]:
            if target:
                return target, 0
            if accepts or has_read_one:
                return opened[after], STARTS_ATTEMPT | (ENDS_MATCH if accepts else 0)
            return 0, IS_STUCK

        rows = [
            [cell(*each, after, has_read_one or not state) for after, each in enumerate(row)]
            for has_read_one in (False, True)
            for state, row in enumerate(self.rows)
        ]
        return StreamSplitter(self.matcher, self._classes, rows, keeps_gaps)

    @cached_property
    def _classes(self) -> CharClasses:
        return self.alphabet.table()


@lru_cache(maxsize=64)
def automaton_for(tree: Node) -> Automaton | None:
    alphabet = Alphabet(tree)
    try:
        return _Builder(Program(tree, alphabet), alphabet).automaton()
    except Inexpressible:
        return None


class _Builder:
    def __init__(self, program: Program, alphabet: Alphabet) -> None:
        self._program, self._alphabet = program, alphabet
        self._columns = range(alphabet.size + 1)  # The last stands for an edge of the text.
        self._states, self._numbers, self._steps = [DEAD], {DEAD: 0}, 0
        self._representative = self._representatives()

    def automaton(self) -> Automaton:
        starts, rows = [self._number((self._program.start,), before) for before in self._columns], []
        for threads, before in self._states:  # The list grows as new states are found.
            moves = [self._advance(threads, before, after) for after in self._columns]
            rows.append([(self._number(following, after), ends) for after, (following, ends) in enumerate(moves)])
        return Automaton(self._alphabet, starts, rows)

    def _representatives(self) -> list[int]:
        """For each class, the first that no guard can tell from it when it comes before a point. That saves states."""
        guards, first = self._program.guards.values(), dict[tuple[bool, ...], int]()
        rows = [tuple((row, after) in guard for guard in guards for after in self._columns) for row in self._columns]
        return [first.setdefault(row, before) for before, row in enumerate(rows)]

    def _number(self, threads: tuple[int, ...], before: int) -> int:
        state = (threads, self._representative[before]) if threads else DEAD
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
