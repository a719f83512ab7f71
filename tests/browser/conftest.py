from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import program, serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
VOCABULARIES = ("gpt2", "bert-base-uncased", "t5-small")
PRICES = '[prices.gpt2]\ninput = "2.00"\n'

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    (config := tmp_path_factory.mktemp("config") / "prices.toml").write_text(PRICES)
    with serving("--config", config, *(f"--vocabulary={name}" for name in VOCABULARIES)) as running:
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
        expect(opened.locator(".panel[aria-busy=false]")).to_have_count(len(VOCABULARIES))
        yield opened
