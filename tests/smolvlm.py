"""A small published model that takes images, and what is known of it from vLLM and tokenizers."""

import base64
import io
from functools import cache

import tokenizers
from huggingface_hub import hf_hub_download
from PIL import Image

REPOSITORY = "HuggingFaceTB/SmolVLM-256M-Instruct"
SOURCE = f"hf:{REPOSITORY}"
# By an image's size, as vLLM 0.35 gave them.
SPAN_LENGTHS = {(640, 480): 862, (3000, 20): 332, (1280, 720): 862}


def png(size):
    Image.new("RGB", size).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def png_url(size):
    return f"data:image/png;base64,{base64.b64encode(png(size)).decode()}"


@cache
def _reference():
    return tokenizers.Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))


def reference_ids(text):
    return _reference().encode(text, add_special_tokens=False).ids


def count_of(prompt, *sizes):
    """The prompt has a marker for each size."""
    return len(reference_ids(prompt)) + sum(SPAN_LENGTHS[size] - 1 for size in sizes)
