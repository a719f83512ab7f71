"""The components of a tokenizer.json around its model, old spellings included."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NoReturn

from tokenserve.engine import decoders, preprocessing
from tokenserve.engine.post_processor import (
    Layout,
    PostProcessor,
    TextSlot,
    TokenSlot,
    bert_post_processor,
    roberta_post_processor,
)
from tokenserve.errors import InvalidVocabulary, UnsupportedVocabulary, excerpt
from tokenserve.formats.fields import Json, checked_id, get, get_char, get_choice, get_optional

# Early files leave out the type, and tokenizers then goes by the fields.
TYPE_BY_FIELD = {
    "normalizers": {"normalizers": "Sequence", "clean_text": "BertNormalizer", "strip_left": "Strip",
                    "prepend": "Prepend", "pattern": "Replace", "precompiled_charsmap": "Precompiled"},
    "pretokenizers": {},
    "processors": {"single": "TemplateProcessing", "trim_offsets": "RobertaProcessing", "sep": "BertProcessing"},
    "decoders": {"suffix": "BPEDecoder", "prefix": "WordPiece", "pad_token": "CTC", "pattern": "Replace",
                 "start": "Strip"},
}  # fmt: skip


def _flattened(component: object, children: str) -> Iterator[tuple[str, Json]]:
    if component is None:
        return
    if not isinstance(component, dict):
        raise InvalidVocabulary(f"{excerpt(component)} should be an object with a type")
    implied = next((kind for key, kind in TYPE_BY_FIELD[children].items() if key in component), None)
    kind = get(component, "type", str, implied) if implied else get(component, "type", str)
    if kind == "Sequence":
        for child in get(component, children, list):
            yield from _flattened(child, children)
    else:
        yield kind, component


def _unknown(role: str, kind: str) -> NoReturn:
    raise UnsupportedVocabulary(f"the {role} {excerpt(kind)} is not supported")


def _pattern(component: Json) -> preprocessing.Pattern:
    pattern = get(component, "pattern", dict)
    return preprocessing.Regex(get(pattern, "Regex", str)) if "Regex" in pattern else get(pattern, "String", str)


def _metaspace(component: Json) -> preprocessing.Metaspace:
    default = "always" if get(component, "add_prefix_space", bool, True) else "never"
    scheme = get_choice(component, "prepend_scheme", preprocessing.PrependScheme, default)
    if default == "never" != scheme:
        raise InvalidVocabulary("Metaspace has add_prefix_space off, but a prepend_scheme that prepends")
    return preprocessing.Metaspace(get_char(component, "replacement"), scheme, get(component, "split", bool, True))


def read_normalizers(component: object) -> tuple[preprocessing.Normalizer, ...]:
    return tuple(_normalizer(kind, fields) for kind, fields in _flattened(component, "normalizers"))


def _normalizer(kind: str, fields: Json) -> preprocessing.Normalizer:
    match kind:
        case "NFC" | "NFD" | "NFKC" | "NFKD":
            return preprocessing.NormalForm(get_choice(fields, "type", Literal["NFC", "NFD", "NFKC", "NFKD"]))
        case "BertNormalizer" | "Bert":
            lowercase = get(fields, "lowercase", bool)
            clean, chinese = get(fields, "clean_text", bool), get(fields, "handle_chinese_chars", bool)
            return preprocessing.BertNormalizer(
                clean, chinese, get(fields, "strip_accents", bool, lowercase), lowercase
            )
        case "Lowercase":
            return preprocessing.Lowercase()
        case "StripAccents":
            return preprocessing.StripAccents()
        case "Nmt":
            return preprocessing.Nmt()
        case "ByteLevel":
            return preprocessing.SpellBytes()
        case "Strip":
            return preprocessing.Strip(get(fields, "strip_left", bool), get(fields, "strip_right", bool))
        case "Replace":
            return preprocessing.Replace(_pattern(fields), get(fields, "content", str))
        case "Prepend":
            return preprocessing.Prepend(get(fields, "prepend", str))
        case "Precompiled":
            try:
                return preprocessing.Precompiled(
                    base64.b64decode(get(fields, "precompiled_charsmap", str), validate=True)
                )
            except ValueError:
                raise InvalidVocabulary("precompiled_charsmap is not Base64") from None
    _unknown("normalizer", kind)


def read_splitters(component: object) -> tuple[preprocessing.Splitter, ...]:
    return tuple(_splitter(kind, fields) for kind, fields in _flattened(component, "pretokenizers"))


def _splitter(kind: str, fields: Json) -> preprocessing.Splitter:
    match kind:
        case "ByteLevel":
            return preprocessing.ByteLevel(get(fields, "add_prefix_space", bool), get(fields, "use_regex", bool, True))
        case "Split":
            behavior = get_choice(fields, "behavior", preprocessing.Behavior)
            return preprocessing.Split(_pattern(fields), behavior, get(fields, "invert", bool))
        case "Metaspace":
            return _metaspace(fields)
        case "BertPreTokenizer":
            return preprocessing.BertSplit()
        case "Whitespace":
            return preprocessing.WordsAndSymbols()
        case "WhitespaceSplit":
            return preprocessing.WhitespaceSplit()
        case "UnicodeScripts":
            return preprocessing.ScriptSplit()
        case "CharDelimiterSplit":
            return preprocessing.Split(get_char(fields, "delimiter"), "Removed")
        case "Punctuation":
            return preprocessing.Punctuation(get_choice(fields, "behavior", preprocessing.Behavior, "Isolated"))
        case "Digits":
            return preprocessing.Digits(get(fields, "individual_digits", bool))
        case "FixedLength":
            if not (length := get(fields, "length", int, 5)):
                raise InvalidVocabulary("FixedLength has a length of 0")
            return preprocessing.FixedLength(length)
    _unknown("pre-tokenizer", kind)


def read_decoders(component: object) -> tuple[decoders.Decoder, ...]:
    if component is None:
        return (decoders.JoinWithSpaces(),)
    return tuple(_decoder(kind, fields) for kind, fields in _flattened(component, "decoders"))


def _decoder(kind: str, fields: Json) -> decoders.Decoder:
    match kind:
        case "ByteLevel":
            return decoders.UnspellBytes()
        case "ByteFallback":
            return decoders.JoinFallbackBytes()
        case "Fuse":
            return decoders.Fuse()
        case "Metaspace":
            metaspace = _metaspace(fields)
            return decoders.RestoreSpaces(metaspace.marker, metaspace.prepend != "never")
        case "WordPiece":
            return decoders.JoinWordPieces(get(fields, "prefix", str), get(fields, "cleanup", bool))
        case "Replace":
            return decoders.ReplaceInToken(_pattern(fields), get(fields, "content", str))
        case "Strip":
            return decoders.StripToken(get_char(fields, "content"), get(fields, "start", int), get(fields, "stop", int))
        case "BPEDecoder":
            return decoders.EndWords(get(fields, "suffix", str))
        case "CTC":
            pad, delimiter = get(fields, "pad_token", str), get(fields, "word_delimiter_token", str)
            return decoders.Ctc(pad, delimiter, get(fields, "cleanup", bool))
    _unknown("decoder", kind)


def read_post_processor(component: object) -> PostProcessor:
    templates, trims = [], []
    for kind, fields in _flattened(component, "processors"):
        if kind in ("ByteLevel", "RobertaProcessing") and get_optional(fields, "trim_offsets", bool):
            trims.append(get(fields, "add_prefix_space", bool))
        if kind == "TemplateProcessing":
            templates.append(PostProcessor(_layout(fields, "single", "A"), _layout(fields, "pair", "AB")))
        elif kind in ("BertProcessing", "RobertaProcessing"):
            # tokenizers tells these two apart by their fields, whatever the type says.
            build = (
                roberta_post_processor if {"trim_offsets", "add_prefix_space"} <= fields.keys() else bert_post_processor
            )
            templates.append(build(*(checked_id(get(fields, key, list)[1]) for key in ("cls", "sep"))))
        elif kind != "ByteLevel":
            _unknown("post-processor", kind)
    if len(templates) > 1:
        raise UnsupportedVocabulary("a sequence of two post-processors that both add tokens is not supported")
    return replace(templates[0] if templates else PostProcessor(), trims=tuple(trims))


def _layout(fields: Json, key: str, texts: str) -> Layout:
    slots: list[TextSlot | TokenSlot] = []
    for item in get(fields, key, list):
        if text := get_optional(item, "Sequence", dict):
            if text.get("id") not in tuple(texts):
                raise InvalidVocabulary(f"the {key} template names the sequence {excerpt(text.get('id'))}")
            slots.append(TextSlot(texts.index(text["id"]), get(text, "type_id", int)))
        else:
            token = get(item, "SpecialToken", dict)
            ids = get(get(get(fields, "special_tokens", dict), get(token, "id", str), dict), "ids", list)
            slots += [TokenSlot(checked_id(id), get(token, "type_id", int)) for id in ids]
    return tuple(slots)
