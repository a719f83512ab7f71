"""How hosted providers count a request, and what they charge for it."""


def warm_up() -> None:
    """Reads the price list, the tables and, if it is installed, ctok. After this, no estimate opens a file."""
    # The settings import this package, and most commands have no use for what preloading imports.
    from tokenserve.billing.preloading import preload

    preload()
