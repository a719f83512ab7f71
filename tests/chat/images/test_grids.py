"""The grids of seeded sizes, against the functions of transformers and mistral-common that need no torch."""

import random
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import pytest
from tokenserve.chat.images import grids


def processor(model):
    return import_module(f"transformers.models.{model}.image_processing_pil_{model}")


def in_patches(size, patch):
    return size[1] // patch, size[0] // patch


def mistrals(width, height):
    from mistral_common.tokens.tokenizers.image import ImageConfig, ImageEncoder

    return ImageEncoder(ImageConfig(14, 1540, 2), None)._image_to_num_tokens(SimpleNamespace(size=(width, height)))


def idefics(width, height):
    module = processor("idefics3")
    size = module._resize_output_size_rescale_to_max_len(height, width, max_len=5000)
    height, width = module._resize_output_size_scale_below_upper_bound(*size, max_len=module.MAX_IMAGE_SIZE)
    return -(-width // 364), -(-height // 364)


RULES = {
    "qwen": (
        partial(grids.within_area, patch=28, least=3136, most=1003520),
        lambda w, h: in_patches(processor("qwen2_vl").smart_resize(h, w, 28, 3136, 1003520), 28),
    ),
    "glm": (
        partial(grids.enlarged_within_area, patch=28, least=12544, most=9633792, frames=2),
        lambda w, h: in_patches(processor("glm4v").smart_resize(2, h, w, 2, 28, 12544, 9633792), 28),
    ),
    "gemma4": (
        partial(grids.filling_count, patch=48, count=280),
        lambda w, h: in_patches(processor("gemma4").get_aspect_ratio_preserving_size(h, w, 16, 280 * 9, 3), 48),
    ),
    "internvl": (
        partial(grids.nearest_shape, tile_area=448 * 448, least=1, most=12),
        lambda w, h: processor("got_ocr2").get_optimal_tiled_canvas((h, w), (448, 448), 1, 12),
    ),
    "mistral": (partial(grids.within_edge, patch=28, edge=1540, rounds=True), mistrals),
    "idefics3": (partial(grids.split_at_edge, tile=364, edge=5000), idefics),
}


def outcome(rule, size, refusal):
    try:
        return rule(*size)
    except refusal:
        return None


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_grids_equal_the_processors(name):
    ours, theirs = RULES[name]
    dice = random.Random(name)
    for _ in range(5000):
        # Multiples of 14 make the halves and ties at which rounding matters.
        size = [dice.choice([int(2 ** dice.uniform(0, 13.5)), 14 * dice.randint(1, 150)]) for _ in range(2)]
        assert outcome(ours, size, grids.TooNarrow) == outcome(theirs, size, ValueError), size
