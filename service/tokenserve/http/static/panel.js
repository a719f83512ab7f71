import { asCurl, request } from "./api.js";
import { counted, element, oneAtATime, withCommas } from "./dom.js";
import { explanationOf } from "./explanation.js";
import { TokenView } from "./tokens.js";

const ANOTHER_MODEL = "";
const ALGORITHMS = { bpe: "BPE", wordpiece: "WordPiece", unigram: "Unigram" };
const SAMPLES = { unigram: { alpha: 0.2 }, bpe: { dropout: 0.1 } };
const HINT = "Click a token to see why its word splits that way.";
const COPIED_MILLISECONDS = 1500;

/** One model's view of the text. `onChange` asks for it to be encoded again. */
export class Panel {
  constructor(cards, model, { onChange, onRemove }) {
    Object.assign(this, { cards, model, onChange, sample: null, shown: null, chosen: null });
    this.root = document.querySelector("#panel").content.firstElementChild.cloneNode(true);
    this.view = new TokenView(this.part(".tokens"), this.part(".ids"), (group) => {
      this.chosen = group;
      this.explain();
    });
    this.listModels();
    this.part("select").addEventListener("change", ({ target }) => {
      this.part(".other").hidden = target.value !== ANOTHER_MODEL;
      this.use(target.value || this.part(".other").value);
    });
    this.part(".other").addEventListener("change", ({ target }) => this.use(target.value));
    this.part(".remove").addEventListener("click", () => onRemove(this));
    this.part(".curl").addEventListener("click", () => this.copyCurl());
    this.part(".resample").addEventListener("click", () => this.resample());
    this.part(".best").addEventListener("click", () => {
      this.part(".resample").focus();
      this.use(this.model);
    });
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  listModels() {
    const groups = this.cards.map((card) => {
      const group = element("optgroup", "", ...[card.id, ...card.aliases].map((name) => new Option(name)));
      return Object.assign(group, { label: `${card.id} (${ALGORITHMS[card.algorithm]})` });
    });
    const select = this.part("select");
    select.append(...groups, new Option("Another model…", ANOTHER_MODEL));
    select.value = this.model;
  }

  use(model) {
    Object.assign(this, { model: model.trim(), sample: null });
    this.onChange();
  }

  resample() {
    this.sample = { ...SAMPLES[this.shown.card.algorithm], seed: Math.floor(Math.random() * 1e6) };
    this.onChange();
  }

  /** What `show` takes. A model that cannot encode may still have a count, so comparing has the last word. */
  async encode(input) {
    const body = { model: this.model, ...input, ...(this.sample && { sample: this.sample }) };
    if (!this.model) return { body, error: new Error("name a model") };
    try {
      const encoding = await request("v1/encode", { ...body, pieces: true, offsets: "utf16" });
      return { body, encoding, card: this.cards.find((card) => card.id === encoding.vocabulary) };
    } catch (error) {
      return error.code === "model_unavailable" ? { body } : { body, error };
    }
  }

  show(result, asPieces) {
    const { body, encoding, card, compared, error } = result;
    const count = (encoding ?? compared)?.count;
    Object.assign(this, { shown: result, chosen: null });
    this.root.ariaLabel = body.model;
    this.part(".count").textContent = count === undefined ? "" : (encoding ? "" : "about ") + counted(count, "token");
    this.part(".cost").textContent = compared && !body.sample ? costOf(compared) : "";
    this.part(".cost").classList.toggle("quiet", !compared?.cost);
    this.part(".details").textContent = detailsOf(result).filter(Boolean).join(" · ");
    this.part(".error").textContent = error?.message ?? "";
    this.part(".resample").hidden = !SAMPLES[card?.algorithm];
    this.part(".best").hidden = !body.sample;
    this.part(".command").hidden = true;
    this.view.show(body.text, encoding, asPieces);
    this.explain();
  }

  explain = oneAtATime(async () => {
    const { shown, chosen } = this;
    let parts = shown.encoding?.count ? [element("p", "quiet", HINT)] : [];
    if (chosen) {
      const specialIds = Object.values(shown.card?.special_tokens ?? {});
      parts = await explanationOf(shown.body, shown.encoding, chosen, specialIds).catch((error) => [
        element("p", "error", error.message),
      ]);
    }
    if (chosen === this.chosen) this.part(".explanation").replaceChildren(...parts);
  });

  async copyCurl() {
    const command = asCurl(this.shown.encoding || this.shown.error ? "v1/encode" : "v1/count", this.shown.body);
    try {
      await navigator.clipboard.writeText(command);
      this.part(".curl").textContent = "Copied";
      setTimeout(() => (this.part(".curl").textContent = "Copy as curl"), COPIED_MILLISECONDS);
    } catch {
      // A page served over plain HTTP from another host has no clipboard.
      Object.assign(this.part(".command"), { hidden: false, value: command }).select();
    }
  }
}

const costOf = ({ cost }) => (cost ? `$${cost} as input` : "no price");

function detailsOf({ body, card, compared }) {
  const algorithm = card && ALGORITHMS[card.algorithm];
  if (body.sample) return [algorithm, "a random split", compared && `the best has ${counted(compared.count, "token")}`];
  if (!compared) return [algorithm];
  return [
    algorithm,
    compared.note,
    compared.bytes_per_token && `${compared.bytes_per_token.toFixed(2)} bytes a token`,
    compared.unknown_tokens && `${withCommas(compared.unknown_tokens)} unknown`,
    compared.premium && `${(100 * compared.premium).toFixed(1)}% over the leanest`,
  ];
}
