# The engine's front for compiled code, as __init__.py is its front for Python.
#
# Cython outside the engine cimports from this file and never from engine.kernels, so the kernels can be rearranged
# without touching other packages:
#
#     from tokenserve.engine.kernel_api cimport Buffer, release, reserve
#
# This file only passes names on. It has no module at run time, and inline functions are still inlined. Each name is
# documented where it is declared. tests/engine/test_kernel_api.py enforces the rule.

# An id as a Python integer, from a table of ready ones.
from .kernels.base.ints cimport int_of

# Memory: a Buffer grows, Pages have a fixed size and start zeroed, and checked_array makes a typed array.
from .kernels.base.memory cimport Buffer, Pages, checked_array, release, reserve

# Hashing bytes, and reading text that is known to be valid UTF-8.
from .kernels.base.native cimport hash_bytes
from .kernels.base.utf8 cimport CODE_POINTS, count_chars, is_continuation, read_char

# Receiving a text's words: subclass WordEncoder, override `take`, and give the result to an Encoder.
from .kernels.chain.stage cimport Run, Span, Text
from .kernels.models.word_encoder cimport WordEncoder

# Looking tokens up by id, or by walking along a text. ABSENT means that there is no such token.
from .kernels.tables.ids cimport ABSENT
from .kernels.tables.trie cimport Node, Trie, step
from .kernels.tables.vocabulary cimport Vocabulary, token_data, token_size
