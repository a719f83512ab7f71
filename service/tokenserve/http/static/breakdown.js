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

function windowOf({ input_tokens, context: { limit, remaining, fits } }) {
  if (limit === null) return [element("p", "quiet window", "This model's window is not known.")];
  const output = limit - remaining - input_tokens;
  const gauge = bar("gauge", [
    { label: "Input", tokens: input_tokens, colour: fits ? "used" : "over" },
    { label: "Kept for the output", tokens: output, colour: "b7" },
    { label: "Free", tokens: remaining, colour: "" },
  ]);
  const kept = output > 0 ? `, and ${withCommas(output)} more are kept for the output` : "";
  const sentence = fits
    ? `It fills ${share(input_tokens, limit)} of the ${withCommas(limit)}-token window${kept}.`
    : `It is ${counted(-remaining, "token")} over the ${withCommas(limit)}-token window${output > 0 ? ", with its output" : ""}.`;
  return [gauge, element("p", `window ${fits ? "quiet" : "error"}`, sentence)];
}

/** `estimate` is a reply of /v1/estimate, and `budget` is 0 if there is none. */
export function breakdownOf(estimate, roles, budget) {
  const parts = partsOf(estimate.breakdown, roles);
  const rows = parts.map(({ label, tokens, colour }) =>
    element("li", "", element("i", colour), element("span", "", label), element("b", "", withCommas(tokens))),
  );
  const legend = Object.assign(element("ul", "legend", ...rows), { ariaLabel: "Where the tokens go" });
  const over = budget > 0 ? estimate.input_tokens - budget : 0;
  const overBudget = over > 0 ? [element("p", "error", `It is ${counted(over, "token")} over the budget.`)] : [];
  return [bar("parts", parts), legend, ...windowOf(estimate), ...overBudget];
}
