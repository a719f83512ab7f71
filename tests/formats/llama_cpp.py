"""llama.cpp's own tokenizer, from the libllama.so that LLAMA_CPP_LIBRARY names."""

import ctypes
import os
from functools import cache

import pytest

POINTER, INT, BOOL = ctypes.c_void_p, ctypes.c_int32, ctypes.c_bool


def _parameters(numbers):
    """llama_model_params, which has five whole numbers today and had three. Only vocab_only is ours to set."""

    class Parameters(ctypes.Structure):
        _fields_ = (
            ("devices_and_overrides", POINTER * 2),
            ("numbers", INT * numbers),
            ("splits_and_callbacks", POINTER * 4),
            ("vocab_only", BOOL),
            ("other_switches", BOOL * 15),
        )

    return Parameters


def is_current():
    """Whether it is the llama.cpp that we follow, and not build 9222, which is the latest that can be installed."""
    return _is_current(_library())


def need_current():
    if not is_current():
        pytest.skip("build 9222 has another rule; `make llama-cpp-current` builds the llama.cpp to compare with")


def _is_current(library):
    return hasattr(library, "llama_model_meta_arr_n")


_QUIET = ctypes.CFUNCTYPE(None, INT, ctypes.c_char_p, POINTER)(lambda *_: None)


@cache
def _library():
    if not (path := os.environ.get("LLAMA_CPP_LIBRARY")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("LLAMA_CPP_LIBRARY is not set")
    library = ctypes.CDLL(path)
    library.llama_log_set(_QUIET, None)
    library.llama_model_default_params.restype = parameters = _parameters(5 if _is_current(library) else 3)
    library.llama_model_load_from_file.argtypes = (ctypes.c_char_p, parameters)
    library.llama_model_load_from_file.restype = library.llama_model_get_vocab.restype = POINTER
    library.llama_model_get_vocab.argtypes = library.llama_model_free.argtypes = (POINTER,)
    library.llama_tokenize.argtypes = library.llama_detokenize.argtypes = (
        POINTER,
        POINTER,
        INT,
        POINTER,
        INT,
        BOOL,
        BOOL,
    )
    return library


class LlamaCpp:
    def __init__(self, path):
        self._library = _library()
        parameters = self._library.llama_model_default_params()
        parameters.vocab_only = True
        self._model = self._library.llama_model_load_from_file(os.fsencode(path), parameters)
        assert self._model, f"llama.cpp cannot load {path}"
        self._vocabulary = self._library.llama_model_get_vocab(self._model)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._library.llama_model_free(self._model)

    def encode(self, text, add_special, parse_special):
        data = text.encode()
        ids = (INT * (20 * len(data) + 8))()
        count = self._library.llama_tokenize(
            self._vocabulary, data, len(data), ids, len(ids), add_special, parse_special
        )
        return ids[:count]

    def decode(self, ids, skip_special):
        text, given = ctypes.create_string_buffer(1024 * len(ids) + 8), (INT * len(ids))(*ids)
        size = self._library.llama_detokenize(
            self._vocabulary, given, len(ids), text, len(text), False, not skip_special
        )
        return text.raw[:size].decode(errors="replace")
