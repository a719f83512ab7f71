// The one history of the input. A step holds only the part of each field that it changed, so that typing in a large
// text costs little:
//
//   "one two three" was made into "one 2 three", so the step holds {at: 4, length: 1, text: "two"}
//
// Applying a step swaps what it holds with what `state` has, which turns it into the step that goes the other way.

import { state, unkept } from "./state.js";

const MOST_STEPS = 500;
const MOST_CHARACTERS = 20_000_000;
// These may be large, and must change only through `record`. Other fields are options, and a step holds them whole.
const INPUTS = ["text", "request", "tools", "messages"];

/** Both lists end with the step that is nearest to the present. */
export const steps = { undo: [], redo: [] };

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** How many characters two texts have in common at their starts, and then at their ends, up to these limits. */
export function commonEnds(one, other, mostAtStart = Infinity, mostAtEnd = Infinity) {
  const shorter = Math.min(one.length, other.length);
  let [start, end] = [0, 0];
  const startLimit = Math.min(shorter, mostAtStart);
  while (start < startLimit && one.charCodeAt(start) === other.charCodeAt(start)) start += 1;
  const endLimit = Math.min(shorter - start, mostAtEnd);
  while (end < endLimit && one.charCodeAt(one.length - 1 - end) === other.charCodeAt(other.length - 1 - end)) end += 1;
  return [start, end];
}

/** What turns a field's value `from` into `to`. */
function patchFor(name, from, to) {
  if (!INPUTS.includes(name)) return { value: to };
  const [now, then] = [asText(from), asText(to)];
  const [start, end] = commonEnds(now, then);
  // A slice would keep the whole text alive, and a clone does not.
  return { at: start, length: now.length - start - end, text: structuredClone(then.slice(start, then.length - end)) };
}

function patched(name, patch) {
  if (!INPUTS.includes(name)) return patch.value;
  const now = asText(state[name]);
  const then = now.slice(0, patch.at) + patch.text + now.slice(patch.at + patch.length);
  return typeof state[name] === "string" ? then : JSON.parse(then);
}

const mapValues = (object, map) => Object.fromEntries(Object.keys(object).map((key) => [key, map(key, object[key])]));
const valuesOf = (step) => mapValues(step.patches, patched);

/** Sets some fields. It gives the step that goes back to their old values, or to `earlier` ones. */
function swap(values, about, earlier = {}) {
  const old = mapValues(values, (name) => state[name]);
  Object.assign(state, values);
  if ("request" in values) unkept.request = null;
  const patches = mapValues({ ...old, ...earlier }, (name, value) => patchFor(name, state[name], value));
  return { ...about, patches, size: JSON.stringify(patches).length };
}

/** The steps nearest to the present that together have no more than `room` characters. Undo has the first claim. */
export function stepsWithin(room) {
  return mapValues(steps, (_, list) => {
    let first = list.length;
    while (first > 0 && list[first - 1].size <= room) room -= list[--first].size;
    return list.slice(Math.max(first, list.length - MOST_STEPS));
  });
}

/**
 * Changes fields of `state` so that it can be undone. `about` has a `label`, such as "opening a.txt", and whatever else
 * the caller wants back. If the last step is `extended`, the two become one. It gives the step.
 */
export function record(values, about, extended = null) {
  const isExtended = extended !== null && extended === steps.undo.at(-1);
  const views = { undo: state.view, redo: about.view ?? state.view };
  const step = swap(values, { ...about, views }, isExtended ? valuesOf(steps.undo.pop()) : {});
  state.view = views.redo;
  steps.undo.push(step);
  steps.redo = [];
  Object.assign(steps, stepsWithin(Math.max(MOST_CHARACTERS, step.size)));
  return step;
}

/** `way` is "undo" or "redo". It goes to the view in which the change shows, and gives the step, if there was one. */
export function undoOrRedo(way) {
  const step = steps[way].pop();
  if (!step) return null;
  steps[way === "undo" ? "redo" : "undo"].push(swap(valuesOf(step), step));
  state.view = step.views[way];
  return step;
}
