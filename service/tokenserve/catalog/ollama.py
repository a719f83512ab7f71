"""A model in Ollama's local store, found as Ollama's manifest/paths.go and manifest/manifest.go find it."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

from tokenserve.base.frozen import frozen
from tokenserve.errors import InvalidVocabulary, VocabularyUnavailable, excerpt
from tokenserve.formats.context_length import ContextLength
from tokenserve.formats.fields import Json, get
from tokenserve.formats.file_set import errors_naming, peek_at_object
from tokenserve.formats.model_files import ModelFiles

PREFIX = "ollama:"
PUBLIC_HOSTS = ("registry.ollama.ai", "ollama.com")  # Two names of one registry.
DEFAULT_PLACE = (PUBLIC_HOSTS[0], "library")
SERVICES_STORE = Path("/usr/share/ollama/.ollama/models")  # Where its installer for Linux puts it.
LAYER = "application/vnd.ollama.image."
MANIFEST_LIST = "application/vnd.ollama.manifest.list.v2+json"
# A list has a manifest for each runner, and Ollama takes the first of these.
RUNNERS = ("llamacpp", "ggml", "mlx")
RUNNERS_ON_APPLE_SILICON = ("mlx", "llamacpp", "ggml")
NAME = re.compile(r"((?:\w[\w.:-]*/)?(?:\w[\w.-]*/)?\w[\w.-]*)(?::(\w[\w.-]*))?")


@frozen
class StoredModel:
    gguf: Path
    context: int | None  # The window that its Modelfile sets. Without one, Ollama chooses by the GPU's memory.

    def applied_to(self, files: ModelFiles) -> ModelFiles:
        if self.context is None:
            return files
        trained = files.chat_format.settings.get("context_length") or self.context
        source = "Ollama's num_ctx" if self.context <= trained else "context_length, which is below Ollama's num_ctx"
        return replace(files, limit=ContextLength(min(self.context, trained), source))


def find(name: str) -> StoredModel:
    """`name` is [[HOST/]NAMESPACE/]MODEL[:TAG], in any letter case, as `ollama list` shows it."""
    if not (parsed := NAME.fullmatch(name)):
        raise VocabularyUnavailable(f"{excerpt(name)} is not the name of a model of Ollama's")
    given, store = parsed[1].split("/"), _store()
    path = _manifest_path(store, *DEFAULT_PLACE[: 3 - len(given)], *given, parsed[2] or "latest")
    remedy = f"run `ollama pull {name}`, or set OLLAMA_MODELS to the store that has it"
    if path is None:
        raise VocabularyUnavailable(f"Ollama's store, {store}, has no model {name}", remedy=remedy)
    with errors_naming(path):
        if (manifest := _runnable(peek_at_object(path), store)) is None:
            raise VocabularyUnavailable("none of the variants that it lists has been pulled", remedy=remedy)
        blobs = _blobs_of(manifest, store)
        if f"{LAYER}model" not in blobs:
            raise InvalidVocabulary("this model has no GGUF file; it runs in the cloud, or is stored as tensors")
        context = peek_at_object(blobs[f"{LAYER}params"]).get("num_ctx") if f"{LAYER}params" in blobs else None
    return StoredModel(blobs[f"{LAYER}model"], context if type(context) is int and context > 0 else None)


def _store() -> Path:
    if configured := os.environ.get("OLLAMA_MODELS"):
        return Path(configured).expanduser().absolute()
    own = Path.home() / ".ollama" / "models"
    return SERVICES_STORE if not any(own.glob("manifests*")) and os.access(SERVICES_STORE, os.R_OK) else own


def _manifest_path(store: Path, host: str, *rest: str) -> Path | None:
    """Ollama has written to manifests-v2 since version 0.40, and still reads what it wrote to manifests before."""
    is_public = host.lower() in PUBLIC_HOSTS
    roots = [("manifests-v2", PUBLIC_HOSTS[1] if is_public else host.replace(":", "%3A"))]
    roots += [("manifests", each) for each in (host, *PUBLIC_HOSTS * is_public)]
    for folder, spelled in roots:
        path = store / folder
        for part in (spelled, *rest):
            path = _in_any_case(path, part)
        if os.path.isfile(path):  # noqa: PTH113 (this one is false where there is no permission)
            return path
    return None


def _runnable(manifest: Json, store: Path) -> Json | None:
    """A list names the manifests of all its runners, although only some of them may have been pulled."""
    if manifest.get("mediaType") != MANIFEST_LIST:
        return manifest
    is_apple_silicon = (sys.platform, os.uname().machine) == ("darwin", "arm64")
    for runner in RUNNERS_ON_APPLE_SILICON if is_apple_silicon else RUNNERS:
        for entry in get(manifest, "manifests", list, []):
            if get(entry, "runner", str, "").lower() == runner and (child := _if_pulled(entry, store)):
                return child
    return None


def _if_pulled(entry: Json, store: Path) -> Json | None:
    """An entry of a list is a manifest, or the digest of one."""
    blob = None if entry.get("layers") else _blob(store, get(entry, "digest", str))
    manifest = peek_at_object(blob) if blob and blob.exists() else entry
    blobs = _blobs_of(manifest, store).values()
    return manifest if blobs and all(map(Path.exists, blobs)) else None


def _blobs_of(manifest: Json, store: Path) -> dict[str, Path]:
    """The first of each type."""
    layers = reversed(get(manifest, "layers", list, []))
    return {get(layer, "mediaType", str): _blob(store, get(layer, "digest", str)) for layer in layers}


def _in_any_case(folder: Path, name: str) -> Path:
    return min((each for each in folder.glob("*") if each.name.lower() == name.lower()), default=folder / name)


def _blob(store: Path, digest: str) -> Path:
    if not re.fullmatch("sha256[:-][0-9a-f]{64}", digest):
        raise InvalidVocabulary(f"a layer's digest, {excerpt(digest)}, is not a SHA-256")
    return store / "blobs" / digest.replace(":", "-")
