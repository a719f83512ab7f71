// The keys, menu items and buttons that ask to undo or redo.

import { byId } from "./dom.js";
import { steps } from "./undo.js";

const WAYS = { undo: "Undo", redo: "Redo" };
const WAYS_OF_MENUS = { historyUndo: "undo", historyRedo: "redo" };
const IS_APPLE = /^(Mac|iP)/.test(navigator.platform);

// These fields are no part of the input, so the browser undoes them itself.
const hasOwnUndo = (target) => target.matches?.("#key, .other");

function wayOf({ key = "", code, ctrlKey, metaKey, shiftKey, altKey, isComposing }) {
  if (!(ctrlKey || metaKey) || altKey || isComposing) return null;
  // On a keyboard without Latin letters, a shortcut is known by the key's place.
  const letter = /^[ -~]*$/.test(key) ? key.toLowerCase() : { KeyZ: "z", KeyY: "y" }[code];
  if (letter === "z") return shiftKey ? "redo" : "undo";
  return letter === "y" && ctrlKey && !IS_APPLE ? "redo" : null;
}

export function onUndoOrRedo(go) {
  const take = (event, way) => {
    if (!way || hasOwnUndo(event.target)) return;
    event.preventDefault();
    go(way);
  };
  addEventListener("keydown", (event) => take(event, wayOf(event)));
  addEventListener("beforeinput", (event) => take(event, WAYS_OF_MENUS[event.inputType]));
  for (const way of Object.keys(WAYS)) byId(way).addEventListener("click", () => go(way));
}

export function drawUndoButtons() {
  for (const [way, name] of Object.entries(WAYS)) {
    const step = steps[way].at(-1);
    const keys = `${IS_APPLE ? "Cmd" : "Ctrl"}+${way === "redo" ? "Shift+" : ""}Z`;
    // A button that is really disabled would lose the keyboard's focus.
    byId(way).ariaDisabled = !step;
    byId(way).title = step ? `${name} ${step.label} (${keys})` : `Nothing to ${way}`;
  }
}
