"""How much of a parsed request is images, so that the runner does not take a few photos for a book.

This is only a guess at the work. A request whose text turns out to be longer is run again with more room.
"""

from tokenserve.serving.operations.context import Request

# Decoding and hashing are about this many times as quick as tokenizing. Reading headers is charged to the budget.
IMAGE_BYTES_PER_WORK = 48
# The event loop looks at no more messages and parts than this.
MOST_LOOKED_AT = 2048


def image_bytes_in(request: Request) -> int:
    """The length of the images' URLs and Base64, in any of the three forms of a chat."""
    # Asking a request for a field that it lacks is slow.
    fields = getattr(request, "__dict__", {})
    items = fields.get("messages") or fields.get("input")
    waiting, total = items[:MOST_LOOKED_AT] if type(items) is list else [], 0
    for item in waiting:
        if type(item) is not dict or type(inner := item.get("content") or item.get("output")) is str:
            continue
        if type(inner) is list:
            waiting += inner[: MOST_LOOKED_AT - len(waiting)]
        elif image := item.get("image_url") or (item.get("type") == "image" and item.get("source")):
            text = image.get("url") or image.get("data") if type(image) is dict else image
            total += len(text) if type(text) is str else 0
    return total
