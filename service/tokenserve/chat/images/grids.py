"""From an image's size to a grid of patches or tiles, as (columns, rows).

The order of the arithmetic is that of the models' own processors, since another order rounds differently.
"""

from array import array
from functools import lru_cache
from math import ceil, floor, sqrt

Grid = tuple[int, int]

LONGEST_ASPECT = 200
LONGEST_SPLIT_SIDE = 4096


class TooNarrow(Exception):
    """The model's processor refuses an image of this shape."""


def within_area(width: int, height: int, *, patch: int, least: int, most: int, frames: int = 1) -> Grid:
    """The nearest whole patches, scaled if their area in all frames is out of bounds.

    >>> within_area(1280, 720, patch=28, least=3136, most=12845056)
    (46, 26)
    """
    if max(width, height) / min(width, height) > LONGEST_ASPECT:
        raise TooNarrow(f"one side may be at most {LONGEST_ASPECT} times the other")
    columns, rows = round(width / patch), round(height / patch)
    area = frames * columns * rows * patch * patch
    if area > most:
        scale = sqrt(frames * width * height / most)
        return max(1, floor(width / scale / patch)), max(1, floor(height / scale / patch))
    if area < least:
        scale = sqrt(least / (frames * width * height))
        return ceil(width * scale / patch), ceil(height * scale / patch)
    return columns, rows


def enlarged_within_area(width: int, height: int, *, patch: int, least: int, most: int, frames: int) -> Grid:
    """As `within_area`, after the shorter side has been raised to one patch."""
    if (shorter := min(width, height)) < patch:
        scale = patch / shorter
        width, height = max(1, int(width * scale)), max(1, int(height * scale))
    return within_area(width, height, patch=patch, least=least, most=most, frames=frames)


def filling_count(width: int, height: int, *, patch: int, count: int) -> Grid:
    """The largest grid of the image's shape that has at most `count` patches."""
    scale = sqrt(count * patch * patch / (width * height))
    columns, rows = floor(scale * width / patch), floor(scale * height / patch)
    if rows == 0:
        return min(floor(width / height), count), 1
    if columns == 0:
        return 1, min(floor(height / width), count)
    return columns, rows


def within_edge(width: int, height: int, *, patch: int, edge: int, rounds: bool) -> Grid:
    """The patches that cover the image once it fits in a square. Mistral's library rounds, and transformers floors."""
    if (ratio := max(width, height) / edge) > 1:
        width, height = (max(1, round(side / ratio)) if rounds else floor(side / ratio) for side in (width, height))
    if not width or not height:
        raise TooNarrow("its shorter side would be scaled to nothing")
    return ceil(width / patch), ceil(height / patch)


def best_canvas(width: int, height: int, *, tile: int, most: int, largest: bool) -> Grid:
    """The tiles that enlarge the image least (or most, with `largest`), or else those that shrink it least."""
    grids = _grids(1, most)
    # The processor divides in 32-bit floats, in which near scales tie.
    across, down = array("f", (width, height))
    scales = array("f", (min(columns * tile / across, rows * tile / down) for columns, rows in grids))
    enlarging = [scale for scale in scales if scale >= 1]
    return grids[scales.index(min(enlarging) if enlarging and not largest else max(scales))]


def nearest_shape(width: int, height: int, *, tile_area: int, least: int, most: int) -> Grid:
    """The tiles whose shape is nearest the image's. Of equals, the most that the image would half fill."""
    best, nearest = (1, 1), float("inf")
    for columns, rows in _grids(least, most):
        distance = abs(width / height - columns / rows)
        if distance < nearest or (distance == nearest and 2 * width * height > tile_area * columns * rows):
            best, nearest = (columns, rows), distance
    return best


def split_at_edge(width: int, height: int, *, tile: int, edge: int) -> Grid:
    """The tiles that cover the image once its longer side is `edge`."""
    width, height = _with_longer_side(width, height, edge, even=True)
    if max(width, height) > LONGEST_SPLIT_SIDE:
        width, height = _with_longer_side(width, height, LONGEST_SPLIT_SIDE, even=False)
    return ceil(width / tile), ceil(height / tile)


def _with_longer_side(width: int, height: int, longer: int, *, even: bool) -> tuple[int, int]:
    aspect = width / height
    shorter = int(longer / aspect if width >= height else longer * aspect)
    shorter = max(1, shorter + shorter % 2 if even else shorter)
    return (longer, shorter) if width >= height else (shorter, longer)


@lru_cache(maxsize=16)
def _grids(least: int, most: int) -> list[Grid]:
    """Every grid of so many tiles, by their number and then by columns."""
    counts = range(least, most + 1)
    return [(columns, count // columns) for count in counts for columns in range(1, count + 1) if count % columns == 0]
