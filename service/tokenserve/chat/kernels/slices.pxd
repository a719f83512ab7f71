cdef list split(str text, str separator)
cdef str stripped(str text, str chars, bint left, bint right)
