"""What to train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Literal, get_args

from tokenserve.errors import InvalidSettings, excerpt

Algorithm = Literal["bpe", "wordpiece", "unigram"]
Style = Literal["bytes", "characters", "sentencepiece"]
SplitName = Literal["cl100k", "gpt2", "o200k"]
Score = Literal["ratio", "likelihood"]

# Told the stage, how much of it is done, and how much there is, if that is known.
Progress = Callable[[str, int, int | None], None]

MAX_VOCAB_SIZE = 1_000_000
MAX_PIECE_CHARS = 64
# The algorithms or styles that an option means something to.
APPLIES_TO = {
    "style": ("bytes", "characters", "sentencepiece"),
    "split": ("bytes",),
    "score": ("wordpiece",),
    "min_frequency": ("bytes", "characters", "sentencepiece", "wordpiece"),
    "byte_fallback": ("characters", "sentencepiece", "unigram"),
    "collapse_whitespace": ("sentencepiece", "unigram"),
    "whitespace_pieces": ("sentencepiece", "unigram"),
    "drop_share": ("unigram",),
    "max_piece_chars": ("unigram",),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainingOptions:
    algorithm: Algorithm
    vocab_size: int
    special_tokens: Sequence[str] = ()
    lowercase: bool = False
    nfkc: bool = False
    style: Style = "bytes"
    split: SplitName = "cl100k"
    score: Score = "likelihood"
    min_frequency: int | None = None
    byte_fallback: bool = False
    collapse_whitespace: bool = False
    drop_share: float = 0.2
    max_piece_chars: int = 16
    whitespace_pieces: bool = False
    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None
    chat_template: str | None = None  # The template's text.

    @property
    def kind(self) -> str:
        return self.style if self.algorithm == "bpe" else self.algorithm

    @property
    def named_tokens(self) -> dict[str, str]:
        """The tokens that were given a role, by that role."""
        roles = {"bos_token": self.bos_token, "eos_token": self.eos_token, "pad_token": self.pad_token}
        return {role: token for role, token in roles.items() if token is not None}

    def __post_init__(self) -> None:
        for name, choices in (("algorithm", Algorithm), ("style", Style), ("split", SplitName), ("score", Score)):
            _require(getattr(self, name) in get_args(choices), f"{name} must be one of {', '.join(get_args(choices))}")
        for option in fields(self):
            unused = option.name in APPLIES_TO and self.kind not in APPLIES_TO[option.name]
            target = f"BPE in the {self.style} style" if self.algorithm == "bpe" else self.algorithm
            _require(
                not unused or getattr(self, option.name) == option.default, f"{option.name} does not apply to {target}"
            )
        _require(1 <= self.vocab_size <= MAX_VOCAB_SIZE, f"vocab_size must be from 1 to {MAX_VOCAB_SIZE:,}")
        _require(self.min_frequency is None or 1 <= self.min_frequency < 1 << 62, "min_frequency must be at least 1")
        _require(0 < self.drop_share < 1, "drop_share must be between 0 and 1")
        _require(2 <= self.max_piece_chars <= MAX_PIECE_CHARS, f"max_piece_chars must be from 2 to {MAX_PIECE_CHARS}")
        _require(not isinstance(self.special_tokens, str), "special_tokens must be a list of strings")
        _require(
            not (self.whitespace_pieces and self.collapse_whitespace),
            "whitespace_pieces learns the runs of spaces that collapse_whitespace removes; choose one of them",
        )
        for token in (*self.special_tokens, *self.named_tokens.values()):
            _require(isinstance(token, str), f"a special token must be a string, not {type(token).__name__}")
            usable = 2 <= len(token) <= 1000 and not any("\ud800" <= char <= "\udfff" for char in token)
            _require(usable, f"the special token {excerpt(token)} must have from 2 to 1,000 characters")


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise InvalidSettings(message)


def require_room(vocab_size: int, reserved: int, alphabet: int, can_fall_back: bool = False) -> None:
    _require(
        vocab_size >= reserved + alphabet,
        f"a vocabulary of {vocab_size:,} cannot hold the alphabet of {alphabet:,} and {reserved:,} reserved tokens; "
        f"ask for at least {reserved + alphabet:,}" + ", or for byte_fallback" * can_fall_back,
    )
