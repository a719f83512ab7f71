"""The sampling options that a model's files give to a request that leaves them out, as vLLM reads them."""

from pathlib import Path

from tokenserve.errors import VocabularyError
from tokenserve.formats import disk
from tokenserve.formats.fields import Json
from tokenserve.formats.file_set import FileSet, peek_at_object
from tokenserve.formats.model_files import SamplingDefaults

GENERATION_FILE = "generation_config.json"
NUMBER = (int, float)
OPTION_TYPES = {
    "temperature": NUMBER,
    "top_p": NUMBER,
    "min_p": NUMBER,
    "presence_penalty": NUMBER,
    "frequency_penalty": NUMBER,
    "repetition_penalty": NUMBER,
    "top_k": (int,),
    "max_new_tokens": (int,),
    "skip_special_tokens": (bool,),
}
# Without that file transformers looks in config.json, from which it has dropped the other options by then.
KEPT_IN_CONFIG = ("min_p", "max_new_tokens")


def read_sampling_defaults(folder: Path, files: FileSet) -> SamplingDefaults:
    """None if the file is damaged. That is no reason to refuse the model, since it changes no ids."""
    try:
        given = files.read_object(path) if disk.exists(path := folder / GENERATION_FILE) else _in_config(folder)
    except VocabularyError:
        return None
    defaults = tuple((name, given[name]) for name in OPTION_TYPES if given.get(name) is not None)
    return defaults if all(type(value) in OPTION_TYPES[name] for name, value in defaults) else None


def _in_config(folder: Path) -> Json:
    config = peek_at_object(path) if disk.exists(path := folder / "config.json") else {}
    sections = [each for each in (config.get("text_config"), config) if isinstance(each, dict)]
    return {name: each[name] for each in sections for name in KEPT_IN_CONFIG if each.get(name) is not None}
