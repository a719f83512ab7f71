from collections.abc import Sequence

from tokenserve.engine.kernels.chain.matchers import Matcher
from tokenserve.engine.kernels.tables.char_classes import CharClasses

class AutomatonMatcher(Matcher):
    def __init__(
        self,
        classes: CharClasses,
        starts: Sequence[int],
        targets: Sequence[int],
        accepts: Sequence[int],
        first_chars: Sequence[int],
    ) -> None: ...
