cpdef str text_of(object value)
