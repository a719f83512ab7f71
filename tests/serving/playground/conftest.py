from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers import program, serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# Drawing without a GPU process takes less CPU than emulating a GPU.
LEAN = ["--disable-gpu", "--disable-software-rasterizer"]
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


# Playwright keeps an event loop running in this thread, so it has to stop before the tests of other packages start.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=QUIET + LEAN)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    (config := tmp_path_factory.mktemp("config") / "prices.toml").write_text(CONFIG)
    config.with_name("tools.jinja").write_text(TEMPLATE_WITH_TOOLS)
    with serving("--config", config) as running:
        yield running


@contextmanager
def new_tab(browser, **options):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options) as context:
        yield context.new_page()


@contextmanager
def watched(page, server):
    """The page must throw nothing, break no policy, and ask no other server for anything."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: (dialog.type == "beforeunload" or faults.append(dialog.message), dialog.accept()),
        "console": lambda line: "Content Security Policy" in line.text and faults.append(line.text),
        "request": lambda sent: sent.url.startswith((server.url, "data:")) or faults.append(sent.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert faults == []


@pytest.fixture
def visit(browser):
    """Opens a page in a browser profile of its own, which takes several times as long as `page` does."""

    @contextmanager
    def visiting(server, path="/", script="", **options):
        with new_tab(browser, **options) as page, watched(page, server):
            page.add_init_script(script)
            page.goto(server.url + path)
            yield page

    return visiting


@pytest.fixture(scope="package")
def shared_tab(browser):
    with new_tab(browser) as tab:
        yield tab


@pytest.fixture
def page(shared_tab, server):
    """The playground as a first visit finds it."""
    size = shared_tab.viewport_size
    with watched(shared_tab, server):
        shared_tab.goto(f"{server.url}/static/icon.svg")
        shared_tab.evaluate("sessionStorage.clear(), localStorage.clear()")
        shared_tab.goto(server.url)
        shared_tab.wait_for_function("() => document.querySelectorAll('.panel[aria-busy=false]').length === 3")
        yield shared_tab
        shared_tab.unroute_all(behavior="ignoreErrors")
        shared_tab.set_viewport_size(size)
