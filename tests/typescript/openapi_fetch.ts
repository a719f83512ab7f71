import assert from "node:assert/strict";

import createClient from "openapi-fetch";

import type { paths } from "./generated";

export const api = createClient<paths>({ baseUrl: process.argv[2] });

export async function useAsACallerWould(): Promise<void> {
  const encoded = await api.POST("/v1/encode", { body: { model: "gpt2", text: "hello world" } });
  assert.ok(encoded.data);
  const ids: number[] = encoded.data.ids;
  assert.deepEqual(ids, [31373, 995]);

  const decoded = await api.POST("/v1/decode", { body: { model: "gpt2", ids } });
  assert.equal(decoded.data?.text, "hello world");

  const rendered = await api.POST("/v1/completions/render", { body: { model: "gpt2", prompt: "hello world" } });
  assert.deepEqual(rendered.data?.[0].token_ids, ids);

  // @ts-expect-error: ids are numbers.
  const refused = await api.POST("/v1/decode", { body: { ids: ["hello"] } });
  assert.equal(refused.error?.error.code, "invalid_field");

  // @ts-expect-error: a reply has only its own fields.
  assert.equal(encoded.data.tokens, undefined);
}
