// Finds the word that a token is in. /v1/explain takes only a short text, so it is given the text around the token.

import { request } from "./api.js";

// Bytes of text on each side of the token. Twice the last is nearly as much as the server takes by default.
const REACHES = [100, 600, 1900];

const encoder = new TextEncoder();

/** The span of the tokens within `reach` bytes of token `at`, and whether there are more on either side. */
function around(text, offsets, at, reach) {
  const bytesOf = (left, right) => encoder.encode(text.slice(offsets[left][0], offsets[right][1])).length;
  let [first, last] = [at, at];
  while (first > 0 && bytesOf(first - 1, at) <= reach) first -= 1;
  while (last + 1 < offsets.length && bytesOf(at, last + 1) <= reach) last += 1;
  const [isCutBefore, isCutAfter] = [first > 0, last + 1 < offsets.length];
  const [start, end] = [isCutBefore ? offsets[first][0] : 0, isCutAfter ? offsets[last][1] : text.length];
  return { start, end, isCutBefore, isCutAfter };
}

const firstStartingAt = (offsets, place) => offsets.findIndex(([start]) => start === place);

/**
 * The explained word that holds token `at`, and the index of the word's first token. `ids` and `offsets` are those of
 * the text's own tokens. The word's ids are sure to be the same as those; if none such is found, it gives null.
 */
export async function wordAt({ text, model, parse_special_tokens }, { ids, offsets }, at, signal) {
  // Several tokens can start at one place, such as the bytes of one character.
  const place = offsets[at][0];
  const earlierAtThatPlace = at - firstStartingAt(offsets, place);
  for (const reach of REACHES) {
    const { start, end, isCutBefore, isCutAfter } = around(text, offsets, at, reach);
    const body = { model, parse_special_tokens, text: text.slice(start, end).toWellFormed() };
    if (encoder.encode(body.text).length > 2 * REACHES.at(-1)) return null;
    const [{ words }, excerpt] = await Promise.all([
      request("v1/explain", body, signal),
      request("v1/encode", { ...body, offsets: "utf16" }, signal),
    ]);
    const inExcerpt = firstStartingAt(excerpt.offsets, place - start);
    const tokens = words.flatMap((word) => word.ids.map((_, indexInWord) => ({ word, indexInWord })));
    if (inExcerpt < 0 || inExcerpt + earlierAtThatPlace >= tokens.length) continue;
    const { word, indexInWord } = tokens[inExcerpt + earlierAtThatPlace];
    const mayBeCut = (isCutBefore && word === words[0]) || (isCutAfter && word === words.at(-1));
    const first = at - indexInWord;
    if (!mayBeCut && word.ids.every((id, step) => id === ids[first + step])) return { word, first };
  }
  return null;
}
