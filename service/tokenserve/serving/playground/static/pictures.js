// Reads a picture from a file, and writes it into a request in that request's own form.

import { folded } from "./attachments.js";
import { parsedOrNothing, spanOf } from "./json_positions.js";

// Its Base64 is a third larger, and the server takes a body of 32 MiB.
const LARGEST_PICTURE_BYTES = 24_000_000;
const GEMINI_WRAPPERS = ["generateContentRequest", "generate_content_request"];

/** For each API: the field with the turns, the field with a turn's parts, and a part of each kind. */
export const FORMS = {
  completions: {
    turns: "messages",
    parts: "content",
    text: (text) => ({ type: "text", text }),
    picture: (url) => ({ type: "image_url", image_url: { url } }),
  },
  messages: {
    turns: "messages",
    parts: "content",
    text: (text) => ({ type: "text", text }),
    picture: (url) => ({ type: "image", source: { type: "base64", media_type: typeIn(url), data: dataIn(url) } }),
  },
  responses: {
    turns: "input",
    parts: "content",
    text: (text) => ({ type: "input_text", text }),
    picture: (url) => ({ type: "input_image", image_url: url, detail: "auto" }),
  },
  gemini: {
    turns: "contents",
    parts: "parts",
    text: (text) => ({ text }),
    picture: (url) => ({ inlineData: { mimeType: typeIn(url), data: dataIn(url) } }),
  },
};

const typeIn = (url) => url.slice("data:".length, url.indexOf(";"));
const dataIn = (url) => url.slice(url.indexOf(",") + 1);

export const isPicture = (file) => file.type.startsWith("image/");

/** The pictures that a paste brings. An office program also offers a picture of the text that was copied from it. */
export function picturesIn({ files, types }) {
  return types.includes("text/plain") && types.includes("text/html") ? [] : [...files].filter(isPicture);
}

/** The file as a data URL, folded. */
export function urlOf(file) {
  return new Promise((resolve, reject) => {
    const fail = (cause) => reject(new Error(`${file.name} cannot be added: ${cause}`));
    if (!isPicture(file)) return fail("it is not a picture");
    if (file.size > LARGEST_PICTURE_BYTES) return fail("it is over 24 MB");
    const reader = new FileReader();
    reader.onload = () => resolve(folded(reader.result));
    reader.onerror = () => fail("the browser may not read it");
    reader.readAsDataURL(file);
  });
}

/** The parts of a turn that has this text and these pictures. */
export const partsOf = (form, text, urls) => [...(text ? [form.text(text)] : []), ...urls.map(form.picture)];

const listIn = (value) => (Array.isArray(value) ? value : []);

/** Two APIs take `messages`. As on the server, a body with signs of both is OpenAI's. */
function isAnthropics(body) {
  const [tools, messages] = [listIn(body.tools), listIn(body.messages)];
  const parts = messages.flatMap((message) => listIn(message?.content));
  const has = (objects, ...names) => objects.some((each) => names.some((name) => (each?.[name] ?? null) !== null));
  const isOpenAis =
    has([body], "functions", "response_format") ||
    has(tools, "function") ||
    has(messages, "tool_calls", "tool_call_id") ||
    has(parts, "image_url");
  const hasSigns =
    has([body], "system", "anthropic_version", "output_config", "output_format") ||
    has([body.thinking], "budget_tokens") ||
    has(tools, "input_schema") ||
    has(parts, "source", "tool_use_id", "input", "signature");
  return !isOpenAis && (hasSigns || /claude/i.test(body.model));
}

function formOf(body) {
  if (body?.contents) return FORMS.gemini;
  if (body?.messages) return isAnthropics(body) ? FORMS.messages : FORMS.completions;
  return body?.input === undefined ? null : FORMS.responses;
}

/** The JSON with `items` at the end of the list at `path`, or in place of what is there if that is no list. */
function withItems(json, path, items) {
  const [start, end] = spanOf(json, path.map(String));
  const indent = json.slice(json.lastIndexOf("\n", start) + 1).match(/^[ \t]*/)[0];
  const written = json.includes("\n")
    ? JSON.stringify(items, null, 2).replaceAll("\n", `\n${indent}`)
    : JSON.stringify(items);
  const old = json[start] === "[" ? json.slice(start + 1, end - 1).trimEnd() : "";
  return `${json.slice(0, start)}[${old && `${old},`}${written.slice(1)}${json.slice(end)}`;
}

/** The request with the pictures in the user's last turn, or in a new one. The rest stays as it was written. */
export function withPictures(json, urls) {
  const whole = parsedOrNothing(json);
  const wrapper = GEMINI_WRAPPERS.find((name) => whole?.[name]);
  const body = wrapper ? whole[wrapper] : whole;
  const form = formOf(body);
  const turns = body?.[form?.turns];
  if (typeof turns !== "string" && !Array.isArray(turns)) {
    throw new Error('A picture needs a request that is valid JSON, with a list of "messages", "input" or "contents".');
  }
  const path = [...(wrapper ? [wrapper] : []), form.turns];
  const last = Array.isArray(turns) ? turns.at(-1) : null;
  const parts = last?.[form.parts];
  const isUsers = (last?.role ?? (form === FORMS.gemini && "user")) === "user";
  const textIn = (value) => (typeof value === "string" ? value : "");
  if (isUsers && (typeof parts === "string" || Array.isArray(parts))) {
    return withItems(json, [...path, turns.length - 1, form.parts], partsOf(form, textIn(parts), urls));
  }
  return withItems(json, path, [{ role: "user", [form.parts]: partsOf(form, textIn(turns), urls) }]);
}
