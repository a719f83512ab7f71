# How wide ids and ranks are. Two ids and a value fill 64 bits exactly, which pairs.pxd relies on.
cdef enum:
    ID_BITS = 21
    ID_MASK = (1 << ID_BITS) - 1
    VALUE_BITS = 22
    ABSENT = 0x3FFFFF  # No such id or value. It is larger than any that is present.
