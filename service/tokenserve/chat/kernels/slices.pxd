cdef enum:
    SLICE_CHARS = 16384  # Any one step over a text of this length is quick, and every meter allows it.

cdef str joined(parts, Py_ssize_t chars)
cdef list split(str text, str separator)
cdef str stripped(str text, str chars, bint left, bint right)
