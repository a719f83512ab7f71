"""The API reference's examples, by operation id. Each works on a server that was started with no options.

An operation's first example is the one that is prefilled. It names no model unless it must, so that it also works on a
server with other vocabularies.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple


class Example(NamedTuple):
    summary: str
    body: dict[str, Any] | str | None = None
    parameters: Mapping[str, str | int] = MappingProxyType({})  # Of the path and the query.

    @property
    def media_type(self) -> str:
        return "text/plain" if isinstance(self.body, str) else "application/json"


TEXT = "Hello, world!"
IDS = [13225, 11, 2375, 0]  # TEXT in o200k_base.
TEXTS = [TEXT, "Goodbye."]
PARAGRAPH = "A tokenizer splits text into tokens. Each token has an id. A model reads only the ids."
QUESTION = "What is a token?"
MESSAGES = [{"role": "user", "content": QUESTION}]
TURNS = [{"role": "user", "content": "Hello!"}, {"role": "assistant", "content": "Hello. How can I help?"}, *MESSAGES]

OPEN_CHAT = {"model": "smollm2", "messages": MESSAGES}
OPENAI_CHAT = {"model": "gpt-4o", "messages": MESSAGES}
OPENAI_RESPONSES = {"model": "gpt-4o", "instructions": "Be brief.", "input": QUESTION}
ANTHROPIC_MESSAGES = {"model": "claude-sonnet-4-5", "system": "Be brief.", "messages": MESSAGES}
GEMINI_CONTENTS = {"contents": [{"role": "user", "parts": [{"text": QUESTION}]}]}
GEMINI_MODEL = "gemini-2.5-flash"

PLAIN_TEXT = Example("The text alone", TEXT)
PLAIN_TEXT_TO_CUT = Example("The text alone, with max_tokens in the query", PARAGRAPH, {"max_tokens": 8})

EXAMPLES: dict[str, dict[str, Example]] = {
    "encode": {
        "text": Example("A text", {"text": TEXT}),
        "pieces": Example(
            "With each token's spelling and place", {"model": "gpt-4o", "text": TEXT, "pieces": True, "offsets": "char"}
        ),
        "chat": Example("A chat", OPEN_CHAT),
        "pair": Example(
            "A pair of texts",
            {"model": "bert-base-uncased", "text": QUESTION, "text_pair": PARAGRAPH, "add_special_tokens": True},
        ),
        "windows": Example(
            "A question with each window of a passage",
            {"model": "bert-base-uncased", "text": QUESTION, "text_pair": PARAGRAPH, "add_special_tokens": True}
            | {"max_tokens": 20, "truncation": "only_second", "stride": 4},
        ),
        "words": Example(
            "Words that are already split, and each token's word",
            {"model": "bert-base-uncased", "words": ["A", "tokenizer", "splits"], "word_ids": True},
        ),
        "sample": Example("A random split", {"model": "t5-small", "text": TEXT, "sample": {"alpha": 0.1, "seed": 7}}),
        "plainText": PLAIN_TEXT,
    },
    "encodeBatch": {
        "texts": Example("Two texts", {"texts": TEXTS}),
        "padded": Example(
            "Padded, with attention masks",
            {"model": "bert-base-uncased", "texts": TEXTS, "add_special_tokens": True, "padding": "longest"},
        ),
    },
    "count": {
        "text": Example("A text", {"text": TEXT}),
        "hostedChat": Example("A chat with a hosted model", OPENAI_CHAT),
        "openChat": Example("A chat with an open model", OPEN_CHAT),
        "plainText": PLAIN_TEXT,
    },
    "countBatch": {
        "texts": Example("Two texts", {"texts": TEXTS}),
        "estimated": Example("A model whose vocabulary is not loaded", {"model": GEMINI_MODEL, "texts": TEXTS}),
    },
    "decode": {"ids": Example("Ids", {"ids": IDS})},
    "decodeBatch": {"sequences": Example("Two sequences", {"sequences": [IDS, IDS[:1]]})},
    "lookup": {"pieces": Example("Two pieces", {"pieces": ["Hello", "<|endoftext|>"]})},
    "truncate": {
        "text": Example("The start of a text", {"text": PARAGRAPH, "max_tokens": 8}),
        "chat": Example("A chat without its oldest turns", {"model": "gpt-4o", "messages": TURNS, "max_tokens": 20}),
        "plainText": PLAIN_TEXT_TO_CUT,
    },
    "chunk": {
        "text": Example("A text", {"text": PARAGRAPH, "max_tokens": 8}),
        "overlap": Example("Chunks that overlap", {"text": PARAGRAPH, "max_tokens": 8, "overlap": 2}),
        "plainText": PLAIN_TEXT_TO_CUT,
    },
    "explain": {
        "text": Example("A word", {"text": "tokenization"}),
        "wordpiece": Example("WordPiece's longest matches", {"model": "bert-base-uncased", "text": "tokenization"}),
        "unigram": Example("Unigram's best splits", {"model": "t5-small", "text": "tokenization", "nbest": 3}),
        "plainText": PLAIN_TEXT,
    },
    "getModel": {"model": Example("A model that uses o200k_base", parameters={"name": "gpt-4o"})},
    "tokenize": {
        "vllmPrompt": Example("vLLM: a text", {"prompt": TEXT}),
        "vllmChat": Example("vLLM: a chat", OPEN_CHAT | {"return_token_strs": True}),
        "llamaCpp": Example("llama.cpp", {"content": TEXT, "with_pieces": True}),
        "tei": Example("TEI", {"model": "bert-base-uncased", "inputs": TEXTS}),
    },
    "detokenize": {"tokens": Example("Ids", {"tokens": IDS})},
    "renderCompletions": {"prompt": Example("A prompt", {"prompt": "A token is", "max_tokens": 64})},
    "renderChat": {"chat": Example("A chat", OPEN_CHAT | {"max_tokens": 64})},
    "renderMessages": {"chat": Example("A chat", ANTHROPIC_MESSAGES | {"model": "smollm2", "max_tokens": 64})},
    "renderResponses": {"input": Example("A question", OPENAI_RESPONSES | {"model": "smollm2"})},
    "tokenizerInfo": {
        "default": Example("The default model"),
        "chatModel": Example("A model with a chat template", parameters={"model": "smollm2"}),
    },
    "applyTemplate": {"chat": Example("A chat", OPEN_CHAT)},
    "teiDecode": {"ids": Example("Ids", {"ids": IDS})},
    "compare": {
        "all": Example("Every loaded vocabulary", {"text": PARAGRAPH}),
        "chosen": Example("Chosen models", {"text": PARAGRAPH, "models": ["gpt-4o", "gpt-4", "t5-small"]}),
        "plainText": PLAIN_TEXT,
    },
    "estimate": {
        "openaiChat": Example("OpenAI: Chat Completions", OPENAI_CHAT),
        "openaiResponses": Example("OpenAI: Responses", OPENAI_RESPONSES),
        "openaiEmbeddings": Example("OpenAI: Embeddings", {"model": "text-embedding-3-small", "input": TEXTS}),
        "anthropic": Example("Anthropic: Messages", ANTHROPIC_MESSAGES | {"max_tokens": 1024}),
        "gemini": Example("Gemini", {"model": GEMINI_MODEL, **GEMINI_CONTENTS}),
        "openModel": Example("An open model", OPEN_CHAT),
    },
    "openaiInputTokens": {"input": Example("A question", OPENAI_RESPONSES)},
    "anthropicCountTokens": {"chat": Example("A chat", ANTHROPIC_MESSAGES)},
    "geminiCountTokens": {
        "contents": Example("A question", GEMINI_CONTENTS, {"version": "v1beta", "model": GEMINI_MODEL})
    },
}
