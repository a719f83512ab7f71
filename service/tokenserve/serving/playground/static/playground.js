// Ties the page together: when the input changes, it asks the server and shows the results in the panels.

import { ApiError, hasKey, RETRY_MILLISECONDS, useKey } from "./api.js";
import { Catalog } from "./catalog.js";
import { ChatPanel } from "./chat_panel.js";
import { button, byId, copy } from "./dom.js";
import { Editors } from "./editors.js";
import { asLink, hasLink, linkedFields } from "./links.js";
import { clearMessages, showProblem, notify, notifyAlso, showWait } from "./messages.js";
import { BadInput } from "./requests.js";
import { restore, save, saveTheme, wasSavedElsewhere } from "./saving.js";
import { MOST_PANELS, state, unkept } from "./state.js";
import { TextPanel } from "./text_panel.js";
import { record, steps, undoOrRedo } from "./undo.js";
import { drawUndoButtons, onUndoOrRedo } from "./undo_controls.js";

// A long text waits for a longer pause in the typing, so that drawing it does not delay keys.
const [LEAST_PAUSE_MILLISECONDS, MOST_PAUSE_MILLISECONDS, CHARACTERS_A_MILLISECOND] = [60, 400, 100];
const PATIENCE_MILLISECONDS = 1000;
// Many mail and chat programs cut a longer link.
const LONG_LINK = 8000;

const KINDS = {
  text: { Panel: TextPanel, models: "textModels", first: (catalog) => catalog.firstTextModels() },
  chat: { Panel: ChatPanel, models: "chatModels", first: (catalog) => catalog.firstChatModels() },
};
// By what `save` gives.
const NOT_KEPT = {
  all: "",
  input: "The browser is short of room, so after a reload you can undo only the newest changes.",
  "no pictures": "The browser has no room for all of these pictures, so after a reload you must add them again.",
  nothing: "The browser has no room for this input, or keeps none, so a reload will lose it.",
};

class Page {
  catalog = null;
  panels = [];
  isConnected = false;
  editors = new Editors({
    onEdit: (size) =>
      this.changed(Math.min(LEAST_PAUSE_MILLISECONDS + size / CHARACTERS_A_MILLISECOND, MOST_PAUSE_MILLISECONDS)),
    onReplace: () => this.draw(),
  });

  get kind() {
    return KINDS[state.view === "text" ? "text" : "chat"];
  }

  get models() {
    return state[this.kind.models];
  }

  /** Makes the whole page show `state`, with these changes. */
  draw(changes) {
    Object.assign(state, changes);
    document.body.dataset.view = state.view;
    document.querySelector(`[name=view][value=${state.view}]`).checked = true;
    document.documentElement.style.colorScheme = state.theme;
    clearMessages();
    this.editors.draw();
    this.drawPanels();
    this.changed();
  }

  /** A panel that already has the right model stays, so that it keeps the focus and does not blink. */
  drawPanels() {
    const { Panel, models, first } = this.kind;
    if (!this.catalog) return;
    if (!this.models.length) state[models] = first(this.catalog);
    const old = this.panels;
    const stays = (model, index) => old[index] instanceof Panel && old[index].model === model;
    this.panels = this.models.map((model, index) => (stays(model, index) ? old[index] : new Panel(this, model, index)));
    for (const panel of old) if (!this.panels.includes(panel)) panel.remove();
    const box = byId("panels");
    this.panels.forEach(({ root }, index) => root.parentNode || box.insertBefore(root, box.children[index] ?? null));
    this.markBusy();
  }

  /** Gives the first panel the model that the request is meant for, unless some panel has it. */
  showMeantModel() {
    const { meantFor } = state;
    if (!meantFor || state.view !== "request") return;
    state.meantFor = "";
    if (this.catalog.suits(meantFor, this.models)) return;
    const usual = this.catalog.usualModelOf(meantFor);
    state.chatModels = this.models.with(0, usual ?? meantFor);
    this.drawPanels();
    if (usual) notifyAlso(`The request is in ${meantFor}'s form and names no model, so the first panel has ${usual}.`);
  }

  use(index, model) {
    record({ [this.kind.models]: this.models.with(index, model) }, { label: "choosing a model" });
    this.changed();
  }

  add() {
    const model = this.catalog.anotherThan(this.models, state.view !== "text");
    record({ [this.kind.models]: [...this.models, model] }, { label: `adding ${model}` });
    this.drawPanels();
    this.panels.at(-1).part("select").focus();
    this.changed();
  }

  remove({ index, model }) {
    const samples = state.view === "text" && { samples: state.samples.toSpliced(index, 1) };
    const fields = { [this.kind.models]: this.models.toSpliced(index, 1), ...samples };
    this.editors.replace(fields, { label: `removing ${model}` });
    byId("add").focus({ preventScroll: true });
  }

  /** `way` is "undo" or "redo". */
  go(way) {
    const step = undoOrRedo(way);
    if (!step) return;
    this.draw();
    byId("undone").textContent = `${way === "undo" ? "Undid" : "Redid"} ${step.label}.`;
  }

  /** Every change ends here. The results that are on their way are for the old input, so they are given up. */
  changed(pause = 0) {
    this.updating?.abort();
    this.markBusy();
    drawUndoButtons();
    byId("undone").textContent = "";
    clearTimeout(this.timer);
    clearTimeout(this.patience);
    this.timer = setTimeout(() => this.update(), pause);
  }

  markBusy() {
    const { panels } = this;
    for (const panel of panels) {
      panel.root.ariaBusy = true;
      panel.part(".remove").hidden = panels.length === 1;
    }
    byId("add").disabled = !panels.length || panels.length >= MOST_PANELS;
  }

  async update() {
    const { signal } = (this.updating = new AbortController());
    this.patience = setTimeout(
      () => byId("connection").textContent || showWait(this, "Waiting for the server…"),
      PATIENCE_MILLISECONDS,
    );
    this.keep();
    this.editors.describeText();
    try {
      if (!this.isConnected) await this.connect(signal);
      this.showMeantModel();
      const results = await this.kind.Panel.results(this.panels, signal);
      signal.throwIfAborted();
      this.panels.forEach((panel, index) => panel.show(results[index]));
      this.settle(results.flatMap(({ error }) => error ?? []));
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof BadInput || error instanceof ApiError)) throw error;
      this.panels.forEach((panel) => panel.clear());
      if (error instanceof BadInput) this.showBadInput(error);
      this.settle([error], error instanceof ApiError);
    }
  }

  showBadInput({ message, place, mend }) {
    showProblem(
      message,
      place && button("Show", () => this.editors.reveal(place)),
      mend && button(mend.label, () => this.editors.replaceRequest(mend.request, "mending the request")),
    );
  }

  /** A server that has been away may have other models. */
  async connect(signal) {
    const catalog = await Catalog.load(signal);
    signal.throwIfAborted();
    this.isConnected = true;
    if (JSON.stringify(catalog) === JSON.stringify(this.catalog)) return;
    this.catalog = catalog;
    for (const panel of this.panels.splice(0)) panel.remove();
    this.drawPanels();
  }

  /** If it `lacksModels`, then the error is none of the input's doing, whatever it is. */
  settle(errors, lacksModels = false) {
    const needsKey = errors.some((error) => error.code === "unauthorized");
    const passing = errors.find((error) => error.isTransient || (lacksModels && !needsKey));
    clearTimeout(this.patience);
    this.panels.forEach((panel) => (panel.root.ariaBusy = false));
    showWait(this, passing && `No results, because ${passing.message}. Trying again…`);
    if (passing || needsKey) this.isConnected = false;
    if (passing) this.timer = setTimeout(() => this.update(), RETRY_MILLISECONDS);
    else this.askForKey(needsKey);
  }

  askForKey(needsKey) {
    const form = byId("key-form");
    const isNews = needsKey && form.hidden;
    if (!needsKey && form.contains(document.activeElement)) {
      (byId(state.view) ?? byId("add-message")).focus();
    }
    form.hidden = !needsKey;
    byId("key-problem").textContent = needsKey && hasKey() ? "That API key is wrong." : "";
    if (isNews) byId("key").focus();
  }

  /** Says whether leaving the page would lose what the user has entered. */
  keep() {
    const kept = save();
    const hasInput = steps.undo.length + steps.redo.length > 0;
    byId("keeping").textContent = hasInput ? NOT_KEPT[kept] : "";
    return hasInput && (kept === "nothing" || kept === "no pictures");
  }

  async share() {
    if (state.view === "request" && unkept.request !== null) {
      return showProblem("A curl command may hold a key, so it is not put in a link. Leave only its body.");
    }
    const link = await asLink();
    if (!link) return showProblem("This input is too large for a link.");
    await copy(link, byId("share"), byId("link"));
    const warning = link.length > LONG_LINK ? " It is very long, and some programs may cut it." : "";
    notify(`The link holds what you see here, so whoever has it can read that.${warning}`);
  }

  async openLink(replacesInput) {
    // The entry in the browser's history and the step in ours get the same `link`, for Back and Forward.
    const [fragment, link] = [location.hash, Math.random()];
    // Left in the address, it would undo the user's edits at the next reload.
    history.replaceState({ link }, "", location.pathname + location.search);
    const linked = await linkedFields(fragment).catch(() => null);
    if (!linked) {
      this.draw();
      return showProblem("That link is damaged or was cut short, so it was not opened.");
    }
    const { view, ...fields } = linked;
    const notice = replacesInput ? 'The link has replaced your input. "Undo" brings that back.' : "";
    this.editors.replace(fields, { label: "opening the link", view, link }, notice);
  }

  /** Back undoes a link that has just been opened in this page, and Forward opens it again. */
  followHistory({ link } = {}) {
    const [last, next] = [steps.undo.at(-1)?.link, steps.redo.at(-1)?.link];
    if (next && next === link) this.go("redo");
    else if (last && last !== link) this.go("undo");
  }

  async start() {
    const restored = restore();
    if (hasLink()) await this.openLink(restored !== "nothing");
    else this.draw();
    if (restored === "outdated")
      notifyAlso("The browser had no room for your last input. This is what you had before.");
  }
}

const page = new Page();
onUndoOrRedo((way) => page.go(way));
byId("views").addEventListener("change", ({ target }) => page.draw({ view: target.value }));
byId("add").addEventListener("click", () => page.add());
byId("share").addEventListener("click", () => page.share());
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(byId("key").value);
  showProblem();
  page.changed();
});
byId("theme").addEventListener("click", () => {
  const isDark = state.theme ? state.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.style.colorScheme = state.theme = isDark ? "light" : "dark";
  saveTheme();
});
addEventListener("popstate", (event) => (hasLink() ? page.openLink(true) : page.followHistory(event.state ?? {})));
addEventListener("beforeunload", (event) => page.keep() && event.preventDefault());
// A phone may end a page that is out of sight without any other event.
document.addEventListener("visibilitychange", () => document.hidden && save());
addEventListener("pageshow", ({ persisted }) => persisted && wasSavedElsewhere() && page.start());
page.start();
