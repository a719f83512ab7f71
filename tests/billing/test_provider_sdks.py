"""The providers' own SDKs, with only the base URL changed."""

import anthropic
import openai
import pytest
from google import genai

pytestmark = pytest.mark.xdist_group("billing")

QUESTION = "What is the capital of France?"


def test_openai(hosted):
    counts = openai.OpenAI(base_url=f"{hosted.url}/v1", api_key="unused").responses.input_tokens
    assert counts.count(model="gpt-4o", input=QUESTION).input_tokens == 14  # As billed.
    with pytest.raises(openai.NotFoundError):
        counts.count(model="gpt-none", input=QUESTION)


def test_anthropic(hosted):
    messages, asked = (
        anthropic.Anthropic(base_url=hosted.url, api_key="unused").messages,
        [{"role": "user", "content": QUESTION}],
    )
    counted = messages.count_tokens(model="claude-sonnet-4-5", messages=asked)
    assert counted.input_tokens == pytest.approx(14, abs=1)
    assert counted.accuracy == "estimate"
    with pytest.raises(anthropic.NotFoundError):
        messages.count_tokens(model="claude-none", messages=asked)


def test_google(hosted):
    client = genai.Client(api_key="unused", http_options={"base_url": hosted.url})
    assert client.models.count_tokens(model="gemini-2.5-flash", contents=QUESTION).total_tokens == pytest.approx(
        8, abs=1
    )
    with pytest.raises(genai.errors.ClientError) as refusal:
        client.models.count_tokens(model="gemini-none", contents=QUESTION)
    assert refusal.value.status == "NOT_FOUND"
