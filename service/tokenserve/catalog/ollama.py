"""A model in Ollama's local store."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from tokenserve.errors import InvalidVocabulary, VocabularyUnavailable, excerpt
from tokenserve.formats.fields import get
from tokenserve.formats.file_set import blaming, peek_at_object
from tokenserve.formats.model_files import ModelFiles, Renderer

PREFIX = "ollama:"
DEFAULT_PLACE = ("registry.ollama.ai", "library")
SERVICES_STORE = Path("/usr/share/ollama/.ollama/models")  # Where its installer for Linux puts it.
LAYER = "application/vnd.ollama.image."
NAME = re.compile(r"((?:\w[\w.:-]*/)?(?:\w[\w.-]*/)?\w[\w.-]*)(?::(\w[\w.-]*))?")


@dataclass(frozen=True, slots=True)
class StoredModel:
    gguf: Path
    context: int | None  # The window that its Modelfile sets.

    def applied_to(self, files: ModelFiles) -> ModelFiles:
        """Ollama renders chats with Go's templates or in code, so the file's own template would give other ids."""
        files = replace(files, chat_templates={}, renderer=Renderer("ollama"))
        if self.context is None or self.context > (files.max_model_len or self.context):
            return files
        return replace(files, max_model_len=self.context, max_model_len_source="Ollama's num_ctx")


def find(name: str) -> StoredModel:
    """`name` is [[HOST/]NAMESPACE/]MODEL[:TAG], in any letter case, as `ollama list` shows it."""
    if not (parsed := NAME.fullmatch(name)):
        raise VocabularyUnavailable(f"{excerpt(name)} is not the name of a model of Ollama's")
    given, store = parsed[1].split("/"), _store()
    manifest = store / "manifests"
    for part in (*DEFAULT_PLACE[: 3 - len(given)], *given, parsed[2] or "latest"):
        manifest = _in_any_case(manifest, part)
    if not os.path.isfile(manifest):  # noqa: PTH113 (this one is false where there is no permission)
        remedy = f"run `ollama pull {name}`, or set OLLAMA_MODELS to the store that has it"
        raise VocabularyUnavailable(f"Ollama's store, {store}, has no model {name}", remedy=remedy)
    with blaming(manifest):
        layers = get(peek_at_object(manifest), "layers", list, [])
        blobs = {get(layer, "mediaType", str): _blob(store, get(layer, "digest", str)) for layer in reversed(layers)}
        if f"{LAYER}model" not in blobs:
            raise InvalidVocabulary("this model has no GGUF file; it runs in the cloud, or is stored as tensors")
        context = peek_at_object(blobs[f"{LAYER}params"]).get("num_ctx") if f"{LAYER}params" in blobs else None
    return StoredModel(blobs[f"{LAYER}model"], context if type(context) is int and context > 0 else None)


def _store() -> Path:
    if configured := os.environ.get("OLLAMA_MODELS"):
        return Path(configured).expanduser().absolute()
    own = Path.home() / ".ollama" / "models"
    return SERVICES_STORE if not (own / "manifests").exists() and os.access(SERVICES_STORE, os.R_OK) else own


def _in_any_case(folder: Path, name: str) -> Path:
    return min((each for each in folder.glob("*") if each.name.lower() == name.lower()), default=folder / name)


def _blob(store: Path, digest: str) -> Path:
    if not re.fullmatch("sha256[:-][0-9a-f]{64}", digest):
        raise InvalidVocabulary(f"a layer's digest, {excerpt(digest)}, is not a SHA-256")
    return store / "blobs" / digest.replace(":", "-")
