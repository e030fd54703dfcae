// One file: its media, its relations, and their graph.
const EDGES_IN_GRAPH = 10;

// The most informative relation of each pair, for the first few pairs.
function graphRelations(relations) {
  const byPair = new Map();
  for (const relation of relations) {
    const pair = `${relation.subject.row} ${relation.object.row}`;
    if (byPair.size < EDGES_IN_GRAPH && !byPair.has(pair)) byPair.set(pair, relation);
  }
  return [...byPair.values()];
}

class FileView {
  #stage;
  #rows;
  #usualEdges;
  #edges = new Map();
  #choose;

  // `rows` are the relations to list. `onChoose` is told which one the user chooses.
  constructor(file, rows, onChoose) {
    this.file = file;
    this.#choose = (relation) => {
      this.#select(relation, true);
      onChoose(relation);
    };
    const relations = rows.map((row) => relationOf(file, row)).sort((a, b) => b.priority - a.priority);
    const seconds = file.seconds ?? relations.reduce((last, relation) => Math.max(last, relation.seconds[1] ?? 0), 0);
    this.#stage = new Stage(file, true);
    this.#rows = new Map(relations.map((relation) => [relation, this.#makeRow(relation, seconds)]));
    this.#usualEdges = graphRelations(relations);
    const list = new DocumentFragment();
    this.#rows.forEach((row) => list.append(row));
    byId("relations").replaceChildren(relations.length ? list : "No relations were found in this file.");
    byId("stage").replaceChildren(this.#stage.element);
    byId("title").textContent = file.shownName;
    byId("graph").replaceChildren();
    byId("relations").scrollTo(0, 0);
    byId("graph-pane").scrollTo(0, 0);
  }

  // Selects the relation with this key, or else the first.
  selectKey(key) {
    const relations = [...this.#rows.keys()];
    this.#select(relations.find((relation) => relation.key === key) ?? relations[0], false);
  }

  release() {
    this.#stage.release();
  }

  #select(selected, play) {
    this.#stage.show(selected, play);
    byId("chosen").replaceChildren(...(selected ? [makePhrase(selected), makeScore(selected)] : []));
    if (!selected) return;
    // The graph is drawn again only if it lacks the edge, so that a focused edge keeps the focus.
    if (!this.#edges.has(selected)) {
      this.#edges = drawGraph(byId("graph"), [...new Set([...this.#usualEdges, selected])], this.#choose);
    }
    for (const elements of [this.#rows, this.#edges]) {
      elements.forEach((element, relation) => element.setAttribute("aria-current", relation === selected));
    }
    this.#edges.get(selected).querySelector("text").scrollIntoView({ block: "nearest", inline: "nearest" });
    this.#rows.get(selected).scrollIntoView({ block: "nearest" });
  }

  #makeRow(relation, seconds) {
    const row = make("button", { class: "relation" }, makePhrase(relation), makeScore(relation));
    if (relation.seconds.length) {
      const [from, to] = relation.seconds.map((second) => (100 * second) / seconds);
      const bar = make("span", { style: `left:${from}%;width:${to - from}%;background:${relation.subject.colour}` });
      row.append(make("span", { class: "track" }, bar), make("span", { class: "score" }, spanText(relation)));
    }
    row.onclick = () => this.#choose(relation);
    return row;
  }
}
