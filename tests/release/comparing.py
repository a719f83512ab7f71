"""What it means for a new result to keep an old one."""

import json
import re
from itertools import pairwise

PROSE_FIELDS = ("message", "note", "max_model_len_source")
# The manual promises that it changes when the ids do, and not that it stays the same otherwise.
OPAQUE_FIELD = "fingerprint"
# This is a measurement, which moves whenever a counting rule gets better or a record is added.
MEASURED_FIELD = "typical_error"
# Claude's and Gemini's counts are estimates, which the changelog says have been made closer. These fields follow them.
ESTIMATED_FIELDS = ("count", "input_tokens", "totalTokens", "breakdown", "cost", "context")
KEPT_HEADERS = ("content-type", "allow", "retry-after", "www-authenticate", "x-request-id")
# A bundled vocabulary's path starts with the folder that its version is installed in.
INSTALL_FOLDER = re.compile(r'/[^"]*/(?=tiny-\w+/tokenizer\.json")')


def breaks(old, new, where="result"):
    """Yields each way in which `new` fails to keep `old`. An object may gain fields, and nothing else may change.

    >>> list(breaks({"ids": [1, 2], "count": 2}, {"ids": [1, 3], "total": 2}))
    ['result.ids[1] was 2 and is now 3', 'result.count is gone']
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key == MEASURED_FIELD and isinstance(new.get(key, ""), float | None):
                continue
            if key == OPAQUE_FIELD and new.get(key):
                continue
            if key in new:
                yield from breaks(value, new[key], f"{where}.{key}")
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from breaks(*pair, f"{where}[{index}]")
    elif type(old) is not type(new) or old != new:
        yield f"{where} was {old!r:.300} and is now {new!r:.300}"


def assert_kept(old, new):
    __tracebackhide__ = True
    found = list(breaks(old, new))
    assert not found, "\n".join(found)


def without_prose(value):
    """Replaces the texts that are written for people, because any release may reword them.

    >>> without_prose({"error": {"code": "unknown_id", "message": "No such id."}, "note": None})
    {'error': {'code': 'unknown_id', 'message': '(prose)'}, 'note': None}
    """
    if isinstance(value, list):
        return [without_prose(item) for item in value]
    if not isinstance(value, dict):
        return value
    # TEI's errors hold their message directly under "error".
    return {
        key: "(prose)" if key in (*PROSE_FIELDS, "error") and isinstance(item, str) else without_prose(item)
        for key, item in value.items()
    }


def without_estimates(value, is_estimated=False):
    """Replaces each value that follows from an estimated count by its type.

    >>> without_estimates({"model": "claude", "breakdown": {"messages": [7]}})
    {'model': 'claude', 'breakdown': {'messages': ['int']}}
    """
    if isinstance(value, list):
        return [without_estimates(item, is_estimated) for item in value]
    if isinstance(value, dict):
        return {key: without_estimates(item, is_estimated or key in ESTIMATED_FIELDS) for key, item in value.items()}
    return type(value).__name__ if is_estimated else value


def without_cuts(chunks, limit):
    """What is still promised of chunks, now that they are cut elsewhere, as the changelog says.

    That is their fields, their limit, and the text that they cover with no gap. gRPC's JSON has numbers as strings.
    """
    return {
        "fields": sorted({(name, type(value).__name__) for chunk in chunks for name, value in chunk.items()}),
        "fit": all(0 < int(chunk["count"]) <= limit for chunk in chunks),
        "span": [chunks[0]["start"], chunks[-1]["end"]],
        "no_gaps": all(int(other["start"]) <= int(one["end"]) for one, other in pairwise(chunks)),
    }


def observed(reply):
    """The parts of an HTTP reply that a program may rely on."""
    headers = {name: reply.headers[name] for name in KEPT_HEADERS if name in reply.headers}
    if "allow" in headers:
        headers["allow"] = dict.fromkeys(headers["allow"].split(", "))
    # Which tier answers a request is a matter of tuning, so only the header's presence is promised.
    if "x-cache" in reply.headers:
        headers["x-cache"] = "(present)"
    is_json = reply.content and headers.get("content-type") == "application/json"
    body = without_prose(json.loads(INSTALL_FOLDER.sub("", reply.text))) if is_json else None
    return {"status": reply.status_code, "headers": headers, "body": body}
