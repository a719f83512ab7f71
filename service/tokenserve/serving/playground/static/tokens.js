import { directionOf, hasRightToLeft } from "./direction.js";
import { COLOURS, counted, element } from "./dom.js";

const DRAWN_AT_ONCE = 600;
const NEAR_THE_END_PIXELS = 400;

/** Tokens that share a character are one group, since the character can be drawn only once. So are an image's. */
function groupsOf({ offsets, images = [] }, apart) {
  const groups = [];
  const imagesByOffset = new Map(images.map((image, index) => [image.offset, { ...image, number: index + 1 }]));
  offsets.forEach(([start, end], index) => {
    const last = groups.at(-1);
    const image = imagesByOffset.get(index);
    if (image) {
      groups.push({ first: index, count: image.length, start, end: offsets[index + image.length - 1][1], image });
    } else if (last?.image && index < last.first + last.count) {
      return;
    } else if (!apart && last && start < last.end && start < end) {
      last.count += 1;
      last.end = Math.max(last.end, end);
    } else {
      groups.push({ first: index, count: 1, start, end });
    }
  });
  return groups;
}

function imageToken({ number, width, height, length }) {
  const label = `Image ${number} · ${width}×${height} · ${counted(length, "token")}`;
  return Object.assign(element("span", "image", label), { role: "option" });
}

/** A box that draws its items as they are scrolled to, so that a long text costs no more than a short one. */
class LazyBox {
  constructor(box, choose, onDrawn = () => {}) {
    Object.assign(this, { box, onDrawn });
    box.addEventListener("scroll", () => {
      const left = box.scrollHeight - box.scrollTop - box.clientHeight;
      if (left < NEAR_THE_END_PIXELS) this.drawUpTo(this.items.length + DRAWN_AT_ONCE);
    });
    box.addEventListener("click", ({ target }) => {
      const item = target.closest("[data-index]");
      if (item) choose(Number(item.dataset.index));
    });
    this.fill(0);
  }

  /** `draw` gives what goes before an item, the item, and perhaps what goes after it. */
  fill(count, draw) {
    Object.assign(this, { count, draw, items: [], chosen: null });
    this.box.replaceChildren();
    this.drawUpTo(DRAWN_AT_ONCE);
  }

  drawUpTo(stop) {
    const more = new DocumentFragment();
    while (this.items.length < Math.min(stop, this.count)) {
      const [before, item, after = ""] = this.draw(this.items.length);
      item.dataset.index = this.items.length;
      this.items.push(item);
      more.append(before, item, after);
    }
    this.box.append(more);
    this.onDrawn(this.items.length);
  }

  mark(index) {
    this.drawUpTo(index + DRAWN_AT_ONCE);
    this.chosen?.classList.remove("chosen");
    this.chosen = this.items[index];
    this.chosen.classList.add("chosen");
    const { box, chosen } = this;
    const isHidden = chosen.offsetTop < box.scrollTop || chosen.offsetTop + 30 > box.scrollTop + box.clientHeight;
    if (isHidden) box.scrollTop = chosen.offsetTop - box.clientHeight / 2;
  }
}

let nextOptionId = 0;

/** One encoding, as coloured tokens and as ids. */
export class TokenView {
  constructor(tokenBox, idBox, { onChoose, onIdsDrawn }) {
    Object.assign(this, { onChoose, groups: [] });
    this.tokens = new LazyBox(tokenBox, (index) => this.choose(index));
    this.ids = new LazyBox(
      idBox,
      (index) => this.choose(index),
      (drawn) => onIdsDrawn(this.groups[drawn]?.first ?? Infinity),
    );
    tokenBox.addEventListener("keydown", (event) => this.onKey(event));
  }

  /** `classOf` may give a token, by its index, a class in place of its colour. */
  show(text, encoding, { asPieces, classOf }) {
    const groups = encoding ? groupsOf(encoding, asPieces) : [];
    const of = (values, { first, count }) => values.slice(first, first + count);
    const marksDirections = asPieces && hasRightToLeft(text);
    let drawnUpTo = 0;
    Object.assign(this, { groups, current: -1 });
    this.tokens.box.removeAttribute("aria-activedescendant");
    this.tokens.fill(groups.length, (index) => {
      const group = groups[index];
      if (group.image) {
        drawnUpTo = group.end;
        return ["", imageToken(group.image)];
      }
      const token = element("span", classOf(group.first + group.count - 1) || `c${index % COLOURS}`);
      const pieces = of(encoding.pieces, group);
      const dropped = asPieces ? "" : text.slice(drawnUpTo, group.start);
      token.role = "option";
      token.title = `${counted(group.count, "token")}: ${pieces.join(" ")} (${of(encoding.ids, group).join(", ")})`;
      token.classList.toggle("shared", group.count > 1);
      if (asPieces || group.start === group.end) {
        token.classList.add("piece");
        token.append(pieces[0]);
      } else {
        const lines = text.slice(group.start, group.end).split(/(?=\n)/);
        token.append(...lines.flatMap((line) => (line[0] === "\n" ? [element("span", "newline"), line] : [line])));
      }
      drawnUpTo = Math.max(drawnUpTo, group.end);
      // A spelling is drawn as a box, which has no direction of its own, and takes that of the marks around it.
      const direction = marksDirections && directionOf(text.slice(group.start, group.end));
      return direction ? [element("span", direction), token, element("span", direction)] : [dropped, token];
    });
    const idsOf = (group) =>
      group.image ? `[${counted(group.count, "id")} of image ${group.image.number}]` : of(encoding.ids, group).join(" ");
    this.ids.fill(groups.length, (index) => [" ", element("span", "", idsOf(groups[index]))]);
  }

  choose(index, isByUser = true) {
    this.current = index;
    this.tokens.chosen?.removeAttribute("aria-selected");
    this.tokens.mark(index);
    this.ids.mark(index);
    const { box, chosen } = this.tokens;
    chosen.id ||= `token-${nextOptionId++}`;
    chosen.ariaSelected = "true";
    box.setAttribute("aria-activedescendant", chosen.id);
    this.onChoose(this.groups[index], isByUser);
  }

  /** Chooses the token at a place in the text, and says whether there is one. */
  chooseAt(place) {
    const index = this.groups.findIndex(({ end }) => end > place);
    if (index >= 0) this.choose(index, false);
    return index >= 0;
  }

  onKey(event) {
    const step = { ArrowRight: 1, ArrowLeft: -1, ArrowDown: 10, ArrowUp: -10, Enter: 0, " ": 0 }[event.key];
    if (step === undefined || event.altKey || event.ctrlKey || event.metaKey || !this.groups.length) return;
    event.preventDefault();
    this.choose(this.current < 0 ? 0 : Math.min(Math.max(this.current + step, 0), this.groups.length - 1));
  }
}
