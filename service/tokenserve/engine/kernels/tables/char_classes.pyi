from collections.abc import Iterable, Sequence

class CharClasses:
    def __init__(self, classes: Iterable[tuple[Sequence[int], int]]) -> None: ...
