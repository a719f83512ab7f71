"""Folders of models that take images, with each family's published settings over one tiny vocabulary."""

import json
from functools import cache

import tokenizers
from tokenizers.pre_tokenizers import ByteLevel

SPECIAL = (
    "<|image_pad|> <|image|> <image> [IMG] [IMG_BREAK] [IMG_END] <start_of_image> <image_soft_token> <end_of_image> "
    "<|image_start|> <|image_end|> <|patch|> <|tile_x_separator|> <|tile_y_separator|> <img> </img> <IMG_CONTEXT> "
    "<fake_token_around_image> <global-img> "
) + " ".join(f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7))
MERGES = [("Ċ", "Ċ"), ("ĊĊ", "ĊĊ"), ("ĊĊ", "Ċ"), (">", "Ċ")]
TEMPLATE = (
    "{% for message in messages %}{% for part in message.content %}"
    "{{ '<|image_pad|>' if part.type == 'image' else part.text }}{% endfor %}{% endfor %}"
)


def _model(architecture, image=None, vision=None, processor=None, tokens=None, **config):
    return {
        "config.json": {"architectures": [architecture], "vision_config": vision or {}, **config},
        "preprocessor_config.json": image,
        "processor_config.json": processor,
        "tokenizer_config.json": tokens,
    }


INTERNVL_TOKENS = {"start_image_token": "<img>", "end_image_token": "</img>", "context_image_token": "<IMG_CONTEXT>"}
MODELS = {
    "qwen2.5-vl": _model("Qwen2_5_VLForConditionalGeneration", {"min_pixels": 3136, "max_pixels": 12845056}),
    "qwen3-vl": _model(
        "Qwen3VLMoeForConditionalGeneration",
        {
            "image_processor_type": "Qwen2VLImageProcessorFast",
            "patch_size": 16,
            "size": {"shortest_edge": 65536, "longest_edge": 16777216},
            "max_pixels": None,
        },
    ),
    "glm4v": _model(
        "Glm4vMoeForConditionalGeneration",
        {"image_processor_type": "Glm46VImageProcessor", "size": {"shortest_edge": 12544, "longest_edge": 9633792}},
    ),
    "gemma3": _model(
        "Gemma3ForConditionalGeneration",
        {"do_pan_and_scan": None, "do_resize": True},
        tokens={"boi_token": "<start_of_image>", "image_token": "<image_soft_token>", "eoi_token": "<end_of_image>"},
    ),
    "gemma4": _model(
        "Gemma4ForConditionalGeneration",
        vision={"default_output_length": 280},
        processor={"image_processor": {"image_processor_type": "Gemma4ImageProcessor"}},
        tokens={"extra_special_tokens": {"image_token": "<|image|>"}},
    ),
    "mistral3": _model(
        "Mistral3ForConditionalGeneration", {"size": {"longest_edge": 1540}, "crop_size": None}, {"patch_size": 14}
    ),
    "llama4": _model("Llama4ForConditionalGeneration", {"max_patches": 16}, {"image_size": 336}),
    "internvl": _model(
        "InternVLForConditionalGeneration",
        {"crop_to_patches": False, "size": {"height": 448, "width": 448}},
        tokens=INTERNVL_TOKENS,
    ),
    "original-internvl": _model(
        "InternVLChatModel",
        vision={"image_size": 448, "patch_size": 14},
        downsample_ratio=0.5,
        dynamic_image_size=True,
        min_dynamic_patch=1,
        max_dynamic_patch=12,
        use_thumbnail=True,
    ),
    "smolvlm": _model(
        "SmolVLMForConditionalGeneration",
        {"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}},
        processor={"image_seq_len": 64},
    ),
    "llava": _model("LlavaForConditionalGeneration", {"do_resize": True}, {"image_size": 336, "patch_size": 14}),
}


@cache
def tokenizer(marker_is_special=True):
    pieces = [*sorted(ByteLevel.alphabet()), *map("".join, MERGES)]
    made = tokenizers.Tokenizer(tokenizers.models.BPE({piece: id for id, piece in enumerate(pieces)}, MERGES))
    made.pre_tokenizer, made.decoder = (
        ByteLevel(add_prefix_space=False, use_regex=False),
        tokenizers.decoders.ByteLevel(),
    )
    made.add_special_tokens([token for token in SPECIAL.split() if marker_is_special or token != "<image>"])
    return made


def vision_folder(folder, name, changes=None):
    """`changes` has, for a file's name, settings that go over its own."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer(name != "original-internvl").save(str(folder / "tokenizer.json"))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    for file, settings in MODELS[name].items():
        if settings := (settings or {}) | (changes or {}).get(file, {}):
            (folder / file).write_text(json.dumps(settings))
    return folder
