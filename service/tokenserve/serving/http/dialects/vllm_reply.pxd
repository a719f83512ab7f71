cimport cython

from tokenserve.serving.http.json_writer cimport fill_in
from tokenserve.serving.http.request cimport HttpRequest
from tokenserve.serving.operations.context cimport RequestContext


cdef _request_in(HttpRequest http_request, validate)
cdef bint _has_any(dict fields, frozenset names) except -1
cpdef completion_replies(model, list encodings, output, request, RequestContext context)
cpdef bytes chat_reply(model, encoding, output, request, chat, RequestContext context, as_if_cut_to=*, features=*)


@cython.locals(tokens=Py_ssize_t)
cdef bytes _reply(model, encoding, output, tuple outline, id, name, as_if_cut_to, features)
