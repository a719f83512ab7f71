"""A GGUF file's tokens, with the types and roles that llama.cpp settles on when it loads them."""

from array import array
from collections.abc import Mapping
from dataclasses import replace

from tokenserve.engine import Vocabulary
from tokenserve.engine.pipeline import AddedToken
from tokenserve.errors import InvalidVocabulary
from tokenserve.formats.gguf.header import Header
from tokenserve.formats.gguf.match_order import in_match_order
from tokenserve.formats.sentencepiece_proto import CONTROL, NORMAL, UNKNOWN, USER_DEFINED
from tokenserve.formats.tokenizer_json.pipeline import check_scores

ROLE_KEYS = {"bos": "bos", "eos": "eos", "unk": "unknown", "sep": "seperator"}

# Converters have often got these tokens' types wrong, so llama.cpp goes by their spelling.
ENDING_TOKENS = (
    "<|eot_id|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> <|endoftext|> </s> <|eom_id|> "
    "<EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> <eos> <turn|> <|tool_response> <｜end▁of▁sentence｜> "
    "<|eot|> [e~[ <|ifm|im_end|>"
)
FLINT_ENDING_TOKENS = ("<|user|>", "<|observation|>")
# In a vocabulary that has one of these, </s> is HTML's tag.
WITH_PLAIN_END_TAG = ("<|tool_response>", '<rfl:parameter name="')
# One of each of these is a control token too, unless the file gives an id under one of its keys.
INFILL_TOKENS = {
    "fim_pre prefix": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|> <|plamo:fim_prefix|>",
    "fim_suf suffix": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|> <|plamo:fim_suffix|>",
    "fim_mid middle": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> "
    "<|code_middle|> <|middle|> <|plamo:fim_middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
# These are pre-tokenizers and architectures.
WITH_STRIPPING_MASK = {"jina-v2-de", "jina-v2-es", "jina-v2-code", "mmbert", "nomic-bert-moe", "jina-bert-v3"}
HARMONY_TOKENS = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")


class Tokens:
    def __init__(self, header: Header) -> None:
        self._header = header
        try:
            listed = header.require("tokenizer.ggml.tokens", list)
            self.texts: list[str] = [token.decode() or f"[EMPTY_{id}]" for id, token in enumerate(listed)]
        except UnicodeDecodeError:
            raise InvalidVocabulary("a token is not UTF-8") from None
        self.ids = {text: id for id, text in enumerate(self.texts)}
        if not self.ids or len(self.ids) < len(self.texts):
            raise InvalidVocabulary("a token is listed twice" if self.ids else "it has no tokens")
        self.vocabulary = Vocabulary(text.encode() for text in self.texts)
        self.scores = array("d", self._for_each("scores", 0))
        check_scores(self.scores)
        self.types = self._for_each("token_type", NORMAL)
        self._correct_types()

    def ids_of(self, *types: int) -> list[int]:
        return [id for id, kind in enumerate(self.types) if kind in types]

    def roles(self, defaults: Mapping[str, int]) -> dict[str, int]:
        """The ids of those of bos, eos, unk and sep that there are. An id that is out of range counts as not given."""
        given = {role: self.id_under(key) for role, key in ROLE_KEYS.items()}
        known = {role: id for role, id in defaults.items() if id < len(self.texts)}
        return known | {role: id for role, id in given.items() if id is not None}

    def added(self) -> tuple[AddedToken, ...]:
        """The tokens that are taken out of a text before it is split. User-defined ones always are."""
        tokens = [
            AddedToken(self.texts[id], id, special=self.types[id] != USER_DEFINED, strips_only_ascii=True)
            for id in self.ids_of(UNKNOWN, CONTROL, USER_DEFINED)
        ]
        return in_match_order(self._stripping(tokens))

    def _for_each(self, name: str, default: int) -> list[float]:
        if (values := self._header.get(f"tokenizer.ggml.{name}", array)) is None:
            return [default] * len(self.texts)
        if len(values) < len(self.texts):
            raise InvalidVocabulary(f"it has {len(self.texts):,} tokens, but only {len(values):,} in {name}")
        return values[: len(self.texts)].tolist()

    def id_under(self, key: str) -> int | None:
        id = self._header.get(f"tokenizer.ggml.{key}_token_id", int)
        return id if id is not None and 0 <= id < len(self.texts) else None

    def _correct_types(self) -> None:
        def retype(kind: int, *spellings: str) -> None:
            for spelling in self.ids.keys() & spellings:
                self.types[self.ids[spelling]] = kind

        for keys, spellings in INFILL_TOKENS.items():
            if all(self.id_under(key) is None for key in keys.split()):
                retype(CONTROL, *[spelling for spelling in spellings.split() if spelling in self.ids][:1])
        retype(CONTROL, *ENDING_TOKENS.split())
        if self._header.text("tokenizer.ggml.pre") == "flint":
            retype(CONTROL, *FLINT_ENDING_TOKENS)
        retype(USER_DEFINED, *HARMONY_TOKENS)
        if self.ids.keys() & {"<|call|>", "<|calls|>"} and self.ids.keys() & {"<|return|>", "<|flush|>"}:
            retype(USER_DEFINED, "<|end|>")
        if self.ids.keys() & WITH_PLAIN_END_TAG or self.ids.get("<|plamo:eos|>", -1) == self.id_under("eos"):
            retype(NORMAL, "</s>")

    def _stripping(self, tokens: list[AddedToken]) -> list[AddedToken]:
        """The file does not say which tokens take the spaces beside them, so llama.cpp goes by the model's name."""
        name, pre = self._header.text("general.name").lower(), self._header.text("tokenizer.ggml.pre")
        architecture = self._header.text("general.architecture")
        if {pre, architecture} & WITH_STRIPPING_MASK:
            return [replace(token, lstrip=token.content == "<mask>") for token in tokens]
        if "phi-3" in name or "phi3" in name:
            return [replace(token, rstrip=token.content not in ("<unk>", "<s>", "<|endoftext|>")) for token in tokens]
        if "modern-bert" in name:
            return [replace(token, lstrip=token.content == "[MASK]") for token in tokens]
        return tokens
