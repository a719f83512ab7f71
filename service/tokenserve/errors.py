"""Every error that tokenserve raises on purpose. Codes are stable; only the transports know statuses."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

EXCERPT_CHARS = 80
MOST_LISTED = 20


def excerpt(value: object) -> str:
    """A value fit for a message: quoted, printable and short."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a huge number"
    shown = repr(value[: EXCERPT_CHARS + 1] if isinstance(value, str | bytes) else value)
    return shown if len(shown) <= EXCERPT_CHARS else shown[:EXCERPT_CHARS] + "..."


def listed(names: Sequence[str]) -> str:
    """The first few, fit for a message."""
    return ", ".join([*map(excerpt, names[:MOST_LISTED]), *["and more"] * (len(names) > MOST_LISTED)])


class TokenserveError(Exception):
    """The base of every error that tokenserve raises on purpose. Errors pickle.

    `code` is a stable name for programs. `cause` says what went wrong, and `remedy`, if there is one, says what a
    Python caller can do about it; `message` joins the two. `param` names the field at fault, and `limit` is the limit
    that was passed.

    >>> error = TooManyTokens(limit=1000)
    >>> error.code, error.cause, error.remedy, error.limit
    ('too_many_tokens', 'the text has over 1,000 tokens', 'split it into parts, or count it instead', 1000)
    """

    code = "internal_error"

    def __init__(
        self, cause: str, *, remedy: str | None = None, param: str | None = None, limit: int | None = None
    ) -> None:
        self.cause, self.remedy, self.param, self.limit = cause, remedy, param, limit
        self.message = _joined(cause, remedy)
        super().__init__(self.message)

    def worded(self, remedies: "Remedies") -> str:
        """The message, with the remedy that a table has for this kind of error in place of its own."""
        remedy = self.look_up(remedies, self.remedy)
        return _joined(self.cause, remedy(self) if callable(remedy) else remedy)

    def look_up(self, by_kind: Mapping[type["TokenserveError"], T], default: T) -> T:
        """What a table says of the narrowest kind that this error is."""
        return next((by_kind[kind] for kind in type(self).__mro__ if kind in by_kind), default)

    def prefixed(self, context: str) -> "TokenserveError":
        """The same error, with some words, such as a file's name, before its cause."""
        message = context + self.message
        return _rebuilt(type(self), (message,), vars(self) | {"cause": context + self.cause, "message": message})

    def advising(self, more: str) -> "TokenserveError":
        """The same error, with further advice after its remedy."""
        remedy = _joined(self.remedy, more) if self.remedy else more
        message = _joined(self.cause, remedy)
        return _rebuilt(type(self), (message,), vars(self) | {"remedy": remedy, "message": message})

    def __reduce__(self) -> tuple[Any, ...]:
        # Exceptions are normally rebuilt by calling the class with the message, which most of ours do not take.
        return _rebuilt, (type(self), self.args, vars(self))


# What an interface, such as HTTP or the command line, advises in place of the advice for Python callers.
Remedies = Mapping[type[TokenserveError], str | Callable[[Any], str | None] | None]


def _joined(cause: str, remedy: str | None) -> str:
    return f"{cause}; {remedy}" if remedy else cause


def _rebuilt(kind: type[TokenserveError], args: tuple[object, ...], fields: dict[str, Any]) -> TokenserveError:
    error = kind.__new__(kind, *args)
    vars(error).update(fields)
    return error


class BillWarning(UserWarning):
    """A bill leaves out some of its logs, which could not be read or priced."""


class EstimateWarning(UserWarning):
    """A count that is returned as a bare number is an estimate."""


class VocabularyError(TokenserveError):
    """A vocabulary cannot be loaded."""

    code = "vocabulary_error"


class InvalidVocabulary(VocabularyError):
    """A vocabulary's file is damaged, or is not a vocabulary."""

    code = "invalid_vocabulary"


class UnsupportedVocabulary(VocabularyError):
    """The file is sound, but it uses something that tokenserve cannot reproduce exactly."""

    code = "unsupported_vocabulary"


class VocabularyUnavailable(VocabularyError):
    """A vocabulary's file is missing, or cannot be downloaded."""

    code = "vocabulary_unavailable"


class VocabularyChanged(VocabularyError):
    """A pickled model's files are no longer the ones that it was loaded from."""

    code = "vocabulary_changed"


class InvalidSettings(TokenserveError):
    """A setting, a config file or a training option is wrong."""

    code = "invalid_settings"


class UnreadableText(TokenserveError, ValueError):
    """A file cannot be read as text."""

    code = "unreadable_text"


class WrongEncoding(UnreadableText):
    """Some bytes are not valid in the encoding that they were read in."""


class BinaryFile(UnreadableText):
    """A file holds something other than text."""


class MissingField(UnreadableText):
    """A data set lacks the field that should hold its text. `is_at_start` is false if only a later line lacks it."""

    def __init__(self, cause: str, names: Sequence[str], is_at_start: bool = True) -> None:
        super().__init__(f"{cause}; it has {listed(names)}" if names else cause)
        self.is_at_start = is_at_start


class InvalidCorpus(TokenserveError, ValueError):
    """The text to train on is empty, or cannot be read."""

    code = "invalid_corpus"


class MissingCorpusField(InvalidCorpus):
    """A corpus, or a line of one, lacks the field that should hold its text."""


class UnreadableBody(TokenserveError):
    """A request's body cannot be read."""

    code = "unreadable_body"


class InvalidJson(UnreadableBody):
    """A request is not JSON."""


class InvalidField(TokenserveError, ValueError):
    """An argument, or a field of a request, is wrong. `param` names it."""

    code = "invalid_field"


class UnknownId(InvalidField):
    """An id is not in the vocabulary. `id` is the id, and `position` its index in the sequence."""

    code = "unknown_id"

    def __init__(self, id: int, *, position: int) -> None:
        super().__init__(
            f"id {excerpt(id)} at position {position} is not in the vocabulary",
            remedy="check that the ids are this model's",
            param=f"ids[{position}]",
        )
        self.id = id
        self.position = position


class UnencodableText(InvalidField):
    """The text has a character that the vocabulary cannot represent at all."""

    code = "unencodable_text"

    def __init__(self, char: str) -> None:
        super().__init__(f"the vocabulary has no token for U+{ord(char):04X}, and no unknown token", param="text")


class UnsupportedContent(InvalidField):
    """A chat holds something, such as an image, whose tokens cannot be reproduced exactly."""

    code = "unsupported_content"


class NoChatTemplate(InvalidField):
    """The model has no way to turn a chat into a prompt."""

    code = "no_chat_template"


class TemplateRefused(InvalidField):
    """The model's chat template failed on these messages."""

    code = "template_error"


class TemplateFailed(TemplateRefused):
    """The template raised an error. Its own words may quote the messages, so only the summary is fit for a log."""

    SUMMARY = "the model's chat template failed on these messages"

    def __init__(self, reason: str) -> None:
        super().__init__(f"{self.SUMMARY}: {reason}", param="messages")


class DoesNotFit(InvalidField):
    """A chat is too long even without the turns that may be dropped."""

    code = "does_not_fit"

    def __init__(self, count: int, *, limit: int) -> None:
        cause = (
            f"the system messages, the tools and the last turn take {count:,} tokens, and there is room for {limit:,}"
        )
        super().__init__(cause, remedy="shorten them, or allow more tokens", param="messages", limit=limit)


class UnknownTier(InvalidField):
    """The price list has no such tier for this model and day."""

    code = "unknown_tier"


class Unpriced(TokenserveError):
    """A usage cannot be priced."""

    code = "unpriced"


class InvalidLog(TokenserveError):
    """A log, or a line of one, cannot be read as requests."""

    code = "invalid_log"


class BadValue(InvalidLog):
    """A field of a log is not what its name says. `kind` is the fault without the value, which many lines share."""

    def __init__(self, kind: str, value: object, remedy: str | None = None) -> None:
        super().__init__(f"{kind}: {excerpt(value)}", remedy=remedy)
        self.kind = kind


class UnclearValue(BadValue):
    """A date or a number can be read in two ways."""


class MissingExtra(TokenserveError):
    """A feature needs packages that were not installed with tokenserve."""

    code = "missing_extra"

    def __init__(self, feature: str, *, extra: str) -> None:
        remedy = f"in tokenserve's folder, run pip install '.[{extra}]'"
        super().__init__(f"{feature} needs the {extra} extra", remedy=remedy)


class UnknownModel(TokenserveError, LookupError):
    """No model has this name."""

    code = "unknown_model"

    def __init__(self, name: str, *, nearest: Sequence[str], remedy: str) -> None:
        suggestion = f"; the nearest names are {', '.join(nearest)}" if nearest else ""
        super().__init__(f"no model is named {excerpt(name)}{suggestion}", remedy=remedy, param="model")


class UnlistedModel(UnknownModel):
    """The name starts as Claude's or Gemini's do, but is not like any of them and has no price."""


class ModelUnavailable(TokenserveError, LookupError):
    """The model is known, but cannot be used."""

    code = "model_unavailable"


class ModelNotLoaded(ModelUnavailable):
    """The model needs a vocabulary that was not asked for at the start. `vocabulary` is its name."""

    def __init__(self, name: str, *, vocabulary: str) -> None:
        super().__init__(f"{excerpt(name)} is not loaded", remedy=f"load {vocabulary}", param="model")
        self.vocabulary = vocabulary


class ModelFailedToLoad(ModelUnavailable):
    """The model needs an optional vocabulary that could not be loaded."""


class NoPublicVocabulary(ModelUnavailable):
    """Ids were asked of a model, such as Claude, whose vocabulary is not public."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"{excerpt(name)} has no public vocabulary, so it can only be counted, as an estimate",
            remedy="use tokenserve.estimate",
            param="model",
        )


class Unauthorized(TokenserveError):
    """A request has no valid API key."""

    code = "unauthorized"


class SlowBody(TokenserveError):
    """A request took too long to arrive."""

    code = "slow_body"


class CallerLeft(TokenserveError):
    """The caller closed its connection, or passed its deadline, before it had its reply."""

    code = "client_left"

    def __init__(self) -> None:
        super().__init__("the caller left before it had its reply")


class Overloaded(TokenserveError):
    """The server has no room for a request just now."""

    code = "overloaded"


class Draining(Overloaded):
    """The server is stopping."""

    code = "draining"


class LimitExceeded(TokenserveError):
    """The input, the work or the result is over a limit, which `limit` gives."""

    code = "limit_exceeded"


class BodyTooLarge(LimitExceeded):
    """A request's body has too many bytes."""

    code = "body_too_large"

    def __init__(self, *, limit: int) -> None:
        super().__init__(f"the body is over {limit:,} bytes", remedy="send it in parts", limit=limit)


class BodyTooComplex(LimitExceeded):
    """A request's JSON nests too deep, or has too many values."""

    code = "body_too_complex"


class BatchTooLarge(LimitExceeded):
    """A request has too many texts, sequences or messages."""

    code = "batch_too_large"


class TextTooLong(LimitExceeded):
    """A text has too many bytes once it is normalized or rendered."""

    code = "text_too_long"

    def __init__(self, *, limit: int) -> None:
        super().__init__(f"the text is over {limit:,} bytes once normalized", remedy="split it into parts", limit=limit)


class TooManyTokens(LimitExceeded):
    """A text has more tokens than may be returned."""

    code = "too_many_tokens"

    def __init__(self, *, limit: int) -> None:
        remedy = "split it into parts, or count it instead"
        super().__init__(f"the text has over {limit:,} tokens", remedy=remedy, limit=limit)


class ReplyTooLarge(LimitExceeded):
    """The result would hold more text than may be returned."""

    code = "reply_too_large"

    def __init__(self, *, limit: int) -> None:
        cause = f"the result would hold over {limit:,} bytes of text"
        super().__init__(cause, remedy="ask for it in parts", limit=limit)


class PatternTimeout(LimitExceeded):
    """A split pattern that runs on the regex library took too long."""

    code = "pattern_timeout"

    def __init__(self) -> None:
        cause = "the vocabulary's split pattern takes too long on this text"
        super().__init__(cause, remedy="split the text into smaller parts")
