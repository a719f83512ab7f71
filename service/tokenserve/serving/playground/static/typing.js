// Follows the edits in a field: which of them are one run of typing, and what they do to line ends.

import { commonEnds } from "./undo.js";

// Browsers on Windows put CRLF in all the text that they copy, so there a pasted line end says nothing of its source.
const CLIPBOARD_KEEPS_LINE_ENDS = !navigator.platform.startsWith("Win");
// The edits that make a run, and the run that each belongs to. Any other, such as a paste, is a step of its own.
const RUNS = {
  insertText: "typing",
  insertCompositionText: "typing",
  insertLineBreak: "typing",
  deleteContentBackward: "deleting",
  deleteContentForward: "deleting",
};
const LABELS = { insertFromPaste: "pasting", insertFromDrop: "dropping", deleteByCut: "cutting" };

/** A text as a text area holds it. */
export const withLf = (text) => text.replace(/\r\n?/g, "\n");

export function lineEndsOf(text) {
  if (!text.includes("\r")) return "LF";
  if (!text.includes("\n")) return "CR";
  return /\r(?!\n)|(?<!\r)\n/.test(text) ? "mixed" : "CRLF";
}

/** Where a place in `withLf(text)` is in the text. */
function placeIn(text, place) {
  for (let at = text.indexOf("\r\n"); at >= 0 && at < place; at = text.indexOf("\r\n", at + 2)) place += 1;
  return place;
}

// A CR that comes to stand before an LF would make one line end out of two.
const joined = (left, right) => left + (left.endsWith("\r") && right.startsWith("\n") ? "\n" : "") + right;

/**
 * The text after an edit of the text area that shows it. Line ends change the count, so those outside the edit stay,
 * those that are pasted are as pasted, and those that are typed are like the others.
 */
export function edited(text, { value, start, end, caret, pasted }) {
  if (!text.includes("\r") && !pasted?.includes("\r")) return value;
  const shown = withLf(text);
  const [head, tail] = commonEnds(shown, value, Math.min(start, caret), shown.length - end);
  const [before, after] = [text.slice(0, placeIn(text, head)), text.slice(placeIn(text, shown.length - tail))];
  const added = value.slice(head, value.length - tail);
  const lineEnd = added.includes("\n") && lineEndsOf(before + after) === "CRLF" ? "\r\n" : "\n";
  const isPasted = pasted !== null && withLf(pasted) === added;
  return [before, isPasted ? pasted : added.replaceAll("\n", lineEnd), after].reduce(joined);
}

/**
 * Calls `take` with each edit of a field. `take` gives the step of history that it made, and an edit that carries on
 * the same run has that step as its `run`. A run ends with a line, or when the caret is moved.
 */
export function onEdit(field, take) {
  let [start, end, pasted, last] = [0, 0, null, null];
  field.addEventListener("paste", ({ clipboardData }) => {
    pasted = CLIPBOARD_KEEPS_LINE_ENDS ? clipboardData.getData("text/plain") : null;
  });
  field.addEventListener("beforeinput", () => ([start, end] = [field.selectionStart, field.selectionEnd]));
  field.addEventListener("compositionend", () => last && (last.isComposing = false));
  field.addEventListener("input", ({ inputType, isComposing, data }) => {
    const kind = RUNS[inputType];
    const carriesOn = kind && last?.kind === kind && (last.isComposing || (start === end && start === last.caret));
    const caret = field.selectionEnd;
    const step = take({
      ...{ value: field.value, start, end, caret, pasted },
      label: kind ?? LABELS[inputType] ?? "an edit",
      isKey: Boolean(kind) && !(data?.length > 2),
      run: carriesOn ? last.step : null,
    });
    last = inputType === "insertLineBreak" ? null : { kind, caret, isComposing, step };
    pasted = null;
  });
}
