import { request } from "./api.js";
import { COLOURS, element, withCommas } from "./dom.js";

const CONTEXT_CHARACTERS = 150;
const MOST_SYMBOLS_DRAWN = 32;

const piece = (text, colour) => element("span", `piece ${colour}`, text);
const coloured = (pieces) => pieces.map((text, index) => piece(text, `c${index % COLOURS}`));
const row = (pieces, ...note) => element("li", "", element("span", "", ...pieces), element("span", "quiet", ...note));
const sentence = (text) => element("p", "quiet", text);

/** Finds the word that a token is in, from the text around it: explain takes only a short text. */
async function wordAt(body, { start, end }) {
  const { text, model, parse_special_tokens = false } = body;
  const before = text.slice(Math.max(start - CONTEXT_CHARACTERS, 0), start).match(/\s?\S*\s*\S*$/)[0];
  const after = text.slice(end, end + CONTEXT_CHARACTERS).match(/^\S*\s*\S*/)[0];
  const own = text.slice(start, Math.min(end, start + 2 * CONTEXT_CHARACTERS));
  const around = { model, parse_special_tokens, text: (before + own + after).toWellFormed() };
  const [{ words }, { offsets }] = await Promise.all([
    request("v1/explain", around),
    request("v1/encode", { ...around, offsets: "utf16" }),
  ]);
  let position = offsets.findIndex(([, stop]) => stop > before.length);
  for (const word of position < 0 ? [] : words) {
    if (position < word.ids.length) return { word, position };
    position -= word.ids.length;
  }
  return {};
}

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
  return [row(symbols.map((symbol) => piece(symbol, "plain")), "start"), ...rows];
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

/** What to show for a chosen group of tokens. `body` is the request that gave the encoding. */
export async function explanationOf(body, encoding, group, specialIds) {
  const { first } = group;
  if (group.start === group.end && specialIds.includes(encoding.ids[first])) {
    const heading = element("h2", "", ...coloured([encoding.pieces[first]]));
    return [heading, sentence("The model's template adds this token.")];
  }
  const { word, position } = await wordAt(body, group);
  if (!word) return [sentence("This token stands for no text of its own.")];
  const [rule, rowsOf] = RULES[word.rule];
  const ids = `${word.ids.length === 1 ? "Id" : "Ids"} ${word.ids.join(", ")}.`;
  const parts = [element("h2", "", ...coloured(word.pieces)), sentence(`${ids} ${rule}`)];
  if (body.sample) {
    parts.push(sentence("This is the best split, not the random one above."));
  } else if (word.ids.some((id, index) => id !== encoding.ids[first - position + index])) {
    parts.push(sentence("This is the split of the word on its own; in the whole text it differs."));
  }
  parts.push(element("ol", "", ...rowsOf(word)));
  const texts = new Map(Object.entries(word.texts));
  if (texts.size) {
    for (const shown of parts.flatMap((part) => [...part.querySelectorAll(".piece")])) {
      shown.title = shown.textContent;
      shown.textContent = texts.get(shown.title) ?? shown.title;
    }
    parts.push(sentence("The model merges bytes; \\xd9 and the like are parts of a character."));
  } else if (/[ĠĊ]/.test(word.word) && !body.text.includes(word.word)) {
    parts.push(sentence("Ġ spells a space, and Ċ a line break."));
  }
  return parts;
}
