"""Kimi's tiktoken.model. Its pattern and special tokens are in the model's own code, which we do not run."""

from dataclasses import replace

from tokenserve.engine import steps
from tokenserve.engine.patterns.known import KIMI
from tokenserve.engine.pipeline import Pipeline
from tokenserve.formats.model_config import ModelConfig
from tokenserve.formats.model_files import ModelFiles, ReadOptions
from tokenserve.formats.ranks import read_rank_file

FILE_NAME = "tiktoken.model"
RESERVED_TOKENS = 256
LONGEST_TEXT, LONGEST_RUN = 400_000, 25_000


def is_kimi(config: ModelConfig) -> bool:
    named = f"{config.model_type} {config.settings().get('auto_map')}".lower()
    return config.declared_class == "TikTokenTokenizer" or "kimi" in named


def read_kimi(text: str, config: ModelConfig) -> Pipeline:
    first, named = len(text.split()) // 2, config.stored_tokens()
    ids = range(first, max(first + RESERVED_TOKENS, *(id + 1 for id in named if id < first + 2 * RESERVED_TOKENS), 0))
    special = {named[id].content if id in named else f"<|reserved_token_{id}|>": id for id in ids}
    pipeline = read_rank_file(text, ReadOptions(pattern=KIMI, special_tokens=special))
    return replace(pipeline, first_cuts=(steps.FixedLength(LONGEST_TEXT), steps.LongRuns(LONGEST_RUN)))


def with_chat_format(model: ModelFiles) -> ModelFiles:
    """From K2.5, the model's code describes the tools to its template, in TypeScript."""
    needs_code = any("tools_ts_str" in template for template in model.chat_templates.values())
    return replace(model, chat_format=replace(model.chat_format, name="kimi_k25")) if needs_code else model
