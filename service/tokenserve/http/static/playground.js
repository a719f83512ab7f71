import { hasKey, request, useKey } from "./api.js";
import { counted, oneAtATime } from "./dom.js";
import { onFileDropped, textOf } from "./files.js";
import { Panel } from "./panel.js";

// A long text waits for a longer pause in the typing, so that drawing it does not delay keys.
const [LEAST_PAUSE_MILLISECONDS, MOST_PAUSE_MILLISECONDS, CHARACTERS_A_MILLISECOND] = [60, 400, 100];
const MOST_PANELS = 8;
// An encoding has no price, so the page starts on a model that has one.
const PRICED_MODEL = "gpt-4o";

const byId = (id) => document.getElementById(id);
const panels = [];
let cards = [];
// A text area turns every line end into \n, so a file's text is kept apart until it is edited.
let opened = null;
let timer;

function currentInput() {
  return {
    text: (opened?.text ?? byId("text").value).toWellFormed(),
    ...(byId("add-special").checked && { add_special_tokens: true }),
    ...(byId("parse-special").checked && { parse_special_tokens: true }),
  };
}

function report(error) {
  const needsKey = error?.code === "unauthorized";
  if (needsKey) byId("key-form").hidden = false;
  byId("problem").textContent = needsKey ? (hasKey() ? "That API key is wrong." : "") : (error?.message ?? "");
}

let changes = 0;

const update = oneAtATime(async () => {
  const [input, updated, changesAtStart] = [currentInput(), [...panels], changes];
  const results = await Promise.all(updated.map((panel) => panel.encode(input)));
  await addComparison(results.filter(({ error }) => !error), input);
  if (results.some(({ error }) => error?.code === "unauthorized")) byId("key-form").hidden = false;
  const size = counted(new TextEncoder().encode(input.text).length, "byte");
  byId("size").textContent = opened ? `${opened.name}, ${size}` : size;
  updated.forEach((panel, index) => {
    panel.show(results[index], byId("pieces").checked);
    panel.root.ariaBusy = changes > changesAtStart;
  });
});

async function addComparison(results, input) {
  if (!results.length) return;
  try {
    const reply = await request("v1/compare", { ...input, models: results.map(({ body }) => body.model) });
    results.forEach((result, index) => (result.compared = reply.results[index]));
  } catch (error) {
    // A name that only comparing refuses must not cost the other models their figures.
    const unchecked = results.filter(({ encoding }) => !encoding);
    if (!unchecked.length || results.length === 1) return results.forEach((result) => (result.error = error));
    await addComparison(results.filter(({ encoding }) => encoding), input);
    await Promise.all(unchecked.map((result) => addComparison([result], input)));
  }
}

function changed(pause = 0) {
  changes += 1;
  panels.forEach((panel) => (panel.root.ariaBusy = true));
  clearTimeout(timer);
  timer = setTimeout(update, pause);
}

function arrangePanels() {
  panels.forEach((panel) => (panel.part(".remove").hidden = panels.length === 1));
  byId("add").disabled = !cards.length || panels.length >= MOST_PANELS;
  changed();
}

function addPanel(model) {
  const panel = new Panel(cards, model, { onChange: changed, onRemove: removePanel });
  panels.push(panel);
  byId("panels").append(panel.root);
  arrangePanels();
  return panel;
}

function removePanel(panel) {
  panels.splice(panels.indexOf(panel), 1);
  panel.root.remove();
  arrangePanels();
  byId("add").focus();
}

/** The default model, and then the largest vocabulary of each other algorithm. */
function firstModels(defaultModel) {
  const own = cards.find((card) => card.id === defaultModel || card.aliases.includes(defaultModel));
  const largestFirst = cards.toSorted((a, b) => b.vocab_size - a.vocab_size);
  const chosen = ["bpe", "wordpiece", "unigram"].map((algorithm) =>
    algorithm === own?.algorithm ? own : largestFirst.find((card) => card.algorithm === algorithm),
  );
  const others = chosen.filter((card) => card && card !== own).map((card) => card.id);
  if (!own) return others;
  return [own.id === defaultModel && own.aliases.includes(PRICED_MODEL) ? PRICED_MODEL : defaultModel, ...others];
}

async function start() {
  try {
    const { data, default_model } = await request("v1/models");
    cards = data.filter((card) => card.id === card.vocabulary);
    byId("key-form").hidden = true;
    report(null);
    if (!panels.length) firstModels(default_model).forEach((model) => addPanel(model));
  } catch (error) {
    report(error);
    byId("key").focus();
  }
  arrangePanels();
}

async function open(files) {
  try {
    if (files.length !== 1) throw new Error('Drop one file at a time; "tokenserve count" takes many');
    opened = { name: files[0].name, text: await textOf(files[0]) };
    byId("text").value = opened.text;
    report(null);
    changed();
  } catch (error) {
    report(error);
  }
}

byId("text").addEventListener("input", () => {
  opened = null;
  report(null);
  const pause = LEAST_PAUSE_MILLISECONDS + byId("text").textLength / CHARACTERS_A_MILLISECOND;
  changed(Math.min(pause, MOST_PAUSE_MILLISECONDS));
});
for (const id of ["add-special", "parse-special", "pieces"]) byId(id).addEventListener("change", () => changed());
byId("add").addEventListener("click", () => {
  const unused = cards.findLast((card) => panels.every((panel) => panel.shown?.card !== card));
  addPanel((unused ?? cards[0]).id).part("select").focus();
});
byId("open").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => open([...target.files]).then(() => (target.value = "")));
byId("key-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  useKey(byId("key").value);
  await start();
  if (byId("key-form").hidden) byId("text").focus();
});
byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
onFileDropped(open);
start();
