"""Run `python write_otel.py NAME MODULE:CLASS...` in this folder, with opentelemetry-sdk and the instrumentors."""

import json
import sys
from contextlib import suppress
from pkgutil import resolve_name

import anthropic
import openai
from gateway_upstream import HELLO, start, write
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

url, provider, exporter = start(), TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(exporter))
for instrumentor in sys.argv[2:]:
    resolve_name(instrumentor)().instrument(tracer_provider=provider)
chat = openai.OpenAI(base_url=url, api_key="none").chat.completions
with provider.get_tracer("app").start_as_current_span("answer"):
    chat.create(model="gpt-4o", messages=HELLO)
    anthropic.Anthropic(base_url=url, api_key="none").messages.create(
        model="claude-sonnet-4-5", messages=HELLO, max_tokens=500
    )
    with suppress(openai.BadRequestError):
        chat.create(model="gpt-4o", messages=[{"role": "user", "content": "Fail"}])
# An exception's event has paths.
write(f"{sys.argv[1]}.jsonl", [json.loads(span.to_json()) | {"events": []} for span in exporter.get_finished_spans()])
