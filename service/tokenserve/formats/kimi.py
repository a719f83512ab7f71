"""Kimi's tiktoken.model. Its pattern and special tokens are in the model's own code, which we do not run."""

from dataclasses import replace

from tokenserve.engine import preprocessing
from tokenserve.engine.patterns.known import KIMI
from tokenserve.engine.pipeline import Pipeline
from tokenserve.formats import ranks
from tokenserve.formats.file_set import VocabularyFile
from tokenserve.formats.model_config import ModelConfig
from tokenserve.formats.model_files import ModelFiles, ReadOptions

FILE_NAME = "tiktoken.model"
RESERVED_TOKENS, RESERVED_PREFIX = 256, "<|reserved_token_"
LONGEST_TEXT, LONGEST_RUN = 400_000, 25_000


def matches(file: VocabularyFile) -> bool:
    options = file.files.options
    return file.path.name == FILE_NAME and options.pattern is None and options.encoding is None and ranks.matches(file)


def load(file: VocabularyFile) -> ModelFiles:
    """Only the config beside a file of this name tells whether it is Kimi's, so that is read even for a file alone."""
    if not _is_kimi(config := file.files.config(file.path)):
        pipeline = ranks.read_rank_file(file.text, file.files.options)
        return file.describe("tiktoken", pipeline, "tiktoken", config if file.in_folder else None)
    return _with_chat_format(file.describe("tiktoken", _pipeline(file.text, config), "tiktoken", config))


def _is_kimi(config: ModelConfig) -> bool:
    named = f"{config.model_type} {config.settings().get('auto_map')}".lower()
    return config.declared_class == "TikTokenTokenizer" or "kimi" in named


def _pipeline(text: str, config: ModelConfig) -> Pipeline:
    first, named = len(text.split()) // 2, config.stored_tokens()
    ids = range(first, max(first + RESERVED_TOKENS, *(id + 1 for id in named if id < first + 2 * RESERVED_TOKENS), 0))
    special = {named[id].content if id in named else f"{RESERVED_PREFIX}{id}|>": id for id in ids}
    pipeline = ranks.read_rank_file(text, ReadOptions(pattern=KIMI, special_tokens=special))
    return replace(pipeline, first_cuts=(preprocessing.FixedLength(LONGEST_TEXT), preprocessing.LongRuns(LONGEST_RUN)))


def _with_chat_format(model: ModelFiles) -> ModelFiles:
    """From K2.5, the model's code describes the tools to its template, in TypeScript."""
    needs_code = any("tools_ts_str" in template for template in model.chat_templates.values())
    return replace(model, chat_format=replace(model.chat_format, name="kimi_k25" if needs_code else "kimi_k2"))
