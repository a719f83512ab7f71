"""The versions that are accelerated. The adapters replace private parts, so each version here has been tested."""

from importlib import import_module

TESTED_VERSIONS = {
    "tiktoken": ("0.13.0", "0.14.0"),
    "tokenizers": ("0.23.3",),
    "transformers": ("5.25.1", "5.26.0", "5.27.0", "5.27.1"),
}


def why_untested(*libraries: str) -> str | None:
    """Names the first of these libraries whose version has not been tested, in a sentence."""
    for library in libraries:
        version = getattr(import_module(library), "__version__", "of an unknown version")
        if version not in TESTED_VERSIONS[library]:
            tested = ", ".join(TESTED_VERSIONS[library])
            return f"{library} {version} has not been tested with tokenserve, which accelerates only {tested}."
    return None
