cimport cython

from tokenserve.base.budget cimport Budget


@cython.locals(at=Py_ssize_t, prepared=list, has_developer=bint)
cpdef list prepare_messages(chat, bint as_parts, knows_developer, Budget budget)
