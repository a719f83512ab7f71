"""Counts requests in the test's own process."""

import base64
import io
from functools import cache

from PIL import Image
from tokenserve.billing.counting.requests import count_request
from tokenserve.billing.lazy_resolver import LazyResolver

from tests.references import data_path


@cache
def _models():
    data_path("vocabularies", "tiktoken-cache")
    models = LazyResolver()
    models.add(str(data_path("vocabularies", "gemma3")))
    return models


def counted(body, api=None):
    return count_request(_models().any_model(body["model"]), body, api)


def text_tokens(text, model):
    return _models().any_model(model).counter(None)(text)


@cache
def png(width, height):
    """An image of this size, in Base64."""
    Image.new("1", (width, height)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()
