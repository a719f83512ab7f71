from array import array

def pack(
    ids: array[int], offsets: array[int], nulls: bytearray, end_id: int | None, width: int
) -> tuple[bytes, bytes]: ...
