cpdef dict json_object(body, settings)
