// Ties the page together: when the input changes, it asks the server and shows the results in the panels.

import { ApiError, hasKey, useKey } from "./api.js";
import { Catalog } from "./catalog.js";
import { ChatPanel } from "./chat_panel.js";
import { byId, copy } from "./dom.js";
import { BadInput, Editors } from "./editors.js";
import { clearMessages, complain, notify, offerUndo, takeUndo } from "./messages.js";
import { asLink, followLink, hasLink, MOST_PANELS, restore, save, saveTheme, state } from "./state.js";
import { TextPanel } from "./text_panel.js";

// A long text waits for a longer pause in the typing, so that drawing it does not delay keys.
const [LEAST_PAUSE_MILLISECONDS, MOST_PAUSE_MILLISECONDS, CHARACTERS_A_MILLISECOND] = [60, 400, 100];
const PATIENCE_MILLISECONDS = 1000;
const RETRY_MILLISECONDS = 1500;
// Many mail and chat programs cut a longer link.
const LONG_LINK = 8000;

const KINDS = {
  text: { Panel: TextPanel, models: "textModels", first: (catalog) => catalog.firstTextModels() },
  chat: { Panel: ChatPanel, models: "chatModels", first: (catalog) => catalog.firstChatModels() },
};

class Page {
  catalog = null;
  panels = [];
  isConnected = false;
  editors = new Editors({
    onEdit: (size) =>
      this.changed(Math.min(LEAST_PAUSE_MILLISECONDS + size / CHARACTERS_A_MILLISECOND, MOST_PAUSE_MILLISECONDS)),
    onNewFile: (view) => this.draw({ view }),
    onModel: (model) => this.showFirst(model),
  });

  get kind() {
    return KINDS[state.view === "text" ? "text" : "chat"];
  }

  /** Makes the whole page show `state`, with these changes. */
  draw(changes) {
    Object.assign(state, changes);
    document.body.dataset.view = state.view;
    document.querySelector(`[name=view][value=${state.view}]`).checked = true;
    document.documentElement.style.colorScheme = state.theme;
    clearMessages();
    this.editors.draw();
    this.makePanels();
    this.changed();
  }

  makePanels() {
    const { Panel, models, first } = this.kind;
    if (!this.catalog) return;
    const names = state[models].length ? state[models] : first(this.catalog);
    this.panels = names.map((model) => new Panel(this, model));
    byId("panels").replaceChildren(...this.panels.map((panel) => panel.root));
  }

  showFirst(model) {
    if (!this.panels.length || this.panels.some((panel) => panel.model === model)) return;
    this.panels[0].use(model);
    this.panels[0].listModels();
  }

  add() {
    const names = this.panels.map((panel) => panel.model);
    const panel = new this.kind.Panel(this, this.catalog.anotherThan(names, state.view !== "text"));
    this.panels.push(panel);
    byId("panels").append(panel.root);
    panel.part("select").focus();
    this.changed();
  }

  remove(panel) {
    this.panels.splice(this.panels.indexOf(panel), 1);
    panel.root.remove();
    this.changed();
    byId("add").focus();
  }

  /** Every change ends here. The results that are on their way are for the old input, so they are given up. */
  changed(pause = 0) {
    this.updating?.abort();
    this.markBusy();
    clearTimeout(this.timer);
    clearTimeout(this.patience);
    this.timer = setTimeout(() => this.update(), pause);
  }

  markBusy() {
    const { panels } = this;
    if (panels.length) state[this.kind.models] = panels.map((panel) => panel.model);
    for (const panel of panels) {
      panel.root.ariaBusy = true;
      panel.part(".remove").hidden = panels.length === 1;
    }
    byId("add").disabled = !panels.length || panels.length >= MOST_PANELS;
  }

  async update() {
    const { signal } = (this.updating = new AbortController());
    this.patience = setTimeout(
      () => (byId("connection").textContent ||= "Waiting for the server…"),
      PATIENCE_MILLISECONDS,
    );
    this.keep();
    this.editors.describeText();
    try {
      if (!this.isConnected) await this.connect(signal);
      const results = await this.kind.Panel.results(this.panels, signal);
      signal.throwIfAborted();
      this.panels.forEach((panel, index) => panel.show(results[index]));
      this.settle(results.flatMap(({ error }) => error ?? []));
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof BadInput || error instanceof ApiError)) throw error;
      this.panels.forEach((panel) => panel.clear());
      if (!error.mayPass && error.code !== "unauthorized") complain(error.message);
      this.settle([error]);
    }
  }

  /** A server that has been away may have other models. */
  async connect(signal) {
    const catalog = await Catalog.load(signal);
    signal.throwIfAborted();
    this.isConnected = true;
    if (JSON.stringify(catalog) === JSON.stringify(this.catalog)) return;
    this.catalog = catalog;
    this.makePanels();
    this.markBusy();
  }

  settle(errors) {
    const passing = errors.find((error) => error.mayPass);
    const needsKey = errors.some((error) => error.code === "unauthorized");
    clearTimeout(this.patience);
    this.panels.forEach((panel) => (panel.root.ariaBusy = false));
    byId("connection").textContent = passing ? `No results, because ${passing.message}. Trying again…` : "";
    if (passing || needsKey) this.isConnected = false;
    if (passing) this.timer = setTimeout(() => this.update(), RETRY_MILLISECONDS);
    else this.askForKey(needsKey);
  }

  askForKey(needsKey) {
    const form = byId("key-form");
    const isNews = needsKey && form.hidden;
    if (!needsKey && form.contains(document.activeElement)) byId("text").focus();
    form.hidden = !needsKey;
    byId("key-problem").textContent = needsKey && hasKey() ? "That API key is wrong." : "";
    if (isNews) byId("key").focus();
  }

  keep() {
    if (!save()) notify("The browser has no room for this input, or keeps none, so a reload will lose it.");
  }

  async share() {
    const link = await asLink();
    await copy(link, byId("share"), byId("link"));
    const warning = link.length > LONG_LINK ? " It is very long, and some programs may cut it." : "";
    notify(`The link holds what you see here, so whoever has it can read that.${warning}`);
  }

  async openLink(replacesInput) {
    const before = structuredClone(state);
    try {
      await followLink();
      this.draw();
      if (replacesInput) offerUndo("The link has replaced your input.", () => this.draw(before));
    } catch {
      this.draw();
      complain("That link is damaged or was cut short, so it was not opened.");
    }
  }
}

const hasEarlierInput = restore();
const page = new Page();
document.querySelector(".views").addEventListener("change", ({ target }) => page.draw({ view: target.value }));
byId("add").addEventListener("click", () => page.add());
byId("share").addEventListener("click", () => page.share());
byId("key-form").addEventListener("submit", (event) => {
  event.preventDefault();
  useKey(byId("key").value);
  page.changed();
});
byId("theme").addEventListener("click", () => {
  const isDark = state.theme ? state.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.style.colorScheme = state.theme = isDark ? "light" : "dark";
  saveTheme();
});
addEventListener("popstate", () => (hasLink() ? page.openLink(true) : takeUndo()));
addEventListener("pagehide", save);
if (hasLink()) page.openLink(hasEarlierInput);
else page.draw();
