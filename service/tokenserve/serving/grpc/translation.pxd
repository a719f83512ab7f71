cimport cython

cdef int MODEL_TAG, TEXT_TAG


@cython.locals(end=Py_ssize_t, at=Py_ssize_t, size=Py_ssize_t, start=Py_ssize_t)
cpdef dict model_and_text(bytes data)


@cython.locals(fields=dict)
cpdef request_from(data, method, state)

cpdef parsed(data, kind)
cpdef ids_in(message, settings)
cdef _check_tokens(Py_ssize_t count, settings)


@cython.locals(names=frozenset)
cpdef fill(message, dict reply)
