from tokenserve.engine.kernels.matchers import Matcher
from tokenserve.engine.kernels.stage import Stage
from tokenserve.engine.kernels.tables import CharClasses

DROP: int
ISOLATE: int
FIRST_RUN_CLASS: int

class MatchSplitter(Stage):
    def __init__(self, matcher: Matcher, behavior: str, invert: bool) -> None: ...

class MarkerSplitter(Stage):
    def __init__(self, marker: str) -> None: ...

class ClassSplitter(Stage):
    def __init__(self, classes: CharClasses) -> None: ...

class ScriptSplitter(Stage):
    def __init__(self, scripts: CharClasses) -> None: ...

class LengthSplitter(Stage):
    def __init__(self, length: int) -> None: ...
