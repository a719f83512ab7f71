"""The few fields of SentencePiece's protocol buffer that tokenizing needs."""

from array import array
from functools import cache
from typing import Any

from tokenserve.engine import Vocabulary
from tokenserve.engine.byte_level import FALLBACK_TOKENS
from tokenserve.errors import InvalidVocabulary
from tokenserve.formats.tokenizer_json.pipeline import check_scores

# GGUF files number their tokens' types in the same way.
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
UNIGRAM, BPE = 1, 2

# Each field's number, type and default.
MESSAGES: dict[str, dict[str, tuple[int, str, str | None]]] = {
    "Piece": {"piece": (1, "bytes", None), "score": (2, "float", None), "type": (3, "int32", "1")},
    "Trainer": {
        "model_type": (3, "int32", "1"),
        "treat_whitespace_as_suffix": (24, "bool", None),
        "byte_fallback": (35, "bool", None),
        "unk_surface": (44, "bytes", r" \342\201\207 "),
        "bos_piece": (46, "bytes", "<s>"),
        "eos_piece": (47, "bytes", "</s>"),
    },
    "Normalizer": {
        "precompiled_charsmap": (2, "bytes", None),
        "add_dummy_prefix": (3, "bool", "true"),
        "remove_extra_whitespaces": (4, "bool", "true"),
        "escape_whitespaces": (5, "bool", "true"),
    },
    "Model": {
        "pieces": (1, "Piece", None),
        "trainer": (2, "Trainer", None),
        "normalizer": (3, "Normalizer", None),
        "denormalizer": (5, "Normalizer", None),
    },
}


class Pieces:
    def __init__(self, proto: Any) -> None:
        self.byte_fallback: bool = proto.trainer.byte_fallback
        try:
            self.texts: list[str] = [piece.piece.decode() for piece in proto.pieces]
        except UnicodeDecodeError:
            raise InvalidVocabulary("a piece is not UTF-8") from None
        self.scores = array("d", [piece.score for piece in proto.pieces])
        self.types: list[int] = [piece.type if NORMAL <= piece.type <= BYTE else NORMAL for piece in proto.pieces]
        self.vocabulary = Vocabulary(text.encode() for text in self.texts)
        check_scores(self.scores)
        if "" in self.texts or len(set(self.texts)) < len(self.texts):
            raise InvalidVocabulary("a piece is empty or is listed twice")
        unknown = self.ids_of(UNKNOWN)
        if len(unknown) > 1 or not (unknown or self.byte_fallback):
            raise InvalidVocabulary("there must be exactly one unknown piece")
        self.unknown_id = unknown[0] if unknown else None
        expected = set(FALLBACK_TOKENS if self.byte_fallback else ())
        if {self.texts[id] for id in self.ids_of(BYTE)} != expected:
            raise InvalidVocabulary("the byte pieces do not match the byte_fallback setting")

    def ids_of(self, *types: int) -> list[int]:
        return [id for id, kind in enumerate(self.types) if kind in types]


def looks_like_sentencepiece(data: bytes) -> bool:
    """It starts with its first piece, which has its text and then, as no text file would, the tag of its score."""
    return len(data) > 4 and data[0] == data[2] == 0x0A and data[4 + data[3] : 5 + data[3]] in (b"\x15", b"\x18")


def parse_model(data: bytes) -> Any:
    from google.protobuf.message import DecodeError

    try:
        model = _model_class().FromString(data)
    except DecodeError:
        raise InvalidVocabulary("the SentencePiece model is damaged or cut short") from None
    if not model.HasField("trainer") or not model.HasField("normalizer"):
        raise InvalidVocabulary("the SentencePiece model has no settings; it may be cut short")
    return model


@cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    kinds = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="sentencepiece.proto", package="pieces")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind, default) in fields.items():
            field = message.field.add(name=name, number=number, default_value=default)
            field.label = kinds.LABEL_REPEATED if name == "pieces" else kinds.LABEL_OPTIONAL
            if kind in MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".pieces.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("pieces.Model"))
