"""Compiled code holds the GIL until it returns or enters Python code, however long it runs."""


def offer_gil() -> None:
    """Lets a waiting thread take the GIL. A compiled loop that may be long calls it. It must stay plain Python."""
