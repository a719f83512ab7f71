"""The formats that list tokens and little else: vocab.txt, and vocab.json with merges.txt."""

import re

from tokenserve.engine import Vocabulary, steps
from tokenserve.engine.byte_level import ALPHABET
from tokenserve.engine.decoders import JoinWordPieces, UnspellBytes
from tokenserve.engine.pipeline import AddedToken, Bpe, Pipeline, WordPiece
from tokenserve.engine.post_processor import Template, bert_template
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary
from tokenserve.formats.fields import Json, vocabulary_from
from tokenserve.formats.tokenizer_json import merges_from

BERT_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
# Python's own idea of whitespace also takes U+001C to U+001F.
TRAILING_SPACE = re.compile(r"[^\S\x1c-\x1f]+$")
# Published files have a blank line or two, for tokens that are whitespace.
MAX_BLANK_LINES = 8


def _trimmed_lines(text: str) -> list[str]:
    """Without their ends, trailing spaces, or the blank lines that close the file."""
    lines = text.rstrip("\r\n\t \x1a").split("\n" if "\n" in text.rstrip("\n") else "\r")
    return [TRAILING_SPACE.sub("", line) if line[-1:].isspace() else line for line in lines]


def read_vocab_txt(text: str, lowercase: bool | None, unknown: str = "[UNK]") -> Pipeline:
    lines = _trimmed_lines(text)
    if not lines[0] or lines.count("") > MAX_BLANK_LINES:
        raise InvalidVocabulary("it has blank lines, which would shift ids: a token's id is its line number")
    vocabulary = Vocabulary(line.encode() for line in lines)
    ids = {
        token: id for token in (*BERT_SPECIAL_TOKENS, unknown) if (id := vocabulary.id_of(token.encode())) is not None
    }
    if unknown not in ids:
        raise InvalidVocabulary(f"no line holds the unknown token, {unknown}")
    if lowercase is None:
        lowercase = not any(line.isascii() and line != line.lower() and line[0] not in "[<" for line in lines)
    return Pipeline(
        WordPiece(vocabulary, ids[unknown]),
        added_tokens=tuple(AddedToken(token, id) for token, id in ids.items()),
        normalizers=(steps.BertNormalizer(strip_accents=lowercase, lowercase=lowercase),),
        splitters=(steps.BertSplit(),),
        template=bert_template(ids["[CLS]"], ids["[SEP]"]) if {"[CLS]", "[SEP]"} <= ids.keys() else Template(),
        decoders=(JoinWordPieces(),),
    )


def read_vocab_and_merges(ids: Json, merges_text: str, pattern: str | None, any_style: bool = False) -> Pipeline:
    """With `any_style`, the caller replaces all but the vocabulary and the merges, so they need not be GPT-2's kind."""
    vocabulary = vocabulary_from(ids)
    marks_ends = any(token.endswith(("</w>", "@@")) and len(token) > 4 and token[0].isalpha() for token in ids)
    if not any_style and (marks_ends or not all(char in ids for char in ALPHABET[0x20:0x7F])):
        raise UnsupportedVocabulary(
            "vocab.json is not in GPT-2's byte-level style", remedy="load the model's tokenizer.json"
        )
    merges = merges_from(filter(None, _trimmed_lines(merges_text)), ids, len(vocabulary))
    made = set(merges.made_ids())
    unreachable = [token for token, id in ids.items() if len(token.removesuffix("</w>")) > 1 and id not in made]
    special = [token for token in unreachable if token[0] + token[-1] in ("<>", "[]")]
    if len(unreachable) - len(special) > len(ids) // 100:
        raise InvalidVocabulary(
            "merges.txt leaves many tokens unmade; it is cut short, or belongs to another vocab.json"
        )
    split = (steps.Split(steps.Regex(pattern)),) if pattern else ()
    return Pipeline(
        Bpe(vocabulary, merges),
        added_tokens=tuple(AddedToken(token, ids[token]) for token in special),
        splitters=(*split, steps.ByteLevel(use_regex=not pattern)),
        decoders=(UnspellBytes(),),
    )
