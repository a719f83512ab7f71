"""Pictures in a chat and in a request. The spans' lengths are vLLM's, and the other ids are tokenizers'."""

import base64
import io
import json
import random

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.servers import serving
from tests.serving.playground.using import button, copied, copied_reply, field, panel, paste_request, settled, show
from tests.smolvlm import SOURCE, SPAN_LENGTHS, count_of, png, png_url

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]

SIZE, PHOTO = (640, 480), (1280, 720)
PROMPT = "<|im_start|>User: Hi<image><end_of_utterance>\nAssistant:"
URL = png_url(SIZE)
DATA = URL.partition(",")[2]
GIVE_FILE = """(target, [kind, data]) => {
    const given = new DataTransfer();
    given.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], "a.png", {type: "image/png"}));
    const options = {dataTransfer: given, clipboardData: given, bubbles: true, cancelable: true};
    target.dispatchEvent(kind === "drop" ? new DragEvent(kind, options) : new ClipboardEvent(kind, options));
}"""


@pytest.fixture(scope="module")
def seeing():
    with serving(f"--vocabulary=m={SOURCE}", "--vocabulary=smollm2", "--vocabulary=o200k_base=tiny-bpe") as running:
        yield running


@pytest.fixture
def page(visit, seeing):
    with visit(seeing) as opened:
        show(opened, "Chat")
        settled(opened)
        yield opened


def pick(page, content):
    with page.expect_file_chooser() as chooser:
        button(page, "Add picture").click()
    chooser.value.set_files({"name": "a.png", "mimeType": "image/png", "buffer": content})


def expect_count(page, *sizes, prompt=PROMPT):
    expect(panel(page, "m").locator(".count")).to_have_text(f"{count_of(prompt, *sizes):,} tokens")


def copied_request(page):
    field(page, "Request body").press("Control+a")
    field(page, "Request body").press("Control+c")
    return page.evaluate("navigator.clipboard.readText()")


def test_a_picture_in_a_chat_is_one_thing_with_a_cost(page, visit, seeing):
    for _ in range(3):
        button(page, "Remove this message").first.click()
    field(page, "Content").fill("Hi")
    field(page, "Content").evaluate(GIVE_FILE, ["drop", DATA])
    expect_count(page, SIZE)
    shown, label = panel(page, "m"), f"Image 1 · 640\N{MULTIPLICATION SIGN}480 · {SPAN_LENGTHS[SIZE]} tokens"
    assert shown.locator(".tokens").text_content() == PROMPT.replace("<image>", label)
    expect(shown.locator(".legend")).to_contain_text(f"Images{SPAN_LENGTHS[SIZE]}")
    assert len(copied(shown, "Copy ids").split()) == copied_reply(page, "m")[1]["input_tokens"]
    field(page, "Model").first.select_option("smollm2")
    expect(panel(page, "smollm2").locator(".error")).to_contain_text("cannot be given images")
    with visit(seeing, "/#" + copied(page, "Copy link").split("#")[1]) as other:
        expect_count(other, SIZE)

    field(page, "Content").evaluate(GIVE_FILE, ["paste", DATA])
    expect_count(page, SIZE, SIZE, prompt=PROMPT.replace("<image>", "<image>" * 2))
    button(page, "Remove this picture").first.click()
    page.reload()
    expect_count(page, SIZE)
    button(page, "Undo").click()
    expect(page.locator(".thumbnail img")).to_have_count(2)


def test_a_request_gets_a_picture_in_its_own_form(page):
    def asked(content, **more):
        return {"messages": [{"role": "user", "content": content}], **more}

    text, claude = {"type": "text", "text": "Hi"}, {"model": "claude-sonnet-4-5"}
    source = {"type": "base64", "media_type": "image/png", "data": DATA}
    items = [{"type": "input_text", "text": "Hi"}, {"type": "input_image", "image_url": URL, "detail": "auto"}]
    parts = [{"text": "Hi"}, {"inlineData": {"mimeType": "image/png", "data": DATA}}]
    for before, after, model in (
        (asked("Hi", top_p=1.0), asked([text, {"type": "image_url", "image_url": {"url": URL}}], top_p=1.0), "m"),
        ({"input": "Hi"}, {"input": [{"role": "user", "content": items}]}, "m"),
        (asked([text], **claude), asked([text, {"type": "image", "source": source}], **claude), claude["model"]),
        ({"contents": [{"parts": parts[:1]}]}, {"contents": [{"parts": parts}]}, "gemini-2.5-flash"),
    ):
        paste_request(page, before)
        expect(panel(page, model).locator(".legend")).not_to_contain_text("Images")
        pick(page, png(SIZE))
        expect(panel(page, model).locator(".legend")).to_contain_text("Images")
        assert copied_request(page) == json.dumps(after, indent=2)


def test_megabytes_of_base64_stay_out_of_the_field_and_the_history(page):
    noise = Image.frombytes("RGBA", PHOTO, random.Random(0).randbytes(4 * PHOTO[0] * PHOTO[1]))
    noise.save(file := io.BytesIO(), "PNG", compress_level=0)
    url = f"data:image/png;base64,{base64.b64encode(file.getvalue() + bytes(200_000)).decode()}"
    content = [{"type": "text", "text": "Hi"}, {"type": "image_url", "image_url": {"url": url}}]
    paste_request(page, request := json.dumps({"messages": [{"role": "user", "content": content}]}))
    expect_count(page, PHOTO)
    expect(panel(page, "m").locator(".tokens .image")).to_have_count(1)
    assert len(field(page, "Request body").input_value()) < 200
    button(page, "Undo").click()
    button(page, "Redo").click()
    assert copied_request(page) == request
    expect(page.locator("#keeping")).to_contain_text("no room for all of these pictures")
    page.reload()
    expect(page.locator("#problem")).to_contain_text("could not keep")
