"""The API reference, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.examples import calls_of, operations_of
from tests.servers import default_server

pytestmark = [pytest.mark.xdist_group("browser"), pytest.mark.slow]


def try_out(page, operation):
    block = page.locator(f".opblock[id$='-{operation['operationId']}']")
    block.locator(".opblock-summary-control").click()
    block.get_by_role("button", name="Try it out").click()
    return block


def execute(page, block):
    with page.expect_response(lambda reply: reply.request.resource_type == "fetch") as awaited:
        block.get_by_role("button", name="Execute").click()
    assert awaited.value.status == 200, f"{awaited.value.url}: {awaited.value.text()}"
    expect(block.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")
    return awaited.value.request


def test_every_operation_works_as_it_is_prefilled(visit):
    with default_server() as server, visit(server, "/docs") as page:
        document = server.client.get("/openapi.json").json()
        expect(page.locator(".opblock")).to_have_count(len(operations_of(document)))
        for _, _, operation in operations_of(document):
            block = try_out(page, operation)
            execute(page, block)
            block.locator(".opblock-summary-control").click()


@pytest.mark.parametrize("path", ["/v1/chunk", "/v1/truncate"])
def test_the_examples_work_after_a_change_of_media_type(page, server, path):
    document = server.client.get("/openapi.json").json()
    call = next(call for call in calls_of(document) if (call.path, call.media_type) == (path, "text/plain"))
    page.goto(f"{server.url}/docs")
    block = try_out(page, call.operation)
    block.get_by_label("Request content type").select_option("text/plain")
    sent = execute(page, block)
    assert (sent.url, sent.post_data) == (f"{server.url}{path}?max_tokens=8", call.body)

    block.get_by_label("Request content type").select_option("application/json")
    assert execute(page, block).url == f"{server.url}{path}"
