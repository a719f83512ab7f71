// Makes a request's body of the chat or of what was pasted, and says what is wrong with it and where.

import { firstLostIn, folded, unfolded } from "./attachments.js";
import { isCurl, readCurl, UnreadableCommand } from "./curl.js";
import { firstErrorIn, lineAndColumn, parsedOrNothing, spanOf, stepsOf } from "./json_positions.js";
import { FORMS, partsOf } from "./pictures.js";
import { shownIn, state } from "./state.js";
import { withLf } from "./typing.js";

// Gemini's URLs name the model, and so do those of "Copy as curl".
const MODEL_IN_URL = /\/models\/([\w.@-]+):[a-zA-Z]+(?:\?|$)|\/v1\/estimate\?(?:.*&)?model=([^&]+)/;
// For a request that names no model: the fields that only one family's API has.
const FIELDS_OF_FAMILIES = {
  Gemini: ["contents", "generateContentRequest", "generate_content_request"],
  Claude: ["anthropic_version", "system"],
};
const LOST = "has a picture or a file that the page could not keep. Remove that, and add it again.";
const CURLY_QUOTES = /[“”„]/g;

/**
 * Something wrong in what the user has entered, which the page can tell without asking the server. It may have a
 * `place` for Editors.reveal, and a `mend`, which is the `label` of a button and the `request` that it would give.
 */
export class BadInput extends Error {
  constructor(message, { place, mend } = {}) {
    super(message);
    Object.assign(this, { place, mend });
  }
}

/** `id` names a field of `state`, and its text area. */
function parsed(id, what) {
  const value = parsedOrNothing(shownIn(id));
  if (value !== undefined) return value;
  const text = withLf(shownIn(id));
  const { at, message } = firstErrorIn(text);
  const { line, column } = lineAndColumn(text, at);
  // Where some quotes are straight, the curly ones may be part of a message.
  const straight = id === "request" && !text.includes('"') && text.replace(CURLY_QUOTES, '"');
  throw new BadInput(`${what} not valid JSON. Line ${line}, column ${column}: ${message}.`, {
    place: { id, span: [at, at + 1] },
    mend: straight && parsedOrNothing(straight) && { label: "Straighten the quotes", request: straight },
  });
}

function checkRequest() {
  const request = shownIn("request");
  if (!request.trim()) throw new BadInput("");
  if (isCurl(request)) {
    const { problem } = fromCurl(request);
    const mend = !problem && { label: "Take its body out", request };
    throw new BadInput(problem ? `This curl command ${problem}.` : "This is a curl command.", { mend });
  }
  const value = parsed("request", "The request is");
  if (Array.isArray(value)) {
    const field = value[0]?.parts ? "contents" : "messages";
    const mend = { label: `Put it under "${field}"`, request: `{"${field}": ${request.trim()}}` };
    throw new BadInput(`This is a list, and a request is an object that has the list under "${field}".`, { mend });
  }
  if (value === null || typeof value !== "object") {
    throw new BadInput('A request is a JSON object, such as {"messages": […]}. Count a text under "Plain text".');
  }
  const span = firstLostIn(withLf(request));
  if (span) throw new BadInput(`The request ${LOST}`, { place: { id: "request", span } });
}

function asSent({ role, content, images }, index) {
  if (!images?.length) return { role, content };
  if (images.some(firstLostIn)) throw new BadInput(`Message ${index + 1} ${LOST}`, { place: { message: index } });
  return { role, content: partsOf(FORMS.completions, content, images.map(unfolded)) };
}

/** The body of a request for the chat. JSON that the user wrote goes as written, since 1.0 and 1 are other tokens. */
export function chatBody() {
  if (state.view === "request") {
    checkRequest();
    return unfolded(state.request.toWellFormed());
  }
  if (state.tools.trim() && !Array.isArray(parsed("tools", "The tools are"))) {
    throw new BadInput("The tools should be a JSON list.");
  }
  const tools = state.tools.trim() && `, "tools": ${state.tools.toWellFormed()}`;
  return `{"messages": ${JSON.stringify(state.messages.map(asSent))}${tools}}`;
}

/** Where the field that the server calls `param` is: its `name` in words, and its `place`. Null if it is nowhere. */
export function locate(param) {
  const [first, ...inner] = stepsOf(param ?? "");
  if (state.view === "chat" && first === "messages") {
    return state.messages[inner[0]] ? { name: `Message ${Number(inner[0]) + 1}`, place: { message: inner[0] } } : null;
  }
  // A panel's model is not the one in the request.
  if (first === "model" || (state.view === "chat" && first !== "tools")) return null;
  const id = state.view === "chat" ? "tools" : "request";
  const text = withLf(state[id]);
  const span = spanOf(text, id === "tools" ? inner : [first, ...inner]);
  if (!span) return null;
  const { line } = lineAndColumn(text, span[0]);
  return { name: id === "tools" ? `Line ${line} of the tools` : `Line ${line}, ${param}`, place: { id, span } };
}

/** The model that a request names, or else the family whose form it has, or else "". Null if it is not JSON. */
export function meantFor(json) {
  const body = parsedOrNothing(json);
  if (!body || typeof body !== "object") return null;
  const named = (body.generateContentRequest ?? body.generate_content_request)?.model ?? body.model;
  if (typeof named === "string") return named.trim().replace(/^models\//, "");
  return Object.keys(FIELDS_OF_FAMILIES).find((name) => FIELDS_OF_FAMILIES[name].some((field) => field in body)) ?? "";
}

/** A curl command's `request`, the `model` in its URL and a `notice` for the user, or else its `problem`. */
export function fromCurl(text) {
  try {
    const { body, variables, words } = readCurl(withLf(text));
    const [, inPath, inQuery] = words.map((word) => word.match(MODEL_IN_URL)).find(Boolean) ?? [];
    const unexpanded = variables.length ? ` ${variables.join(", ")} is counted as written, without its value.` : "";
    return {
      request: folded(body),
      model: inPath ?? new URLSearchParams(`model=${inQuery ?? ""}`).get("model"),
      notice: `This is the body of the curl command.${unexpanded}`,
    };
  } catch (error) {
    if (error instanceof UnreadableCommand) return { problem: error.message };
    throw error;
  }
}
