"""Each family's rule, made from a model's settings. The defaults are those of transformers' classes."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from tokenserve.base.frozen import frozen
from tokenserve.chat.images import grids
from tokenserve.chat.images.grids import Grid
from tokenserve.chat.images.settings import Section, refuse
from tokenserve.chat.images.spans import ImageFamily, MarkedByText, MergingNewlines, Runs
from tokenserve.formats.model_files import ModelFiles

LARGEST_AREA = 1 << 40
LARGEST_ID = (1 << 31) - 1
MOST_TILES = 256
GEMMA4_COUNTS = (70, 140, 280, 560, 1120)


@frozen
class ModelSettings:
    files: ModelFiles
    config: Section
    tokenizer: Section
    processor: Section
    image: Section  # The image processor's settings, under the operator's.
    kwargs: Section
    encode: Callable[[str], Sequence[int]]
    decode: Callable[[Sequence[int]], str] | None

    @property
    def vision(self) -> Section:
        return self.config.section("vision_config")

    def id_of(self, token: str) -> int:
        added = [each.id for each in self.files.pipeline.added_tokens if each.content == token]
        if len(ids := added[:1] or self.encode(token)) != 1:
            refuse(f"its vocabulary has no token {token!r}")
        return ids[0]

    def configured_id(self, key: str, default: int) -> int:
        return self.config.whole(key, default, least=0, most=LARGEST_ID)

    def spelt(self, text_of: Callable[[int, int], str], embedded: int, count: int) -> Callable[[int, int], Runs]:
        """The layout of a span that is tokenized as text. The text has one embedded token for each `count` of them."""

        @lru_cache(maxsize=64)
        def layout(columns: int, rows: int) -> Runs:
            return [(id, count if id == embedded else 1) for id in self.encode(text_of(columns, rows))]

        return layout


def qwen(model: ModelSettings) -> ImageFamily:
    def bound(pixels: str, edge: str, default: int) -> int:
        if pixels in model.kwargs or (pixels in model.image and "size" not in model.kwargs):
            return model.image.whole(pixels, most=LARGEST_AREA)
        return model.image.section("size", {edge: default}).whole(edge, most=LARGEST_AREA)

    least, most = bound("min_pixels", "shortest_edge", 3136), bound("max_pixels", "longest_edge", 1_003_520)
    grid = partial(grids.within_area, patch=_merged_patch(model), least=least, most=most)
    marker = model.id_of(model.tokenizer.text("image_token", "<|image_pad|>"))
    return _only_markers("<|vision_start|><|image_pad|><|vision_end|>", marker, grid)


def glm(model: ModelSettings) -> ImageFamily:
    size = model.image.section("size", {"shortest_edge": 12_544, "longest_edge": 11_760_000})
    least, most = (size.whole(edge, most=LARGEST_AREA) for edge in ("shortest_edge", "longest_edge"))
    frames = model.image.whole("temporal_patch_size", 2)
    grid = partial(grids.enlarged_within_area, patch=_merged_patch(model), least=least, most=most, frames=frames)
    marker = model.id_of(model.tokenizer.text("image_token", "<|image|>"))
    return _only_markers("<|begin_of_image|><|image|><|end_of_image|>", marker, grid)


def _merged_patch(model: ModelSettings) -> int:
    return model.image.whole("patch_size", 14) * model.image.whole("merge_size", 2)


def _only_markers(marker_text: str, marker: int, grid: Callable[[int, int], Grid]) -> ImageFamily:
    return ImageFamily(marker_text, marker, grid, lambda columns, rows: [(marker, columns * rows)])


def _one_tile(width: int, height: int) -> Grid:
    return 1, 1


def gemma3(model: ModelSettings) -> ImageFamily:
    model.image.one_of("do_pan_and_scan", (False,), False)
    start, soft, end = (model.id_of(model.tokenizer.text(key)) for key in ("boi_token", "image_token", "eoi_token"))
    newlines = tuple(model.id_of("\n" * count) for count in (1, 2, 3, 4))
    count = model.processor.whole("image_seq_length", 256)
    runs = [(newlines[1], 1), (start, 1), (soft, count), (end, 1), (newlines[1], 1)]
    return MergingNewlines("<start_of_image>", start, _one_tile, lambda *_: runs, soft, newlines=newlines)


def gemma4(model: ModelSettings) -> ImageFamily:
    if "max_soft_tokens" in model.kwargs:
        count = model.kwargs.one_of("max_soft_tokens", GEMMA4_COUNTS)
    else:
        count = model.vision.whole("default_output_length")
    patch = model.vision.whole("patch_size", 16) * model.vision.whole("pooling_kernel_size", 3)
    marker = model.id_of(model.tokenizer.text("image_token"))
    start, end = model.configured_id("boi_token_id", 255_999), model.configured_id("eoi_token_id", 258_882)
    grid = partial(grids.filling_count, patch=patch, count=count)
    return ImageFamily("<|image|>", marker, grid, lambda c, r: [(start, 1), (marker, c * r), (end, 1)], marker)


def mistral3(model: ModelSettings) -> ImageFamily:
    return _converted_pixtral(model, "", default_marker=10, default_merge=2)


def pixtral_as_llava(model: ModelSettings) -> ImageFamily:
    return _converted_pixtral(model, "<image>", default_marker=32_000, default_merge=1)


def _converted_pixtral(model: ModelSettings, marker_text: str, default_marker: int, default_merge: int) -> ImageFamily:
    model.vision.one_of("model_type", ("pixtral",), "pixtral")
    patch = model.vision.whole("patch_size", 16) * model.config.whole("spatial_merge_size", default_merge)
    edge = model.image.section("size", {"longest_edge": 1024}).whole("longest_edge")
    grid = partial(grids.within_edge, patch=patch, edge=edge, rounds=False)
    return _in_rows(model, marker_text, _image_token_index(model, default_marker), grid)


def _image_token_index(model: ModelSettings, default: int) -> int:
    """transformers takes image_token_id as another name for it."""
    return model.configured_id("image_token_id", model.configured_id("image_token_index", default))


def mistrals_own(model: ModelSettings) -> ImageFamily:
    patch = model.image.whole("image_patch_size") * model.image.whole("spatial_merge_size", 1)
    grid = partial(grids.within_edge, patch=patch, edge=model.image.whole("max_image_size"), rounds=True)
    return _in_rows(model, "", model.id_of("[IMG]"), grid)


def _in_rows(model: ModelSettings, marker_text: str, marker: int, grid: Callable[[int, int], Grid]) -> ImageFamily:
    row_end = model.id_of(model.processor.text("image_break_token", "[IMG_BREAK]"))
    end = model.id_of(model.processor.text("image_end_token", "[IMG_END]"))

    def layout(columns: int, rows: int) -> Runs:
        return [(marker, columns), (row_end, 1)] * (rows - 1) + [(marker, columns), (end, 1)]

    return ImageFamily(marker_text, marker, grid, layout, marker)


def llama4(model: ModelSettings) -> ImageFamily:
    def text_of(columns: int, rows: int) -> str:
        row = "<|tile_x_separator|>".join(["<|patch|>"] * columns) + "<|tile_y_separator|>"
        return f"<|image_start|>{row * rows if columns * rows > 1 else ''}<|image|><|patch|><|image_end|>"

    tile, shuffle = model.vision.whole("image_size", 448), model.vision.fraction("pixel_shuffle_ratio", 0.5)
    count = (tile // model.vision.whole("patch_size", 14)) ** 2 // round(1 / shuffle**2)
    most, largest = (
        model.image.whole("max_patches", 16, most=MOST_TILES),
        model.image.flag("resize_to_max_canvas", False),
    )
    grid = partial(grids.best_canvas, tile=tile, most=most, largest=largest)
    marker = model.id_of(model.processor.text("image_token", "<|image|>"))
    patch = model.id_of(model.processor.one_of("patch_token", ("<|patch|>",), "<|patch|>"))
    return ImageFamily("<|image|>", marker, grid, model.spelt(text_of, patch, count), patch)


def internvl(model: ModelSettings) -> ImageFamily:
    size = model.image.section("size", {"height": 384, "width": 384})
    most = model.image.whole("max_patches", 12, most=MOST_TILES)
    least = model.image.whole("min_patches", 1, most=most)
    grid = partial(grids.nearest_shape, tile_area=size.whole("height") * size.whole("width"), least=least, most=most)
    keys = ("start_image_token", "context_image_token", "end_image_token")
    start, marker, end = (model.id_of(model.tokenizer.text(key)) for key in keys)
    layout = _with_thumbnail(start, marker, end, model.processor.whole("image_seq_length", 256), True)
    # The processor's own default for crop_to_patches hides what the files say.
    is_tiled = model.kwargs.flag("crop_to_patches", True)
    return ImageFamily("<IMG_CONTEXT>", marker, grid if is_tiled else _one_tile, layout, marker)


def original_internvl(model: ModelSettings) -> ImageFamily:
    if model.decode is None:
        refuse("its marker can be found only by decoding the prompt")
    config = Section(model.config.values, model.config.place, model.kwargs)
    tile = model.vision.whole("image_size")
    count = int((tile // model.vision.whole("patch_size")) ** 2 * config.fraction("downsample_ratio") ** 2)
    # With a higher minimum, the order of a set in vLLM would settle ties.
    least = config.one_of("min_dynamic_patch", (1,))
    most = config.whole("max_dynamic_patch", most=MOST_TILES) if config.flag("dynamic_image_size") else 1
    grid = partial(grids.nearest_shape, tile_area=tile * tile, least=least, most=most)
    start, context, end = map(model.id_of, ("<img>", "<IMG_CONTEXT>", "</img>"))
    layout = _with_thumbnail(start, context, end, count, config.flag("use_thumbnail"))
    return MarkedByText(
        "<image>", context, grid, layout, context, encode=model.encode, decode=model.decode, ends=("<img>", "</img>")
    )


def _with_thumbnail(start: int, embedded: int, end: int, count: int, has_thumbnail: bool) -> Callable[[int, int], Runs]:
    def layout(columns: int, rows: int) -> Runs:
        tiles = columns * rows + (has_thumbnail and columns * rows > 1)
        return [(start, 1), (embedded, tiles * count), (end, 1)]

    return layout


def idefics3(model: ModelSettings) -> ImageFamily:
    return _split_with_labels(model, "<image>", "<fake_token_around_image>", "<global-img>")


def smolvlm(model: ModelSettings) -> ImageFamily:
    named = model.tokenizer.text
    around, whole = named("fake_image_token", "<fake_token_around_image>"), named("global_image_token", "<global-img>")
    return _split_with_labels(model, named("image_token", "<image>"), around, whole)


def _split_with_labels(model: ModelSettings, image: str, around: str, whole: str) -> ImageFamily:
    def text_of(columns: int, rows: int) -> str:
        lines = (
            "".join(f"{around}<row_{row + 1}_col_{column + 1}>{image}" for column in range(columns)) + "\n"
            for row in range(rows)
        )
        tiles = "".join(lines) + "\n" if columns * rows > 1 else ""
        return f"{tiles}{around}{whole}{image}{around}"

    edge = model.image.section("size", {"longest_edge": 1456}).whole("longest_edge")
    # The least tile keeps a grid within 64 by 64.
    tile = model.image.section("max_image_size", {"longest_edge": 364}).whole("longest_edge", least=64)
    is_split = model.image.flag("do_image_splitting", True)
    grid = partial(grids.split_at_edge, tile=tile, edge=edge) if is_split else _one_tile
    marker = model.id_of(image)
    layout = model.spelt(text_of, marker, model.processor.whole("image_seq_len", 169))
    return ImageFamily("<image>", marker, grid, layout, marker)


def llava(model: ModelSettings) -> ImageFamily:
    encoder = model.vision.one_of("model_type", ("clip_vision_model", "siglip_vision_model"), "clip_vision_model")
    is_clip = encoder == "clip_vision_model"
    side = model.vision.whole("image_size", 224) // model.vision.whole("patch_size", 32 if is_clip else 16)
    # CLIP adds a class token, and the default strategy drops the first token.
    drops_first = model.config.one_of("vision_feature_select_strategy", ("default", "full"), "default") == "default"
    count = side * side + is_clip - drops_first
    return _only_markers("<image>", _image_token_index(model, 32_000), lambda *_: (count, 1))
