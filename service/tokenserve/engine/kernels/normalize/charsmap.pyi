from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.char_classes import CharClasses

class Rules:
    def __init__(self, blob: bytes) -> None: ...

class ClusterRules(Stage):
    def __init__(self, rules: Rules, graphemes: CharClasses) -> None: ...

class LongestRules(Stage):
    def __init__(
        self, rules: Rules, protected: list[bytes], space: str, dummy_prefix: bool, dummy_suffix: bool, collapse: bool
    ) -> None: ...
