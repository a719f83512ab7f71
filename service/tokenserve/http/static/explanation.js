import { COLOURS, element, withCommas } from "./dom.js";
import { isFromTemplate, wordAt } from "./words.js";

const MOST_SYMBOLS_DRAWN = 32;

const piece = (text, colour) => element("span", `piece ${colour}`, text);
const coloured = (pieces) => pieces.map((text, index) => piece(text, `c${index % COLOURS}`));
const row = (pieces, ...note) => element("li", "", element("span", "", ...pieces), element("span", "quiet", ...note));
const sentence = (text) => element("p", "quiet", text);

function mergeRows({ symbols, merges }) {
  const parts = [...symbols];
  const rows = merges.map(({ left, right, result, rank }) => {
    const at = parts.findIndex((part, index) => part === left && parts[index + 1] === right);
    parts.splice(at, 2, result);
    const drawn =
      symbols.length > MOST_SYMBOLS_DRAWN
        ? [piece(left, "plain"), piece(right, "plain"), " → ", piece(result, "c0")]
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
  longest_matches: ["From the left, the longest token that matches is taken each time.", matchRows],
  unknown_word: ["The word is too long, or no token matches the rest of it, so all of it is unknown.", matchRows],
  best_splits: ["The most probable split wins. These are the best ones.", splitRows],
  whole_word: ["The whole word is a token, so nothing is merged.", () => []],
  added_token: ["This is an added token, which is matched before the text is split.", () => []],
};
const SAMPLING = {
  bpe: "Those steps give the best split. Resampling skips some merges at random, which gave:",
  unigram: "Resampling draws from all splits, the more probable ones more often. It drew:",
};

/** The indexes of the tokens that lie within a span of the text. */
function tokensWithin({ offsets }, [start, end]) {
  const isWithin = (span) =>
    !isFromTemplate(span) && span[0] >= start && (span[0] < end || start === end) && span[1] <= end;
  return offsets.flatMap((span, index) => (isWithin(span) ? [index] : []));
}

function outcome(pieces, label) {
  return element("ol", "outcome", row(coloured(pieces), label));
}

/** What to show for a chosen group of tokens. It always ends in the tokens that the panel shows. */
export async function explanationOf({ body, best, encoding, card }, group, signal) {
  const heading = (pieces) => element("h2", "", ...coloured(pieces));
  const own = encoding.pieces.slice(group.first, group.first + group.count);
  if (isFromTemplate(encoding.offsets[group.first])) {
    const isSpecial = Object.values(card?.special_tokens ?? {}).includes(encoding.ids[group.first]);
    return [
      heading(own),
      sentence(isSpecial ? "The model's template adds this token." : "This token stands for no text."),
    ];
  }
  const isSample = encoding !== best;
  const at = isSample ? best.offsets.findIndex(([, end]) => end > group.start) : group.first;
  const found = at >= 0 && (await wordAt(body, best, at, signal));
  if (!found) return [heading(own), sentence("This token is part of a word that is too long to explain.")];

  const { word, first } = found;
  const span = [best.offsets[first][0], best.offsets[first + word.ids.length - 1][1]];
  const shown = isSample ? tokensWithin(encoding, span) : word.ids.map((_, step) => first + step);
  const [ids, pieces] = [encoding.ids, encoding.pieces].map((values) => shown.map((index) => values[index]));
  const [rule, rowsOf] = RULES[word.rule];
  const parts = [heading(pieces), sentence(`${ids.length === 1 ? "Id" : "Ids"} ${ids.join(", ")}. ${rule}`)];
  parts.push(element("ol", "steps", ...rowsOf(word)));
  if (ids.join() === word.ids.join()) {
    parts.push(outcome(pieces, "result"));
  } else {
    parts.push(sentence(SAMPLING[card.algorithm]), outcome(pieces, "this sample"));
  }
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
