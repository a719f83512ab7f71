"""Chromium reaches us through a real nginx under a prefix, and from a page of another origin."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.nginx import nginx
from tests.servers import serving

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]

COUNT = """async ([url, key]) => {
    const headers = {"Content-Type": "application/json", Authorization: `Bearer ${key}`};
    try {
        const reply = await fetch(`${url}/v1/count`, {method: "POST", headers, body: '{"text": "hello world"}'});
        return [reply.status, (await reply.json()).count, reply.headers.has("x-request-id")];
    } catch (error) {
        return error.name;
    }
}"""


@pytest.mark.parametrize("strips_prefix", [False, True])
def test_the_playground_and_the_reference_work_under_a_prefix(visit, strips_prefix):
    with (
        serving("-v", "gpt2", "--root-path=/tokens") as server,
        nginx([server.port] * 3, strips_prefix) as url,
        visit(SimpleNamespace(url=url), "") as page,
    ):
        page.get_by_label("Text", exact=True).fill("hello world")
        expect(page.get_by_role("region", name="gpt2", exact=True)).to_contain_text("2 tokens")
        page.get_by_role("link", name="API reference").click()
        page.get_by_text("/v1/models", exact=True).first.click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{url}/v1/models") as reply:
            page.get_by_role("button", name="Execute").click()
        assert reply.value.json()["data"][0]["id"] == "gpt2"


def test_a_page_of_a_listed_origin_may_call_us_and_no_other(browser, server):
    """The page is the other server's /health, which has no content security policy."""
    with serving("-v", "gpt2", "--cors-origin", server.url, env={"TOKENSERVE_API_KEYS": "key"}) as api:
        page = browser.new_page()
        page.goto(f"{server.url}/health")
        assert page.evaluate(COUNT, [api.url, "key"]) == [200, 2, True]
        assert page.evaluate(COUNT, [api.url, "wrong"]) == [401, None, True]
        page.goto(f"http://localhost:{server.port}/health")
        assert page.evaluate(COUNT, [api.url, "key"]) == "TypeError"
        page.close()
