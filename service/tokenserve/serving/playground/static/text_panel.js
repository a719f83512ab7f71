import { noteForVisitors, withRetries, request } from "./api.js";
import { overWindow } from "./breakdown.js";
import { ALGORITHMS } from "./catalog.js";
import { counted, element, withCommas } from "./dom.js";
import { explanationOf } from "./explanation.js";
import { Panel } from "./panel.js";
import { state } from "./state.js";

const SAMPLES = { unigram: { alpha: 0.2 }, bpe: { dropout: 0.1 } };
const HINT = "Click a token to see why its word splits that way.";
const UNKNOWN_NOTE = " text is not in the vocabulary, so the model sees only its unknown token.";

function currentInput() {
  return {
    text: state.text.toWellFormed(),
    ...(state.addSpecial && { add_special_tokens: true }),
    ...(state.parseSpecial && { parse_special_tokens: true }),
  };
}

/** One model's view of a plain text. */
export class TextPanel extends Panel {
  /** What each panel's `show` takes. A model that cannot encode may still have a count, which comparing gives. */
  static async results(panels, signal) {
    const input = currentInput();
    const results = await Promise.all(panels.map((panel) => panel.encode(input, signal)));
    await addComparison(
      results.filter(({ error }) => !error),
      input,
      signal,
    );
    return results;
  }

  constructor(page, model, index) {
    super(page, model, index);
    Object.assign(this, { shown: null, chosen: null });
    this.onClick(".resample", () => {
      this.sample = { ...SAMPLES[this.shown.card.algorithm], seed: Math.floor(Math.random() * 1e6) };
      page.changed();
    });
    this.onClick(".best", () => {
      this.part(".resample").focus();
      this.use(this.model);
    });
  }

  /** Undo may bring back the split of a model that the panel no longer has. */
  get sample() {
    const drawn = state.samples[this.index];
    return drawn?.model === this.model ? drawn.sample : null;
  }

  set sample(sample) {
    const samples = state.textModels.map((_, index) => state.samples[index] ?? null);
    state.samples = samples.with(this.index, sample && { model: this.model, sample });
  }

  use(model) {
    this.sample = null;
    super.use(model);
  }

  curl() {
    const { model, sample, shown } = this;
    const hasNoIds = shown?.body.model === model && shown.hasNoIds;
    return [hasNoIds ? "v1/count" : "v1/encode", { model, ...currentInput(), ...(sample && { sample }) }];
  }

  /** A random split comes with the best one, since that is where its words are found. */
  async encode(input, signal) {
    const { model, sample } = this;
    const body = { model, ...input };
    if (!model) return { body, error: new Error("name a model") };
    const ask = (more) => request("v1/encode", { ...body, ...more, pieces: true, offsets: "utf16" }, signal);
    try {
      const [best, sampled] = await Promise.all([ask(), sample && ask({ sample })]);
      return { body, best, encoding: sampled ?? best, card: this.page.catalog.cardOf(best.vocabulary) };
    } catch (error) {
      return error.code === "model_unavailable" ? { body, hasNoIds: true } : { body, error };
    }
  }

  show(result) {
    const { body, best, encoding, card, compared, error } = result;
    const isSample = encoding !== best;
    const isSameText = this.shown?.body.text === body.text && this.shown.body.model === body.model;
    const keptPlace = isSameText ? this.chosen?.start : undefined;
    Object.assign(this, { shown: result, chosen: null });
    this.abortRequests();
    this.showFigures({
      model: body.model,
      count: (encoding ?? compared)?.count,
      cost: isSample ? undefined : compared?.cost,
      isEstimate: compared?.accuracy === "estimate",
      details: detailsOf(result, isSample),
      error,
    });
    const over =
      compared?.context.fits === false && `It is ${overWindow(compared.context)}, so one request cannot hold it.`;
    this.part(".breakdown").replaceChildren(...(over ? [element("p", "window error", over)] : []));
    this.part(".resample").hidden = !SAMPLES[card?.algorithm];
    this.part(".best").hidden = !isSample;
    const hasUnknown = encoding?.ids.includes(card?.unknown_id);
    this.part(".key").replaceChildren(...(hasUnknown ? [element("span", "unknown", "Marked"), UNKNOWN_NOTE] : []));
    const classOf = (index) => (encoding.ids[index] === card?.unknown_id ? "unknown" : "");
    this.showTokens(body.text, encoding, { asPieces: state.pieces, classOf });
    if (keptPlace === undefined || !this.view.chooseAt(keptPlace)) {
      this.part(".explanation").replaceChildren(...(encoding?.count ? [element("p", "quiet", HINT)] : []));
    }
  }

  clear() {
    this.show({ body: { model: this.model, text: "" } });
  }

  async onChoose(group, isByUser) {
    this.chosen = group;
    const signal = this.abortRequests();
    const explain = () => explanationOf(this.shown, group, signal);
    const parts = await withRetries(explain, signal).catch((error) => [element("p", "error", error.message)]);
    if (signal.aborted) return;
    this.part(".explanation").replaceChildren(...parts);
    if (isByUser) this.part(".explanation").scrollIntoView({ block: "nearest" });
  }
}

async function addComparison(results, input, signal) {
  if (!results.length) return;
  try {
    const models = results.map(({ body }) => body.model);
    const reply = await request("playground/compare", { ...input, models }, signal);
    const hasEstimates = reply.results.some(({ accuracy }) => accuracy === "estimate");
    results.forEach((result, index) => Object.assign(result, { compared: reply.results[index], hasEstimates }));
  } catch (error) {
    // A name that only comparing refuses must not cost the other models their figures.
    const unchecked = results.filter(({ encoding }) => !encoding);
    if (!unchecked.length || results.length === 1) return results.forEach((result) => (result.error = error));
    await addComparison(
      results.filter(({ encoding }) => encoding),
      input,
      signal,
    );
    await Promise.all(unchecked.map((result) => addComparison([result], input, signal)));
  }
}

function detailsOf({ card, compared, hasEstimates }, isSample) {
  const algorithm = card && ALGORITHMS[card.algorithm];
  if (isSample) return [algorithm, "a random split", compared && `the best has ${counted(compared.count, "token")}`];
  if (!compared) return [algorithm];
  return [
    algorithm,
    noteForVisitors(compared.note),
    compared.bytes_per_token && `${compared.bytes_per_token.toFixed(2)} bytes per token`,
    compared.unknown_tokens && `${withCommas(compared.unknown_tokens)} unknown`,
    compared.premium && `${hasEstimates ? "about " : ""}${(100 * compared.premium).toFixed(1)}% more than the fewest`,
  ];
}
