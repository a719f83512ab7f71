// The fields where the user enters a text, a chat or a request. They keep `state` up to date.

import { byId, counted, fromTemplate } from "./dom.js";
import { onFileDropped, textOf } from "./files.js";
import { clearMessages, complain, notify, offerUndo, withdrawUndo } from "./messages.js";
import { state } from "./state.js";

const SWITCHES = { addSpecial: "add-special", parseSpecial: "parse-special", pieces: "pieces" };
const NEW_TOOL = `  {"type": "function", "function": {
    "name": "get_weather",
    "description": "Today's weather in a city",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}
  }}`;

/** Something wrong in what the user has entered, which the page can tell without asking the server. */
export class BadInput extends Error {}

function parsed(json, what) {
  try {
    return JSON.parse(json);
  } catch (error) {
    throw new BadInput(`${what} not valid JSON: ${error.message}`);
  }
}

/** The body of a request for the chat. JSON that the user wrote goes as written, since 1.0 and 1 are other tokens. */
export function chatBody() {
  if (state.view === "request") {
    if (!state.request.trim()) throw new BadInput("");
    parsed(state.request, "The request is");
    return state.request.toWellFormed();
  }
  if (state.tools.trim() && !Array.isArray(parsed(state.tools, "The tools are"))) {
    throw new BadInput("The tools should be a JSON list.");
  }
  const tools = state.tools.trim() && `, "tools": ${state.tools.toWellFormed()}`;
  return `{"messages": ${JSON.stringify(state.messages)}${tools}}`;
}

function modelNamedIn(json) {
  try {
    const { model } = JSON.parse(json);
    return typeof model === "string" ? model : null;
  } catch {
    return null;
  }
}

const hasOnlyCrlf = (text) => text.includes("\r\n") && !/[\r\n]/.test(text.replaceAll("\r\n", ""));

export class Editors {
  /** `onEdit` is given the size of what was typed in. `onModel` is given the model that a pasted request names. */
  constructor({ onEdit, onNewFile, onModel }) {
    Object.assign(this, { onEdit, onNewFile, onModel });
    this.onInput(byId("text"), (value) => this.editText(value));
    this.onInput(byId("request"), (value) => this.editRequest(value));
    this.onInput(byId("tools"), (value) => (state.tools = value));
    this.onInput(byId("budget"), (value) => (state.budget = value));
    byId("request").addEventListener("paste", () => (this.lastNamed = null));
    for (const [name, id] of Object.entries(SWITCHES)) this.onInput(byId(id), () => (state[name] = byId(id).checked));
    byId("add-message").addEventListener("click", () => this.addMessage());
    byId("add-tool").addEventListener("click", () => this.addTool());
    byId("open").addEventListener("click", () => byId("file").click());
    byId("file").addEventListener("change", ({ target }) =>
      this.open([...target.files]).then(() => (target.value = "")),
    );
    onFileDropped((files) => this.open(files));
  }

  /** Puts `state` in the fields. */
  draw() {
    for (const id of ["text", "tools", "request", "budget"]) byId(id).value = state[id];
    for (const [name, id] of Object.entries(SWITCHES)) byId(id).checked = state[name];
    this.lastNamed = modelNamedIn(state.request);
    byId("tools-part").open ||= state.tools !== "";
    byId("messages").replaceChildren(...state.messages.map((message, index) => this.rowFor(message, index)));
  }

  /** What the text is, beside its field. */
  describeText() {
    const size = counted(new TextEncoder().encode(state.text).length, "byte");
    byId("size").textContent = [state.fileName, size, hasOnlyCrlf(state.text) && "CRLF line ends"]
      .filter(Boolean)
      .join(", ");
  }

  /** Takes the reply of playground/fit. `fit` says what it now fits in. */
  takeFitted({ request, dropped }, fit) {
    const before = { request: state.request, messages: state.messages };
    const kept = state.messages.filter((_, index) => !dropped.includes(index));
    this.show(state.view === "request" ? { request } : { messages: kept });
    offerUndo(`To fit in ${fit}, the chat lost its oldest ${counted(dropped.length, "message")}.`, () =>
      this.show(before),
    );
  }

  show(fields) {
    Object.assign(state, fields);
    clearMessages();
    this.draw();
    this.onEdit(0);
  }

  /** For a change that the user makes with a button. Undoing an earlier change would lose it. */
  replace(fields) {
    withdrawUndo();
    this.show(fields);
  }

  onInput(input, take) {
    input.addEventListener("input", () => {
      clearMessages();
      if (!input.closest(".options")) withdrawUndo();
      take(input.value);
      this.onEdit(input.textLength ?? 0);
    });
  }

  /** A text area turns every line end into \n, which would change a file's count. */
  editText(value) {
    const isCrlf = hasOnlyCrlf(state.text);
    if (!isCrlf && state.text.includes("\r")) {
      notify("The file's line ends were mixed or bare CRs. Editing has made them all LF, which can change the count.");
    }
    Object.assign(state, { text: isCrlf ? value.replaceAll("\n", "\r\n") : value, fileName: "" });
  }

  editRequest(value) {
    const named = modelNamedIn(value);
    state.request = value;
    if (named && named !== this.lastNamed) this.onModel((this.lastNamed = named));
  }

  rowFor(message, index) {
    const row = fromTemplate("message");
    const [role, content, remove] = row.children;
    row.ariaLabel = `Message ${index + 1}`;
    role.value = message.role;
    content.value = message.content;
    this.onInput(role, (value) => (message.role = value));
    this.onInput(content, (value) => (message.content = value));
    remove.addEventListener("click", () => {
      this.replace({ messages: state.messages.filter((each) => each !== message) });
      byId("add-message").focus();
    });
    return row;
  }

  addMessage() {
    const role = state.messages.at(-1)?.role === "user" ? "assistant" : "user";
    this.replace({ messages: [...state.messages, { role, content: "" }] });
    byId("messages").lastChild.querySelector("textarea").focus();
  }

  addTool() {
    const listed = state.tools.trim().replace(/^\[\s*\]$/, "");
    this.replace({ tools: `${listed ? `${listed.replace(/\s*\]$/, "")},` : "["}\n${NEW_TOOL}\n]` });
    byId("tools").focus();
  }

  async open(files) {
    try {
      if (files.length !== 1) throw new Error('Drop one file at a time; "tokenserve count" takes many.');
      const text = await textOf(files[0]);
      // A file that is dropped on a chat can only be a request.
      const isText = state.view === "text";
      this.onNewFile(isText ? "text" : "request");
      this.lastNamed = null;
      if (!isText) this.editRequest(text);
      this.replace(isText ? { text, fileName: files[0].name } : {});
    } catch (error) {
      complain(error.message);
    }
  }
}
