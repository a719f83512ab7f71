import { request } from "./api.js";
import { element } from "./dom.js";

export const ALGORITHMS = { bpe: "BPE", wordpiece: "WordPiece", unigram: "Unigram" };
// An encoding has no price, so the page starts on models that have one.
const [USUAL_GPT, USUAL_CLAUDE] = ["gpt-4o", "claude-sonnet-4-5"];
// For a request that names no model.
const USUAL_OF_FAMILY = { Claude: USUAL_CLAUDE, Gemini: "gemini-2.5-flash" };

/** The models that the server offers. */
export class Catalog {
  static async load(signal) {
    const asked = ["v1/models", "playground/hosted"].map((path) => request(path, undefined, signal));
    const [{ data, default_model }, hosted] = await Promise.all(asked);
    const cards = data.filter((card) => card.id === card.vocabulary);
    return Object.assign(new Catalog(), { cards, hosted, defaultModel: default_model });
  }

  cardOf(vocabulary) {
    return this.cards.find((card) => card.id === vocabulary);
  }

  /** Undefined if the name is not that of a family, such as Gemini. */
  usualModelOf(family) {
    return Object.hasOwn(USUAL_OF_FAMILY, family) ? USUAL_OF_FAMILY[family] : undefined;
  }

  /** Claude's count is worked out from OpenAI's vocabulary, so it comes with GPT. */
  get hasGpt() {
    return this.cards.some((card) => card.aliases.includes(USUAL_GPT));
  }

  /** Whether one of the models is the one that is `meant`, or will do for that family. */
  suits(meant, models) {
    if (!this.usualModelOf(meant)) return models.includes(meant);
    // Any model can count a request in Claude's form, which is better than a panel that cannot count at all.
    return (meant === "Claude" && !this.hasGpt) || models.some((model) => model.includes(meant.toLowerCase()));
  }

  /** The groups of a <select>. */
  options() {
    const group = (label, names) =>
      Object.assign(element("optgroup", "", ...names.map((n) => new Option(n))), { label });
    return [
      ...this.cards.map((card) => group(`${card.id} (${ALGORITHMS[card.algorithm]})`, [card.id, ...card.aliases])),
      ...Object.entries(this.hosted).map(([family, names]) => group(`${family} (estimated)`, names)),
    ];
  }

  /** The default model, and then the largest vocabulary of each other algorithm. */
  firstTextModels() {
    const { cards, defaultModel } = this;
    const own = cards.find((card) => card.id === defaultModel || card.aliases.includes(defaultModel));
    const largestFirst = cards.toSorted((a, b) => b.vocab_size - a.vocab_size);
    const others = Object.keys(ALGORITHMS)
      .filter((algorithm) => algorithm !== own?.algorithm)
      .flatMap((algorithm) => largestFirst.find((card) => card.algorithm === algorithm)?.id ?? []);
    if (!own) return others;
    return [own.id === defaultModel && own.aliases.includes(USUAL_GPT) ? USUAL_GPT : defaultModel, ...others];
  }

  firstChatModels() {
    const open = this.cards.filter((card) => card.chat).map((card) => card.id);
    const chosen = this.hasGpt ? [USUAL_GPT, USUAL_CLAUDE, ...open.slice(0, 1)] : open.slice(0, 3);
    return chosen.length ? chosen : [this.defaultModel];
  }

  /** One that is not yet shown, if there is one. */
  anotherThan(names, forChats) {
    const isUnused = (card) => ![card.id, ...card.aliases].some((name) => names.includes(name));
    return this.cards.findLast((card) => isUnused(card) && (card.chat || !forChats))?.id ?? names.at(-1);
  }
}
