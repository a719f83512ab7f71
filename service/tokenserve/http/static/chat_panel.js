import { request } from "./api.js";
import { breakdownOf } from "./breakdown.js";
import { counted, element } from "./dom.js";
import { BadInput, chatBody } from "./editors.js";
import { Panel } from "./panel.js";
import { state } from "./state.js";

const givenBudget = () => Number(state.budget.replaceAll(/[, ]/g, ""));

/** One model's view of a chat, or of a provider's request. */
export class ChatPanel extends Panel {
  /** What each panel's `show` takes. It throws BadInput. */
  static results(panels, signal) {
    const body = chatBody();
    return Promise.all(
      panels.map(async ({ model }) => {
        if (!model) return { model, error: new Error("name a model") };
        const asked = request(`playground/chat?${new URLSearchParams({ model })}`, body, signal);
        return { model, ...(await asked.catch((error) => ({ error }))) };
      }),
    );
  }

  constructor(page, model) {
    super(page, model);
    this.part(".breakdown").after(this.part(".details")); // So that the bars of all panels line up.
    this.onClick(".fit", () => this.fit());
  }

  curl() {
    return [`v1/estimate?${new URLSearchParams({ model: this.model })}`, chatBody()];
  }

  show({ model, estimate, roles, prompt, encoding, error }) {
    this.estimate = estimate;
    this.showFigures({
      model,
      count: estimate?.input_tokens,
      cost: estimate?.cost.total,
      isEstimate: estimate?.accuracy === "estimate",
      details: estimate && detailsOf(estimate),
      error,
    });
    this.part(".fit").disabled = !estimate;
    this.part(".breakdown").replaceChildren(...(estimate ? breakdownOf(estimate, roles, givenBudget()) : []));
    this.part(".key").replaceChildren(...keyFor(encoding));
    const classOf = (index) => (encoding.from_request?.[index] === false ? "framing" : "");
    this.showTokens(prompt ?? "", encoding, { asPieces: state.pieces, classOf });
  }

  clear() {
    this.show({ model: this.model });
  }

  /** With no budget given, it is the model's window, less the output that the request asks for. */
  budget() {
    const { input_tokens, context } = this.estimate;
    if (!state.budget && context.limit === null)
      throw new BadInput("This model's window is not known, so give a budget.");
    const budget = state.budget ? givenBudget() : input_tokens + context.remaining;
    if (Number.isInteger(budget) && budget > 0) return budget;
    throw new BadInput(
      state.budget ? "The budget should be a whole number over 0." : "The output alone fills the window.",
    );
  }

  async fit() {
    const { model } = this;
    try {
      const [budget, body] = [this.budget(), chatBody()];
      const fitted = await request(`playground/fit?${new URLSearchParams({ model, budget })}`, body);
      const fit = `${counted(budget, "token")} of ${model}`;
      if (!fitted.dropped.length) this.part(".hint").textContent = `The chat already fits in ${fit}.`;
      // Its indexes mean nothing if the chat has been edited meanwhile.
      else if (body === chatBody()) this.page.editors.takeFitted(fitted, fit);
    } catch (error) {
      this.part(".hint").textContent = error.message;
    }
  }
}

function detailsOf({ accuracy, typical_error, note, not_counted }) {
  const error = accuracy === "estimate" && typical_error && `typically off by ${(100 * typical_error).toFixed(1)}%`;
  return [
    accuracy === "exact" ? "The count is exact" : "An estimate",
    error,
    note,
    ...not_counted.map((part) => `not counted: ${part}`),
  ];
}

function keyFor(encoding) {
  if (!encoding) return [];
  if (!encoding.from_request) return ["This is the prompt. The template's own tokens could not be told from yours."];
  return [
    element("span", "framing", "Grey"),
    " tokens are the template's own, and ",
    element("span", "c0", "coloured"),
    " ones are yours.",
  ];
}
