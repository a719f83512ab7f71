"""Generates requests that have images, for each of vLLM's routes that takes a chat. A seed decides all of one."""

import base64
import io
from collections.abc import Callable, Sequence
from random import Random

from PIL import Image

from load.random_chats import Json

CHAT, MESSAGES, RESPONSES = "/v1/chat/completions/render", "/v1/messages/render", "/v1/responses/render"
IMAGE_ROUTES = (CHAT, MESSAGES, RESPONSES, "/tokenize")
MODES = {
    "PNG": ("RGB", "RGB", "RGBA", "L", "LA", "P", "1", "I;16"),
    "JPEG": ("RGB", "RGB", "L", "CMYK"),
    "WEBP": ("RGB", "RGBA"),
    "AVIF": ("RGB", "RGBA"),
    "GIF": ("P", "L"),
    "BMP": ("RGB", "RGBA", "P", "L", "1"),
    "TIFF": ("RGB", "RGBA", "P", "L", "CMYK"),
}
FRAMES = {"save_all": True}
# Other ways to save a format, each of which changes its header.
VARIANTS: dict[str, tuple[Json, ...]] = {
    "PNG": (FRAMES,),
    "JPEG": ({"progressive": True},),
    "WEBP": (FRAMES, {"lossless": True}),
    "GIF": (FRAMES, {"transparency": 0}),
    "TIFF": ({"big_tiff": True}, {"compression": "tiff_lzw"}),
}
ORIENTATION = 274
TEXTS = ("What is this?", "Compare them.", " ", "", "\n", "Look:\n\n", "\n\n\nand", "これは何ですか", "a\n\n\n\n")
# Each family's marker, which a user may type. To the other families it is ordinary text.
MARKERS = (
    "<|image_pad|>", "<|vision_start|><|image_pad|><|vision_end|>", "<|image|>", "<start_of_image>", "[IMG]",
    "<IMG_CONTEXT>", "<image>", "<|begin_of_image|><|image|><|end_of_image|>",
)  # fmt: skip
CALL_ID = "abcdefghi"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC"

Content = list[str | Json]  # Texts, and images with the keys media_type, data and perhaps uuid.


def markers_among(count: Callable[[str], int]) -> Sequence[str]:
    """The markers that are made of a model's own tokens, going by how many tokens it counts in each."""
    return [marker for marker in MARKERS if count(marker) == marker.count("<") + marker.count("[")] or MARKERS


def image_request_for(route: str, seed: int, markers: Sequence[str] = MARKERS) -> Json:
    draw = Random(f"{route} {seed}")
    request = _request(draw, route, _turns(draw, markers))
    if route == CHAT and draw.random() < 0.2:
        request["truncate_prompt_tokens"] = draw.choice([-1, round(2 ** draw.uniform(4, 12))])
        request["truncation_side"] = draw.choice([None, "left", "right"])
    return request


def one_pixel_request(route: str) -> Json:
    return _request(Random(0), route, [("user", [{"media_type": "image/png", "data": PIXEL}])])


def _request(draw: Random, route: str, turns: list[tuple[str, Content]]) -> Json:
    if route == MESSAGES:
        request: Json = {"messages": [_anthropic(*turn) for turn in turns], "max_tokens": 5}
    elif route == RESPONSES:
        request = {"input": [_item(*turn) for turn in turns]}
    else:
        request = {"messages": [_message(draw, *turn) for turn in turns], "add_special_tokens": draw.random() < 0.3}
    return request | {"mm_payload": "none"}


def _turns(draw: Random, markers: Sequence[str]) -> list[tuple[str, Content]]:
    def content(images: int) -> Content:
        parts: Content = [draw.choice(TEXTS) for _ in range(draw.randrange(not images, 3))]
        if draw.random() < 0.12:
            parts.append(f"see {draw.choice(markers)} here")
        parts += [_image(draw) for _ in range(images)]
        return draw.sample(parts, len(parts))

    turns = [("system", ["Be brief.", *content(draw.random() < 0.15)])] if draw.random() < 0.3 else []
    turns.append(("user", content(draw.choice([1, 1, 1, 2, 3]))))
    if (ending := draw.random()) < 0.25:
        turns += [("assistant", ["A cat.", *content(draw.random() < 0.2)]), ("user", content(draw.randrange(2)))]
    elif ending < 0.45:
        turns += [("call", []), ("tool", content(draw.randrange(2)))]
    elif ending < 0.5:
        turns.append(("user", content(draw.randrange(2))))
    return turns


def _image(draw: Random) -> Json:
    file_format = draw.choice(list(MODES))
    image = Image.new(draw.choice(MODES[file_format]), _size(draw, may_be_large=file_format in ("PNG", "JPEG")))
    options = dict(draw.choice(VARIANTS[file_format])) if file_format in VARIANTS and draw.random() < 0.3 else {}
    if options.get("save_all"):
        options["append_images"] = [Image.new(image.mode, image.size, 1 if image.mode == "1" else 200)]
    if file_format not in ("GIF", "BMP") and draw.random() < 0.4:
        options["exif"] = exif = Image.Exif()
        exif[ORIENTATION] = draw.randint(1, 8)
    if file_format in ("JPEG", "WEBP", "AVIF") and draw.random() < 0.15:
        options["xmp"] = b'<rdf:Description tiff:Orientation="%d"/>' % draw.randint(1, 8)
    if file_format == "PNG" and image.mode in ("RGB", "P") and draw.random() < 0.2:
        options["transparency"] = (0, 0, 0) if image.mode == "RGB" else 0
    image.save(file := io.BytesIO(), file_format, **options)
    made = {"media_type": f"image/{file_format.lower()}", "data": base64.b64encode(file.getvalue()).decode()}
    # vLLM remembers the image of a uuid, so none is used twice.
    return made | {"uuid": f"{draw.getrandbits(64):x}"} if draw.random() < 0.15 else made


def _size(draw: Random, may_be_large: bool) -> tuple[int, int]:
    """Most are small, because vLLM resizes every pixel. The largest exceed any family's published bounds."""
    if may_be_large and draw.random() < 0.04:
        return draw.randrange(3000, 5500), draw.randrange(3000, 5500)
    most = 11.5 if may_be_large and draw.random() < 0.3 else 8.5
    size = round(2 ** draw.uniform(0, most)), round(2 ** draw.uniform(2, most))
    return size if draw.random() < 0.5 else size[::-1]


def _url(image: Json) -> str:
    return f"data:{image['media_type']};base64,{image['data']}"


def _uuid(image: Json) -> Json:
    return {"uuid": image["uuid"]} if "uuid" in image else {}


def _message(draw: Random, role: str, content: Content) -> Json:
    def part(given: str | Json) -> Json:
        if isinstance(given, str):
            return {"type": "text", "text": given}
        if draw.random() < 0.05:
            return {"image_url": _url(given), **_uuid(given)}
        detail = {"detail": "low"} if draw.random() < 0.1 else {}
        return {"type": "image_url", "image_url": {"url": _url(given), **detail}, **_uuid(given)}

    if role == "call":
        call = {"id": CALL_ID, "type": "function", "function": {"name": "look", "arguments": "{}"}}
        return {"role": "assistant", "tool_calls": [call]}
    return {"role": role, "content": [*map(part, content)]} | ({"tool_call_id": CALL_ID} if role == "tool" else {})


def _anthropic(role: str, content: Content) -> Json:
    blocks = [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image", "source": {"type": "base64", "media_type": part["media_type"], "data": part["data"]}}
        for part in content
        if isinstance(part, str) or role != "system"
    ]
    if role == "call":
        return {"role": "assistant", "content": [{"type": "tool_use", "id": CALL_ID, "name": "look", "input": {}}]}
    if role == "tool":
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": CALL_ID, "content": blocks}]}
    return {"role": role, "content": blocks}


def _item(role: str, content: Content) -> Json:
    parts = [
        {"type": "input_text", "text": part}
        if isinstance(part, str)
        else {"type": "input_image", "image_url": _url(part), "detail": "auto", **_uuid(part)}
        for part in content
    ]
    if role == "call":
        return {"type": "function_call", "call_id": CALL_ID, "name": "look", "arguments": "{}"}
    if role == "tool":
        return {"type": "function_call_output", "call_id": CALL_ID, "output": parts}
    return {"role": role, "content": content[0] if role == "assistant" else parts}
