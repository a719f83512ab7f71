"""Which rule turns a model's images into ids. As in vLLM, the architecture in config.json decides."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tokenserve.chat.images import rules
from tokenserve.chat.images.settings import Section, image_kwargs, refuse
from tokenserve.chat.images.spans import ImageFamily, ImageSpan
from tokenserve.formats.image_settings import CONFIG_FILE, MISTRALS_OWN, PROCESSOR_FILE, ImageSettings
from tokenserve.formats.model_files import ModelFiles

__all__ = ["ImageFamily", "ImageSpan", "family_for"]


class Family(NamedTuple):
    rule: Callable[[rules.ModelSettings], ImageFamily]
    processors: tuple[str, ...]  # The classes of image processor that it is true of. Empty if it uses none.
    kwargs: tuple[str, ...] = ()  # The mm_processor_kwargs that it follows.


QWEN = Family(rules.qwen, ("Qwen2VLImageProcessor",), ("min_pixels", "max_pixels", "size", "images_kwargs"))
GLM = Family(rules.glm, ("Glm4vImageProcessor", "Glm46VImageProcessor"), ("size",))
INTERNVL = Family(rules.internvl, ("GotOcr2ImageProcessor",), ("min_patches", "max_patches", "crop_to_patches"))
MISTRAL3 = Family(rules.mistral3, ("PixtralImageProcessor",), ("size",))
PIXTRAL_AS_LLAVA = MISTRAL3._replace(rule=rules.pixtral_as_llava)
LLAVA = Family(rules.llava, ("CLIPImageProcessor", "SiglipImageProcessor", "LlavaImageProcessor"))
IDEFICS3 = Family(
    rules.idefics3,
    ("Idefics3ImageProcessor", "SmolVLMImageProcessor"),
    ("size", "max_image_size", "do_image_splitting"),
)

FAMILIES = {
    "Qwen2VLForConditionalGeneration": QWEN,
    "Qwen2_5_VLForConditionalGeneration": QWEN,
    "Qwen3VLForConditionalGeneration": QWEN,
    "Qwen3VLMoeForConditionalGeneration": QWEN,
    "Qwen3_5ForConditionalGeneration": QWEN,
    "Qwen3_5MoeForConditionalGeneration": QWEN,
    "Glm4vForConditionalGeneration": GLM,
    "Glm4vMoeForConditionalGeneration": GLM,
    "GlmOcrForConditionalGeneration": GLM,
    "Gemma3ForConditionalGeneration": Family(rules.gemma3, ("Gemma3ImageProcessor",), ("do_pan_and_scan",)),
    "Gemma4ForConditionalGeneration": Family(rules.gemma4, ("Gemma4ImageProcessor",), ("max_soft_tokens",)),
    "Mistral3ForConditionalGeneration": MISTRAL3,
    MISTRALS_OWN: Family(rules.mistrals_own, ()),
    "Llama4ForConditionalGeneration": Family(rules.llama4, ("Llama4ImageProcessor",), ("max_patches",)),
    "InternVLForConditionalGeneration": INTERNVL,
    "InternS1ForConditionalGeneration": INTERNVL,
    "InternVLChatModel": Family(rules.original_internvl, (), ("max_dynamic_patch", "dynamic_image_size")),
    "Idefics3ForConditionalGeneration": IDEFICS3,
    "SmolVLMForConditionalGeneration": IDEFICS3._replace(rule=rules.smolvlm),
    "LlavaForConditionalGeneration": LLAVA,
}


def family_for(
    files: ModelFiles,
    mm_processor_kwargs: Mapping[str, Any],
    encode: Callable[[str], Sequence[int]],
    decode: Callable[[Sequence[int]], str] | None = None,
) -> ImageFamily:
    """Raises UnsupportedContent if the model takes no images, or if we do not know its rule or one of its settings.

    `encode` must recognize special tokens and add none, and `decode` must keep them.
    """
    found = files.images
    family = _family_of(found)
    kwargs = image_kwargs(mm_processor_kwargs, family.kwargs)
    has_settings = isinstance(found.image_processor, Mapping)
    image = Section(found.image_processor if has_settings else {}, found.image_processor_file, kwargs)
    if family.processors:
        if not has_settings:
            refuse(f"its image settings are missing from {image.place}", "put the model's own file in its folder")
        # Each class has had several implementations, which give the same sizes.
        name = str(image.get("image_processor_type", family.processors[0]))
        if name.removesuffix("Fast").removesuffix("Pil") not in family.processors:
            image.refuse("image_processor_type", " or ".join(family.processors))
        image.one_of("do_resize", (True,), True)
    config, processor = Section(found.config, CONFIG_FILE), Section(found.processor, PROCESSOR_FILE)
    return family.rule(
        rules.ModelSettings(files, config, _named_tokens(files), processor, image, kwargs, encode, decode)
    )


def _family_of(found: ImageSettings) -> Family:
    if found.refusal:
        refuse(*found.refusal)
    if not found.architecture:
        refuse(f"it has no {CONFIG_FILE} that names an architecture", "if it takes images, load its whole folder")
    if (family := FAMILIES.get(found.architecture)) is None:
        known = "tokenserve does not know its rule" if found.has_vision else "its config describes no vision encoder"
        refuse(f"its architecture is {found.architecture:.80}, and {known}")
    if not found.has_vision:
        refuse(f"the {CONFIG_FILE} of this {found.architecture} has no vision_config")
    is_pixtral = family is LLAVA and found.config["vision_config"].get("model_type") == "pixtral"
    return PIXTRAL_AS_LLAVA if is_pixtral else family


def _named_tokens(files: ModelFiles) -> Section:
    tokens = dict(files.config)
    for key in ("model_specific_special_tokens", "extra_special_tokens"):
        if isinstance(extra := files.config.get(key), Mapping):
            tokens = {**extra, **tokens}
    return Section(tokens, "tokenizer_config.json")
