"""What a model's files say of images. chat/images/families.py makes a rule of it when the first image comes."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from typing import Any

from tokenserve.base.frozen import frozen
from tokenserve.errors import VocabularyError
from tokenserve.formats.context_length import MISTRAL_FILE
from tokenserve.formats.fields import Json

CONFIG_FILE = "config.json"
PROCESSOR_FILES = PROCESSOR_FILE, PREPROCESSOR_FILE = "processor_config.json", "preprocessor_config.json"
# vLLM's name for every model with images that is in Mistral's own format.
MISTRALS_OWN = "PixtralForConditionalGeneration"

ReadObject = Callable[[str], Json]  # Gives a file of the model's folder by name, or {} if it is missing.


@frozen
class ImageSettings:
    """Nothing here has been checked, since a fault in it must not stop a model from serving text."""

    architecture: str = ""
    has_vision: bool = False
    config: Mapping[str, Any] = field(default_factory=dict)
    processor: Mapping[str, Any] = field(default_factory=dict)
    image_processor: Any = None  # In Mistral's own format, the vocabulary has these settings.
    image_processor_file: str = PREPROCESSOR_FILE
    refusal: tuple[str, str | None] | None = None  # Why the files cannot be used for images, and the remedy.

    @property
    def fingerprint(self) -> str:
        """Empty for a model that takes only text."""
        made_from = (self.architecture, self.config, self.processor, self.image_processor, self.refusal)
        return hashlib.sha256(ascii(made_from).encode()).hexdigest() if self.has_vision else ""

    def refused(self, cause: str, remedy: str | None = None) -> "ImageSettings":
        return replace(self, refusal=self.refusal or (cause, remedy))


def has_vision(config: Json) -> bool:
    return isinstance(config.get("vision_config"), dict)


def read_image_settings(read: ReadObject, may_lack_processor: bool) -> ImageSettings:
    settings = ImageSettings()
    try:
        config = read(CONFIG_FILE)
        names = config.get("architectures")
        settings = ImageSettings(str(names[0]) if isinstance(names, list) and names else "")
        if not has_vision(config):
            return settings
        settings = replace(settings, has_vision=True, config=config)
        if may_lack_processor:
            cause = f"{' and '.join(PROCESSOR_FILES)} have not been fetched into this machine's cache"
            return settings.refused(cause, "load the model once while the hub can be reached")
        settings = replace(settings, processor=read(PROCESSOR_FILE))
        if (nested := settings.processor.get("image_processor")) is not None:
            return replace(settings, image_processor=nested, image_processor_file=PROCESSOR_FILE)
        return replace(settings, image_processor=read(PREPROCESSOR_FILE) or None)
    except VocabularyError as error:
        return settings.refused(error.cause)


def with_mistrals_params(of_vocabulary: ImageSettings, params: Json) -> ImageSettings:
    """Models that take only text share vocabularies with those that take images, so params.json decides."""
    older = params.get("multimodal")
    if params.get("vision_encoder") or (isinstance(older, dict) and older.get("vision_encoder_args")):
        return replace(of_vocabulary, architecture=MISTRALS_OWN, has_vision=True)
    return ImageSettings().refused(f"its {MISTRAL_FILE} has no vision_encoder")
