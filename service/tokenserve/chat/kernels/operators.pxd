cdef object call_text_method(object method, str text, tuple args)
