cimport cython


cdef class Reading:
    cdef public object latest, own_stamps, shared_stamps, paused_until, source, steps, post_processing, reason


@cython.locals(attributes=dict, reading=Reading)
cpdef Reading current_reading(backend)
