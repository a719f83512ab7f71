cpdef (Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t) measure(body) except *
