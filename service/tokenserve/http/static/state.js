// All that the user has entered. It is kept for this tab, and a link can carry it after its #, which no server is sent.

import { recall, remember } from "./storage.js";

export const MOST_PANELS = 8;
const STATE_ITEM = "tokenserve playground";
const THEME_ITEM = "tokenserve theme";
const LINK_START = "#state=";
const LARGEST_LINKED_BYTES = 4_000_000;
const MOST_MESSAGES = 4096;
const ROLES = ["system", "developer", "user", "assistant"];

const EXAMPLE_REQUEST = {
  system: "You answer questions about the weather.",
  messages: [{ role: "user", content: "Do I need an umbrella in Paris today?" }],
  tools: [
    {
      name: "get_weather",
      description: "Today's weather in a city",
      input_schema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    },
  ],
  max_tokens: 500,
};

const isText = (value) => typeof value === "string";
const isSwitch = (value) => typeof value === "boolean";
const isOneOf =
  (...choices) =>
  (value) =>
    choices.includes(value);
const isListOf = (most, isItem) => (value) => Array.isArray(value) && value.length <= most && value.every(isItem);
const isMessage = (value) => ROLES.includes(value?.role) && isText(value.content);

/** Each field's first value, and a check, since a link may come from anyone. */
const FIELDS = {
  view: ["text", isOneOf("text", "chat", "request")],
  theme: ["", isOneOf("light", "dark")],
  text: ["Tokenizers split unbelievably long words differently: naïve café, 你好, 🙂, 12345.", isText],
  fileName: ["", isText],
  addSpecial: [false, isSwitch],
  parseSpecial: [false, isSwitch],
  pieces: [false, isSwitch],
  messages: [
    [
      { role: "system", content: "You are a concise assistant." },
      { role: "user", content: "What is a token?" },
      { role: "assistant", content: "A piece of text that a model reads as one unit." },
      { role: "user", content: "And why does it matter for my bill?" },
    ],
    isListOf(MOST_MESSAGES, isMessage),
  ],
  tools: ["", isText],
  request: [JSON.stringify(EXAMPLE_REQUEST, null, 2), isText],
  budget: ["", isText],
  textModels: [[], isListOf(MOST_PANELS, isText)],
  chatModels: [[], isListOf(MOST_PANELS, isText)],
};
// A link has only what its view shows, so that it gives away nothing else.
const LINKED_FIELDS = {
  text: ["text", "addSpecial", "parseSpecial", "textModels"],
  chat: ["messages", "tools", "budget", "chatModels"],
  request: ["request", "budget", "chatModels"],
};

export const state = Object.fromEntries(Object.entries(FIELDS).map(([name, [first]]) => [name, first]));

function take(json) {
  const given = JSON.parse(json);
  for (const [name, [, isValid]] of Object.entries(FIELDS)) {
    if (isValid(given[name])) state[name] = given[name];
  }
}

/** Says whether this tab had any input. */
export function restore() {
  const saved = recall("sessionStorage", STATE_ITEM);
  take(JSON.stringify({ theme: recall("localStorage", THEME_ITEM) }));
  take(saved ?? "{}");
  return saved !== null;
}

/** Says whether the browser kept it. */
export function save() {
  return remember("sessionStorage", STATE_ITEM, JSON.stringify(state));
}

/** Only the theme that the user chose outlasts the tab. */
export const saveTheme = () => remember("localStorage", THEME_ITEM, state.theme);

export const hasLink = () => location.hash.startsWith(LINK_START);

export async function asLink() {
  const names = ["view", "theme", "pieces", ...LINKED_FIELDS[state.view]];
  const json = JSON.stringify(Object.fromEntries(names.map((name) => [name, state[name]])));
  const packed = new Blob([json]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(packed).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return new URL(LINK_START + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""), location.href).href;
}

/** Takes in the link that the page was opened by. It throws if that is damaged. */
export async function followLink() {
  const base64 = location.hash.slice(LINK_START.length).replaceAll("-", "+").replaceAll("_", "/");
  // Left in the address, it would undo the user's edits at the next reload.
  history.replaceState(null, "", location.pathname + location.search);
  const bytes = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
  let size = 0;
  const bounded = new TransformStream({
    transform(block, output) {
      if ((size += block.length) > LARGEST_LINKED_BYTES) throw new RangeError("too large");
      output.enqueue(block);
    },
  });
  const json = await new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(bounded),
  ).text();
  state.fileName = "";
  take(json);
}
