from collections.abc import Sequence

from tokenserve.engine.kernels.chain.matchers import Matcher
from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.char_classes import CharClasses

ENDS_MATCH: int
STARTS_ATTEMPT: int
IS_STUCK: int

class StreamSplitter(Stage):
    def __init__(
        self, matcher: Matcher, classes: CharClasses, rows: Sequence[Sequence[tuple[int, int]]], keeps_gaps: bool
    ) -> None: ...
