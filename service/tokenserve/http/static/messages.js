// What the page says about the input: a notice, a problem, and the offer to undo a change that the page made.

import { byId } from "./dom.js";

export const notify = (text) => (byId("notice").textContent = text);
export const complain = (text) => (byId("problem").textContent = text);

export function clearMessages() {
  notify("");
  complain("");
}

let undo = null;

/** If an earlier offer still stands, undoing goes back to before that change too. */
export function offerUndo(text, action) {
  undo ??= action;
  byId("change").textContent = text;
  byId("undo-offer").hidden = false;
}

export function withdrawUndo() {
  undo = null;
  byId("undo-offer").hidden = true;
}

export function takeUndo() {
  const action = undo;
  withdrawUndo();
  action?.();
}

for (const [id, act] of Object.entries({ undo: takeUndo, keep: withdrawUndo })) {
  byId(id).addEventListener("click", () => {
    act();
    document.querySelector("[name=view]:checked").focus({ preventScroll: true });
  });
}
