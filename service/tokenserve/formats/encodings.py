"""What the published rank files leave to their publishers' code: the pattern and the special tokens."""

from collections.abc import Callable, Iterable

from tokenserve.base.frozen import frozen
from tokenserve.engine.patterns import known
from tokenserve.formats.auto_tokenizer.table import table


@frozen
class PublishedEncoding:
    pattern: str
    special_tokens: Callable[[], dict[str, int]]
    sha256: str | None = None  # Of the rank file, if that alone implies this encoding.
    first_token: str | None = None


def _numbered(first: int, names: Iterable[str]) -> dict[str, int]:
    return {f"<|{name}|>": id for id, name in enumerate(names, first)}


def _reserved(kind: str, start: int, stop: int) -> list[str]:
    return [f"{kind}reserved_special_token_{number}" for number in range(start, stop)]


def _gpt2() -> dict[str, int]:
    return {"<|endoftext|>": 50256}


def _p50k_edit() -> dict[str, int]:
    return _gpt2() | _numbered(50281, ["fim_prefix", "fim_middle", "fim_suffix"])


def _cl100k() -> dict[str, int]:
    return _numbered(100257, ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"]) | {"<|endofprompt|>": 100276}


def _o200k() -> dict[str, int]:
    return {"<|endoftext|>": 199999, "<|endofprompt|>": 200018}


def _harmony() -> dict[str, int]:
    names = {199998: "startoftext", 199999: "endoftext", 200002: "return", 200003: "constrain", 200005: "channel"}
    names |= {200006: "start", 200007: "end", 200008: "message", 200012: "call"}
    return _o200k() | _numbered(199998, [names.get(id, f"reserved_{id}") for id in range(199998, 201088)])


def _llama3() -> dict[str, int]:
    names = ["begin_of_text", "end_of_text", *_reserved("", 0, 2), "finetune_right_pad_id", "step_id"]
    names += ["start_header_id", "end_header_id", "eom_id", "eot_id", "python_tag", "image", *_reserved("", 2, 246)]
    return _numbered(128000, names)


def _llama4() -> dict[str, int]:
    names = ["begin_of_text", "end_of_text", "fim_prefix", "fim_middle", "fim_suffix"]
    names += ["header_start", "header_end", "eom", "eot", "step", *_reserved("text_post_train_", 0, 6)]
    names += ["python_start", "python_end", "finetune_right_pad", *_reserved("text_post_train_", 8, 69)]
    names += ["image_start", "image_end", *_reserved("vision_", 0, 2), "tile_x_separator", "tile_y_separator"]
    names += [
        *_reserved("vision_", 2, 6),
        "image",
        *_reserved("vision_", 6, 7),
        "patch",
        *_reserved("vision_", 7, 1048),
    ]
    names += [*_reserved("reasoning_", 0, 8), "reasoning_thinking_start", "reasoning_thinking_end"]
    return _numbered(200000, names + _reserved("", 0, 2048 - len(names)))


def _whisper(first: int, languages: int) -> Callable[[], dict[str, int]]:
    def special_tokens() -> dict[str, int]:
        names = ["endoftext", "startoftranscript", *table()["whisper_languages"][:languages], "translate", "transcribe"]
        names += ["startoflm", "startofprev", "nospeech", "notimestamps"]
        return _numbered(first, names + [f"{step * 0.02:.2f}" for step in range(1501)])

    return special_tokens


ENCODINGS = {
    "r50k_base": PublishedEncoding(
        known.R50K, _gpt2, "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930"
    ),
    "p50k_base": PublishedEncoding(
        known.R50K, _gpt2, "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069"
    ),
    "p50k_edit": PublishedEncoding(known.R50K, _p50k_edit),
    "cl100k_base": PublishedEncoding(
        known.CL100K, _cl100k, "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
    ),
    "o200k_base": PublishedEncoding(
        known.O200K, _o200k, "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
    ),
    "o200k_harmony": PublishedEncoding(known.O200K, _harmony),
    # Whisper large-v3 has the same rank file as the others, and one more language, which shifts the later tokens.
    "whisper": PublishedEncoding(
        known.GPT2, _whisper(50257, 99), "b34b360dbb493e781e479794586d661700670d65564001f23024971d1f2fa126"
    ),
    "whisper-v3": PublishedEncoding(known.GPT2, _whisper(50257, 100)),
    "whisper-en": PublishedEncoding(known.GPT2, _whisper(50256, 99)),
    "llama3": PublishedEncoding(
        known.LLAMA3, _llama3, "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55", "<|begin_of_text|>"
    ),
    "llama4": PublishedEncoding(
        known.O200K, _llama4, "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed", "<|begin_of_text|>"
    ),
}
