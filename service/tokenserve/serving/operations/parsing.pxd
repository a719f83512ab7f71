from tokenserve.base.json.reader cimport read_body


cpdef dict json_object(body, settings)
