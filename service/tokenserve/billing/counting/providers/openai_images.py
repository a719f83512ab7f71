"""What an image costs on OpenAI's models. openai_images.toml has each model's rule."""

import math
from fractions import Fraction

from tokenserve.billing.counting.conversation import Image, shrunk
from tokenserve.billing.counting.providers.tables import row_for
from tokenserve.errors import InvalidField

TILE, PATCH = 512, 32
LONGER_TILED_SIDE, SHORTER_TILED_SIDE = 2048, 768


def image_tokens(image: Image, model: str) -> int | None:
    """It gives None if the cost depends on a size that is unknown.

    >>> image_tokens(Image("", (2048, 4096)), "gpt-4o"), image_tokens(Image("", None, "low"), "gpt-4o")
    (1105, 85)
    """
    rule = row_for("openai_images", model)
    if rule["text_only"]:
        raise InvalidField(f"{model} takes no images", remedy="choose a model that does", param=image.param)
    if "per_tile" in rule and image.detail == "low":
        return int(rule["base"])
    if image.size is None:
        return None
    if "per_tile" in rule:
        return int(rule["base"] + rule["per_tile"] * _tiles(image.size))
    level = rule["levels"].get(image.detail, rule["levels"][rule["auto"]])
    fitted = shrunk(image.size, level.get("side", math.inf) / max(image.size))
    patches = _patches(fitted, level.get("patches"))
    if patches > (limit := level.get("refused_over", math.inf)):
        cause = f"the image has {patches:,} patches of {PATCH} px, and {model} refuses more than {limit:,}"
        raise InvalidField(cause, remedy='make it smaller, or set its detail to "high"', param=image.param)
    return math.ceil(patches * Fraction(rule["multiple"]))


def _tiles(size: tuple[int, int]) -> int:
    fitted = shrunk(size, LONGER_TILED_SIDE / max(size))
    width, height = shrunk(fitted, SHORTER_TILED_SIDE / min(fitted))
    return math.ceil(width / TILE) * math.ceil(height / TILE)


def _patches(size: tuple[int, int], most: int | None) -> int:
    """An image with too many patches is scaled to that area, and then until one side is a whole number of patches.

    >>> _patches((1024, 1024), 1536), _patches((1800, 2400), 1536)
    (1024, 1452)
    """
    across, down = size[0] / PATCH, size[1] / PATCH
    patches = math.ceil(across) * math.ceil(down)
    if most is None or patches <= most:
        return patches
    scale = math.sqrt(most / (across * down))
    scale = min(max(math.floor(round(side * scale, 6)), 1) / side for side in (across, down))
    return min(math.ceil(round(across * scale, 6)) * math.ceil(round(down * scale, 6)), most)
