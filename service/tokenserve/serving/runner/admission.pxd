from tokenserve.serving.runner.reservation cimport Reservation


cdef class Admission:
    cdef readonly object bytes
    cdef public bint is_short_of_memory
    cdef object _requests, _max_requests, _max_bytes, _small_bytes, _max_small_bytes, _small_room, _metrics
    cdef object _endings, _lent_bytes, _lent_small_bytes, _evictions_left
    cdef set _evictable, _awaiting_eviction, _keys
    cdef list _slow
    cdef double _sort_again_at

    cpdef check_key(self, dict headers)
