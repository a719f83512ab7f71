cpdef object undefined(hint=*, obj=*, name=*)
