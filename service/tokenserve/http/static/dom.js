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

export const withCommas = new Intl.NumberFormat("en").format;

export function counted(number, noun) {
  return `${withCommas(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** A page served over plain HTTP from another host has no clipboard, so there the text is selected in `box`. */
export async function copy(text, button, box) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = button.dataset.label), COPIED_MILLISECONDS);
  } catch {
    Object.assign(box, { hidden: false, value: text }).select();
  }
}
