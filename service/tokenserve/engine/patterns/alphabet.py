"""Characters that a pattern cannot tell apart form one class, and matchers read only the classes' numbers."""

from bisect import bisect_right
from itertools import pairwise

from tokenserve.engine import unicode
from tokenserve.engine.kernels.tables.char_classes import CharClasses
from tokenserve.engine.patterns.syntax import Chars, Node, parts_of
from tokenserve.engine.unicode import Edges
from tokenserve.errors import UnsupportedVocabulary

MAX_SETS = 2000


class Alphabet:
    """`size` is the number of classes, and `classes_in` has those of each set of characters in the pattern.

    >>> from tokenserve.engine.patterns.syntax import Regex, parse
    >>> alphabet = Alphabet(parse(Regex("[a-z]+|x")))
    >>> alphabet.size, [alphabet.class_of(char) for char in "?abx"]
    (3, [0, 1, 1, 2])
    """

    def __init__(self, tree: Node) -> None:
        sets = list(dict.fromkeys(part.members for part in parts_of(tree) if isinstance(part, Chars)))
        if len(sets) > MAX_SETS:
            raise UnsupportedVocabulary("a pattern is too large")
        # Between two neighbouring points, every character is in the same sets.
        self._points = sorted({*unicode.EVERYTHING}.union(*sets))
        signatures = [tuple(bisect_right(edges, point) % 2 for edges in sets) for point in self._points[:-1]]
        numbers = {signature: number for number, signature in enumerate(dict.fromkeys(signatures))}
        self._numbers = [numbers[signature] for signature in signatures]
        self.size = len(numbers)
        self.classes_in = {
            edges: frozenset(number for signature, number in numbers.items() if signature[index])
            for index, edges in enumerate(sets)
        }

    def class_of(self, char: str) -> int:
        return self._numbers[bisect_right(self._points, ord(char)) - 1]

    def members_of(self, classes: set[int]) -> Edges:
        ranges = zip(pairwise(self._points), self._numbers, strict=True)
        return unicode.union(*(edges for edges, number in ranges if number in classes))

    def table(self) -> CharClasses:
        # A new table is all zeros, and a page of it takes no memory until it is written.
        ranges = zip(pairwise(self._points), self._numbers, strict=True)
        return CharClasses((edges, number) for edges, number in ranges if number)
