// One file: its media, its relations, and their graph.
const EDGES_IN_GRAPH = 10;
const viewer = byId("viewer");

function openViewer(hits, position) {
  const { file, relations: matches } = hits[position];
  const [picture, video] = file.media;
  const media = video ? make("video", { src: video, controls: "", playsinline: "" }) : make("img", { alt: file.name, ...(picture && { src: picture }) });
  media.muted = true;
  const stage = makeStage(file, media);
  let selected = null;
  let rows = new Map();
  let stopAt = Infinity;

  function mark() {
    if (!video || !selected) return stage.mark(selected);
    const share = (media.currentTime - selected[BEGIN]) / (selected[END] - selected[BEGIN]);
    const frame = selected[FIRST_FRAME] + share * (selected[END_FRAME] - selected[FIRST_FRAME]);
    stage.mark(share >= -0.01 && share <= 1.1 ? selected : null, frame);
  }

  function follow() {
    if (media.currentTime >= stopAt) {
      stopAt = Infinity;
      media.pause();
    }
    mark();
    if (!media.paused && media.isConnected) requestAnimationFrame(follow);
  }

  function select(relation, play = true) {
    selected = relation;
    rows.forEach((row, other) => row.classList.toggle("selected", other === selected));
    // One edge for each pair, from the most telling.
    const pairs = new Map([...rows.keys()].reverse().map((relation) => [`${relation[SUBJECT]} ${relation[OBJECT]}`, relation]));
    const shown = [...pairs.values()].sort((a, b) => priority(b) - priority(a)).slice(0, EDGES_IN_GRAPH);
    drawGraph(byId("graph"), file, !selected || shown.includes(selected) ? shown : [...shown, selected], selected, select);
    if (video && selected) {
      media.currentTime = selected[BEGIN] + 0.001;
      stopAt = selected[END] - 0.02;
      if (play) media.play().catch(() => {});
    }
    mark();
  }

  function makeRow(relation) {
    const row = make("button", { class: "relation" }, phrase(file, relation), scoreOf(relation));
    if (file.seconds) {
      const [from, to] = [relation[BEGIN], relation[END]].map((second) => (100 * second) / file.seconds);
      const style = `left:${from}%;width:${to - from}%;background:${colourOf(relation[SUBJECT])}`;
      row.append(make("span", { class: "track" }, make("span", { style })), make("span", { class: "score" }, spanOf(relation)));
    }
    row.onclick = () => select(relation);
    return row;
  }

  function list() {
    const relations = byId("everything").checked || !matches.length ? [...file.relations].sort((a, b) => priority(b) - priority(a)) : matches;
    rows = new Map(relations.map((relation) => [relation, makeRow(relation)]));
    const rowsOrNote = rows.size ? rows.values() : ["No relations: fewer than two objects were found together."];
    byId("relations").replaceChildren(...rowsOrNote);
    select(rows.has(selected) ? selected : relations[0], false);
  }

  media.onload = media.onloadeddata = media.onseeked = mark;
  media.onplay = follow;
  viewer.querySelector("h2").textContent = file.name;
  byId("stage").replaceChildren(stage.element);
  byId("everything").onchange = list;
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    byId(id).disabled = !hits[position + step];
    byId(id).onclick = () => openViewer(hits, position + step);
  }
  if (!viewer.open) viewer.showModal();
  list();
}

byId("close").onclick = () => viewer.close();
viewer.addEventListener("click", (event) => event.target === viewer && viewer.close());
viewer.onclose = () => viewer.open || byId("stage").replaceChildren();
