"""A head that is taken for the one before gives the request that httptools would have read."""

from itertools import pairwise, product

from hypothesis import given, settings
from hypothesis import strategies as st
from tokenserve.serving.http.protocol.heads import known_head
from tokenserve.serving.http.protocol.reader import RequestReader

ODD_VALUES = [b"", b" a", b"a ", b"\ta", b"a\tb", b"a\0", b"a\x7f", b"\xff", b"a\rb", b"a\nb", b"a\r\n b", b"a\r\nb: c"]
ODD_LENGTHS = [b"", b"+1", b"-1", b"1 ", b" 1", b"1,1", b"0x1", b"1e1", b"0000000001", b"9" * 20, b"7"]
VALUES = {
    b"Host": [b"x"],
    b"X-Request-Id": [b"a", b"ab", b"b: c", b"a" * 2100],
    b"x-request-id": [b"a"],
    b"Connection": [b"keep-alive", b"close", b"upgrade"],
    b"Proxy-Connection": [b"keep-alive", b"close"],
    b"Transfer-Encoding": [b"chunked", b"identity"],
    b"Upgrade": [b"h2c"],
    b"Expect": [b"100-continue"],
}
FIRST_LINES = [b"POST /b HTTP/1.1", b"POST /a HTTP/1.0", b"GET /a HTTP/1.1", b"POST /a HTTP/1.1 "]


@st.composite
def requests_alike(draw):
    def usual_or(usual, odd):
        return draw(st.sampled_from(odd)) if draw(st.integers(0, 11)) == 11 else usual

    names = draw(st.lists(st.sampled_from([*VALUES, b"Host", b"X-Request-Id", b"Connection"]), max_size=3))
    names.insert(draw(st.integers(0, len(names))), b"Content-Length")
    requests = []
    for body in draw(st.lists(st.binary(max_size=12), min_size=2, max_size=5)):
        lines = [usual_or(b"POST /a HTTP/1.1", FIRST_LINES)]
        for name in [*names, *usual_or([], [[name] for name in (*VALUES, b"Content-Length")])]:
            if name == b"Content-Length":
                value = usual_or(b"%d" % len(body), ODD_LENGTHS)
            else:
                value = usual_or(draw(st.sampled_from(VALUES[name])), ODD_VALUES)
            lines.append(name + usual_or(b": ", [b":", b":  ", b":\t", b" :"]) + value)
        requests.append(b"\r\n".join([*lines, b"", body]))
    return requests


def read(parts):
    reader = RequestReader()
    for part in parts:
        while part and not reader.is_broken:
            part = part[reader.feed(part) :]
    return [
        (each.method, each.url, each.headers, each.body, each.keep_alive, each.is_whole, str(each.refusal))
        for each in reader.arrived
    ]


@settings(max_examples=200, deadline=None)
@given(requests_alike(), st.lists(st.floats(0, 1), max_size=3))
def test_requests_are_read_as_httptools_alone_reads_them(requests, cuts):
    first, rest = requests[0], b"".join(requests[1:])
    places = sorted([0, len(rest), *(int(cut * len(rest)) for cut in cuts)])
    # A head is never kept if its read starts with an empty line, or has another request too.
    assert read([first, *(rest[start:end] for start, end in pairwise(places))]) == read([b"\r\n" + first + rest])


def test_each_value_of_a_header_after_each_other_one():
    for name, values in (VALUES | {b"Content-Length": [b"2", *ODD_LENGTHS]}).items():
        length = b"" if name == b"Content-Length" else b"Content-Length: 2\r\n"
        for pair in product([*values, *ODD_VALUES], repeat=2):
            first, second = (b"POST /a HTTP/1.1\r\n%b: %b\r\n%b\r\n{}" % (name, value, length) for value in pair)
            assert read([first, second, first]) == read([b"\r\n" + first + second + first])


def test_a_head_is_matched_if_only_its_values_differ():
    head = b"POST /a HTTP/1.1\r\nTraceparent: %b\r\nContent-Length: %b\r\n\r\n"
    headers = {b"traceparent": b"00-a", b"content-length": b"2"}
    known = known_head(head % (b"00-a", b"2") + b"{}", b"POST", b"/a", headers)
    later = head % (b"00-bc", b"130")
    assert known.match(b"{}" + later, 2) == {b"traceparent": b"00-bc", b"content-length": b"130"}
    assert (known.head_bytes, known.body_bytes) == (len(later), 130)
    assert [known.match(later[:size], 0) for size in range(len(later))] == [None] * len(later)


def test_a_reader_parses_a_repeated_head_once():
    reader = RequestReader()
    for _ in range(2):
        reader.feed(b"POST /a HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}")
    first, second = reader.arrived
    assert second.headers is first.headers
