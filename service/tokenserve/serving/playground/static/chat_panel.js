import { noteForVisitors, withRetries, request } from "./api.js";
import { breakdownOf } from "./breakdown.js";
import { button, counted, element } from "./dom.js";
import { Panel } from "./panel.js";
import { BadInput, chatBody, locate } from "./requests.js";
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

  constructor(page, model, index) {
    super(page, model, index);
    this.part(".breakdown").after(this.part(".details")); // So that the bars of all panels line up.
    this.onClick(".fit", () => this.fit());
  }

  curl() {
    return [`v1/estimate?${new URLSearchParams({ model: this.model })}`, chatBody()];
  }

  show(result) {
    const { model, estimate, prompt, encoding, error } = (this.shown = result);
    this.showFigures({
      model,
      count: estimate?.input_tokens,
      cost: estimate?.cost.total,
      isEstimate: estimate?.accuracy === "estimate",
      details: estimate && detailsOf(estimate),
      error,
    });
    this.showPlaceOf(error);
    // On a phone the notice under the chat is far from this button.
    this.part(".hint").textContent = this.justFitted ?? "";
    this.justFitted = null;
    this.part(".fit").disabled = !estimate;
    this.part(".breakdown").replaceChildren(...(estimate ? breakdownOf(result, givenBudget()) : []));
    this.part(".key").replaceChildren(...keyFor(encoding));
    const classOf = (index) => (encoding.from_request?.[index] === false ? "framing" : "");
    this.showTokens(prompt ?? "", encoding, { asPieces: state.pieces, classOf });
  }

  showPlaceOf(error) {
    const found = error?.param && locate(error.param);
    if (!found) return;
    const show = button("Show", () => this.page.editors.reveal(found.place));
    this.part(".error").replaceChildren(`${found.name}: ${error.message}`, show);
  }

  clear() {
    this.show({ model: this.model });
  }

  /** With no budget given, it is the model's window, less the output that the request asks for. */
  budget() {
    const { room } = this.shown;
    if (!state.budget && room === null) throw new BadInput("This model's window is not known, so give a budget.");
    const budget = state.budget ? givenBudget() : room;
    if (Number.isInteger(budget) && budget > 0) return budget;
    throw new BadInput(
      state.budget ? "The budget should be a whole number over 0." : "The output alone fills the window.",
    );
  }

  async fit() {
    const { model, shown } = this;
    const signal = this.abortRequests();
    try {
      const [budget, body] = [this.budget(), chatBody()];
      const path = `playground/fit?${new URLSearchParams({ model, budget })}`;
      const fitted = await withRetries(() => request(path, body, signal), signal);
      // Its indexes mean nothing if the chat has been edited meanwhile.
      if (body !== chatBody()) throw new BadInput("The chat has changed meanwhile, so nothing was dropped.");
      const fit = `${counted(budget, "token")} of ${model}`;
      if (!fitted.dropped.length) {
        const { context, not_counted } = shown.estimate;
        const what = context.remaining === null && not_counted.length ? "What is counted" : "The chat";
        this.part(".hint").textContent = `${what} already fits in ${fit}.`;
        return;
      }
      const lost = counted(fitted.dropped.length, "message");
      this.justFitted = `To fit in ${fit}, the chat lost its oldest ${lost}. "Undo" reverses that.`;
      this.page.editors.takeFitted(fitted, this.justFitted);
    } catch (error) {
      if (!signal.aborted) this.part(".hint").textContent = error.message;
    }
  }
}

function detailsOf({ accuracy, typical_error, note, not_counted }) {
  const error = accuracy === "estimate" && typical_error && `typically off by ${(100 * typical_error).toFixed(1)}%`;
  return [
    accuracy === "exact" ? "The count is exact" : "An estimate",
    error,
    noteForVisitors(note),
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
