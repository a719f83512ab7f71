import { directionOf } from "./direction.js";
import { COLOURS, element, withCommas } from "./dom.js";
import { wordAt } from "./words.js";

const MOST_SYMBOLS_DRAWN = 32;
const MOST_IDS_LISTED = 40;

const piece = (text, colour) => element("span", `piece ${colour}`, text);
const coloured = (pieces) => pieces.map((text, index) => piece(text, `c${index % COLOURS}`));
const row = (pieces, ...note) =>
  element("li", "", element("span", "word", ...pieces), element("span", "quiet", ...note));
const sentence = (text) => element("p", "quiet", text);

function mergeRows({ symbols, merges }) {
  const parts = [...symbols];
  const rows = merges.map(({ left, right, result, rank }) => {
    const at = parts.findIndex((part, index) => part === left && parts[index + 1] === right);
    parts.splice(at, 2, result);
    const drawn =
      symbols.length > MOST_SYMBOLS_DRAWN
        ? [piece(left, "plain"), piece(right, "plain"), element("span", "arrow", "→"), piece(result, "c0")]
        : parts.map((part, index) => piece(part, index === at ? "c0" : "plain"));
    return row(drawn, `rank ${withCommas(rank)}`);
  });
  return [
    row(
      symbols.map((symbol) => piece(symbol, "plain")),
      "start",
    ),
    ...rows,
  ];
}

function matchRows({ matches }) {
  const upTo = (last) => matches.slice(0, last + 1).map((text, index) => piece(text, index < last ? "plain" : "c0"));
  return matches.map((_, index) => row(upTo(index), `match ${index + 1}`));
}

function splitRows({ splits }) {
  return splits.map(({ pieces, score }) => {
    const meter = Object.assign(element("meter"), { value: Math.exp(score - splits[0].score) });
    meter.ariaLabel = "Probability, against the best split's";
    return row(coloured(pieces), meter, `log p ${score.toFixed(1)}`);
  });
}

const RULES = {
  merges: ["Neighbours merge, lowest rank first, until no pair has a rank.", mergeRows],
  longest_matches: ["From the start, the longest token that matches is taken each time.", matchRows],
  unknown_word: ["The word is too long, or no token matches the rest of it, so all of it is unknown.", matchRows],
  best_splits: ["The most probable split wins. These are the best ones.", splitRows],
  whole_word: ["The whole word is a token, so nothing is merged.", () => []],
  added_token: ["This is an added token, which is matched before the text is split.", () => []],
};
const SAMPLING = {
  bpe: "Those steps give the best split. Resampling skips some merges at random, which gave:",
  unigram: "Resampling draws from all splits, the more probable ones more often. It drew:",
};

/** The encoding without the tokens that the model's template adds, such as [CLS]. Those have no span. */
function ofTheText(encoding, isAdded) {
  const kept = (values) => values.filter((_, index) => !isAdded(encoding, index));
  return { ids: kept(encoding.ids), pieces: kept(encoding.pieces), offsets: kept(encoding.offsets) };
}

/** Some models trim spaces from their spans, so a token that is only a space has an empty one. */
const holds = ([start, end], place) => (start <= place && place < end) || (start === end && start === place);

const isEmpty = ([start, end]) => start === end;

/** The token of the best split that lies where a token of a random one does. */
function tokenAt({ offsets }, { start, end }) {
  const alike = offsets.findIndex((span) => holds(span, start) && isEmpty(span) === isEmpty([start, end]));
  return alike >= 0 ? alike : offsets.findIndex((span) => holds(span, start));
}

/** The indexes of the tokens within a word's span. An empty span at its start may be that of the word before. */
function tokensWithin({ offsets }, span, spanBefore) {
  const isOfWordBefore = (each) => isEmpty(each) && each.join() === spanBefore?.join();
  const isWithin = (each) => holds(span, each[0]) && each[1] <= span[1] && !isOfWordBefore(each);
  return offsets.flatMap((each, index) => (isWithin(each) ? [index] : []));
}

function outcome(pieces, label) {
  return element("ol", "outcome", row(coloured(pieces), label));
}

function listed(ids) {
  const more = ids.length > MOST_IDS_LISTED ? ` and ${ids.length - MOST_IDS_LISTED} more` : "";
  return `${ids.length === 1 ? "Id" : "Ids"} ${ids.slice(0, MOST_IDS_LISTED).join(", ")}${more}.`;
}

/** What to show for a chosen group of tokens. It always ends in the tokens that the panel shows. */
export async function explanationOf({ body, best, encoding, card }, group, signal) {
  const heading = (pieces) => element("h2", "", element("span", "word", ...coloured(pieces)));
  const own = heading(encoding.pieces.slice(group.first, group.first + group.count));
  const specialIds = new Set(Object.values(card?.special_tokens ?? {}));
  const isAdded = ({ ids, offsets }, index) => offsets[index][1] === 0 && specialIds.has(ids[index]);
  if (isAdded(encoding, group.first)) return [own, sentence("The model's template adds this token.")];

  const isSample = encoding !== best;
  const [bestSplit, shownSplit] = [ofTheText(best, isAdded), ofTheText(encoding, isAdded)];
  const at = isSample
    ? tokenAt(bestSplit, group)
    : group.first - encoding.ids.findIndex((_, index) => !isAdded(encoding, index));
  const found = at >= 0 && (await wordAt(body, bestSplit, at, signal));
  if (!found) return [own, sentence("This token's word could not be explained. One of over 2 KB is too long.")];

  const { word, first } = found;
  const span = [bestSplit.offsets[first][0], bestSplit.offsets[first + word.ids.length - 1][1]];
  const shown = isSample
    ? tokensWithin(shownSplit, span, bestSplit.offsets[first - 1])
    : word.ids.map((_, step) => first + step);
  const [ids, pieces] = [shownSplit.ids, shownSplit.pieces].map((values) => shown.map((index) => values[index]));
  const [rule, rowsOf] = RULES[word.rule];
  const parts = [heading(pieces), sentence(`${listed(ids)} ${rule}`)];
  parts.push(element("ol", "steps", ...rowsOf(word)));
  if (ids.join() === word.ids.join()) {
    parts.push(outcome(pieces, "result"));
  } else {
    parts.push(sentence(SAMPLING[card.algorithm]), outcome(pieces, "this sample"));
  }
  const dir = directionOf(body.text.slice(...span)) ?? "ltr";
  for (const each of parts.flatMap((part) => [...part.querySelectorAll(".word")])) each.dir = dir;
  return [...parts, ...spellOut(parts, word, body.text)];
}

/** A byte-level vocabulary spells text beyond ASCII in letters that mean nothing, so this shows the text instead. */
function spellOut(parts, word, text) {
  const texts = new Map(Object.entries(word.texts));
  if (!texts.size) {
    return /[ĠĊ]/.test(word.word) && !text.includes(word.word)
      ? [sentence("Ġ spells a space, and Ċ a line break.")]
      : [];
  }
  for (const shown of parts.flatMap((part) => [...part.querySelectorAll(".piece")])) {
    shown.title = shown.textContent;
    shown.textContent = texts.get(shown.title) ?? shown.title;
  }
  return [sentence("The model merges bytes; \\xd9 and the like are parts of a character.")];
}
