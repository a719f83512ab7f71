from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import program, serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# The page starts on the first three. Claude and Gemini are estimated from whatever has the name o200k_base.
CONFIG = """
vocabulary = [
    "gpt2", "bert-base-uncased", "t5-small", "o200k_base=tiny-bpe",
    {source = "smollm2", chat_template = "tools.jinja", max_model_len = 200},
]
prices = {gpt2.input = "2.00", smollm2.input = "1000000"}
"""
TEMPLATE_WITH_TOOLS = (
    "{% for tool in tools or [] %}Tool: {{ tool | tojson }}\n{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>{% endfor %}"
)

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    (config := tmp_path_factory.mktemp("config") / "prices.toml").write_text(CONFIG)
    config.with_name("tools.jinja").write_text(TEMPLATE_WITH_TOOLS)
    with serving("--config", config) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a page, which must throw nothing, break no policy, and ask no other server for anything."""

    @contextmanager
    def visiting(server, path="/", **options):
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((server.url, "data:")) or faults.append(sent.url))
        try:
            page.goto(server.url + path)
            yield page
            assert faults == []
        finally:
            context.close()

    return visiting


@pytest.fixture
def page(visit, server):
    with visit(server) as opened:
        expect(opened.locator(".panel[aria-busy=false]")).to_have_count(3)
        yield opened
