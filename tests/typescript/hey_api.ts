import assert from "node:assert/strict";

import * as api from "./generated";
import { client } from "./generated/client.gen";

client.setConfig({ baseUrl: process.argv[2] });

export async function useAsACallerWould(): Promise<void> {
  const encoded = await api.encode({ body: { model: "gpt2", text: "hello world" }, throwOnError: true });
  const ids: number[] = encoded.data.ids;
  assert.deepEqual(ids, [31373, 995]);

  const decoded = await api.decode({ body: { model: "gpt2", ids } });
  assert.equal(decoded.data?.text, "hello world");

  const padded = await api.encodeBatch({ body: { model: "t5-small", texts: ["the", "the the"], padding: "longest" } });
  assert.deepEqual(padded.data?.results[0].attention_mask, [1, 0]);

  const tokenized = await api.tokenize({ body: { model: "gpt2", inputs: "hello world" } });
  assert.ok(Array.isArray(tokenized.data));
  assert.equal(tokenized.data[0][1].start, 5);

  // @ts-expect-error: ids are numbers.
  const refused = await api.decode({ body: { ids: ["hello"] } });
  assert.equal(refused.error?.error.code, "invalid_field");

  // @ts-expect-error: a reply has only its own fields.
  assert.equal(encoded.data.tokens, undefined);
}

export { api };
