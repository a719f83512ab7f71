// A link carries one view's input after its #, which no server is sent.

import { folded, unfolded, withAttachments } from "./attachments.js";
import { firstValuesOf, state, validFieldsOf } from "./state.js";

const LINK_START = "#state=";
const LARGEST_LINKED_BYTES = 4_000_000;
// A link has only what its view shows, so that it gives away nothing else.
const LINKED_FIELDS = {
  text: ["text", "addSpecial", "parseSpecial", "textModels", "samples"],
  chat: ["messages", "tools", "budget", "chatModels"],
  request: ["request", "budget", "chatModels", "meantFor"],
};

export const hasLink = () => location.hash.startsWith(LINK_START);

/** Null if the input is more than `linkedFields` would open. */
export async function asLink() {
  const names = ["view", "theme", "pieces", ...LINKED_FIELDS[state.view]];
  const fields = Object.fromEntries(names.map((name) => [name, state[name]]));
  const json = new Blob([JSON.stringify({ ...fields, ...withAttachments(fields, unfolded) })]);
  if (json.size > LARGEST_LINKED_BYTES) return null;
  const packed = json.stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return new URL(LINK_START + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), location.href).href;
}

/** The fields of `state` that a link's fragment sets. It throws if that is damaged. */
export async function linkedFields(fragment) {
  const base64 = fragment.slice(LINK_START.length).replaceAll("-", "+").replaceAll("_", "/");
  const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
  let size = 0;
  const bounded = new TransformStream({
    transform(block, output) {
      if ((size += block.length) > LARGEST_LINKED_BYTES) throw new RangeError("too large");
      output.enqueue(block);
    },
  });
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(bounded);
  const given = validFieldsOf(await new Response(unpacked).json());
  Object.assign(given, withAttachments(given, folded));
  // What this tab had of the link's view, such as a random split, would change what the link shows.
  return { ...firstValuesOf(LINKED_FIELDS[given.view]), ...(given.view === "text" && { fileName: "" }), ...given };
}
