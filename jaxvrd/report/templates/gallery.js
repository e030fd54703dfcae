// The filters, and the hits as cards. Only the rows of cards that are on screen exist.
const [CARD_WIDTH, CAPTION, GAP] = [250, 58, 12];
const [form, gallery] = [byId("filters"), byId("gallery")];
let hits = [];
let cards = new Map();

function makeCard(position) {
  const { file, relations } = hits[position];
  const [picture, video] = file.media;
  const best = relations[0];
  const media = video
    ? make("video", { src: `${video}#t=${best ? best[BEGIN] + 0.001 : 0}`, preload: "metadata", playsinline: "" })
    : make("img", { alt: "", ...(picture && { src: picture }) });
  const stage = makeStage(file, media);
  media.onload = media.onloadeddata = () => stage.mark(best, video && best ? best[FIRST_FRAME] : 0);
  const details = [file.name, video && best && spanOf(best), relations.length > 1 && `${relations.length - 1} more`].filter(Boolean);
  const card = make("button", { class: "card" }, stage.element,
    make("span", { class: "caption" }, ...(best ? [phrase(file, best), scoreOf(best)] : ["Nothing at this score"])),
    make("span", { class: "caption score" }, make("span", { class: "phrase" }, details.join(" · "))));
  card.onclick = () => openViewer(hits, position);
  return card;
}

function layOut() {
  const columns = Math.max(Math.floor((gallery.clientWidth + GAP) / (CARD_WIDTH + GAP)), 1);
  const width = (gallery.clientWidth + GAP) / columns - GAP;
  const height = 0.75 * width + CAPTION;
  gallery.style.height = `${Math.ceil(hits.length / columns) * (height + GAP)}px`;
  const top = -gallery.getBoundingClientRect().top;
  const first = Math.max(Math.floor(top / (height + GAP)) - 1, 0) * columns;
  const end = Math.min((Math.ceil((top + innerHeight) / (height + GAP)) + 1) * columns, hits.length);
  const wanted = new Map();
  for (let position = first; position < end; position++) {
    const card = cards.get(position) || gallery.appendChild(makeCard(position));
    const [left, down] = [(position % columns) * (width + GAP), Math.floor(position / columns) * (height + GAP)];
    card.style.cssText = `left:${left}px;top:${down}px;width:${width}px;height:${height}px`;
    wanted.set(position, card);
  }
  cards.forEach((card, position) => wanted.has(position) || card.remove());
  cards = wanted;
}

function refresh() {
  const text = Object.fromEntries(["words", "subject", "predicate", "object"].map((name) => [name, plain(form.elements[name].value)]));
  const least = Number(form.elements.score.value);
  const found = findHits({ ...text, least: Math.round(1000 * least) });
  hits = found.hits;
  const total = hits.reduce((sum, hit) => sum + hit.relations.length, 0);
  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const weaker = found.weaker ? `; ${found.weaker.toLocaleString("en")} more at a lower score` : "";
  byId("count").textContent = `${counted(total, "relation")} in ${hits.length.toLocaleString("en")} of ${counted(files.length, "file")}${weaker}`;
  form.elements.least.value = least.toFixed(2);
  gallery.replaceChildren();
  cards = new Map();
  scrollTo(0, 0);
  layOut();
}

for (const [id, entries] of [["classes", classes], ["predicates", predicates]]) {
  byId(id).append(...[...new Set(entries.map((entry) => entry.name))].sort().map((value) => make("option", { value })));
}
form.oninput = refresh;
form.onsubmit = (event) => event.preventDefault();
addEventListener("scroll", layOut, { passive: true });
addEventListener("resize", layOut);
refresh();
if (files.length === 1) openViewer(hits, 0);
