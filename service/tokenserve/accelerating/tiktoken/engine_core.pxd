cdef Py_ssize_t BLOCK, LONGEST_TEXT
cdef frozenset ONLY_STR


cdef class EngineCore:
    cdef readonly frozenset spellings
    cdef object _rust_core, _encode_list, _encode_array, __weakref__

    cdef object _parsed(self, allowed)


cdef bint _suits_engine(text) except -1
cdef str _exact(text)
