// A token's spelling, such as ##ب or Ø§, does not show which way its text runs. These tell that from the text.

const SCRIPTS = ["Arabic", "Hebrew", "Syriac", "Thaana", "Nko", "Samaritan", "Mandaic", "Adlam", "Hanifi_Rohingya"];
const RIGHT_TO_LEFT = new RegExp(`[${SCRIPTS.map((script) => `\\p{Script=${script}}`).join("")}]`, "u");

export const hasRightToLeft = (text) => RIGHT_TO_LEFT.test(text);

/** "rtl" or "ltr", by the first letter, or null if there is none. */
export function directionOf(text) {
  const [letter] = text.match(/\p{L}/u) ?? [];
  return letter ? (hasRightToLeft(letter) ? "rtl" : "ltr") : null;
}
