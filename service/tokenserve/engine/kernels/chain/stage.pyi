from tokenserve.clock import Clock

MAX_TEXT_BYTES: int

class Stage: ...

class Budget:
    max_tokens: int
    max_bytes: int
    clock: Clock | None
    def __init__(self, max_tokens: int, max_bytes: int, clock: Clock | None = None) -> None: ...
    def spend(self, tokens: int) -> None: ...
