"""Quick forms of the hostile traffic. `make faults` sends it at full scale, and measures memory and waits."""

import os
import resource
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from load.measures import megabytes
from tests.chat.images.files import data_url, saved
from tests.image_hosts import chat_of
from tests.references import data_path
from tests.servers import wait_for
from tests.serving.faults import crowds, http2
from tests.serving.faults.costly import COSTLY
from tests.serving.faults.target import HEADERS, target_server
from tests.wire import connection, post, read_answer

pytestmark = pytest.mark.xdist_group("faults")

SCALE = 0.1
HAS_GPT_4O = "TOKENSERVE_TEST_DATA" in os.environ
# With a tenth of the room, a tenth of the traffic is as much too much.
SMALL_LIMITS = ("--max-bytes-in-flight=12000000", "--max-requests-in-flight=200")
MOST_GROWTH_MEGABYTES = 450


@pytest.fixture(scope="module")
def running():
    with target_server(*SMALL_LIMITS, with_gpt_4o=HAS_GPT_4O) as (server, target):
        yield server, target, megabytes(server.process.pid)


@pytest.fixture
def target(running):
    """After each test, the server holds nothing, and has never grown by much."""
    server, target, at_start = running
    yield target
    wait_for(lambda: server.metric("requests_in_flight") == server.metric("bytes_in_flight") == 0)
    assert megabytes(server.process.pid, "VmHWM") < at_start + MOST_GROWTH_MEGABYTES


@pytest.mark.parametrize("make", COSTLY)
def test_a_costly_request_is_answered_or_refused_for_its_own_fault(make, target):
    costly = make(SCALE)
    if costly.path == "/v1/estimate":
        data_path("vocabularies")
    assert set(costly.sender(target)()) - {"overloaded"}


@pytest.mark.parametrize(
    ("crowd", "expected"),
    [
        (crowds.twins_of_which_one_is_over_its_limit, "right"),
        (crowds.unread_batches_of_pairs, "unread"),
        (crowds.unread_overlapping_chunks, "unread"),
        (crowds.pipelined_counts, "right"),
        (crowds.long_trailers, "unreadable_body"),
        (crowds.bodies_that_are_only_declared, "unread"),
        (crowds.large_bodies_that_stall, "unfinished"),
        (crowds.idle_connections_after_large_requests, "right"),
        (crowds.large_counts, "right"),
        (crowds.large_grpc_messages, "right"),
        (crowds.a_grpc_batch_of_empty_texts, "RESOURCE_EXHAUSTED"),
        (crowds.a_grpc_batch_of_empty_sequences, "RESOURCE_EXHAUSTED"),
        (crowds.idle_decode_streams, "idle"),
        (crowds.silent_grpc_calls_with_no_key, "UNAUTHENTICATED"),
        (http2.http2_rapid_resets, "cut off"),
        (http2.http2_endless_continuation, "cut off"),
        (http2.http2_ping_floods, "cut off"),
        (http2.http2_settings_floods, "cut off"),
        (http2.http2_empty_frames, "cut off"),
        (http2.http2_windows_that_never_open_for_large_replies, "unread"),
        (http2.http2_windows_that_never_open_for_streams, "unread"),
    ],
)
def test_others_are_served_while_a_crowd_misbehaves(crowd, expected, target):
    def others_are_served():
        assert target.count(" a" * 10).json()["count"] == 10
        wait_for(lambda: target.count(" a" * 20_000).status == 200)

    assert expected in crowd(target, SCALE, others_are_served)


def test_bodies_that_have_been_refused_leave_the_room_to_the_one_that_was_not():
    """Each body is over the limit, so it fits only while it is alone."""
    with target_server("--max-bytes-in-flight=6000000", with_gpt_4o=False) as (_, target):
        for _ in range(10):
            assert "right" in crowds.large_counts(target, SCALE, None)


def is_idle(pid):
    """It looks several times, since a thread also sleeps while it waits for the GIL."""
    statuses = list(Path(f"/proc/{pid}/task").glob("*/status"))
    return all("State:\tS" in status.read_text() for status in 20 * statuses)


def test_first_requests_need_no_file_descriptor():
    chat = {"model": "gpt-4o" if HAS_GPT_4O else "indenting", "messages": [{"role": "user", "content": "Hi"}]}
    pictures = [data_url(saved(format)) for format in ("JPEG", "PNG", "AVIF", "TIFF")]
    page = "GET %s HTTP/1.1\r\nHost: x\r\n%s\r\n\r\n"
    first_requests = [
        *(post(path, chat, *HEADERS) for path in ("/v1/count", "/v1/estimate")),
        post("/v1/count", {"text": " a" * 1_000_000}, *HEADERS),
        post("/v1/chat/completions/render", {"model": "vision", "messages": chat_of(*pictures)}, *HEADERS),
        post("/v1/compare", {"text": "a"}, *HEADERS),
        *((page % (path, HEADERS[0])).encode() for path in ("/", "/docs", "/v1/models", "/openapi.json", "/metrics")),
    ]
    with target_server(with_gpt_4o=HAS_GPT_4O) as (server, target), ExitStack() as stack:
        opened = stack.enter_context(closing(connection(target, (page % ("/livez", HEADERS[0])).encode())))
        file = stack.enter_context(opened.makefile("rb"))
        assert read_answer(file).status == 200
        wait_for(lambda: is_idle(server.process.pid))  # A thread preloads just after the start.
        # No new descriptor can have a number under 3.
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (3, 3))
        for request in first_requests:
            opened.sendall(request)
            assert read_answer(file).status == 200, request[:40]
