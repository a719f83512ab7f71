from collections.abc import Sequence

from tokenserve.engine.kernels.chain.matchers import Matcher

class ThousandsMatcher(Matcher):
    def __init__(self, edges: Sequence[int], least: int) -> None: ...
