from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.char_classes import CharClasses

DROP: int
ISOLATE: int
RUN: int

class ClassSplitter(Stage):
    def __init__(self, classes: CharClasses) -> None: ...
