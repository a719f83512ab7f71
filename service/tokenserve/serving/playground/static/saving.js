// Keeps `state` and its history for as long as the tab lasts. They are one item, so that neither outlives the other.

import { restoreAttachments, saveAttachments } from "./attachments.js";
import { parsedOrNothing } from "./json_positions.js";
import { state, validFieldsOf } from "./state.js";
import { forget, recall, remember } from "./storage.js";
import { steps, stepsWithin } from "./undo.js";

const STATE_ITEM = "tokenserve playground";
// It is there while STATE_ITEM is older than the input, which had no room.
const OUTDATED_ITEM = "tokenserve outdated";
const THEME_ITEM = "tokenserve theme";
// Give it a new number when the form of a step changes, so that no old step is misread.
const STEPS_FIELD = "steps1";
// No browser keeps much more than this for a site, so there is no use in trying.
const MOST_KEPT_CHARACTERS = 5_000_000;

// What storage held when this page last read or wrote it.
let known = null;

/** Gives "nothing", "all", or "outdated" if the input that came last had no room. */
export function restore() {
  known = recall("sessionStorage", STATE_ITEM);
  restoreAttachments();
  const saved = parsedOrNothing(known) ?? {};
  Object.assign(state, validFieldsOf({ theme: recall("localStorage", THEME_ITEM) }), validFieldsOf(saved));
  Object.assign(steps, saved[STEPS_FIELD] ?? { undo: [], redo: [] });
  if (known === null) return "nothing";
  return recall("sessionStorage", OUTDATED_ITEM) ? "outdated" : "all";
}

/** Back may show a page as it was left, although a later visit in the same tab has changed the input. */
export const wasSavedElsewhere = () => recall("sessionStorage", STATE_ITEM) !== known;

const countOf = ({ undo, redo }) => undo.length + redo.length;

/** Gives what the browser had room for: "all", "input" with only the newest steps, "no pictures", or "nothing". */
export function save() {
  const input = JSON.stringify([state.request, state.messages]);
  let kept = saveState();
  if (kept !== "all") {
    // A picture is in a file of the user's, and what was typed is nowhere else.
    saveAttachments(input, 0);
    kept = saveState();
  }
  const hasPictures = saveAttachments(input, MOST_KEPT_CHARACTERS - (known?.length ?? 0));
  return hasPictures || kept === "nothing" ? kept : "no pictures";
}

function saveState() {
  const most = Math.max(MOST_KEPT_CHARACTERS - JSON.stringify(state).length, 0);
  for (let room = most, tried = Infinity; tried > 0; room = Math.floor(0.8 * room)) {
    const kept = stepsWithin(room);
    if (countOf(kept) === tried) continue;
    tried = countOf(kept);
    const json = JSON.stringify({ ...state, [STEPS_FIELD]: kept });
    if (remember("sessionStorage", STATE_ITEM, json)) {
      known = json;
      forget("sessionStorage", OUTDATED_ITEM);
      return tried === countOf(steps) ? "all" : "input";
    }
  }
  // Older input is worth keeping, but must not pass for the newest.
  if (!remember("sessionStorage", OUTDATED_ITEM, "1")) {
    forget("sessionStorage", STATE_ITEM);
    known = null;
  }
  return "nothing";
}

/** Only the theme that the user chose outlasts the tab. */
export const saveTheme = () => remember("localStorage", THEME_ITEM, state.theme);
