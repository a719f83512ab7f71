// All that the user has entered. A field's value is replaced and never changed in place, since undo.js may hold it.

export const MOST_PANELS = 8;
const MOST_MESSAGES = 4096;
const MOST_PICTURES = 4096;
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
const isDataUrl = (value) => isText(value) && value.startsWith("data:image/");
const isMessage = (value) =>
  ROLES.includes(value?.role) && isText(value.content) && isListOf(MOST_PICTURES, isDataUrl)(value.images ?? []);
const isSample = (value) => value === null || (isText(value.model) && Number.isInteger(value.sample?.seed));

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
  // For each of textModels, null, or the `sample` option of a random split and the `model` that it was drawn for.
  samples: [[], isListOf(MOST_PANELS, isSample)],
  chatModels: [[], isListOf(MOST_PANELS, isText)],
  // The model or family that the request is meant for, until a panel shows it. That may have to wait for an API key.
  meantFor: ["", isText],
};

export const firstValuesOf = (names) => Object.fromEntries(names.map((name) => [name, FIELDS[name][0]]));

export const state = firstValuesOf(Object.keys(FIELDS));

// What the request's field shows in place of `state.request` while that may hold a key. It is never stored or linked.
export const unkept = { request: null };

export const shownIn = (id) => unkept[id] ?? state[id];

export function validFieldsOf(given) {
  const valid = Object.entries(FIELDS).filter(([name, [, isValid]]) => isValid(given[name]));
  return Object.fromEntries(valid.map(([name]) => [name, given[name]]));
}
