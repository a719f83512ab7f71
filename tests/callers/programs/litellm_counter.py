import litellm

from tests.callers.samples import CHATS, DOCUMENT, TEXTS

TOOL = {"name": "tide", "description": TEXTS[0], "parameters": {"type": "object", "properties": {}}}

results = {}
for model in ("gpt-4o", "gpt-4"):
    results[f"{model} texts"] = [litellm.token_counter(model, text=text) for text in [*TEXTS, "a <|endoftext|>"]]
    results[f"{model} chats"] = [
        litellm.token_counter(model, messages=chat, tools=[{"type": "function", "function": TOOL}]) for chat in CHATS
    ]
    results[f"{model} ids"] = litellm.encode(model, DOCUMENT)
    results[f"{model} text"] = litellm.decode(model, results[f"{model} ids"])
