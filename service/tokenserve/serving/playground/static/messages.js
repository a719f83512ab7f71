// What the page says about the input and about the server.

import { byId } from "./dom.js";

export const notify = (text) => (byId("notice").textContent = text);
export const notifyAlso = (text) => notify(`${byId("notice").textContent} ${text}`.trim());
/** It takes texts and buttons. */
export const showProblem = (...parts) => byId("problem").replaceChildren(...parts.filter(Boolean));

export function clearMessages() {
  notify("");
  showProblem();
}

const waits = new Map();

/** Says why something waits for the server, until `waiter` calls it again without a text. */
export function showWait(waiter, text) {
  if (text) waits.set(waiter, text);
  else waits.delete(waiter);
  byId("connection").textContent = [...waits.values()].at(-1) ?? "";
}
