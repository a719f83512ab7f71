"""Requests, and the prompts that vLLM 0.35.0 gave for them. Each format's file has null for those that it refused.

To record a file again, start vLLM on such a model with VLLM_SYSTEM_START_DATE set to DATE, and run:

    python -m tests.chat.examples http://127.0.0.1:8100 MODEL_FOLDER harmony
"""

from pathlib import Path

DATE = "2026-01-15"


def prompts_file(chat_format):
    return Path(__file__).with_name(f"{chat_format}.json")
