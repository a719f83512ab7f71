// Finds the word that a token is in. /v1/explain takes only a short text, so it is given the text around the token.

import { request } from "./api.js";

// Bytes of text on each side of the token. The last is as much as the server takes by default.
const REACHES = [100, 600, 1900];

const encoder = new TextEncoder();
export const isFromTemplate = ([start, end]) => start === 0 && end === 0;

/** The text of the tokens within `reach` bytes of token `at`. */
function around(text, offsets, at, reach) {
  const bytesOf = (left, right) => encoder.encode(text.slice(offsets[left][0], offsets[right][1])).length;
  let [first, last] = [at, at];
  while (first > 0 && !isFromTemplate(offsets[first - 1]) && bytesOf(first - 1, at) <= reach) first -= 1;
  while (last + 1 < offsets.length && !isFromTemplate(offsets[last + 1]) && bytesOf(at, last + 1) <= reach) last += 1;
  const isAtStart = offsets.slice(0, first).every(isFromTemplate);
  const isAtEnd = offsets.slice(last + 1).every(isFromTemplate);
  return {
    start: isAtStart ? 0 : offsets[first][0],
    end: isAtEnd ? text.length : offsets[last][1],
    isAtStart,
    isAtEnd,
  };
}

/** Several tokens can start at one place, such as the bytes of one character. This says which of them `at` is. */
function rankAmongTwins(offsets, at) {
  let rank = 0;
  while (at - rank > 0 && offsets[at - rank - 1][0] === offsets[at][0] && !isFromTemplate(offsets[at - rank - 1]))
    rank += 1;
  return rank;
}

/**
 * The explained word that holds token `at` of the encoding, and the index of the word's first token.
 * It is null if the word is too long, and otherwise its ids are sure to be those of the encoding.
 */
export async function wordAt({ text, model, parse_special_tokens }, { ids, offsets }, at, signal) {
  for (const reach of REACHES) {
    const { start, end, isAtStart, isAtEnd } = around(text, offsets, at, reach);
    const body = { model, parse_special_tokens, text: text.slice(start, end).toWellFormed() };
    if (encoder.encode(body.text).length > 2 * REACHES.at(-1)) return null;
    const [{ words }, part] = await Promise.all([
      request("v1/explain", body, signal),
      request("v1/encode", { ...body, offsets: "utf16" }, signal),
    ]);
    const twin = part.offsets.findIndex((span) => span[0] === offsets[at][0] - start && !isFromTemplate(span));
    const places = words.flatMap((word, index) => word.ids.map((_, position) => ({ index, position })));
    const { index = -1, position } = places[twin + rankAmongTwins(offsets, at)] ?? {};
    const mayBeCut = (index === 0 && !isAtStart) || (index === words.length - 1 && !isAtEnd);
    const first = at - position;
    if (twin >= 0 && index >= 0 && !mayBeCut && words[index].ids.every((id, step) => id === ids[first + step])) {
      return { word: words[index], first };
    }
  }
  return null;
}
