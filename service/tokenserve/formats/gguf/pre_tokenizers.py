"""A GGUF file holds no split pattern, only a name for one of llama.cpp's lists of them.

The patterns here say what llama.cpp does, which is not always what the model's own tokenizer does. It cannot tell a
letter's case beyond ASCII, for example, and its patterns for GPT-4o and Tekken take no marks into a word.
"""

from dataclasses import dataclass

from tokenserve.engine.patterns import known
from tokenserve.engine.steps import Behavior, Regex, Split
from tokenserve.errors import UnsupportedVocabulary, excerpt

CONTRACTION = "(?:'[sStTmMdD]|'[rRvV][eE]|'[lL][lL])"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
PREFIX = r"[^\r\n\p{L}\p{N}]?"
SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
DIGIT, TRIPLE = r"\p{N}", r"\p{N}{1,3}"
# A range in one of llama.cpp's patterns never matches the spaces in it.
CJK = r"[\x{800}-\x{9FA5}\x{AC00}-\x{D7FF}&&\S]+"
HAN = r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2EBEF}\x{2F800}-\x{2FA1F}"
BLOOM = r" ?[^(\s|.,!?…。，、।۔،)]+"


@dataclass(frozen=True, slots=True)
class PreTokenizer:
    splits: tuple[Split, ...]
    cleans_spaces: bool = False  # When it decodes.
    whole_words: bool = False
    adds_bos: bool = False
    byte_level: bool = True


def split(source: str, behavior: Behavior = "Isolated", invert: bool = False) -> Split:
    return Split(Regex(source, "llama.cpp"), behavior, invert)


def _splits(*sources: str) -> tuple[Split, ...]:
    return tuple(map(split, sources))


def _like_llama_3(digits: str, word: str = r"\p{L}+", symbols: str = SYMBOLS + r"[\r\n]*", spaces: str = SPACES) -> str:
    return f"{CONTRACTION}|{PREFIX}{word}|{digits}|{symbols}|{spaces}"


def _like_gpt_4o(digits: str, ending: str) -> str:
    capital, small = r"[\p{L}&&[^a-z]]", r"[\p{L}&&[^A-Z]]"
    words = f"{PREFIX}{capital}*{small}+{ending}|{PREFIX}{capital}+{small}*{ending}"
    return rf"{words}|{digits}|{SYMBOLS}[\r\n/]*|{SPACES}"


def _without_case(digits: str) -> str:
    return rf"{PREFIX}[\p{{L}}\p{{M}}]+{CONTRACTION}?|{digits}|{SYMBOLS}[\r\n/]*|{SPACES}"


GPT2 = _splits(known.GPT2)
DIGITS_THEN_GPT2 = _splits(DIGIT, known.GPT2)
LLAMA_3 = _splits(_like_llama_3(TRIPLE))
QWEN_2 = _splits(_like_llama_3(DIGIT))
QWEN_3_5 = _splits(_like_llama_3(DIGIT, r"[\p{L}\p{M}]+", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"))
KIMI = _splits(rf"[{HAN}]+|{PREFIX}[\p{{L}}&&[^{HAN}]]+{CONTRACTION}?|{TRIPLE}|{SYMBOLS}[\r\n]*|{SPACES}")
EXAONE_MOE = _splits(
    _like_llama_3(DIGIT, r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+", SYMBOLS + r"[\r\n/]?", SPACES.replace("]+", "]"))
)
LINES = _splits(r"[^\n]+")
# Numbers are cut into threes from their end, and the first group stays with the text before it.
THOUSANDS = split(r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))", "MergedWithPrevious")

_BY_NAMES = {
    "default": PreTokenizer(_splits(r"[\p{P}$+<=>^~|]+", known.GPT2, r"\p{N}+", "[0-9]{3}"), cleans_spaces=True),
    "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum modern-bert exaone4 roberta-bpe jina-es jina-de jina-v1-en "
    "jina-v2-es jina-v2-de jina-v2-code": PreTokenizer(GPT2, cleans_spaces=True),
    "trillion granite-docling": PreTokenizer(GPT2),
    "starcoder refact codeshell exaone minerva-7b": PreTokenizer(DIGITS_THEN_GPT2, cleans_spaces=True),
    "command-r smollm": PreTokenizer(DIGITS_THEN_GPT2),
    "falcon": PreTokenizer(_splits(r"[\p{P}$+<=>^~|`]+", known.GPT2, "[0-9]{3}"), cleans_spaces=True),
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano": PreTokenizer(
        LLAMA_3, cleans_spaces=True, whole_words=True, adds_bos=True
    ),
    "dbrx smaug-bpe glm4 chatglm-bpe": PreTokenizer(LLAMA_3, cleans_spaces=True),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 hunyuan solar-open grok-2": PreTokenizer(QWEN_2),
    "stablelm2 megrez": PreTokenizer(QWEN_2, cleans_spaces=True),
    "qwen35": PreTokenizer(QWEN_3_5),
    "bailingmoe bailingmoe2 llada-moe": PreTokenizer(_splits(_like_llama_3(DIGIT, spaces=SPACES.replace("]+", "]")))),
    "seed-coder": PreTokenizer(_splits(_like_llama_3(DIGIT, symbols=SYMBOLS))),
    "exaone-moe": PreTokenizer(EXAONE_MOE, cleans_spaces=True),
    "deepseek-coder": PreTokenizer(_splits(r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", CJK, DIGIT)),
    "deepseek-v3 hunyuan-dense joyai-llm": PreTokenizer(_splits(TRIPLE, known.DEEPSEEK_CJK, known.DEEPSEEK)),
    "gpt-4o llama4 kanana2 minimax-m2": PreTokenizer(_splits(_like_gpt_4o(TRIPLE, f"{CONTRACTION}?"))),
    "tekken": PreTokenizer(_splits(_like_gpt_4o(DIGIT, "")), whole_words=True, adds_bos=True),
    "tiny_aya": PreTokenizer((THOUSANDS, *_splits(_without_case(TRIPLE)))),
    "kimi-k2": PreTokenizer(KIMI),
    "bloom gpt3-finnish": PreTokenizer(_splits(BLOOM), cleans_spaces=True),
    "poro-chat": PreTokenizer(_splits(BLOOM)),
    "viking": PreTokenizer(_splits(BLOOM, DIGIT)),
    "gemma4": PreTokenizer(LINES, cleans_spaces=True, byte_level=False),
    "sarvam-moe": PreTokenizer(LINES, byte_level=False),
}
PRE_TOKENIZERS = {name: each for names, each in _BY_NAMES.items() for name in names.split()}


def pre_tokenizer_named(name: str) -> PreTokenizer:
    if name not in PRE_TOKENIZERS:
        remedy = "load the model's tokenizer.json, although its ids can differ from llama.cpp's"
        raise UnsupportedVocabulary(f"its pre-tokenizer, {excerpt(name)}, is not supported", remedy=remedy)
    return PRE_TOKENIZERS[name]
