from collections.abc import Callable, Iterable, Sequence

from tokenserve.base.budget import Budget
from tokenserve.engine.kernels.tables.char_classes import CharClasses

class Matcher: ...

class LiteralMatcher(Matcher):
    def __init__(self, literal: str) -> None: ...

class RunMatcher(Matcher):
    def __init__(self, edges: Sequence[int], least: int, most: int) -> None: ...

class ThousandsMatcher(RunMatcher):
    def __init__(self, edges: Sequence[int], least: int) -> None: ...

class RegexMatcher(Matcher):
    def __init__(self, classes: CharClasses, find_all: Callable[[str, Budget], Iterable[tuple[int, int]]]) -> None: ...
