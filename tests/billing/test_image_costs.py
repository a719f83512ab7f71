"""What an image costs. The expected values are worked out from the providers' documented rules."""

import pytest
from tokenserve.billing.counting.conversation import Image
from tokenserve.billing.counting.providers.openai_images import image_tokens
from tokenserve.errors import InvalidField

from tests.billing.counted import counted, png
from tests.billing.test_estimate import chat

pytestmark = pytest.mark.xdist_group("billing rules")

PHOTO = (4032, 3024)  # 126 by 95 patches.


@pytest.mark.parametrize(
    ("model", "detail", "size", "tokens"),
    [
        ("gpt-5.6", "auto", PHOTO, 14_364),
        ("gpt-5.6-sol", "low", PHOTO, 231),  # 512 by 384 px is 16 by 12 patches, and 192 times 1.2 is 230.4.
        ("gpt-5.6", "high", (4096, 512), 615),  # 2,048 by 256 px is 64 by 8 patches.
        ("gpt-6-astra", "high", (4096, 512), 2458),  # No side is too long, so it is 128 by 16 patches.
        ("gpt-6-astra", "auto", PHOTO, 14_364),
        ("gpt-7", "auto", PHOTO, 14_364),
        ("gpt-5.5", "auto", (4000, 4000), 12_000),  # 100 by 100 patches.
        ("gpt-5.5", "original", (12_000, 64), 226),  # 6,000 by 32 px is 188 patches.
        ("gpt-5.4", "high", (2048, 2048), 3000),
        ("gpt-5.4-mini", "auto", (2048, 2048), 3000),
        ("gpt-5.4-nano", "low", (2048, 2048), 4916),  # 64 by 64 patches.
        ("gpt-5.4", "original", (4000, 4000), 12_000),
        ("gpt-5.2", "low", (4096, 4096), 4916),
        ("gpt-4.1-mini", "auto", (4096, 4096), 6636),  # 4,096 times 1.62 is 6,635.52.
        ("gpt-5-mini", "auto", (320, 320), 120),
        ("gpt-5-nano", "auto", (320, 320), 150),
        ("gpt-5", "auto", (1024, 1024), 70 + 4 * 140),
        ("gpt-5.1", "auto", (1024, 1024), 70 + 4 * 140),
        ("o1", "auto", (1024, 1024), 75 + 4 * 150),
        ("o3", "low", (1024, 1024), 75),
    ],
)
def test_openai(model, detail, size, tokens):
    assert image_tokens(Image("", size, detail), model) == tokens


@pytest.mark.parametrize(("model", "reason"), [("gpt-5.6", "more than 30,000"), ("gpt-3.5-turbo", "takes no images")])
def test_an_image_that_openai_refuses_is_refused(model, reason):
    with pytest.raises(InvalidField, match=reason):
        image_tokens(Image("", (6400, 6400)), model)


def test_the_detail_is_read_from_both_of_openais_apis():
    url = f"data:image/png;base64,{png(*PHOTO)}"
    in_chat = chat([{"type": "image_url", "image_url": {"url": url, "detail": "low"}}], "gpt-5.6")
    items = [{"role": "user", "content": [{"type": "input_image", "image_url": url, "detail": "low"}]}]
    assert [counted(body).breakdown.images for body in (in_chat, {"model": "gpt-5.6", "input": items})] == [231, 231]


def test_an_image_that_claude_refuses_is_refused():
    block = {"type": "image", "source": {"type": "base64", "data": png(8001, 10)}}
    with pytest.raises(InvalidField, match="over 8,000"):
        counted(chat([block], "claude-sonnet-4-5"))


def gemini_image_tokens(part, model="gemini-3-flash-preview", **fields):
    return counted({"model": model, "contents": [{"parts": [part]}], **fields}).breakdown.images


def test_geminis_resolution_is_the_parts_or_else_the_requests():
    image = {"inlineData": {"mimeType": "image/png", "data": png(800, 600)}}
    low = {"mediaResolution": "MEDIA_RESOLUTION_LOW"}
    assert gemini_image_tokens(image, generationConfig=low) == 280
    image["mediaResolution"] = {"level": "MEDIA_RESOLUTION_ULTRA_HIGH"}
    assert gemini_image_tokens(image, generationConfig=low) == 2240


def test_an_image_in_a_result_of_geminis_is_billed():
    result = {"name": "f", "parts": [{"inlineData": {"mimeType": "image/png", "data": png(100, 100)}}]}
    assert gemini_image_tokens({"functionResponse": result}, "gemini-2.5-flash") == 258
