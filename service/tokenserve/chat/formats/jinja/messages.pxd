cimport cython

from tokenserve.base.budget cimport Budget


cdef dict EMPTY_MESSAGES, EMPTY_SYSTEM


@cython.locals(at=Py_ssize_t, prepared=list, has_developer=bint)
cpdef list prepare_messages(chat, bint as_parts, knows_developer, Budget budget)


@cython.locals(empty=dict, message=dict)
cdef dict _plain_message(dict given)
