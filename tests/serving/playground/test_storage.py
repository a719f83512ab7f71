"""What the browser keeps: of an earlier release, in full storage, and in none."""

import json

import pytest
from playwright.sync_api import expect

from tests.serving.playground.using import (
    button,
    contents,
    enter,
    field,
    ids_of,
    models,
    open_text,
    settled,
    show,
    shown_ids,
)

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]

# Both were written by the playground of release 36e4fed.
RELEASED_ITEM = {
    "view": "text",
    "theme": "",
    "text": "kept\r\nfile",
    "fileName": "a.txt",
    "addSpecial": True,
    "parseSpecial": False,
    "pieces": False,
    "messages": [{"role": "system", "content": "Kept"}],
    "tools": "",
    "request": "{}",
    "budget": "",
    "textModels": ["gpt2", "t5-small"],
    "chatModels": ["gpt-4o", "claude-sonnet-4-5", "smollm2"],
}
RELEASED_LINK = (
    "#state=eJwljbENwkAUQ1dBv04aBE1mgAmiFEfOJBF39yP-DwhFadiCipo5WIgR-Kd09rNlz3QbcKeK2t4pFaQ9IsyaHAe0EKrOLggKihBxXQb"
    "1TFcOuSUPUUTrtpwUSQ0dhnSB33w_v_frSUtjk8xB1snT5DvoqvPhkT1yVlM3arnjjIObPErhlGCo3BuTyCHELTXLHyVgOm4"
)

BLOCK_STORAGE = """for (const name of ["sessionStorage", "localStorage"]) {
    Object.defineProperty(window, name, {get() { throw new DOMException("denied", "SecurityError") }})
}"""
FILL_STORAGE = """(spare) => {
    sessionStorage.setItem("spare", "x".repeat(spare));
    for (let size = 1 << 22; size; size >>= 1) {
        try { sessionStorage.setItem(size, "x".repeat(size)) } catch {}
    }
    sessionStorage.removeItem("spare");
}"""


def start_with(page, server, item):
    page.goto(f"{server.url}/static/icon.svg")
    page.evaluate("item => sessionStorage.setItem('tokenserve playground', item)", item)
    page.goto(server.url)


def test_what_the_release_stored_and_linked_still_opens(page, server):
    start_with(page, server, json.dumps(RELEASED_ITEM))
    assert models(page) == ["gpt2", "t5-small"]
    assert shown_ids(page, "t5-small") == ids_of("t5-small", "kept\r\nfile", special=True)
    page.goto(f"{server.url}/{RELEASED_LINK}")
    expect(field(page, "Chat")).to_be_checked()
    assert contents(page) == ["Linked é🙂"]
    page.keyboard.press("Control+z")
    expect(field(page, "Text")).to_be_visible()
    show(page, "Chat")
    assert contents(page) == ["Kept"]


def test_damaged_storage_does_not_stop_the_page(page, server):
    start_with(page, server, '{"text": "cut sh')
    expect(page.locator(".panel")).to_have_count(3)


def test_full_storage_keeps_the_input_and_the_newest_steps_and_says_so(page):
    enter(page, "draft")
    page.evaluate(FILL_STORAGE, 25_000)
    for letter in "abcd":
        enter(page, f"{letter} " * 5000)
    expect(page.locator("#keeping")).to_contain_text("only the newest")
    page.reload()
    button(page, "Undo").click()
    expect(field(page, "Text")).to_have_value("c " * 5000)


def test_input_that_storage_has_no_room_for_does_not_cost_the_input_before_it(page):
    enter(page, "draft")
    page.evaluate(FILL_STORAGE, 1000)
    enter(page, "a " * 5000)
    expect(page.locator("main")).to_contain_text("a reload will lose it")
    asked = []
    page.once("dialog", lambda dialog: asked.append(dialog.type))
    page.reload()
    expect(field(page, "Text")).to_have_value("draft")
    expect(page.locator("#notice")).to_contain_text("This is what you had before")
    assert asked == ["beforeunload"]


def test_undo_works_where_storage_is_blocked(visit, server):
    with visit(server, script=BLOCK_STORAGE) as page:
        enter(page, "draft")
        open_text(page, b"file")
        expect(page.locator("main")).to_contain_text("a reload will lose it")
        page.keyboard.press("Control+z")
        settled(page)
        expect(field(page, "Text")).to_have_value("draft")
