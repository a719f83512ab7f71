from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.char_classes import CharClasses
from tokenserve.engine.patterns.known import KnownPattern

CLASSES: dict[str, int]

class Scanner(Stage):
    def __init__(self, classes: CharClasses, pattern: KnownPattern) -> None: ...
