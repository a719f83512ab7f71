from tokenserve.serving.http.dialects.vllm_reply cimport chat_reply, completion_replies
from tokenserve.serving.operations cimport cached_calls


cdef list _encodings(model, list texts, request, context, add_special)
cdef _output_of(model, request, output)
