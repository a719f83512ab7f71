cdef class Call:
    # In the order of the dataclass, since this is what orders its arguments.
    cdef public object recorded, asked, served, seller, identity, time, time_field, price_options, request, api
    cdef public object requests, may_be_a_sum, is_long, own_cost, record, line, format, file, moment, labels, caveats
