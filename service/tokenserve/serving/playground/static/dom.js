export const COLOURS = 5;
const COPIED_MILLISECONDS = 1500;

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

/** Strings become text nodes, so nothing that a user or the server says is read as markup. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export const button = (label, act) => Object.assign(element("button", "", label), { type: "button", onclick: act });

/** What is removed makes way for something else, which the second click of a double-click must not reach. */
export function onRemoveClick(remover, remove) {
  remover.addEventListener("click", () => {
    remove();
    addEventListener("click", ignoreRepeatedClick, true);
  });
}

function ignoreRepeatedClick(event) {
  if (event.detail <= 1) return removeEventListener("click", ignoreRepeatedClick, true);
  event.preventDefault();
  event.stopPropagation();
}

export const withCommas = new Intl.NumberFormat("en").format;

export function counted(number, noun) {
  return `${withCommas(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** A page served over plain HTTP from another host has no clipboard, so there the text is selected in `box`. */
export async function copy(text, pressed, box) {
  pressed.dataset.label ??= pressed.textContent;
  try {
    await navigator.clipboard.writeText(text);
    pressed.textContent = "Copied";
    setTimeout(() => (pressed.textContent = pressed.dataset.label), COPIED_MILLISECONDS);
  } catch {
    Object.assign(box, { hidden: false, value: text }).select();
  }
}
