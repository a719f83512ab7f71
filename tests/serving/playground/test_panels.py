"""What the panels say, and where things lie on the page. Expected counts come from tokenizers."""

import json
from importlib.resources import files

import pytest
from playwright.sync_api import expect

from tests.servers import serving
from tests.serving.playground.using import (
    button,
    copied,
    enter,
    field,
    ids_of,
    models,
    open_file,
    panel,
    paste_request,
    settled,
    show,
    shown_ids,
)

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]


def lefts(parts):
    return parts.evaluate_all("all => all.map(each => each.getBoundingClientRect().left)")


def test_a_random_split_outlasts_a_reload_and_another_view_and_is_in_the_link(page):
    enter(page, text := "the quick brown fox jumps over the lazy dog, " * 3)
    button(panel(page, "t5-small"), "Resample").click()
    settled(page)
    sampled, link = shown_ids(page, "t5-small"), copied(page, "Copy link")
    assert sampled != ids_of("t5-small", text)
    for leave_and_return in (page.reload, lambda: (show(page, "Chat"), show(page, "Plain text"))):
        leave_and_return()
        settled(page)
        assert shown_ids(page, "t5-small") == sampled
    button(page, "Best split").click()
    page.goto(link)
    expect(page.locator("#notice")).to_contain_text("link has replaced")
    settled(page)
    assert shown_ids(page, "t5-small") == sampled


def test_a_text_over_a_model_s_window_says_so(page):
    enter(page, text := "word " * 511)
    over = len(ids_of("bert-base-uncased", text, special=True)) - 512
    expect(panel(page, "bert-base-uncased")).to_contain_text(f"{over} token over the 512-token window")
    expect(panel(page, "gpt2")).not_to_contain_text("window")


def test_a_request_with_a_part_that_is_not_counted_is_not_said_to_fit(page):
    content = [{"type": "file", "file": {"file_id": "file-1"}}]
    paste_request(page, {"model": "gpt-4o", "messages": [{"role": "user", "content": content}], "max_tokens": 1000})
    shown = panel(page, "gpt-4o")
    expect(shown.locator(".window")).to_contain_text("Whether it fits is not known")
    expect(shown.locator(".window")).to_contain_text("128,000-token window, and 1,000 more are kept")
    button(shown, "Fit to budget").click()
    expect(shown.locator(".hint")).to_have_text("What is counted already fits in 127,000 tokens of gpt-4o.")


def test_visitors_are_not_given_the_operator_s_chores(page):
    field(page, "Model").first.select_option("claude-sonnet-4-5")
    field(page, "Model").nth(1).select_option("gemini-2.5-pro")
    field(page, "Model").last.select_option(label="Another model…")
    page.keyboard.type("roberta-base\n")
    expect(panel(page, "roberta-base")).to_contain_text("not loaded")
    said = page.locator("#panels").inner_text()
    paste_request(page, {"model": "claude-sonnet-4-5", "messages": [{"role": "user", "content": "hi"}]})
    said += page.locator("#panels").inner_text()
    assert said.count("scaled from o200k_base") == 3
    assert [chore for chore in ("pip install", "command line", "--vocabulary") if chore in said] == []


def test_the_editor_numbers_its_messages_as_the_legend_does(page):
    show(page, "Chat")
    button(page, "Remove this message").nth(1).click()
    settled(page)
    expect(page.locator(".message .number")).to_have_text(["1.", "2.", "3."])
    expect(panel(page, "smollm2").locator(".legend span")).to_contain_text(["1. system", "2. assistant", "3. user"])


def test_a_right_to_left_word_is_explained_and_spelled_from_the_right(page):
    enter(page, "see مرحبا now")
    for model in ("gpt2", "bert-base-uncased"):
        panel(page, model).locator(".tokens [role=option]").nth(2).click()
        explanation = panel(page, model).locator(".explanation")
        expect(explanation.locator(".outcome")).to_be_visible()
        for row in ("h2", ".outcome"):
            places = lefts(explanation.locator(f"{row} .piece"))
            assert places == sorted(set(places), reverse=True)
            assert len(places) > 1
    field(page, "Show spellings").check()
    settled(page)
    first, *word, last = lefts(panel(page, "bert-base-uncased").locator(".tokens [role=option]"))
    assert [first, *reversed(word), last] == sorted([first, *word, last])


def test_nothing_covers_the_last_buttons_on_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    show(page, "Chat")
    field(page, "Budget").fill("40")
    settled(page)
    button(panel(page, "smollm2"), "Fit to budget").click()
    expect(page.locator("main")).to_contain_text("lost its oldest")
    covered = """() => {
        scrollTo(0, document.body.scrollHeight);
        return [...document.querySelectorAll(".panel:last-child .options button")].filter((each) => {
            const {x, y, width, height} = each.getBoundingClientRect();
            return width && document.elementFromPoint(x + width / 2, y + height / 2) !== each;
        }).map((each) => each.textContent);
    }"""
    settled(page)
    assert page.evaluate(covered) == []
    page.route("**/playground/**", lambda route: route.abort())
    field(page, "Budget").fill("41")
    expect(page.locator("#connection")).to_contain_text("does not answer")
    assert page.evaluate(covered) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


ACTIONS = {
    "file": (lambda page: open_file(page, "a.txt", b"hi"), "a.txt, 2 bytes"),
    "explanation": (lambda page: panel(page, "gpt2").get_by_role("option", name="izers").click(), "Neighbours merge"),
    "fit": (lambda page: button(panel(page, "smollm2"), "Fit to budget").click(), "already fits"),
    "typing": (lambda page: field(page, "Text").fill("hello"), "1 token"),
}


@pytest.mark.parametrize("action", ACTIONS)
def test_what_an_outage_stopped_is_done_after_it_and_leaves_no_error(page, action):
    act, result = ACTIONS[action]
    show(page, "Chat" if action == "fit" else "Plain text")
    settled(page)
    # As a proxy that has no server to pass requests to.
    page.route("**/*", lambda route: route.fulfill(status=404 if action == "typing" else 502, body="no route"))
    act(page)
    expect(page.locator("main")).to_contain_text("the reply was")
    page.unroute("**/*")
    expect(page.locator("main")).to_contain_text(result)
    expect(page.locator("main")).not_to_contain_text("the reply was")


@pytest.fixture(scope="module")
def locked_server():
    mistral = files("mistral_common") / "data" / "mistral_instruct_tokenizer_240323.model.v3"
    with serving("-v", "o200k_base=tiny-bpe", "-v", f"mistral={mistral}", env={"TOKENSERVE_API_KEYS": "key"}) as server:
        yield server


def test_a_request_that_is_pasted_before_the_api_key_picks_its_model(visit, locked_server):
    with visit(locked_server) as page:
        expect(page.get_by_label("API key")).to_be_focused()
        show(page, "API request")
        field(page, "Request body").fill(json.dumps({"model": "gemini-2.5-pro", "contents": [{"parts": []}]}))
        page.reload()
        page.get_by_label("API key").fill("key")
        page.keyboard.press("Enter")
        assert models(page)[0] == "gemini-2.5-pro"


def test_mistral_s_own_tokens_are_told_from_a_tool_s_result_that_has_no_string(visit, locked_server):
    call = {"id": "abcdefghi", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "abcdefghi", "content": "[17,23]"},
    ]
    with visit(locked_server, script="sessionStorage.setItem('tokenserve key', 'key')") as page:
        paste_request(page, {"model": "mistral", "messages": messages})
        shown = panel(page, "mistral")
        expect(shown.locator(".key")).to_contain_text("are the template's own")
        assert "17, 23" in "".join(shown.locator(".tokens [role=option]:not(.framing)").all_text_contents())
        assert "[TOOL_RESULTS]" in shown.locator(".tokens .framing").all_text_contents()
