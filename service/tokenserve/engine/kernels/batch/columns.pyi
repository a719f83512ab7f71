from typing import Any

class Column:
    length: int

class Rows:
    count: int
    size: int
    def extend(self, column: Column, start: int, stop: int, enough: int) -> None: ...
    def strings(self) -> list[str | None]: ...
    def extend_split(self, texts: list[Any], start: int, stop: int, enough: int, param: str) -> None: ...

def rows_of(texts: list[Any], param: str, are_split: bool) -> Rows: ...

class ListColumn(Column):
    def __init__(self, texts: list[object], param: str) -> None: ...

class ArrowColumn(Column):
    def __init__(
        self,
        validity: memoryview | None,
        slots: memoryview,
        buffers: list[memoryview],
        first: int,
        length: int,
        slot_size: int,
        param: str,
    ) -> None: ...

class DictionaryColumn(Column):
    def __init__(self, values: ArrowColumn, indices: memoryview, is_null: memoryview) -> None: ...
