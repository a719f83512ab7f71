"""One history undoes whatever replaces or removes input. Expected ids come from tokenizers."""

import json

import pytest
from playwright.sync_api import expect

from tests.servers import wait_for
from tests.serving.playground.using import (
    button,
    contents,
    copied,
    enter,
    field,
    ids_of,
    models,
    open_file,
    open_text,
    panel,
    paste,
    paste_request,
    settled,
    show,
    shown_ids,
)

pytestmark = pytest.mark.xdist_group("browser")

UNDO, REDO = "Control+z", "Control+Shift+z"
TURNS = [{"role": role, "content": "word " * 30} for role in ("user", "assistant", "user")]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def fit(page, budget):
    field(page, "Budget").fill(str(budget))
    settled(page)
    button(panel(page, "smollm2"), "Fit to budget").click()
    expect(page.locator("main")).to_contain_text("lost its oldest")


def test_a_draft_that_a_file_replaced_comes_back_after_a_reload(page):
    enter(page, "my draft")
    open_text(page, b"a\r\nfile")
    page.reload()
    settled(page)
    press(page, UNDO)
    expect(field(page, "Text")).to_have_value("my draft")
    expect(page.locator("#size")).to_have_text("8 bytes")
    page.reload()
    button(page, "Redo").click()
    settled(page)
    assert shown_ids(page, "gpt2") == ids_of("gpt2", "a\r\nfile")
    expect(page.locator("#size")).to_contain_text("a.txt")


def test_a_double_click_removes_one_message_and_that_can_be_undone(page):
    show(page, "Chat")
    before = contents(page)
    button(page, "Remove this message").nth(1).dblclick()
    assert contents(page) == [before[0], *before[2:]]
    press(page, UNDO)
    assert contents(page) == before


def test_fitting_a_pasted_request_is_undone_to_the_letter(page):
    paste_request(page, request := json.dumps({"model": "smollm2", "messages": TURNS}))
    fit(page, 50)
    field(page, "Request body").press(UNDO)
    expect(field(page, "Request body")).to_have_value(request)


@pytest.mark.slow
def test_dropped_messages_come_back_after_a_reload_the_reference_and_typing_in_another_view(page):
    show(page, "Chat")
    before = contents(page)
    fit(page, 40)
    page.reload()
    page.get_by_role("link", name="API reference").click()
    page.go_back()
    show(page, "Plain text")
    field(page, "Text").press_sequentially("abc")
    press(page, UNDO, UNDO)
    expect(field(page, "Chat")).to_be_checked()
    assert contents(page) == before


@pytest.mark.slow
def test_what_is_typed_while_a_file_loads_comes_back_and_the_last_file_wins(page):
    held = []
    page.route("**/playground/file", lambda route: held.append(route))
    for count, name in enumerate(("first", "second"), 1):
        open_file(page, f"{name}.txt", name.encode())
        wait_for(lambda count=count: page.title() and len(held) == count)
    enter(page, "typed meanwhile")
    show(page, "Chat")
    for route in reversed(held):
        route.continue_()
    expect(field(page, "Text")).to_have_value("second")
    settled(page)
    press(page, UNDO)
    expect(field(page, "Text")).to_have_value("typed meanwhile")


@pytest.mark.slow
def test_typing_is_undone_in_runs_with_the_keys_of_each_system(page):
    text = field(page, "Text")
    enter(page, "")
    page.keyboard.type("one two\nthree")
    press(page, "Backspace", "Backspace", "Control+Home")
    page.keyboard.type("> ")
    values = ["> one two\nthr", "one two\nthr", "one two\nthree", "one two\n", ""]
    for key, value in zip((UNDO, "Meta+z", UNDO, "Meta+z"), values[1:], strict=True):
        press(page, key)
        assert text.input_value() == value
    for key, value in zip((REDO, "Meta+Shift+z", "Control+y", REDO), values[-2::-1], strict=True):
        press(page, key)
        assert text.input_value() == value
    press(page, UNDO)
    page.keyboard.type("!")
    assert text.input_value() == "!one two\nthr"
    expect(button(page, "Redo")).to_be_disabled()

    # A Russian keyboard, and the Edit menu.
    keys = page.context.new_cdp_session(page)
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "modifiers": 2, "key": "я", "code": "KeyZ"})
    assert text.input_value() == "one two\nthr"
    page.keyboard.type("?")
    keys.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "commands": ["undo"]})
    assert text.input_value() == "one two\nthr"
    expect(button(page, "Redo")).to_be_enabled()


@pytest.mark.slow
def test_a_composed_word_is_one_step(page):
    open_text(page, b"file")
    field(page, "Text").press("Control+End")
    keys = page.context.new_cdp_session(page)
    for draft in ("n", "ni", "nihao"):
        keys.send("Input.imeSetComposition", {"text": draft, "selectionStart": 0, "selectionEnd": len(draft)})
    keys.send("Input.insertText", {"text": "你好"})
    expect(field(page, "Text")).to_have_value("file你好")
    page.reload()
    settled(page)
    press(page, UNDO)
    expect(field(page, "Text")).to_have_value("file")


@pytest.mark.slow
def test_every_edit_of_a_chat_is_undone_and_redone_in_order(page):
    def chat():
        return page.locator("#messages :is(select, textarea), #tools").evaluate_all("all => all.map(e => e.value)")

    show(page, "Chat")
    seen = [chat()]
    for edit in (
        lambda: field(page, "Content").nth(1).fill("replaced"),
        lambda: field(page, "Role").nth(1).select_option("assistant"),
        lambda: button(page, "Remove this message").first.click(),
        lambda: button(page, "Add message").click(),
        lambda: page.keyboard.type("typed"),
        lambda: button(page, "Add tool").click(),
        lambda: field(page, "Tools, as JSON").fill(""),
    ):
        edit()
        seen.append(chat())
    for key, expected in ((UNDO, seen[-2::-1]), (REDO, seen[1:])):
        for each in expected:
            press(page, key)
            assert chat() == each


@pytest.mark.slow
def test_a_double_click_removes_one_model_and_a_model_s_name_keeps_its_own_undo(page):
    enter(page, "draft")
    before = models(page)
    page.set_viewport_size({"width": 400, "height": 900})
    button(page, "Remove this model").first.dblclick()
    assert models(page) == before[1:]
    press(page, UNDO)
    assert models(page) == before
    field(page, "Model").first.select_option(label="Another model…")
    page.keyboard.type("x")
    press(page, UNDO)
    expect(field(page, "Model name").first).to_have_value("")
    expect(field(page, "Text")).to_have_value("draft")


@pytest.mark.slow
def test_a_link_is_undone_after_a_reload_and_each_tab_has_its_own_history(page, server):
    enter(page, "linked")
    link = copied(page, "Copy link")
    enter(page, "mine")
    page.goto(link)
    expect(field(page, "Text")).to_have_value("linked")
    with page.context.new_page() as other:
        other.goto(server.url)
        expect(button(other, "Undo")).to_be_disabled()
        enter(other, "the other tab's")
        page.reload()
        button(page, "Undo").click()
        expect(field(page, "Text")).to_have_value("mine")
        other.reload()
        expect(field(other, "Text")).to_have_value("the other tab's")


@pytest.mark.slow
def test_the_history_is_bounded(page):
    steps = page.evaluate(
        """() => {
            const [text, undo] = ["text", "undo"].map((id) => document.getElementById(id));
            for (let step = 1; step <= 520; step++) {
                text.select();
                document.execCommand("insertText", false, `step ${step}`);
            }
            for (let step = 0; step < 520; step++) undo.click();
            return text.value;
        }"""
    )
    assert steps == "step 20"


@pytest.mark.slow
def test_small_edits_of_a_large_text_take_little_room(page):
    enter(page, "draft")
    open_text(page, (large := "a line of a large text\n" * 1500).encode())
    for _ in range(3):
        field(page, "Text").press("Control+Home")
        page.keyboard.type("x")
        paste(page, "Text", "y", over_all=False)
    page.reload()
    expect(field(page, "Text")).to_have_value("xy" * 3 + large)
    assert page.evaluate("JSON.stringify(sessionStorage).length") < 1.2 * len(large)
    press(page, *[UNDO] * 7)
    expect(field(page, "Text")).to_have_value("draft")


def test_choosing_and_adding_a_model_are_steps_of_their_own(page):
    seen = [models(page)]
    button(page, "Remove this model").last.click()
    seen.append(models(page))
    field(page, "Model").first.select_option(seen[0][-1])
    seen.append(models(page))
    page.locator("#add").click()
    for expected in reversed(seen):
        button(page, "Undo").click()
        assert models(page) == expected
