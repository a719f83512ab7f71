"""What a user does on the playground. Expected ids and counts come from tokenizers."""

import json
import subprocess
from functools import cache

import tokenizers
from playwright.sync_api import expect

from tests.references import hub_file
from tests.servers import environment, wait_for


@cache
def reference(model):
    return tokenizers.Tokenizer.from_file(str(hub_file(model)))


def ids_of(model, text, special=False):
    return reference(model).encode(text, add_special_tokens=special).ids


def panel(page, model):
    return page.get_by_role("region", name=model, exact=True)


def settled(page):
    # This looks at every frame, whereas `expect` waits longer and longer between its looks.
    page.wait_for_function("() => document.querySelector('.panel') && !document.querySelector('[aria-busy=true]')")


def field(page, label):
    return page.get_by_label(label, exact=True)


def show(page, view):
    field(page, view).check()


def button(part, name):
    return part.get_by_role("button", name=name, exact=True)


def paste(page, label, text, over_all=True):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    if over_all:
        field(page, label).press("Control+a")
    field(page, label).press("Control+v")


def paste_request(page, request):
    show(page, "API request")
    paste(page, "Request body", request if isinstance(request, str) else json.dumps(request, indent=2))
    settled(page)


def contents(page):
    return field(page, "Content").evaluate_all("all => all.map(each => each.value)")


def models(page):
    settled(page)
    return page.locator(".panel").evaluate_all("all => all.map(each => each.ariaLabel)")


def enter(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    settled(page)


def shown_ids(page, model):
    return list(map(int, panel(page, model).locator(".ids").text_content().split()))


def explain(page, model, token):
    panel(page, model).locator(".tokens").get_by_text(token, exact=True).click()
    expect(panel(page, model).locator(".explanation h2")).to_be_visible()
    return panel(page, model).locator(".explanation")


def copied(part, name):
    page = getattr(part, "page", part)
    page.evaluate("navigator.clipboard.writeText('')")
    part.get_by_role("button", name=name).click()
    return wait_for(lambda: page.evaluate("navigator.clipboard.readText()"))


def open_file(page, name, content):
    page.locator("#file").set_input_files({"name": name, "mimeType": "application/octet-stream", "buffer": content})


def open_text(page, content, name="a.txt"):
    open_file(page, name, content)
    expect(page.locator("#size")).to_contain_text(name)
    settled(page)


def copied_reply(page, model, variables=None):
    command = copied(panel(page, model), "Copy as curl")
    variables = environment({"NO_PROXY": "127.0.0.1"}) | (variables or {})
    return command, json.loads(
        subprocess.run(["sh"], input=command.encode(), capture_output=True, env=variables).stdout
    )
