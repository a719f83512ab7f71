"""All that a GGUF file says of its tokenizer, its chat template and its limit."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tokenserve.errors import InvalidVocabulary
from tokenserve.formats import disk
from tokenserve.formats.context_length import ContextLength
from tokenserve.formats.file_set import VocabularyFile
from tokenserve.formats.gguf.header import Header
from tokenserve.formats.gguf.ollama_repairs import repairs_for
from tokenserve.formats.model_files import ChatFormatSpec, ModelFiles

PART_NUMBER = re.compile(r"-\d{5}(?=-of-\d{5}\.gguf$)", re.IGNORECASE)
NOT_A_MODEL = re.compile(r"^\.|mmproj|^imatrix|\.imatrix\.gguf$", re.IGNORECASE)
VARIANT = re.compile(r"[-._](?:ud|i1|imat(?:rix)?|[it]?q\d\w*|b?fp?\d\d|mxfp4\w*|\d{5}-of-\d{5})(?=[-._])")
OLLAMA = "Ollama"  # What a model follows, if it is one that Ollama runs.
OLLAMA_BLOB = re.compile("sha256-[0-9a-f]{64}")
# A file may give this name in place of the template.
CHATML = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
CHATML += "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
TEMPLATE_KEYS = {"default": "tokenizer.chat_template", "tool_use": "tokenizer.chat_template.tool_use"}


def first_part(name: str) -> str:
    """Only the first part of a split model has its tokenizer.

    >>> first_part("big-00003-of-00005.gguf"), first_part("small.gguf")
    ('big-00001-of-00005.gguf', 'small.gguf')
    """
    return PART_NUMBER.sub("-00001", name)


def model_among(names: Iterable[str]) -> str | None:
    """One of a model's GGUF files. Its quantizations have the same tokenizer, and a projector has none.

    >>> model_among(["mmproj-F16.gguf", "tiny.Q8_0.gguf", "tiny-UD-IQ2_M-00001-of-00002.gguf", "README.md"])
    'tiny-UD-IQ2_M-00001-of-00002.gguf'
    """
    found = sorted(name for name in names if name.lower().endswith(".gguf") and not NOT_A_MODEL.search(name))
    by_model = {VARIANT.sub("", name.lower()): name for name in reversed(found)}
    if len(by_model) > 1:
        listed = ", ".join(sorted(by_model.values())[:3])
        raise InvalidVocabulary(f"it has GGUF files of several models, such as {listed}", remedy="name the file")
    return next(iter(by_model.values()), None)


def _describe(header: Header, path: Path, fingerprint: str) -> ModelFiles:
    # Every load imports this module, and few need these tables.
    from tokenserve.formats.gguf.pipelines import pipeline_of

    pipeline, end_tokens = pipeline_of(header)
    limit_key = f"{header.text('general.architecture')}.context_length"
    limit = header.get(limit_key, int) or 0
    templates = {name: source for name, key in TEMPLATE_KEYS.items() if (source := header.text(key))}
    if "tool_use" in templates and templates.get("default", "chatml") == "chatml":
        templates["default"] = templates["tool_use"]
    return ModelFiles(
        pipeline,
        "gguf",
        path,
        fingerprint,
        limit=ContextLength(limit, limit_key) if limit > 0 else None,
        config=end_tokens,
        chat_templates={name: CHATML if source == "chatml" else source for name, source in templates.items()},
        chat_format=ChatFormatSpec("llama.cpp"),
        follows="llama.cpp",
    )


def _run_by_ollama(files: ModelFiles) -> ModelFiles:
    """Ollama has its own ways to render a chat and to choose a window, so the file's template and limit do not hold."""
    chat_format = ChatFormatSpec("ollama", settings={"context_length": files.limit and files.limit.tokens})
    return replace(files, limit=None, chat_templates={}, chat_format=chat_format, follows=OLLAMA)


def load(file: VocabularyFile) -> ModelFiles:
    """Only the header is read, and only that is in the fingerprint."""
    path = file.path.with_name(first_part(file.path.name))
    if not disk.exists(path):
        raise InvalidVocabulary(f"it is a later part of a split model, and its first part, {path.name}, is missing")
    is_in_store = bool(OLLAMA_BLOB.fullmatch(path.name))
    with disk.reading(path) as read:
        header = Header(read)
        repairs = repairs_for(header, is_in_store)
    file.files.note(path, header.raw)
    if repairs:  # The same header gives other ids without them.
        header.amend(repairs)
        file.files.digest.update(repr(repairs).encode())
    files = _describe(header, path, file.files.digest.hexdigest())
    return _run_by_ollama(files) if is_in_store or repairs else files
