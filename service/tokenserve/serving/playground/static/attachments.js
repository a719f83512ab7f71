// Megabytes of Base64 would make a field, the history and every save slow. So they are held here, and the input has a
// short stand-in for each, which is put back before the input leaves the page:
//
//   "data:image/png;base64,iVBORw0KGgo…"   is folded into   "data:image/png;base64,«204 kB #3f2a9c1e»"

import { withCommas } from "./dom.js";
import { forget, itemsStartingWith, recall, remember } from "./storage.js";

// JSON may write a slash as \/.
const LONG_BASE64 = /(?<=;base64,|"data"\s{0,9}:\s{0,9}")[A-Za-z0-9+/\\]{200,}={0,2}(?<!\\)(?="|$)/g;
const STAND_IN = /«[\d,]+ kB #[\da-f]{8}»/g;
const ITEM_START = "tokenserve attachment ";
const MOST_HELD_CHARACTERS = 200_000_000;

// By stand-in, from the oldest to the newest. The history may need those that the input no longer has.
const held = new Map();

/** It is named by its content, so the same picture gets the same stand-in in every request and after a reload. */
function standInFor(base64) {
  const size = withCommas(Math.ceil((0.75 * base64.length) / 1000));
  let hash = 0;
  for (let at = 0; at < base64.length; at++) hash = (Math.imul(hash, 33) + base64.charCodeAt(at)) | 0;
  for (; ; hash++) {
    const standIn = `«${size} kB #${(hash >>> 0).toString(16).padStart(8, "0")}»`;
    if ((held.get(standIn) ?? base64) !== base64) continue;
    held.delete(standIn);
    held.set(standIn, base64);
    return standIn;
  }
}

export const folded = (text) => text.replace(LONG_BASE64, standInFor);
export const unfolded = (text) => text.replace(STAND_IN, (standIn) => held.get(standIn) ?? standIn);
export const hasLongBase64 = (text) => text.search(LONG_BASE64) >= 0;

/** The span of the first stand-in whose data the page no longer has, or null. */
export function firstLostIn(text) {
  const lost = [...text.matchAll(STAND_IN)].find(([standIn]) => !held.has(standIn));
  return lost ? [lost.index, lost.index + lost[0].length] : null;
}

/** Those of the fields of `state` that can hold Base64, after `change`, which is `folded` or `unfolded`. */
export function withAttachments({ request, messages }, change) {
  const changed = (message) => (message.images ? { ...message, images: message.images.map(change) } : message);
  return { ...(request && { request: change(request) }), ...(messages && { messages: messages.map(changed) }) };
}

export function restoreAttachments() {
  for (const item of itemsStartingWith("sessionStorage", ITEM_START)) {
    held.set(item.slice(ITEM_START.length), recall("sessionStorage", item));
  }
}

/** The stand-ins whose data fits in `room` characters. Those that are `needed` come first, and then the newest. */
function fitting(needed, room) {
  const fits = (standIn) => held.get(standIn)?.length <= room && (room -= held.get(standIn).length) >= 0;
  return new Set([...new Set([...needed, ...[...held.keys()].reverse()])].filter(fits));
}

/** Stores as many as fit in `room` characters, and says whether that includes all that `input` has. */
export function saveAttachments(input, room) {
  const needed = (input.match(STAND_IN) ?? []).filter((standIn) => held.has(standIn));
  const [kept, wanted] = [fitting(needed, MOST_HELD_CHARACTERS), fitting(needed, room)];
  for (const standIn of held.keys()) if (!kept.has(standIn)) held.delete(standIn);
  const stored = itemsStartingWith("sessionStorage", ITEM_START);
  for (const item of stored) if (!wanted.has(item.slice(ITEM_START.length))) forget("sessionStorage", item);
  const store = (standIn) =>
    stored.includes(ITEM_START + standIn) || remember("sessionStorage", ITEM_START + standIn, held.get(standIn));
  const saved = [...wanted].filter(store);
  return needed.every((standIn) => saved.includes(standIn));
}
