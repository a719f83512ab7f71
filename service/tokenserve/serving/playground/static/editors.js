// The fields where the user enters a text, a chat or a request. Every change to those goes through the history.

import { folded, hasLongBase64, unfolded } from "./attachments.js";
import { isCurl, mayHoldCommand } from "./curl.js";
import { byId, counted, fromTemplate, onRemoveClick } from "./dom.js";
import { onFileDropped, onFilesPicked, textOf } from "./files.js";
import { clearMessages, showProblem, notify } from "./messages.js";
import { isPicture, picturesIn, urlOf, withPictures } from "./pictures.js";
import { fromCurl, meantFor } from "./requests.js";
import { shownIn, state, unkept } from "./state.js";
import { edited, lineEndsOf, onEdit, withLf } from "./typing.js";
import { commonEnds, record, steps } from "./undo.js";

const SWITCHES = { addSpecial: "add-special", parseSpecial: "parse-special", pieces: "pieces" };
const NEW_TOOL = `  {"type": "function", "function": {
    "name": "get_weather",
    "description": "Today's weather in a city",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}
  }}`;

/** Puts a text in a field. The caret goes to the end of what has changed. */
function fill(field, text) {
  const [old, value] = [field.value, withLf(text)];
  if (old === value) return;
  const caret = value.length - commonEnds(old, value)[1];
  field.value = value;
  if (field === document.activeElement) select(field, caret, caret);
}

/** A browser scrolls a field to its caret only when the field gets the focus. */
function select(field, start, end) {
  field.blur();
  field.setSelectionRange(start, start);
  field.focus();
  field.setSelectionRange(start, end);
}

/** What is copied has the Base64 itself, since a stand-in means nothing elsewhere. */
function copyUnfolded(event) {
  const { value, selectionStart, selectionEnd } = event.target;
  const selected = value.slice(selectionStart, selectionEnd);
  const whole = unfolded(selected);
  if (whole === selected) return;
  event.preventDefault();
  event.clipboardData.setData("text/plain", whole);
  if (event.type === "cut") document.execCommand("delete");
}

/** As `record`, but a `command` is only shown. All the edits of one command make one step, which takes it away. */
function recordEdit({ command, ...fields }, about, run) {
  const isSameCommand = command && unkept.request !== null && "request" in (steps.undo.at(-1)?.patches ?? {});
  const step = record(fields, about, isSameCommand ? steps.undo.at(-1) : run);
  if (command) unkept.request = command;
  return step;
}

export class Editors {
  /** `onEdit` is given the size of what was typed in. `onReplace` draws the whole page again. */
  constructor({ onEdit, onReplace }) {
    Object.assign(this, { onEdit, onReplace });
    this.onTyping(byId("text"), (edit) => ({ text: edited(state.text, edit), fileName: "" }));
    this.onTyping(byId("tools"), ({ value }) => ({ tools: value }));
    this.onTyping(byId("budget"), ({ value }) => ({ budget: value }));
    this.onTyping(byId("request"), ({ value, isKey }) => this.requestEdit(value, isKey));
    for (const [name, id] of Object.entries(SWITCHES)) {
      byId(id).addEventListener("input", () => {
        state[name] = byId(id).checked;
        this.onEdit(0);
      });
    }
    byId("add-message").addEventListener("click", () => this.addMessage());
    byId("add-tool").addEventListener("click", () => this.addTool());
    onFilesPicked(byId("open"), byId("file"), (files) => this.open(files));
    onFilesPicked(byId("add-picture"), byId("picture"), (files) => this.addPictures(files));
    onFileDropped((files, target) => this.open(files, target));
    addEventListener("paste", (event) => this.onPaste(event));
    for (const name of ["copy", "cut"]) byId("request").addEventListener(name, copyUnfolded);
  }

  /** It takes pictures, and keeps long Base64 out of the request's field, which would take seconds to lay it out. */
  onPaste(event) {
    const { clipboardData, target } = event;
    const [pictures, text] = [picturesIn(clipboardData), clipboardData.getData("text/plain")];
    if (pictures.length && state.view !== "text") {
      event.preventDefault();
      this.addPictures(pictures, target);
    } else if (target === byId("request") && hasLongBase64(text)) {
      event.preventDefault();
      const { value, selectionStart, selectionEnd } = target;
      this.replaceRequest(value.slice(0, selectionStart) + withLf(text) + value.slice(selectionEnd), "pasting");
    }
  }

  /** Puts `state` in the fields. The rows of the messages are used again, so that the focus stays where it is. */
  draw() {
    const rows = byId("messages");
    for (const id of ["text", "tools", "request", "budget"]) fill(byId(id), shownIn(id));
    for (const [name, id] of Object.entries(SWITCHES)) byId(id).checked = state[name];
    this.lastMeant = meantFor(state.request);
    byId("tools-part").open ||= state.tools !== "";
    while (rows.children.length > state.messages.length) rows.lastChild.remove();
    state.messages.forEach(({ role, content, images = [] }, index) => {
      const row = rows.children[index] ?? rows.appendChild(this.rowFor(index));
      row.querySelector("select").value = role;
      fill(row.querySelector("textarea"), content);
      this.drawPictures(row.querySelector(".pictures"), images, index);
    });
  }

  drawPictures(box, urls, index) {
    if (box.dataset.urls === urls.join(" ")) return;
    box.dataset.urls = urls.join(" ");
    const pictures = urls.map((url, at) => {
      const picture = fromTemplate("thumbnail");
      const [image, remove] = picture.children;
      Object.assign(image, { src: unfolded(url), alt: `Picture ${at + 1}` });
      onRemoveClick(remove, () => {
        const messages = state.messages.with(index, { ...state.messages[index], images: urls.toSpliced(at, 1) });
        this.replace({ messages }, { label: "removing a picture" });
        byId("add-picture").focus({ preventScroll: true });
      });
      return picture;
    });
    box.replaceChildren(...pictures);
  }

  /** What the text is, beside its field. */
  describeText() {
    const size = counted(new TextEncoder().encode(state.text).length, "byte");
    const lineEnds = lineEndsOf(state.text);
    const parts = [state.fileName, size, lineEnds !== "LF" && `${lineEnds} line ends`];
    byId("size").textContent = parts.filter(Boolean).join(", ");
  }

  /** Selects a `message` by its index, or a `span` of the field with an `id`. */
  reveal({ message, id, span }) {
    const field = id ? byId(id) : byId("messages").children[message].querySelector("textarea");
    field.closest("details")?.setAttribute("open", "");
    select(field, ...(span ?? [0, field.textLength]));
  }

  /** For a change that is not typed. `about` is for the history, and `notice` tells the user what has happened. */
  replace(fields, about, notice = "") {
    recordEdit(fields, about);
    this.onReplace();
    notify(notice);
  }

  /** `fieldsOf` gives the fields of `state` that an edit changes, and perhaps a `notice` if it rewrote the edit. */
  onTyping(field, fieldsOf) {
    onEdit(field, (edit) => {
      const { notice, ...fields } = fieldsOf(edit);
      if (notice) {
        this.replace(fields, { label: edit.label }, notice);
        return null;
      }
      const step = recordEdit(fields, { label: edit.label }, edit.run);
      clearMessages();
      this.onEdit(edit.value.length);
      return step;
    });
  }

  /** Of a curl command only the body is kept, so that a key in its headers is neither stored nor put in a link. */
  requestEdit(text, isKey = false) {
    const command = isCurl(text) ? fromCurl(text) : {};
    const isWhole = command.request && !(isKey && meantFor(command.request) === null);
    const { request, model, notice } = isWhole ? command : { request: text };
    if (mayHoldCommand(request) && meantFor(request) === null) return { request: state.request, command: text };
    const meant = model || meantFor(request);
    // A key that makes the JSON valid again must not take back a panel that the user has given another model.
    const picksModel = meant && (!isKey || meant !== this.lastMeant);
    this.lastMeant = meant ?? this.lastMeant;
    return { request, notice, ...(picksModel && { meantFor: meant, chatModels: state.chatModels }) };
  }

  replaceRequest(text, label) {
    const { notice, ...fields } = this.requestEdit(text);
    fields.request = folded(fields.request);
    this.replace(fields, { label, view: "request" }, notice);
  }

  /** Takes the reply of playground/fit. */
  takeFitted({ request, dropped }, notice) {
    const messages = state.messages.filter((_, index) => !dropped.includes(index));
    const fields = state.view === "request" ? { request: folded(request) } : { messages };
    this.replace(fields, { label: "fitting the chat" }, notice);
  }

  rowFor(index) {
    const row = fromTemplate("message");
    const [number, role, content, remove] = row.children;
    const changing = (fields) => ({ messages: state.messages.with(index, { ...state.messages[index], ...fields }) });
    row.ariaLabel = `Message ${index + 1}`;
    number.textContent = `${index + 1}.`;
    this.onTyping(role, ({ value }) => changing({ role: value }));
    this.onTyping(content, (edit) => changing({ content: edited(state.messages[index].content, edit) }));
    onRemoveClick(remove, () => {
      this.replace({ messages: state.messages.toSpliced(index, 1) }, { label: `removing message ${index + 1}` });
      byId("add-message").focus({ preventScroll: true });
    });
    return row;
  }

  addMessage() {
    const role = state.messages.at(-1)?.role === "user" ? "assistant" : "user";
    this.replace({ messages: [...state.messages, { role, content: "" }] }, { label: "adding a message" });
    byId("messages").lastChild.querySelector("textarea").focus();
  }

  addTool() {
    const listed = state.tools.trim().replace(/^\[\s*\]$/, "");
    const tools = `${listed ? `${listed.replace(/\s*\]$/, "")},` : "["}\n${NEW_TOOL}\n]`;
    this.replace({ tools }, { label: "adding a tool" });
    byId("tools").focus();
  }

  /** In a chat they go to the message that has `target` in it, or else to the user's last turn. */
  async addPictures(files, target) {
    const [{ view }, row] = [state, target?.closest?.(".message")];
    const about = { label: files.length > 1 ? "adding pictures" : `adding ${files[0].name}`, view };
    try {
      const urls = await Promise.all(files.map(urlOf));
      if (view === "request") return this.replace({ request: withPictures(shownIn("request"), urls) }, about);
      const { messages } = state;
      const last = messages.length - (messages.at(-1)?.role === "user" ? 1 : 0);
      const index = row?.parentNode ? [...row.parentNode.children].indexOf(row) : last;
      const message = messages[index] ?? { role: "user", content: "" };
      const images = [...(message.images ?? []), ...urls];
      this.replace({ messages: messages.toSpliced(index, 1, { ...message, images }) }, about);
      byId("messages").children[index].scrollIntoView({ block: "nearest" });
    } catch (error) {
      showProblem(error.message);
    }
  }

  async open(files, target) {
    if (state.view !== "text" && files.length && files.every(isPicture)) return this.addPictures(files, target);
    if (files.length !== 1) return showProblem("Drop one file at a time.");
    // Any other file on a chat can only be a request. The view may be another by the time that it is read.
    const [[file], isText] = [files, state.view === "text"];
    this.opening?.abort();
    const { signal } = (this.opening = new AbortController());
    try {
      const [text, label] = [await textOf(file, signal), `opening ${file.name}`];
      if (isText) this.replace({ text, fileName: file.name, samples: [] }, { label, view: "text" });
      else this.replaceRequest(text, label);
    } catch (error) {
      if (!signal.aborted) showProblem(error.message);
    }
  }
}
