"""The entry point that vLLM calls as each of its processes starts, wherever tokenserve is installed beside it."""

import os

VARIABLE = "TOKENSERVE_ACCELERATE_VLLM"


def register() -> None:
    value = os.environ.get(VARIABLE, "")
    if value.lower() in ("", "0", "false"):
        return
    if value.lower() not in ("1", "true"):
        raise ValueError(f"{VARIABLE} should be 1 or 0, not {value!r}")

    import logging

    from tokenserve.accelerating.libraries import accelerate_process
    from tokenserve.accelerating.versions import why_untested

    accelerate_process()
    if reason := why_untested("transformers", "tokenizers"):
        logging.getLogger(__name__).warning("%s does not accelerate transformers: %s", VARIABLE, reason)
