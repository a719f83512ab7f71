// Where a chat's tokens go, and how much of the model's window they fill.

import { counted, element, withCommas } from "./dom.js";

const ROLE_COLOURS = { system: "b4", developer: "b4", user: "b0", assistant: "b2", tool: "b1", function: "b1" };

function partsOf({ messages, tools, schema, images, framing }, roles) {
  const others = [
    { label: "Tools", tokens: tools, colour: "b3" },
    { label: "Response schema", tokens: schema, colour: "b5" },
    { label: "Images", tokens: images, colour: "b6" },
    { label: "Framing", tokens: framing, colour: "b7" },
  ];
  const ofMessages = messages.map((tokens, index) => ({
    label: `${index + 1}. ${roles[index] || "item"}`,
    tokens,
    colour: Object.hasOwn(ROLE_COLOURS, roles[index]) ? ROLE_COLOURS[roles[index]] : "b1",
  }));
  return [...ofMessages, ...others.filter(({ tokens }) => tokens)];
}

function bar(className, parts) {
  const segments = parts
    .filter(({ tokens }) => tokens > 0)
    .map(({ label, tokens, colour }) => {
      const segment = Object.assign(element("span", colour), { title: `${label}: ${counted(tokens, "token")}` });
      segment.style.flexGrow = tokens;
      return segment;
    });
  return Object.assign(element("div", className, ...segments), { ariaHidden: true });
}

const share = (part, whole) => (part < whole / 1000 ? "under 0.1%" : `${((100 * part) / whole).toFixed(1)}%`);

const windowNamed = (limit) => `the ${withCommas(limit)}-token window`;

/** `context` is that of an input that does not fit. */
export const overWindow = ({ limit, remaining }) => `${counted(-remaining, "token")} over ${windowNamed(limit)}`;

function windowOf({ input_tokens, context }, room) {
  const { limit, remaining, fits } = context;
  if (limit === null) return [element("p", "quiet window", "This model's window is not known.")];
  const output = limit - room;
  // Each input to an embedding model has the window to itself, so what counts may be less than the total.
  const used = remaining === null ? input_tokens : room - remaining;
  const isOver = used > room;
  const gauge = bar("gauge", [
    { label: "Input", tokens: used, colour: isOver ? "over" : "used" },
    { label: "Kept for the output", tokens: output, colour: "b7" },
    { label: fits ? "Free" : "Free, or taken by what is not counted", tokens: room - used, colour: "" },
  ]);
  const kept = output > 0 ? `, and ${withCommas(output)} more are kept for the output` : "";
  const filled = `${share(used, limit)} of ${windowNamed(limit)}${kept}`;
  const sentence = isOver
    ? `It is ${overWindow({ limit, remaining: room - used })}${output > 0 ? ", with its output" : ""}.`
    : fits
      ? `It fills ${filled}.`
      : `Whether it fits is not known, since part of it is not counted. The rest fills ${filled}.`;
  return [gauge, element("p", `window ${isOver ? "error" : "quiet"}`, sentence)];
}

/** It takes a reply of playground/chat. `budget` is 0 if there is none. */
export function breakdownOf({ estimate, roles, room }, budget) {
  const parts = partsOf(estimate.breakdown, roles);
  const rows = parts.map(({ label, tokens, colour }) =>
    element("li", "", element("i", colour), element("span", "", label), element("b", "", withCommas(tokens))),
  );
  const legend = Object.assign(element("ul", "legend", ...rows), { ariaLabel: "Where the tokens go" });
  const over = budget > 0 ? estimate.input_tokens - budget : 0;
  const overBudget = over > 0 ? [element("p", "error", `It is ${counted(over, "token")} over the budget.`)] : [];
  return [bar("parts", parts), legend, ...windowOf(estimate, room), ...overBudget];
}
