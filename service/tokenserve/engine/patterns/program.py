"""A pattern as a graph of instructions: the first step towards its automaton.

A lookaround or an anchor becomes a guard on the two characters around one point. Those that look further, and atomic
groups of more than one set, are `Inexpressible`.
"""

from collections.abc import Sequence
from itertools import product

from tokenserve.base.frozen import frozen
from tokenserve.base.properties import cached_property
from tokenserve.engine.patterns.alphabet import Alphabet
from tokenserve.engine.patterns.syntax import Chars, Group, Node, Repeat, look

MAX_INSTRUCTIONS = 20_000
MAX_CLASSES = 250
LOOKAROUNDS = ("=", "!", "<=", "<!")

# Each is the class before a point and the class after it. The alphabet's size stands for an edge of the text.
Points = frozenset[tuple[int, int]]


class Inexpressible(Exception):
    """The pattern has no automaton, or none of a useful size."""


@frozen
class Accept:
    pass


@frozen
class Read:
    classes: frozenset[int]
    then: int


@frozen
class Fork:
    ways: tuple[int, ...]  # In the order that a backtracking matcher would try them.


@frozen
class Guard:
    allowed: Points
    then: int


Instruction = Accept | Read | Fork | Guard


class Program:
    """It is built from the end, so that each instruction knows the index of the one that follows it."""

    def __init__(self, tree: Node, alphabet: Alphabet) -> None:
        if alphabet.size > MAX_CLASSES:
            raise Inexpressible
        self._alphabet = alphabet
        self.guards: dict[Group, Points] = {}
        self.instructions: list[Instruction] = [Accept()]
        self.start = self._node(tree, then=0)

    def _add(self, instruction: Instruction) -> int:
        if len(self.instructions) == MAX_INSTRUCTIONS:
            raise Inexpressible
        self.instructions.append(instruction)
        return len(self.instructions) - 1

    def _node(self, node: Node, then: int) -> int:
        match node:
            case Chars(members):
                return self._add(Read(self._alphabet.classes_in[members], then))
            case Repeat():
                return self._repeat(node, then)
            case Group(branches, ":"):
                return self._add(Fork(tuple(self._sequence(items, then) for items in branches)))
            case Group(((Repeat(item, least, most, "" | "+"),),), ">"):
                return self._repeat(Repeat(item, least, most, "+"), then)
            case Group(_, kind) if kind in LOOKAROUNDS:
                return self._add(Guard(self._guard(node), then))
        raise Inexpressible

    def _sequence(self, items: Sequence[Node], then: int) -> int:
        for item in reversed(items):
            then = self._node(item, then)
        return then

    def _repeat(self, repeat: Repeat, then: int) -> int:
        item, leave = repeat.item, then
        if repeat.mode == "+":
            # A possessive run gives nothing back, so it ends early only where it cannot go on.
            if not isinstance(item, Chars):
                raise Inexpressible
            leave = self._node(look("!", item), then)

        def choice(again: int) -> Fork:
            return Fork((leave, again) if repeat.mode == "?" else (again, leave))

        if repeat.most is None:
            then = self._add(Fork(()))
            self.instructions[then] = choice(self._node(item, then))
        else:
            for _ in range(repeat.most - repeat.least):
                then = self._add(choice(self._node(item, then)))
        return self._sequence([item] * repeat.least, then)

    @cached_property
    def _everywhere(self) -> Points:
        classes = range(self._alphabet.size + 1)
        return frozenset(product(classes, classes))

    def _guard(self, group: Group) -> Points:
        if group not in self.guards:
            found = self._peek(group.branches, is_behind=group.kind.startswith("<"))
            self.guards[group] = self._everywhere - found if group.kind.endswith("!") else found
        return self.guards[group]

    def _peek(self, branches: Sequence[Sequence[Node]], is_behind: bool) -> Points:
        """Where one of the branches matches. Only its item furthest from the point may read a character."""
        found: Points = frozenset()
        for items in branches:
            points = self._everywhere
            for distance, item in enumerate(reversed(items) if is_behind else items, 1):
                if isinstance(item, Group) and item.kind in LOOKAROUNDS:
                    points &= self._guard(item)
                elif distance == len(items):
                    points &= self._peek_last(item, is_behind)
                else:
                    raise Inexpressible
            found |= points
        return found

    def _peek_last(self, item: Node, is_behind: bool) -> Points:
        match item:
            case Chars(members):
                classes = self._alphabet.classes_in[members]
                return frozenset(point for point in self._everywhere if point[0 if is_behind else 1] in classes)
            case Repeat(_, 0):
                return self._everywhere
            case Repeat(repeated, 1):
                return self._peek_last(repeated, is_behind)
            case Group(branches, ":"):
                return self._peek(branches, is_behind)
        raise Inexpressible
