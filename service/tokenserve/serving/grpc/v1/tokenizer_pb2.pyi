from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Sample(_message.Message):
    __slots__ = ("alpha", "nbest", "dropout", "seed")
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    NBEST_FIELD_NUMBER: _ClassVar[int]
    DROPOUT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    alpha: float
    nbest: int
    dropout: float
    seed: int
    def __init__(self, alpha: _Optional[float] = ..., nbest: _Optional[int] = ..., dropout: _Optional[float] = ..., seed: _Optional[int] = ...) -> None: ...

class EncodeRequest(_message.Message):
    __slots__ = ("model", "text", "add_special_tokens", "parse_special_tokens", "pieces", "offsets", "sample", "text_pair", "max_tokens", "chat_json", "add_generation_prompt", "continue_final_message", "reasoning_effort", "truncation_side")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    TEXT_PAIR_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CHAT_JSON_FIELD_NUMBER: _ClassVar[int]
    ADD_GENERATION_PROMPT_FIELD_NUMBER: _ClassVar[int]
    CONTINUE_FINAL_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASONING_EFFORT_FIELD_NUMBER: _ClassVar[int]
    TRUNCATION_SIDE_FIELD_NUMBER: _ClassVar[int]
    model: str
    text: str
    add_special_tokens: bool
    parse_special_tokens: bool
    pieces: bool
    offsets: str
    sample: Sample
    text_pair: str
    max_tokens: int
    chat_json: str
    add_generation_prompt: bool
    continue_final_message: bool
    reasoning_effort: str
    truncation_side: str
    def __init__(self, model: _Optional[str] = ..., text: _Optional[str] = ..., add_special_tokens: bool = ..., parse_special_tokens: bool = ..., pieces: bool = ..., offsets: _Optional[str] = ..., sample: _Optional[_Union[Sample, _Mapping]] = ..., text_pair: _Optional[str] = ..., max_tokens: _Optional[int] = ..., chat_json: _Optional[str] = ..., add_generation_prompt: bool = ..., continue_final_message: bool = ..., reasoning_effort: _Optional[str] = ..., truncation_side: _Optional[str] = ...) -> None: ...

class EncodeResponse(_message.Message):
    __slots__ = ("model", "vocabulary", "ids", "count", "pieces", "offsets", "type_ids", "prompt", "truncated", "attention_mask")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    TYPE_IDS_FIELD_NUMBER: _ClassVar[int]
    PROMPT_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    ATTENTION_MASK_FIELD_NUMBER: _ClassVar[int]
    model: str
    vocabulary: str
    ids: _containers.RepeatedScalarFieldContainer[int]
    count: int
    pieces: _containers.RepeatedScalarFieldContainer[str]
    offsets: _containers.RepeatedScalarFieldContainer[int]
    type_ids: _containers.RepeatedScalarFieldContainer[int]
    prompt: str
    truncated: bool
    attention_mask: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, model: _Optional[str] = ..., vocabulary: _Optional[str] = ..., ids: _Optional[_Iterable[int]] = ..., count: _Optional[int] = ..., pieces: _Optional[_Iterable[str]] = ..., offsets: _Optional[_Iterable[int]] = ..., type_ids: _Optional[_Iterable[int]] = ..., prompt: _Optional[str] = ..., truncated: bool = ..., attention_mask: _Optional[_Iterable[int]] = ...) -> None: ...

class EncodeBatchRequest(_message.Message):
    __slots__ = ("model", "texts", "add_special_tokens", "parse_special_tokens", "pieces", "offsets", "sample", "text_pairs", "max_tokens", "padding", "pad_id", "truncation_side")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PIECES_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    TEXT_PAIRS_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    PAD_ID_FIELD_NUMBER: _ClassVar[int]
    TRUNCATION_SIDE_FIELD_NUMBER: _ClassVar[int]
    model: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    add_special_tokens: bool
    parse_special_tokens: bool
    pieces: bool
    offsets: str
    sample: Sample
    text_pairs: _containers.RepeatedScalarFieldContainer[str]
    max_tokens: int
    padding: str
    pad_id: int
    truncation_side: str
    def __init__(self, model: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., add_special_tokens: bool = ..., parse_special_tokens: bool = ..., pieces: bool = ..., offsets: _Optional[str] = ..., sample: _Optional[_Union[Sample, _Mapping]] = ..., text_pairs: _Optional[_Iterable[str]] = ..., max_tokens: _Optional[int] = ..., padding: _Optional[str] = ..., pad_id: _Optional[int] = ..., truncation_side: _Optional[str] = ...) -> None: ...

class EncodeBatchResponse(_message.Message):
    __slots__ = ("model", "vocabulary", "results", "total")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    model: str
    vocabulary: str
    results: _containers.RepeatedCompositeFieldContainer[EncodeResponse]
    total: int
    def __init__(self, model: _Optional[str] = ..., vocabulary: _Optional[str] = ..., results: _Optional[_Iterable[_Union[EncodeResponse, _Mapping]]] = ..., total: _Optional[int] = ...) -> None: ...

class CountRequest(_message.Message):
    __slots__ = ("model", "text", "add_special_tokens", "parse_special_tokens", "chat_json", "text_pair", "add_generation_prompt", "continue_final_message", "reasoning_effort")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    CHAT_JSON_FIELD_NUMBER: _ClassVar[int]
    TEXT_PAIR_FIELD_NUMBER: _ClassVar[int]
    ADD_GENERATION_PROMPT_FIELD_NUMBER: _ClassVar[int]
    CONTINUE_FINAL_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASONING_EFFORT_FIELD_NUMBER: _ClassVar[int]
    model: str
    text: str
    add_special_tokens: bool
    parse_special_tokens: bool
    chat_json: str
    text_pair: str
    add_generation_prompt: bool
    continue_final_message: bool
    reasoning_effort: str
    def __init__(self, model: _Optional[str] = ..., text: _Optional[str] = ..., add_special_tokens: bool = ..., parse_special_tokens: bool = ..., chat_json: _Optional[str] = ..., text_pair: _Optional[str] = ..., add_generation_prompt: bool = ..., continue_final_message: bool = ..., reasoning_effort: _Optional[str] = ...) -> None: ...

class CountResponse(_message.Message):
    __slots__ = ("model", "vocabulary", "count", "accuracy", "typical_error", "not_counted", "note")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    ACCURACY_FIELD_NUMBER: _ClassVar[int]
    TYPICAL_ERROR_FIELD_NUMBER: _ClassVar[int]
    NOT_COUNTED_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    model: str
    vocabulary: str
    count: int
    accuracy: str
    typical_error: float
    not_counted: _containers.RepeatedScalarFieldContainer[str]
    note: str
    def __init__(self, model: _Optional[str] = ..., vocabulary: _Optional[str] = ..., count: _Optional[int] = ..., accuracy: _Optional[str] = ..., typical_error: _Optional[float] = ..., not_counted: _Optional[_Iterable[str]] = ..., note: _Optional[str] = ...) -> None: ...

class CountBatchRequest(_message.Message):
    __slots__ = ("model", "texts", "add_special_tokens", "parse_special_tokens")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TEXTS_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    model: str
    texts: _containers.RepeatedScalarFieldContainer[str]
    add_special_tokens: bool
    parse_special_tokens: bool
    def __init__(self, model: _Optional[str] = ..., texts: _Optional[_Iterable[str]] = ..., add_special_tokens: bool = ..., parse_special_tokens: bool = ...) -> None: ...

class CountBatchResponse(_message.Message):
    __slots__ = ("model", "vocabulary", "results", "total", "accuracy", "note")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    ACCURACY_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    model: str
    vocabulary: str
    results: _containers.RepeatedCompositeFieldContainer[CountResponse]
    total: int
    accuracy: str
    note: str
    def __init__(self, model: _Optional[str] = ..., vocabulary: _Optional[str] = ..., results: _Optional[_Iterable[_Union[CountResponse, _Mapping]]] = ..., total: _Optional[int] = ..., accuracy: _Optional[str] = ..., note: _Optional[str] = ...) -> None: ...

class DecodeRequest(_message.Message):
    __slots__ = ("model", "ids", "skip_special_tokens")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    SKIP_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    model: str
    ids: _containers.RepeatedScalarFieldContainer[int]
    skip_special_tokens: bool
    def __init__(self, model: _Optional[str] = ..., ids: _Optional[_Iterable[int]] = ..., skip_special_tokens: bool = ...) -> None: ...

class DecodeResponse(_message.Message):
    __slots__ = ("model", "vocabulary", "text")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    model: str
    vocabulary: str
    text: str
    def __init__(self, model: _Optional[str] = ..., vocabulary: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Sequence(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...

class DecodeBatchRequest(_message.Message):
    __slots__ = ("model", "sequences", "skip_special_tokens")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    SEQUENCES_FIELD_NUMBER: _ClassVar[int]
    SKIP_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    model: str
    sequences: _containers.RepeatedCompositeFieldContainer[Sequence]
    skip_special_tokens: bool
    def __init__(self, model: _Optional[str] = ..., sequences: _Optional[_Iterable[_Union[Sequence, _Mapping]]] = ..., skip_special_tokens: bool = ...) -> None: ...

class DecodeBatchResponse(_message.Message):
    __slots__ = ("model", "vocabulary", "results")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    model: str
    vocabulary: str
    results: _containers.RepeatedCompositeFieldContainer[DecodeResponse]
    def __init__(self, model: _Optional[str] = ..., vocabulary: _Optional[str] = ..., results: _Optional[_Iterable[_Union[DecodeResponse, _Mapping]]] = ...) -> None: ...

class TruncateRequest(_message.Message):
    __slots__ = ("model", "text", "add_special_tokens", "parse_special_tokens", "max_tokens", "reserve", "keep", "chat_json", "add_generation_prompt", "continue_final_message", "reasoning_effort")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    RESERVE_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    CHAT_JSON_FIELD_NUMBER: _ClassVar[int]
    ADD_GENERATION_PROMPT_FIELD_NUMBER: _ClassVar[int]
    CONTINUE_FINAL_MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASONING_EFFORT_FIELD_NUMBER: _ClassVar[int]
    model: str
    text: str
    add_special_tokens: bool
    parse_special_tokens: bool
    max_tokens: int
    reserve: int
    keep: str
    chat_json: str
    add_generation_prompt: bool
    continue_final_message: bool
    reasoning_effort: str
    def __init__(self, model: _Optional[str] = ..., text: _Optional[str] = ..., add_special_tokens: bool = ..., parse_special_tokens: bool = ..., max_tokens: _Optional[int] = ..., reserve: _Optional[int] = ..., keep: _Optional[str] = ..., chat_json: _Optional[str] = ..., add_generation_prompt: bool = ..., continue_final_message: bool = ..., reasoning_effort: _Optional[str] = ...) -> None: ...

class TruncateResponse(_message.Message):
    __slots__ = ("model", "vocabulary", "text", "count", "truncated", "messages_json", "dropped", "accuracy", "not_counted")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_JSON_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    ACCURACY_FIELD_NUMBER: _ClassVar[int]
    NOT_COUNTED_FIELD_NUMBER: _ClassVar[int]
    model: str
    vocabulary: str
    text: str
    count: int
    truncated: bool
    messages_json: str
    dropped: _containers.RepeatedScalarFieldContainer[int]
    accuracy: str
    not_counted: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, model: _Optional[str] = ..., vocabulary: _Optional[str] = ..., text: _Optional[str] = ..., count: _Optional[int] = ..., truncated: bool = ..., messages_json: _Optional[str] = ..., dropped: _Optional[_Iterable[int]] = ..., accuracy: _Optional[str] = ..., not_counted: _Optional[_Iterable[str]] = ...) -> None: ...

class ChunkRequest(_message.Message):
    __slots__ = ("model", "text", "add_special_tokens", "parse_special_tokens", "max_tokens", "overlap", "offsets")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ADD_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    PARSE_SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    MAX_TOKENS_FIELD_NUMBER: _ClassVar[int]
    OVERLAP_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    model: str
    text: str
    add_special_tokens: bool
    parse_special_tokens: bool
    max_tokens: int
    overlap: int
    offsets: str
    def __init__(self, model: _Optional[str] = ..., text: _Optional[str] = ..., add_special_tokens: bool = ..., parse_special_tokens: bool = ..., max_tokens: _Optional[int] = ..., overlap: _Optional[int] = ..., offsets: _Optional[str] = ...) -> None: ...

class TextChunk(_message.Message):
    __slots__ = ("text", "start", "end", "count")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    text: str
    start: int
    end: int
    count: int
    def __init__(self, text: _Optional[str] = ..., start: _Optional[int] = ..., end: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class ChunkResponse(_message.Message):
    __slots__ = ("model", "vocabulary", "chunks")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    CHUNKS_FIELD_NUMBER: _ClassVar[int]
    model: str
    vocabulary: str
    chunks: _containers.RepeatedCompositeFieldContainer[TextChunk]
    def __init__(self, model: _Optional[str] = ..., vocabulary: _Optional[str] = ..., chunks: _Optional[_Iterable[_Union[TextChunk, _Mapping]]] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Model(_message.Message):
    __slots__ = ("id", "vocabulary", "algorithm", "vocab_size", "aliases", "special_tokens", "fingerprint", "max_model_len")
    class SpecialTokensEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    VOCABULARY_FIELD_NUMBER: _ClassVar[int]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    VOCAB_SIZE_FIELD_NUMBER: _ClassVar[int]
    ALIASES_FIELD_NUMBER: _ClassVar[int]
    SPECIAL_TOKENS_FIELD_NUMBER: _ClassVar[int]
    FINGERPRINT_FIELD_NUMBER: _ClassVar[int]
    MAX_MODEL_LEN_FIELD_NUMBER: _ClassVar[int]
    id: str
    vocabulary: str
    algorithm: str
    vocab_size: int
    aliases: _containers.RepeatedScalarFieldContainer[str]
    special_tokens: _containers.ScalarMap[str, int]
    fingerprint: str
    max_model_len: int
    def __init__(self, id: _Optional[str] = ..., vocabulary: _Optional[str] = ..., algorithm: _Optional[str] = ..., vocab_size: _Optional[int] = ..., aliases: _Optional[_Iterable[str]] = ..., special_tokens: _Optional[_Mapping[str, int]] = ..., fingerprint: _Optional[str] = ..., max_model_len: _Optional[int] = ...) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("data", "default_model")
    DATA_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_MODEL_FIELD_NUMBER: _ClassVar[int]
    data: _containers.RepeatedCompositeFieldContainer[Model]
    default_model: str
    def __init__(self, data: _Optional[_Iterable[_Union[Model, _Mapping]]] = ..., default_model: _Optional[str] = ...) -> None: ...
