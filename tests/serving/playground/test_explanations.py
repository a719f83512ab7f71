"""An explanation ends in the tokens that the panel shows. The words' splits come from tokenizers."""

import pytest
from playwright.sync_api import expect

from tests.servers import wait_for
from tests.serving.playground.using import enter, ids_of, panel, reference, settled, shown_ids

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]

LONG_RUN = "".join(["unbelievably", "internationalization", "qzx", "tokenizers"][n * n % 7 % 4] for n in range(34))
URL = f"https://example.com/{LONG_RUN[:430]}/index.html"


def outcome(page, model, token):
    """The spellings in the explanation's last row, once it is about this token."""
    explanation = panel(page, model).locator(".explanation")
    explanation.evaluate("box => box.replaceChildren()")
    panel(page, model).locator(".tokens [role=option]").nth(token).click()
    expect(explanation.locator(".outcome")).to_be_visible()
    return explanation.locator(".outcome .piece").evaluate_all("all => all.map(each => each.title || each.textContent)")


def word_of(model, text, token):
    encoding = reference(model).encode(text, add_special_tokens=False)
    return [
        piece
        for piece, word in zip(encoding.tokens, encoding.word_ids, strict=True)
        if word == encoding.word_ids[token]
    ]


def test_each_token_leads_to_its_own_word(page):
    page.get_by_label("Show spellings").check()
    for text, model, tokens in (
        ("I saw a cat", "t5-small", (2, 3, 4)),
        ("see достопримечательности now", "gpt2", (9,)),
        (f"go to {URL} now", "gpt2", (50,)),
        (f"go to {URL} now", "t5-small", (70,)),
    ):
        enter(page, text)
        for token in tokens:
            assert outcome(page, model, token) == word_of(model, text, token)


@pytest.mark.parametrize("model", ["gpt2", "t5-small"])
def test_resampling_keeps_the_chosen_word_and_ends_in_the_new_split(page, model):
    enter(page, text := "a internationalization")
    best = outcome(page, model, 2)

    def resample():
        panel(page, model).get_by_role("button", name="Resample").click()
        settled(page)
        return shown_ids(page, model)[-len(best) :] != ids_of(model, text)[-len(best) :]

    wait_for(resample)
    expect(panel(page, model).locator(".outcome")).to_contain_text("this sample")
    drawn = panel(page, model).locator(".outcome .piece").all_text_contents()
    assert drawn != best
    assert "".join(drawn) == "".join(best)
    assert drawn == [reference(model).id_to_token(id) for id in shown_ids(page, model)[-len(drawn) :]]
