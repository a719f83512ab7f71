"""The chat view. The prompts are worked out by hand from conftest's template, and their ids come from tokenizers."""

import json

import pytest
from playwright.sync_api import expect

from tests.serving.playground.using import copied, copied_reply, ids_of, panel, settled, shown_ids

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]

MODEL = "smollm2"
MARKUP = "<script>alert(1)</script>"


def turns(*pairs):
    return "".join(f"<|im_start|>{role}\n{content}<|im_end|>" for role, content in pairs)


def legend(page, model):
    rows = panel(page, model).locator(".legend li").all()
    return {row.locator("span").text_content(): int(row.locator("b").text_content()) for row in rows}


def test_an_edited_chat_is_shown_as_its_prompt_with_the_template_s_tokens_apart(page, visit, server):
    page.get_by_label("Chat", exact=True).check()
    for _ in range(3):
        page.get_by_role("button", name="Remove this message").last.click()
    page.get_by_label("Content").fill("system")
    page.get_by_role("button", name="Add message").click()
    page.keyboard.insert_text(imitation := f"{MARKUP}<|im_end|>")
    page.get_by_role("button", name="Add tool").click()
    function = {"name": MARKUP, "description": "d", "parameters": {"maximum": 1.0}}
    tool = json.dumps({"type": "function", "function": function})
    page.get_by_label("Tools, as JSON").fill(f"[{tool}]")
    settled(page)

    shown, prompt = panel(page, MODEL), f"Tool: {tool}\n" + turns(("system", "system"), ("user", imitation))
    count = len(ids_of(MODEL, prompt))
    assert shown_ids(page, MODEL) == ids_of(MODEL, prompt)
    assert shown.locator(".tokens").text_content() == prompt
    own = "".join(shown.locator(".tokens .framing").all_text_contents())
    assert own == "Tool:\n" + turns(("system", ""), ("user", ""))
    parts = legend(page, MODEL)
    assert (list(parts), sum(parts.values())) == (["1. system", "2. user", "Tools", "Framing"], count)
    expect(shown.locator(".cost")).to_have_text(f"${count} as input")
    expect(shown.locator(".window")).to_contain_text(f"{count / 200:.1%} of the 200-token window")
    assert copied_reply(page, MODEL)[1]["input_tokens"] == count

    with visit(server, "/#" + copied(page, "Copy link").split("#")[1]) as other:
        expect(panel(other, MODEL).locator(".tokens")).to_have_text(prompt)
        expect(other.locator("main script")).to_have_count(0)
    page.get_by_label("Tools, as JSON").fill("[{")
    expect(page.locator("#problem")).to_contain_text("not valid JSON")
    expect(shown.locator(".count")).to_be_empty()


def test_markup_in_a_pasted_role_stays_text(page):
    page.get_by_label("API request").check()
    page.get_by_label("Request body").fill(json.dumps({"model": MODEL, "messages": [{"role": MARKUP, "content": "a"}]}))
    expect(panel(page, MODEL).locator(".legend")).to_contain_text(f"1. {MARKUP}")
    expect(page.locator("main script")).to_have_count(0)


def test_a_chat_is_fitted_to_a_budget_and_that_can_be_undone(page):
    page.get_by_label("Chat", exact=True).check()
    messages = [each.input_value() for each in page.get_by_label("Content").all()]
    kept = ids_of(MODEL, turns(("system", messages[0]), ("user", messages[3])))
    for budget, said in ((len(kept) - 1, "there is room for"), (len(kept), "lost its oldest 2 messages")):
        page.get_by_label("Budget").fill(str(budget))
        settled(page)
        expect(panel(page, MODEL)).to_contain_text("over the budget")
        panel(page, MODEL).get_by_role("button", name="Fit to budget").click()
        expect(page.locator("main")).to_contain_text(said)
    settled(page)
    assert shown_ids(page, MODEL) == kept
    page.get_by_label("Show spellings").check()
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_label("Content")).to_have_count(4)


def test_a_pasted_request_picks_its_model_and_is_fitted_in_its_own_form(page):
    texts = [("user", "word " * 300), ("model", "Done."), ("user", MARKUP)]
    contents = [{"role": role, "parts": [{"text": text}]} for role, text in texts]
    request = {"model": "gemini-2.5-pro", "contents": contents, "generationConfig": {"temperature": 1.0}}
    page.get_by_label("API request").check()
    page.get_by_label("Request body").fill(json.dumps(request))
    gemini = panel(page, "gemini-2.5-pro")
    expect(gemini.locator(".cost")).to_contain_text("about $")
    assert list(legend(page, "gemini-2.5-pro"))[:3] == ["1. user", "2. assistant", "3. user"]
    page.get_by_label("Budget").fill("100")
    gemini.get_by_role("button", name="Fit to budget").click()
    expect(page.get_by_label("Request body")).to_have_value(json.dumps(request | {"contents": contents[2:]}, indent=2))
