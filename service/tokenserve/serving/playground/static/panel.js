import { asCurl, hasKey } from "./api.js";
import { copy, counted, fromTemplate, onRemoveClick, withCommas } from "./dom.js";
import { TokenView } from "./tokens.js";

const ANOTHER_MODEL = "";

/** One model's view of the input. A subclass has `results`, `show`, `clear` and `curl`. */
export class Panel {
  /** `index` is its place among the panels, which never changes. */
  constructor(page, model, index) {
    Object.assign(this, { page, model, index, root: fromTemplate("panel"), ids: [] });
    this.view = new TokenView(this.part(".tokens"), this.part(".ids"), {
      onChoose: (group, isByUser) => this.onChoose(group, isByUser),
      onIdsDrawn: (drawn) => this.noteIdsLeft(drawn),
    });
    this.listModels();
    this.part("select").addEventListener("change", ({ target }) => {
      this.part(".other").hidden = target.value !== ANOTHER_MODEL;
      if (target.value === ANOTHER_MODEL) this.part(".other").focus();
      this.use(target.value || this.part(".other").value);
    });
    this.part(".other").addEventListener("change", ({ target }) => this.use(target.value));
    onRemoveClick(this.part(".remove"), () => page.remove(this));
    this.onClick(".copy-ids", (button) => copy(this.ids.join(" "), button, this.part(".copied")));
    this.onClick(".curl", (button) => this.copyCurl(button));
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  onClick(selector, act) {
    this.part(selector).addEventListener("click", () => act(this.part(selector)));
  }

  listModels() {
    const select = this.part("select");
    select.replaceChildren(...this.page.catalog.options(), new Option("Another model…", ANOTHER_MODEL));
    const isListed = [...select.options].some(({ value }) => value === this.model && value !== ANOTHER_MODEL);
    select.value = isListed ? this.model : ANOTHER_MODEL;
    Object.assign(this.part(".other"), { hidden: isListed, value: isListed ? "" : this.model });
  }

  use(model) {
    this.model = model.trim();
    this.page.use(this.index, this.model);
  }

  /** Gives up what a click on the panel is still asking the server for, and gives the signal for the next click. */
  abortRequests() {
    this.asking?.abort();
    return (this.asking = new AbortController()).signal;
  }

  remove() {
    this.abortRequests();
    this.root.remove();
  }

  onChoose() {}

  /** `count` and `cost` may be missing. */
  showFigures({ model, count, cost, isEstimate, details = [], error }) {
    const about = isEstimate ? "about " : "";
    this.root.ariaLabel = model;
    this.part(".count").textContent = count === undefined ? "" : about + counted(count, "token");
    this.part(".cost").textContent = cost === undefined ? "" : cost ? `${about}$${cost} as input` : "no price";
    this.part(".cost").classList.toggle("quiet", !cost);
    this.part(".details").textContent = details.filter(Boolean).join(" · ");
    // An error that will pass is said once, for the whole page.
    this.part(".error").textContent = error && !error.isTransient ? error.message : "";
    this.part(".hint").textContent = "";
    this.part(".copied").hidden = true;
  }

  showTokens(text, encoding, options) {
    this.ids = encoding?.ids ?? [];
    this.part(".copy-ids").hidden = !this.ids.length;
    this.view.show(text, encoding, options);
  }

  noteIdsLeft(drawn) {
    const notice = `These are the first ${withCommas(drawn)} of ${withCommas(this.ids.length)} ids. "Copy ids" gives them all.`;
    this.part(".ids-left").textContent = drawn < this.ids.length ? notice : "";
  }

  /** The command is for what has been entered, even if the server has not yet answered for that. */
  copyCurl(button) {
    try {
      copy(asCurl(...this.curl()), button, this.part(".copied"));
      this.part(".hint").textContent = hasKey()
        ? "The command leaves your key out. First run: export API_KEY=your-key"
        : "";
    } catch (error) {
      this.part(".hint").textContent = error.message;
    }
  }
}
