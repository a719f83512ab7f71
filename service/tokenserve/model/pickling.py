"""A model travels as a recipe: its source, its options, and fingerprints of what it was made from.

`restore` must go on reading every version of the recipe.
"""

import hashlib
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NoReturn

import orjson

from tokenserve.base.file_stamps import Stamp
from tokenserve.catalog.vocabularies import VocabularyInfo, VocabularySpec, read_vocabulary
from tokenserve.chat.formats.choice import format_name
from tokenserve.errors import TokenserveError, UnsupportedVocabulary, VocabularyChanged, VocabularyError
from tokenserve.formats.model_files import ModelFiles, with_config_names
from tokenserve.model.loading import LoadedVocabulary
from tokenserve.model.model import Model

VERSION = 2
KEPT_MODELS = 4
POOL_MODULES = ("multiprocessing", "multiprocess")  # datasets uses the second.

Prices = Mapping[str, Mapping[str, Any]]  # The [prices] of the config that a model was loaded with, as JSON.
ModelFactory = Callable[[LoadedVocabulary, str, Prices], Model]

# A process pool unpickles its function, and so the model, for every task. Loading takes far longer than most tasks.
_restored: OrderedDict[bytes, tuple[Model, list[Stamp | None]]] = OrderedDict()
_restoring = threading.Lock()


def recipe_for(model: Model, prices: Prices) -> bytes:
    """The same model always gives the same bytes, which caches that hash a pickled function rely on."""
    info = model.loaded.info
    recipe = {"version": VERSION, "name": model.name, "spec": asdict(info.spec), "offline": info.offline}
    if info.files.images.has_vision:
        recipe["images"] = info.files.images.fingerprint
    if prices:
        recipe["prices"] = prices
    return orjson.dumps(recipe | {"fingerprints": _fingerprints(info)}, default=str)


class _Unusable(Model):
    """Stands for a model that could not be loaded again, and raises the reason whenever it is used."""

    def __init__(self, error: TokenserveError) -> None:
        self._error = error

    def __getattr__(self, name: str) -> NoReturn:
        raise self._error


def restore(recipe: bytes, make: ModelFactory) -> Model:
    try:
        return _kept_or_loaded(recipe, make)
    except TokenserveError as error:
        # A pool's worker that fails while it unpickles a task just dies, and the pool waits for that task for ever.
        if any(module.parent_process() for module in map(sys.modules.get, POOL_MODULES) if module):
            return _Unusable(error)
        raise


def _kept_or_loaded(recipe: bytes, make: ModelFactory) -> Model:
    with _restoring:
        model, stamps = _restored.pop(recipe, (None, None))
    if model is None or stamps != model.loaded.info.files.stamps():
        model = _load(orjson.loads(recipe), make)
        stamps = model.loaded.info.files.stamps()
    with _restoring:
        _restored[recipe] = (model, stamps or [])
        while len(_restored) > KEPT_MODELS:
            _restored.popitem(last=False)
    return model


def _load(recipe: dict[str, Any], make: ModelFactory) -> Model:
    if recipe["version"] > VERSION:
        raise VocabularyError("this model was pickled by a later release of tokenserve", remedy="upgrade tokenserve")
    fields = recipe["spec"]
    template = fields["chat_template"] and Path(fields["chat_template"])
    spec = VocabularySpec(**fields | {"aliases": tuple(fields["aliases"]), "chat_template": template})
    try:
        info = read_vocabulary(spec, recipe["offline"])
    except UnsupportedVocabulary:
        if recipe["version"] > 1:
            raise
        # The first version had no such option, and read every folder in this way.
        info = read_vocabulary(replace(spec, follow="transformers"), recipe["offline"])
    if _fingerprints(info) not in _accepted_fingerprints(recipe, info.files):
        raise VocabularyChanged(
            f"the files of {spec.source} have changed since the model was loaded, or are now read differently, so its "
            "ids could differ",
            remedy="put the old files back, or load the model again",
        )
    images = info.files.images
    # A recipe from before images has no such fingerprint. Text does not depend on these files, so it is still served.
    if recipe.get("images", images.fingerprint) != images.fingerprint:
        images = images.refused("its image settings have changed since it was loaded", "load the model again")
        info = replace(info, files=replace(info.files, images=images))
    return make(LoadedVocabulary(info), recipe["name"], recipe.get("prices", {}))


def _accepted_fingerprints(recipe: dict[str, Any], files: ModelFiles) -> list[list[str]]:
    of_ids, of_chats = recipe["fingerprints"]
    if recipe["version"] > 1:
        return [[of_ids, of_chats]]
    # The first version passed over chat_template.json if there was a chat_template.jinja, which now serves tools.
    if files.images.has_vision and (jinja := files.chat_templates.get("tool_use")):
        is_same = of_chats == _chat_fingerprint(replace(files, chat_templates={"default": jinja}))
        of_chats = _chat_fingerprint(files) if is_same else of_chats
    # The first version's lacks the names of the files that it covers, which are the first few that were read.
    covered = (files.paths[: last + 1] for last in range(len(files.paths)))
    return [[with_config_names(of_ids, paths, files.file), of_chats] for paths in covered]


def _fingerprints(info: VocabularyInfo) -> list[str]:
    return [info.files.fingerprint, _chat_fingerprint(info.files)]


def _chat_fingerprint(files: ModelFiles) -> str:
    is_only_a_template = format_name(files) in ("jinja", "kimi_k2")
    chat_format = orjson.dumps([sorted(files.chat_templates.items()), is_only_a_template])
    return hashlib.sha256(chat_format).hexdigest()
