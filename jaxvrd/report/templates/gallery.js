// The hits as cards. Only the rows of cards that are near the screen exist.
const CARD_WIDTH = 250;
const CAPTION_HEIGHT = 76;
const CARD_GAP = 12;

class Card {
  #stage;
  #caption = make("span", { class: "caption" });
  #details = make("span", { class: "details" });
  #best = null;

  constructor(file, onOpen) {
    const slash = file.shownName.lastIndexOf("/");
    const place = make("span", { class: "place" }, file.shownName.slice(0, slash + 1));
    const name = make("span", { class: "name" }, file.shownName.slice(slash + 1));
    this.#stage = new Stage(file, false);
    this.element = make("button", { class: "card", title: file.shownName },
      this.#stage.element, this.#caption, make("span", { class: "path" }, place, name), this.#details);
    this.element.onclick = () => onOpen(file);
  }

  show({ file, rows, best }) {
    const relation = rows.length ? relationOf(file, best) : null;
    const more = rows.length > 1 ? `${(rows.length - 1).toLocaleString("en")} more` : "";
    const details = relation ? [scoreText(relation.units), spanText(relation), more] : [];
    this.#details.textContent = details.filter(Boolean).join(" · ");
    if (best === this.#best) return;
    this.#best = best;
    this.#stage.show(relation);
    const nothing = file.relations.length ? "Nothing at this score" : "No relations were found";
    this.#caption.replaceChildren(relation ? makePhrase(relation) : nothing);
  }

  release() {
    this.#stage.release();
    this.element.remove();
  }
}

class Gallery {
  hits = [];
  #element = byId("gallery");
  #cards = new Map(); // by file, so that a card outlives a search that still finds it
  #onOpen;

  constructor(onOpen) {
    this.#onOpen = onOpen;
    addEventListener("scroll", () => this.#layOut(), { passive: true });
    addEventListener("resize", () => this.#layOut());
    this.#element.addEventListener("focusin", () => this.#layOut());
  }

  show(hits) {
    this.hits = hits;
    scrollTo(0, 0);
    this.#layOut();
  }

  positionOf(file) {
    return this.hits.findIndex((hit) => hit.file === file);
  }

  // Brings a file's card into sight, and gives it the focus.
  focus(file) {
    this.#layOut(this.positionOf(file));
    this.#cards.get(file)?.element.focus();
  }

  #focusedPosition() {
    const focused = [...this.#cards].find(([, card]) => card.element === document.activeElement);
    return focused ? this.positionOf(focused[0]) : -1;
  }

  #layOut(focused = this.#focusedPosition()) {
    const room = this.#element.clientWidth + CARD_GAP;
    const columns = Math.max(Math.floor(room / (CARD_WIDTH + CARD_GAP)), 1);
    const width = room / columns - CARD_GAP;
    const height = 0.75 * width + CAPTION_HEIGHT;
    const rowHeight = height + CARD_GAP;
    this.#element.style.height = `${Math.ceil(this.hits.length / columns) * rowHeight}px`;
    const top = -this.#element.getBoundingClientRect().top;
    const first = (Math.floor(top / rowHeight) - 1) * columns;
    const end = (Math.ceil((top + innerHeight) / rowHeight) + 1) * columns;
    const nearScreen = Array.from({ length: end - first }, (_, offset) => first + offset);
    // Tab and Shift+Tab need the focused card's neighbours, wherever the page is scrolled to.
    const nearFocus = focused < 0 ? [] : [focused - 1, focused, focused + 1];
    const positions = [...new Set([...nearScreen, ...nearFocus])].filter((position) => this.hits[position]);
    positions.sort((a, b) => a - b);
    this.#keepOnly(new Set(positions.map((position) => this.hits[position].file)));
    // Tab follows the order of the elements. A card that is already in its place is not moved, and keeps the focus.
    let next = this.#element.firstChild;
    for (const position of positions) {
      const { element } = this.#cardOf(this.hits[position]);
      const left = (position % columns) * (width + CARD_GAP);
      const down = Math.floor(position / columns) * rowHeight;
      element.style.cssText = `left:${left}px;top:${down}px;width:${width}px;height:${height}px`;
      if (element === next) next = next.nextSibling;
      else this.#element.insertBefore(element, next);
    }
  }

  #keepOnly(wantedFiles) {
    for (const [file, card] of this.#cards) {
      if (wantedFiles.has(file)) continue;
      this.#cards.delete(file);
      card.release();
    }
  }

  #cardOf(hit) {
    if (!this.#cards.has(hit.file)) this.#cards.set(hit.file, new Card(hit.file, this.#onOpen));
    const card = this.#cards.get(hit.file);
    card.show(hit);
    return card;
  }
}
