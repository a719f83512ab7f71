from collections.abc import Sequence

from tokenserve.engine.kernels.chain.matchers import Matcher
from tokenserve.engine.kernels.chain.stage import Stage

MAX_MAPPED_BYTES: int

class CharMap(Stage):
    def __init__(self, replaced: dict[str, str], dropped: Sequence[int] = (), spaced: Sequence[int] = ()) -> None: ...

class ByteSpeller(Stage):
    def __init__(self, alphabet: str) -> None: ...

class Replacer(Stage):
    def __init__(self, matcher: Matcher, content: str) -> None: ...

class Prepender(Stage):
    def __init__(self, prefix: str, unless: str, only_first: bool) -> None: ...

class Stripper(Stage):
    def __init__(self, left: bool, right: bool) -> None: ...
