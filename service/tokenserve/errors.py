"""Every error that tokenserve raises on purpose. Codes are stable; only the transports know statuses."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")

EXCERPT_CHARS = 80


def excerpt(value: object) -> str:
    """A value fit for a message: quoted, printable and short."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    shown = repr(value[: EXCERPT_CHARS + 1] if isinstance(value, str | bytes) else value)
    return shown if len(shown) <= EXCERPT_CHARS else shown[:EXCERPT_CHARS] + "..."


class TokenserveError(Exception):
    code = "internal_error"

    def __init__(self, message: str, *, param: str | None = None, limit: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.param = param
        self.limit = limit

    def look_up(self, by_kind: Mapping[type["TokenserveError"], T], default: T) -> T:
        """What a table says of the narrowest kind that this error is."""
        return next((by_kind[kind] for kind in type(self).__mro__ if kind in by_kind), default)


class VocabularyError(TokenserveError):
    """A vocabulary cannot be loaded."""

    code = "vocabulary_error"


class InvalidVocabulary(VocabularyError):
    code = "invalid_vocabulary"


class UnsupportedVocabulary(VocabularyError):
    """The file is sound, but it uses something that tokenserve cannot reproduce exactly."""

    code = "unsupported_vocabulary"


class VocabularyUnavailable(VocabularyError):
    code = "vocabulary_unavailable"


class InvalidSettings(TokenserveError):
    code = "invalid_settings"


class UnreadableText(TokenserveError, ValueError):
    code = "unreadable_text"


class BinaryFile(UnreadableText):
    pass


class InvalidCorpus(TokenserveError, ValueError):
    code = "invalid_corpus"


class UnreadableBody(TokenserveError):
    code = "unreadable_body"


class InvalidField(TokenserveError, ValueError):
    code = "invalid_field"


class UnknownId(InvalidField):
    code = "unknown_id"

    def __init__(self, id: int, *, position: int) -> None:
        super().__init__(
            f"id {excerpt(id)} at position {position} is not in the vocabulary; check that the ids are this model's",
            param=f"ids[{position}]",
        )
        self.id = id
        self.position = position


class UnencodableText(InvalidField):
    code = "unencodable_text"

    def __init__(self, char: str) -> None:
        super().__init__(f"the vocabulary has no token for U+{ord(char):04X}, and no unknown token", param="text")


class UnsupportedContent(InvalidField):
    code = "unsupported_content"


class NoChatTemplate(InvalidField):
    code = "no_chat_template"


class TemplateRefused(InvalidField):
    code = "template_error"


class UnknownModel(TokenserveError, LookupError):
    code = "unknown_model"

    def __init__(self, name: str, *, nearest: Sequence[str], remedy: str) -> None:
        suggestion = f"the nearest names are {', '.join(nearest)}; " if nearest else ""
        super().__init__(f"no model is named {excerpt(name)}; {suggestion}{remedy}", param="model")


class ModelUnavailable(TokenserveError, LookupError):
    code = "model_unavailable"


class Unauthorized(TokenserveError):
    code = "unauthorized"


class SlowBody(TokenserveError):
    code = "slow_body"


class Overloaded(TokenserveError):
    code = "overloaded"


class Draining(Overloaded):
    code = "draining"


class NoPublicVocabulary(ModelUnavailable):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{excerpt(name)} has no public vocabulary, so it can only be counted, as an estimate", param="model"
        )


class UnknownTier(InvalidField):
    code = "unknown_tier"


class LimitExceeded(TokenserveError):
    code = "limit_exceeded"


class BodyTooLarge(LimitExceeded):
    code = "body_too_large"

    def __init__(self, *, limit: int) -> None:
        super().__init__(f"the body is over {limit:,} bytes; send it in parts", limit=limit)


class BodyTooComplex(LimitExceeded):
    code = "body_too_complex"


class BatchTooLarge(LimitExceeded):
    code = "batch_too_large"


class TextTooLong(LimitExceeded):
    code = "text_too_long"

    def __init__(self, *, limit: int) -> None:
        super().__init__(f"the text is over {limit:,} bytes once normalized; send it in parts", limit=limit)


class TooManyTokens(LimitExceeded):
    code = "too_many_tokens"

    def __init__(self, *, limit: int) -> None:
        super().__init__(f"the text has over {limit:,} tokens; send it in parts, or count it instead", limit=limit)


class ReplyTooLarge(LimitExceeded):
    code = "reply_too_large"

    def __init__(self, *, limit: int) -> None:
        super().__init__(f"the reply would hold over {limit:,} bytes of text; ask for it in parts", limit=limit)


class PatternTimeout(LimitExceeded):
    code = "pattern_timeout"

    def __init__(self) -> None:
        super().__init__("the vocabulary's split pattern takes too long on this text; send it in smaller parts")
