"""The page keeps what was entered, and recovers from a server that is away."""

import signal

import pytest
from playwright.sync_api import expect

from tests.servers import free_port, serving
from tests.serving.playground.using import copied, enter, ids_of, panel, settled, shown_ids

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]

MARKUP = "<script>alert(1)</script> private é🙂"


def assert_has_the_input(page):
    expect(page.get_by_label("Text", exact=True)).to_have_value(MARKUP)
    expect(page.locator(".panel[aria-busy=false]")).to_have_count(2)
    assert shown_ids(page, "t5-small") == ids_of("t5-small", MARKUP, special=True)
    assert page.evaluate("document.documentElement.style.colorScheme") == "dark"


def test_a_reload_and_back_keep_the_input_and_a_link_carries_it_past_the_server(page, visit, server):
    enter(page, MARKUP)
    page.get_by_label("Add special tokens").check()
    panel(page, "gpt2").get_by_role("button", name="Remove this model").click()
    page.get_by_role("button", name="Switch theme").click()
    page.reload()
    assert_has_the_input(page)
    page.goto(f"{server.url}/health")
    page.go_back()
    assert_has_the_input(page)

    address, fragment = copied(page, "Copy link").split("#")
    assert address == f"{server.url}/"
    with visit(server, f"/#{fragment}") as other:
        assert_has_the_input(other)
        expect(other.locator("main script")).to_have_count(0)
        enter(other, "my own work")
        other.goto(f"{address}#{fragment}")
        assert_has_the_input(other)
        other.go_back()
        expect(other.get_by_label("Text", exact=True)).to_have_value("my own work")
        other.go_forward()
        assert_has_the_input(other)
        other.goto(f"{address}#{fragment[:-20]}")
        expect(other.locator("#problem")).to_contain_text("cut short")


def test_the_page_says_when_the_server_is_away_and_recovers_by_itself(visit):
    options = ("-v", "gpt2", "--port", free_port())
    with serving(*options) as server, visit(server, "/health") as page:
        status = page.locator("#connection")
        page.route("**/v1/models", lambda route: route.abort())
        page.goto(server.url)
        expect(status).to_contain_text("does not answer")
        page.get_by_label("Text", exact=True).press_sequentially("ab")
        expect(status).to_contain_text("does not answer")
        page.unroute("**/v1/models")
        expect(panel(page, "gpt2").locator(".count")).to_contain_text("tokens")

        server.process.send_signal(signal.SIGSTOP)
        page.get_by_label("Text", exact=True).fill("hello world")
        expect(status).to_have_text("Waiting for the server…")
        assert "hello world" in copied(panel(page, "gpt2"), "Copy as curl")

        server.process.kill()
        expect(status).to_contain_text("does not answer")
        expect(panel(page, "gpt2").locator(".count")).to_be_empty()
        with serving(*options):
            expect(panel(page, "gpt2").locator(".count")).to_have_text("2 tokens")
            settled(page)
            expect(status).to_be_empty()
