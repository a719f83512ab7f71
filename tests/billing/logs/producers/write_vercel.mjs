// Run `node write_vercel.mjs VERSION ai @ai-sdk/anthropic` in this folder, with those two packages installed, and also
// @opentelemetry/sdk-trace-base, @opentelemetry/otlp-transformer and, from version 7, @ai-sdk/otel.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";

const [version, sdk, provider] = process.argv.slice(2);
const ai = await import(sdk);
const { createAnthropic } = await import(provider);
const usage = {
  input_tokens: 1000, output_tokens: 500, cache_read_input_tokens: 80000, cache_creation_input_tokens: 20000,
  cache_creation: { ephemeral_5m_input_tokens: 20000, ephemeral_1h_input_tokens: 0 },
};

// The first reply calls a tool, so that the result has two steps.
async function fetch(_, { body }) {
  const isFirst = JSON.parse(body).messages.length === 1;
  return Response.json({
    id: `msg_${randomUUID()}`, type: "message", role: "assistant", model: "claude-sonnet-4-5-20250929", usage,
    content: [isFirst ? { type: "tool_use", id: "t", name: "look", input: {} } : { type: "text", text: "Hi" }],
    stop_reason: isFirst ? "tool_use" : "end_turn",
  });
}

const exporter = new InMemorySpanExporter();
const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer("ai");
const run = (telemetry) => ai.generateText({
  model: createAnthropic({ apiKey: "none", fetch })("claude-sonnet-4-5"),
  prompt: "Hello there",
  tools: { look: ai.tool({ inputSchema: ai.jsonSchema({ type: "object" }), execute: async () => "Nothing" }) },
  stopWhen: ai.stepCountIs(2),
  experimental_telemetry: { isEnabled: true, ...telemetry },
});
let result;
if (version < 7) {
  result = await run({ tracer });
} else {
  const { LegacyOpenTelemetry, OpenTelemetry } = await import("@ai-sdk/otel");
  await run({ integrations: [new LegacyOpenTelemetry({ tracer })] });
  result = await run({ integrations: [new OpenTelemetry({ tracer, usage: true })] });
}
writeFileSync(`../samples/vercel-${version}.jsonl`, JSON.stringify(result) + "\n");
writeFileSync(`../samples/otel-vercel-${version}.json`, JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans()));
