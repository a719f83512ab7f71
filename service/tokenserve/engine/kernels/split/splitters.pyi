from tokenserve.engine.kernels.chain.matchers import Matcher
from tokenserve.engine.kernels.chain.stage import Stage
from tokenserve.engine.kernels.tables.char_classes import CharClasses

class MatchSplitter(Stage):
    def __init__(self, matcher: Matcher, behavior: str, invert: bool) -> None: ...

class MarkerSplitter(Stage):
    def __init__(self, marker: str) -> None: ...

class ScriptSplitter(Stage):
    def __init__(self, scripts: CharClasses) -> None: ...

class LengthSplitter(Stage):
    def __init__(self, length: int) -> None: ...

class LongRunSplitter(Stage):
    def __init__(self, classes: CharClasses, length: int) -> None: ...
