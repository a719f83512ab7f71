from array import array

TOKEN_SOURCE: int

def assemble_rows(
    slots: list[int],
    sides: list[tuple[array[int], array[int]]],
    nulls: bytes | bytearray,
    room: int,
    keeps_end: bool,
    has_type_ids: bool,
) -> tuple[array[int], array[int], array[int] | None, bytearray]: ...
def uint32_slice(values: array[int], start: int, end: int) -> array[int]: ...
