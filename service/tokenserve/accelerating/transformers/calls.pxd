cimport cython

from tokenserve.accelerating.transformers.demand cimport EncodingDemand
from tokenserve.accelerating.transformers.results cimport Call
from tokenserve.accelerating.transformers.tracking cimport Reading


@cython.locals(attributes=dict)
cpdef replaced_method(tokenizer)


@cython.locals(demand=EncodingDemand, reading=Reading)
cdef Call _call_for(tokenizer, list texts, list pairs, is_split_into_words, add_special_tokens)

cdef _result_of(
    Call call, is_batched, tensor_type, has_type_ids, has_mask, has_special_tokens_mask, has_offsets, has_length,
    has_overflow,
)
