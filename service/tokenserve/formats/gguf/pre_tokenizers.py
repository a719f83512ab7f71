"""A GGUF file holds no split pattern, only a name for one of llama.cpp's lists of them.

The patterns here say what llama.cpp does, which is not always what the model's own tokenizer does. It cannot tell a
letter's case beyond ASCII, for example. They follow src/llama-vocab.cpp and src/unicode.cpp at commit f5e6915.
"""

from dataclasses import replace
from typing import Literal

from tokenserve.base.frozen import frozen
from tokenserve.engine import preprocessing
from tokenserve.engine.patterns import known
from tokenserve.engine.preprocessing import SPACE_MARKER, Behavior, Regex, Split
from tokenserve.errors import UnsupportedVocabulary, excerpt
from tokenserve.formats.gguf import char_sets

CONTRACTION = "(?:'[sStTmMdD]|'[rRvV][eE]|'[lL][lL])"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
PREFIX = r"[^\r\n\p{L}\p{N}]?"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
DIGIT, TRIPLE, NUMBER = r"\p{N}", r"\p{N}{1,3}", r"\p{N}+"
CASELESS_WORD = rf"{PREFIX}[\p{{L}}\p{{M}}]+{CONTRACTION}?"
BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"
FROM_THE_END = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
NON_JOINER = "\u200c"


@frozen
class PreTokenizer:
    splits: tuple[preprocessing.Splitter, ...]
    cleans_spaces: bool = False  # When it decodes.
    whole_words: bool = False
    whole_line_breaks: bool = False
    # Whether a text gets a BOS if the file does not say, or "always". With "no default", the file must also name it.
    bos: Literal["no", "yes", "always", "no default"] = "no"
    # Tokens are spelled in GPT-2's alphabet of bytes, with ▁ for a space, or as they are.
    spelling: Literal["bytes", "marked", "plain"] = "bytes"
    has_unknown_token: bool = False
    normalizers: tuple[preprocessing.Normalizer, ...] = ()


def split(source: str, behavior: Behavior = "Isolated", invert: bool = False) -> Split:
    return Split(Regex(source, "llama.cpp"), behavior, invert)


def _splits(*sources: str) -> tuple[Split, ...]:
    return tuple(map(split, sources))


def _like_llama_3(
    digits: str,
    word: str = r"\p{L}+",
    symbols: str = SYMBOLS + r"[\r\n]*",
    spaces: str = SPACES,
    first: str = f"{CONTRACTION}|",
) -> tuple[Split, ...]:
    return _splits(f"{first}{PREFIX}{word}|{digits}|{symbols}|{spaces}")


def _like_gpt_4o(digits: str, ending: str) -> tuple[Split, ...]:
    capital, small = r"[\p{L}\p{M}&&[^a-z]]", r"[\p{L}\p{M}&&[^A-Z]]"
    words = f"{PREFIX}{capital}*{small}+{ending}|{PREFIX}{capital}+{small}*{ending}"
    return _splits(rf"{words}|{digits}|{SYMBOLS}[\r\n/]*|{SPACES}")


def _without_case(digits: str) -> Split:
    return split(rf"{CASELESS_WORD}|{digits}|{SYMBOLS}[\r\n/]*|{SPACES}")


GPT2 = _splits(known.GPT2)
DIGITS_THEN_GPT2 = _splits(DIGIT, known.GPT2)
LLAMA_3 = _like_llama_3(TRIPLE)
QWEN_2 = _like_llama_3(DIGIT)
GPT_4O = _like_gpt_4o(TRIPLE, f"{CONTRACTION}?")
TEKKEN = _like_gpt_4o(DIGIT, "")
LINES = _splits(r"[^\n]+")
# Numbers are cut into threes from their end, and the first group stays with the text before it.
THOUSANDS = split(FROM_THE_END, "MergedWithPrevious")
TO_ONE_LINE_BREAK = SPACES.replace("]+", "]")

CHAMELEON = _splits(
    "<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]| {4}| {2}", DIGIT, r"[\p{P}!-/:-@\[-`{-~]", known.GPT2
)
DEEPSEEK_ASIAN = f"[{char_sets.DEEPSEEK_ASIAN}]+"
DEEPSEEK_LLM = _splits(
    r"[\r\n]",
    rf"\s?[{char_sets.DEEPSEEK_CASED}]+",
    rf"\s?[{char_sets.DEEPSEEK_PUNCTUATION}]+",
    r"(?<!\s)\s+\z",
    DEEPSEEK_ASIAN,
    NUMBER,
)
EXAONE_MOE = _like_llama_3(DIGIT, r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+", SYMBOLS + r"[\r\n/]?", TO_ONE_LINE_BREAK)
FLINT = _splits(TRIPLE, known.DEEPSEEK_CJK, rf"{CASELESS_WORD}| ?[\p{{P}}\p{{S}}]+[\r\n]*|{SPACES}")
JAIS_2_SPACES = "".join(rf"\s{{{1 << power}}}(?!\S)|" for power in range(9, 1, -1))
JAIS_2 = _like_llama_3(TRIPLE, spaces=rf"\s*[\r\n]+|{JAIS_2_SPACES}\s{{1,2}}(?!\S)|\s")
K2_HORIZON = _like_llama_3(TRIPLE, r"[\p{L}\p{M}\u200c\u200d]+", first=f"{CONTRACTION}|'ſ|")
KIMI = _splits(
    rf"[{char_sets.KIMI_HAN}]+|{PREFIX}[\p{{L}}&&[^{char_sets.KIMI_HAN}]]+{CONTRACTION}?"
    rf"|{TRIPLE}|{SYMBOLS}[\r\n]*|{SPACES}"
)
SPARK = _splits(TRIPLE, known.DEEPSEEK_CJK, known.DEEPSEEK.replace(r"[\r\n]*|\s*[\r\n]+", r"|[\r\n]"), DIGIT)
SUPER_BPE = (split(NUMBER), split("[0-9]{3}(?=(?:[0-9]{3})*(?![0-9]))", "MergedWithNext"))
YOUTU_SCRIPTS = f"[{char_sets.YOUTU_HANGUL}]+|[{char_sets.YOUTU_PUNCTUATION}]+|[{char_sets.BOPOMOFO}]+"

MMBERT = PreTokenizer(
    (*LINES, preprocessing.Metaspace(prepend="never")),
    cleans_spaces=True,
    whole_line_breaks=True,
    spelling="marked",
    # Each line that has text starts with one marker.
    normalizers=(
        preprocessing.Prepend(SPACE_MARKER),
        preprocessing.Replace(Regex(rf"\A{SPACE_MARKER}(?=[\n{SPACE_MARKER}])"), ""),
        preprocessing.Replace(Regex(rf"\n(?=[^\n{SPACE_MARKER}])"), f"\n{SPACE_MARKER}"),
    ),
)
NEMOTRON_EMBED = PreTokenizer(
    TEKKEN,
    cleans_spaces=True,
    whole_words=True,
    bos="yes",
    normalizers=tuple(preprocessing.Replace(bracket + NON_JOINER, bracket) for bracket in "[<"),
)
SOPRANO = PreTokenizer(
    _splits(DIGIT, r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"),
    cleans_spaces=True,
    spelling="plain",
    has_unknown_token=True,
    normalizers=(
        preprocessing.Replace(Regex(r"\s+"), " "),
        preprocessing.Replace("İ", "i\u0307"),
        preprocessing.FoldChars(True, False),
    ),
)
LIKE_LLAMA_3 = PreTokenizer(LLAMA_3, cleans_spaces=True, whole_words=True, bos="yes")

_BY_NAMES = {
    "default": PreTokenizer(_splits(r"[\p{P}$+<=>^~|]+", known.GPT2, NUMBER, "[0-9]{3}"), cleans_spaces=True),
    "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum modern-bert roberta-bpe jina-es jina-de jina-v1-en "
    "jina-v2-es jina-v2-de jina-v2-code": PreTokenizer(GPT2, cleans_spaces=True),
    "trillion granite-docling exaone4": PreTokenizer(GPT2),
    "starcoder refact codeshell exaone minerva-7b": PreTokenizer(DIGITS_THEN_GPT2, cleans_spaces=True),
    "command-r smollm mellum2": PreTokenizer(DIGITS_THEN_GPT2),
    "falcon": PreTokenizer(_splits(r"[\p{P}$+<=>^~|`]+", known.GPT2, "[0-9]{3}"), cleans_spaces=True),
    "chameleon": PreTokenizer(CHAMELEON, bos="yes"),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 jina-v5-nano": LIKE_LLAMA_3,
    "lfm2": replace(LIKE_LLAMA_3, cleans_spaces=False),
    "smaug-bpe": PreTokenizer(LLAMA_3, cleans_spaces=True),
    "dbrx": PreTokenizer(LLAMA_3),
    "chatglm-bpe": PreTokenizer(LLAMA_3, bos="no default"),
    "glm4 glm5": PreTokenizer(LLAMA_3, whole_words=True, bos="no default"),
    "jais-2": PreTokenizer(JAIS_2, cleans_spaces=True),
    "k2-horizon": PreTokenizer(K2_HORIZON),
    "minicpm5": PreTokenizer((split(TRIPLE), *_like_llama_3(NUMBER)), whole_words=True),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge hunyuan solar-open grok-2": PreTokenizer(QWEN_2),
    "stablelm2 megrez": PreTokenizer(QWEN_2, cleans_spaces=True),
    "laguna": PreTokenizer((*LINES, *QWEN_2)),
    "ufakzeka": PreTokenizer(_like_llama_3(DIGIT, first="")),
    "qwen35": PreTokenizer(_like_llama_3(DIGIT, r"[\p{L}\p{M}]+", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*")),
    "bailingmoe bailingmoe2 llada-moe": PreTokenizer(_like_llama_3(DIGIT, spaces=TO_ONE_LINE_BREAK)),
    "seed-coder": PreTokenizer(_like_llama_3(DIGIT, symbols=SYMBOLS)),
    "exaone-moe": PreTokenizer(EXAONE_MOE, cleans_spaces=True),
    "deepseek-llm": PreTokenizer(DEEPSEEK_LLM),
    "deepseek-coder": PreTokenizer(_splits(r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", DEEPSEEK_ASIAN, DIGIT)),
    "deepseek-v3 hunyuan-dense hy_v4 joyai-llm": PreTokenizer(_splits(TRIPLE, known.DEEPSEEK_CJK, known.DEEPSEEK)),
    "spark2_5": PreTokenizer(SPARK),
    "afmoe": PreTokenizer((THOUSANDS, *_splits(f"[{char_sets.AFMOE_ASIAN}]+", known.DEEPSEEK))),
    "flint": PreTokenizer(FLINT),
    "gpt-4o llama4 kanana2 talkie minimax-m2": PreTokenizer(GPT_4O),
    "granite-embed-multi-97m": PreTokenizer(GPT_4O, whole_words=True),
    "inkling2": PreTokenizer(GPT_4O, whole_words=True, bos="no default"),
    "tekken pixtral": PreTokenizer(TEKKEN, whole_words=True, bos="yes"),
    "tekken-num3": PreTokenizer((*_like_gpt_4o(NUMBER, ""), split(FROM_THE_END)), whole_words=True, bos="yes"),
    "nemotron-3.5-embed": NEMOTRON_EMBED,
    "tiny_aya cohere2moe": PreTokenizer((THOUSANDS, _without_case(TRIPLE))),
    "youtu": PreTokenizer((split(f"{YOUTU_SCRIPTS}|{known.DEEPSEEK_CJK}"), _without_case(DIGIT)), whole_words=True),
    "kimi-k2": PreTokenizer(KIMI),
    "superbpe": PreTokenizer(SUPER_BPE),
    "zonos3": PreTokenizer(_splits(rf"{TRIPLE}| ?[^\s\p{{L}}\p{{N}}]{{2,}}[\r\n/]*| +(?!\S)")),
    "bloom gpt3-finnish": PreTokenizer(_splits(BLOOM), cleans_spaces=True),
    "poro-chat": PreTokenizer(_splits(BLOOM)),
    "viking": PreTokenizer(_splits(BLOOM, DIGIT)),
    "gemma4 granite-embed-multi-311m": PreTokenizer(LINES, whole_line_breaks=True, bos="always", spelling="marked"),
    "sarvam-moe": PreTokenizer(LINES, spelling="marked"),
    "domyn-small": PreTokenizer(LINES, cleans_spaces=True, spelling="marked"),
    "mmbert": MMBERT,
    "soprano": SOPRANO,
    "whitespace": PreTokenizer(_splits(r"\S+"), cleans_spaces=True, spelling="plain"),
}
PRE_TOKENIZERS = {name: each for names, each in _BY_NAMES.items() for name in names.split()}


def pre_tokenizer_named(name: str) -> PreTokenizer:
    if name not in PRE_TOKENIZERS:
        remedy = "load the model's tokenizer.json, although its ids can differ from llama.cpp's"
        raise UnsupportedVocabulary(f"its pre-tokenizer, {excerpt(name)}, is not supported", remedy=remedy)
    return PRE_TOKENIZERS[name]
