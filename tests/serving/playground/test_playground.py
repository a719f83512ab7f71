"""The playground, in Chromium. Expected ids and counts come from tokenizers."""

import gzip

import pytest
from playwright.sync_api import expect

from tests.servers import serving
from tests.serving.playground.using import (
    copied,
    copied_reply,
    enter,
    explain,
    ids_of,
    open_file,
    open_text,
    panel,
    reference,
    settled,
    shown_ids,
)

pytestmark = pytest.mark.xdist_group("browser")

MODELS = ("gpt2", "bert-base-uncased", "t5-small")
ARABIC = "مرحبا بالعالم"


def test_typing_shows_tokens_ids_count_and_cost(page):
    enter(page, "")
    page.keyboard.type("hello world")
    settled(page)
    gpt2 = panel(page, "gpt2")
    expect(gpt2.locator(".count")).to_have_text("2 tokens")
    expect(gpt2.locator(".cost")).to_have_text("$0.000004 as input")
    assert gpt2.locator(".tokens [role=option]").all_text_contents() == ["hello", " world"]
    assert shown_ids(page, "gpt2") == [31373, 995]
    colours = gpt2.locator(".tokens [role=option]").evaluate_all("all => all.map(e => getComputedStyle(e).background)")
    assert len(set(colours)) == 2


def test_models_are_compared_side_by_side(page):
    text = "Unbelievably, tokenizers disagree."
    enter(page, text)
    page.get_by_label("Add special tokens").check()
    settled(page)
    counts = {model: len(ids_of(model, text, special=True)) for model in MODELS}
    for model, count in counts.items():
        assert shown_ids(page, model) == ids_of(model, text, special=True)
        if count > min(counts.values()):
            expect(panel(page, model)).to_contain_text(f"{count / min(counts.values()) - 1:.1%} more than the fewest")
    assert len(set(counts.values())) > 1
    assert len({panel(page, model).bounding_box()["y"] for model in MODELS}) == 1


def test_a_wrong_name_spoils_only_its_own_panel(page):
    page.get_by_role("button", name="Add model").click()
    added = page.locator(".panel").last
    added.get_by_label("Model", exact=True).select_option(label="Another model…")
    for name, message in (("gtp2", "gpt2"), ("roberta-base", "not loaded")):
        added.get_by_label("Model name").fill(name)
        page.keyboard.press("Enter")
        expect(added.locator(".error")).to_contain_text(message)
        expect(added.locator(".count")).to_be_empty()
        expect(panel(page, "gpt2").locator(".cost")).to_contain_text("$")
    added.get_by_role("button", name="Remove this model").click()
    expect(page.locator(".panel")).to_have_count(3)


def test_each_algorithm_explains_a_word(page):
    enter(page, "see the tokenizer go")
    merges = explain(page, "gpt2", "izer")
    assert merges.locator("li").first.locator(".piece").all_text_contents() == list("Ġtokenizer")
    assert merges.locator("li").last.locator(".piece").all_text_contents() == ["Ġtoken", "izer"]
    matches = explain(page, "bert-base-uncased", "izer")
    assert matches.locator(".steps .c0").all_text_contents() == ["token", "##izer"]
    splits = explain(page, "t5-small", "izer")
    assert splits.locator("li").first.locator(".piece").all_text_contents() == ["▁token", "izer"]
    expect(splits.locator("meter")).to_have_count(5)


def test_resampling_gives_other_splits_of_the_same_text(page):
    text = "the quick brown fox jumps over the lazy dog, " * 3 + "again"
    enter(page, text)
    panel(page, "t5-small").get_by_role("button", name="Resample").click()
    settled(page)
    sampled = shown_ids(page, "t5-small")
    assert sampled != ids_of("t5-small", text)
    assert reference("t5-small").decode(sampled) == text
    assert copied_reply(page, "t5-small")[1]["ids"] == sampled
    panel(page, "t5-small").get_by_role("button", name="Best split").click()
    settled(page)
    assert shown_ids(page, "t5-small") == ids_of("t5-small", text)


def test_emoji_are_drawn_whole_and_explained(page):
    text = "a 👩‍👩‍👧 🇫🇷 b\nc"
    enter(page, text)
    assert panel(page, "gpt2").locator(".tokens").text_content() == text
    assert shown_ids(page, "gpt2") == ids_of("gpt2", text)
    panel(page, "gpt2").locator(".shared").first.click()
    expect(panel(page, "gpt2").locator(".explanation h2")).to_be_visible()
    expect(panel(page, "gpt2").locator(".explanation")).not_to_contain_text("differs")


def test_right_to_left_text_runs_from_the_right(page):
    enter(page, ARABIC)
    for model in MODELS:
        assert panel(page, model).locator(".tokens").text_content() == ARABIC
        assert shown_ids(page, model) == ids_of(model, ARABIC)
        tokens = panel(page, model).locator(".tokens [role=option]")
        assert tokens.first.bounding_box()["x"] > tokens.last.bounding_box()["x"]


def test_a_byte_level_word_is_explained_in_its_own_letters(page):
    enter(page, "café")
    rows = explain(page, "gpt2", "é").locator("li")
    assert rows.first.locator(".piece").all_text_contents() == ["c", "a", "f", "\\xc3", "\\xa9"]
    assert rows.last.locator(".piece").all_text_contents() == ["c", "af", "é"]


def test_markup_stays_text(page):
    text = "<script>alert(1)</script><img src=x onerror=alert(2)>"
    enter(page, text)
    assert panel(page, "gpt2").locator(".tokens").text_content() == text
    explain(page, "gpt2", "img")
    page.get_by_label("Show spellings").check()
    settled(page)
    assert panel(page, "gpt2").locator(".tokens").text_content() == text.replace(" ", "Ġ")
    expect(page.locator("main :is(script, img)")).to_have_count(0)


@pytest.mark.parametrize("repeats", [1, 5000])
def test_the_curl_command_gives_the_same_ids(page, repeats):
    text = 'it\'s $HOME `id` "é" \\\nJSON\n' * repeats
    open_file(page, "a.txt", text.encode())
    expect(page.locator("#size")).to_contain_text("a.txt")
    assert copied_reply(page, "gpt2")[1]["ids"] == ids_of("gpt2", text)


def test_a_dropped_file_is_read_as_the_command_line_reads_it(page):
    text = "café\r\n\r\nau lait\r\n"
    make = "([b, n]) => { const d = new DataTransfer(); d.items.add(new File([new Uint8Array(b)], n)); return d }"
    files = {encoding: text.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")}
    for name, content in (files | {"packed": gzip.compress(text.encode()), "paper": b"%PDF-1.7"}).items():
        page.dispatch_event("#text", "drop", {"dataTransfer": page.evaluate_handle(make, [list(content), name])})
        if refusal := {"cp1252": "the text is not UTF-8 at byte 3", "paper": "it is binary"}.get(name):
            expect(page.locator("#problem")).to_contain_text(f"{name} cannot be opened: {refusal}")
        else:
            expect(page.locator("#size")).to_contain_text(f"{name}, ")
            settled(page)
            assert shown_ids(page, "gpt2") == ids_of("gpt2", text)


def test_editing_a_file_keeps_its_line_ends_and_a_new_file_is_not_resampled(page):
    panel(page, "gpt2").get_by_role("button", name="Resample").click()
    expect(panel(page, "gpt2")).to_contain_text("a random split")
    for content in ("a\r\nb", "a\r\nb\nc"):
        open_text(page, content.encode())
        page.get_by_label("Text", exact=True).press("Control+End")
        page.keyboard.type("!")
        settled(page)
        assert shown_ids(page, "gpt2") == ids_of("gpt2", f"{content}!")
        expect(panel(page, "gpt2")).not_to_contain_text("a random split")


def test_claude_and_gemini_are_listed_and_estimates_and_unknown_tokens_are_marked(page):
    enter(page, "a ☃ b")
    expect(panel(page, "t5-small").locator(".tokens .unknown")).to_have_text(["☃"])
    expect(panel(page, "gpt2").locator(".unknown")).to_have_count(0)
    panel(page, "t5-small").get_by_label("Model", exact=True).select_option("gemini-2.5-pro")
    panel(page, "gpt2").get_by_label("Model", exact=True).select_option("claude-sonnet-4-5")
    for model in ("claude-sonnet-4-5", "gemini-2.5-pro"):
        expect(panel(page, model).locator(".cost")).to_contain_text("about $")
    panel(page, "bert-base-uncased").get_by_label("Model", exact=True).select_option(label="Another model…")
    page.keyboard.type("claude\n")
    expect(panel(page, "claude").locator(".error")).to_contain_text("the nearest names are claude-")


def test_a_long_text_is_counted_whole_and_drawn_as_it_is_scrolled(page):
    text = " ".join(f"word{number}" for number in range(11_500))
    assert len(text) > 100_000
    enter(page, text)
    gpt2 = panel(page, "gpt2")
    expect(gpt2.locator(".count")).to_have_text(f"{len(ids_of('gpt2', text)):,} tokens")
    drawn = gpt2.locator(".tokens > *").count()
    assert drawn < 1000
    gpt2.locator(".tokens").evaluate("box => box.scrollTop = box.scrollHeight")
    expect(gpt2.locator(".tokens > *")).to_have_count(2 * drawn)
    assert text.startswith(gpt2.locator(".tokens").text_content())
    expect(gpt2).to_contain_text(f"the first 600 of {len(ids_of('gpt2', text)):,} ids")
    assert list(map(int, copied(gpt2, "Copy ids").split())) == ids_of("gpt2", text)


def test_the_keyboard_reaches_a_token_and_its_explanation(page):
    enter(page, "one two three")
    for _ in range(8):
        page.keyboard.press("Tab")
    expect(panel(page, "gpt2").get_by_role("listbox")).to_be_focused()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(panel(page, "gpt2").locator(".explanation h2")).to_have_text("Ġtwo")


def test_dark_mode_at_phone_width(visit, server):
    with visit(server, color_scheme="dark", viewport={"width": 360, "height": 740}) as page:
        expect(page.locator(".panel")).to_have_count(3)
        open_file(page, "n" * 200 + ".txt", ("tokenizer " + "x" * 400 + " and so on" * 200).encode())
        expect(page.locator("#size")).to_contain_text("nnn.txt")
        expect(explain(page, "gpt2", "izer")).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        def brightness():
            return int(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"))

        assert brightness() < 50
        page.get_by_role("button", name="Switch theme").click()
        assert brightness() > 200


def test_with_an_api_key(visit):
    with serving("-v", "gpt2", env={"TOKENSERVE_API_KEYS": "sesame"}) as server, visit(server) as page:
        expect(page.get_by_label("API key")).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.locator("#key-form")).to_contain_text("That API key is wrong.")
        page.get_by_label("Text", exact=True).press_sequentially("ab")
        expect(page.locator("#key-form")).to_contain_text("That API key is wrong.")
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator(".panel")).to_have_count(1)
        enter(page, "hello world")
        command, reply = copied_reply(page, "gpt2", {"API_KEY": "sesame"})
        expect(panel(page, "gpt2")).to_contain_text("export API_KEY=")
        assert reply["ids"] == [31373, 995]
        assert "sesame" not in command
        assert server.post("/static/models/gemini-2.5-pro:countTokens").status_code == 401
