cpdef bytes write_json(value)
cpdef bytes fill_in(tuple outline, tuple values)
