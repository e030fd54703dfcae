"use strict";
const EDGES_IN_GRAPH = 10;

// All text goes in through append(), which never parses it.
function make(tag, attributes, ...children) {
  const inSvg = ["g", "path", "rect", "text"].includes(tag);
  const element = inSvg ? document.createElementNS(document.querySelector("svg").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function loadVideo(section) {
  const encoded = section.querySelector("script.video");
  if (!encoded) return;
  const text = atob(encoded.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  section.querySelector("video").src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
  encoded.remove();
}

function makeRow(relation, seconds, best) {
  const named = ({ name, colour }) => make("b", { style: `color:${colour}` }, name);
  const [from, to] = seconds ? relation.seconds.map((time) => time / seconds) : [0, relation.score / best];
  const bar = make("span", { class: "bar", style: `left:${100 * from}%;width:${100 * (to - from)}%;background:${relation.subject.colour}` });
  if (seconds) bar.title = `${relation.seconds[0].toFixed(1)} to ${relation.seconds[1].toFixed(1)} s`;
  const words = make("span", {}, named(relation.subject), ` ${relation.predicate} `, named(relation.object));
  return make("button", { class: "relation" }, words, make("span", {}, relation.score.toFixed(3)), make("span", { class: "track" }, bar));
}

function makeEdge(relation, [x1, y1], [x2, y2], lane) {
  const length = Math.hypot(x2 - x1, y2 - y1) || 1;
  const bend = 22 + 44 * lane;
  const [cx, cy] = [(x1 + x2) / 2 - ((y2 - y1) / length) * bend, (y1 + y2) / 2 + ((x2 - x1) / length) * bend];
  const at = (t) => [(1 - t) ** 2 * x1 + 2 * t * (1 - t) * cx + t * t * x2, (1 - t) ** 2 * y1 + 2 * t * (1 - t) * cy + t * t * y2];
  const [[x, y], [tipX, tipY], [nextX, nextY]] = [at(0.42), at(0.72), at(0.73)];
  const angle = (Math.atan2(nextY - tipY, nextX - tipX) * 180) / Math.PI;
  return make("g", { class: "edge" },
    make("path", { d: `M${x1},${y1} Q${cx},${cy} ${x2},${y2}`, fill: "none" }),
    make("path", { d: "M5,0 L-5,4 L-5,-4 Z", transform: `translate(${tipX},${tipY}) rotate(${angle})` }),
    make("text", { x, y }, relation.predicate));
}

function drawGraph(graph, relations, selected, select) {
  const objects = new Map(relations.flatMap((relation) => [relation.subject, relation.object]).map((node) => [node.name, node]));
  const names = [...objects.keys()];
  const place = (name) => {
    // Related objects come one after the other, so they alternate between opposite sides and leave room for the edge.
    const index = names.indexOf(name);
    const angle = (2 * Math.PI * ((index >> 1) + (index % 2) * Math.ceil(names.length / 2))) / names.length;
    return [260 - 205 * Math.cos(angle), 200 - 170 * Math.sin(angle)];
  };
  const edges = relations.map((relation, index) => {
    const alike = (other) => other.subject.name === relation.subject.name && other.object.name === relation.object.name;
    const edge = makeEdge(relation, place(relation.subject.name), place(relation.object.name), relations.slice(0, index).filter(alike).length);
    edge.classList.toggle("selected", relation === selected);
    edge.onclick = () => select(relation);
    return edge;
  });
  const nodes = [...objects.values()].map(({ name, colour }) => {
    const [[x, y], width] = [place(name), 8 * name.length + 18];
    return make("g", { class: "node" }, make("rect", { x: x - width / 2, y: y - 13, width, height: 26, rx: 13, fill: colour }), make("text", { x, y }, name));
  });
  graph.replaceChildren(...edges, ...nodes);
}

function focusOn(section, relation) {
  const [picture, focus, video] = ["img", ".focus", "video"].map((name) => section.querySelector(name));
  if (video) {
    video.currentTime = relation.seconds[0] + 0.001;
    return;
  }
  focus.setAttribute("viewBox", `0 0 ${picture.naturalWidth} ${picture.naturalHeight}`);
  focus.replaceChildren(...relation.boxes.map(([x, y, right, bottom]) => make("rect", { x, y, width: right - x + 1, height: bottom - y + 1 })));
}

function setUp(section) {
  loadVideo(section);
  const data = section.querySelector("script.data");
  if (!data) return;
  const { relations, seconds } = JSON.parse(data.textContent);
  const [slider, output, list, graph, video] = ["input", "output", ".relations", ".graph", "video"].map((name) => section.querySelector(name));
  const rows = relations.map((relation) => makeRow(relation, seconds, relations[0].score));
  let selected = null;

  function refresh() {
    const passes = (relation) => relation.score >= Number(slider.value) - 1e-9;
    const shown = relations.filter(passes);
    relations.forEach((relation, index) => {
      rows[index].hidden = !passes(relation);
      rows[index].classList.toggle("selected", relation === selected);
    });
    output.value = `${Number(slider.value).toFixed(3)}: ${shown.length} of ${relations.length} relations`;
    const ranked = [...shown.filter((relation) => relation.drawn), ...shown.filter((relation) => !relation.drawn)].slice(0, EDGES_IN_GRAPH);
    drawGraph(graph, shown.includes(selected) && !ranked.includes(selected) ? [...ranked, selected] : ranked, selected, select);
  }

  function select(relation) {
    selected = relation;
    focusOn(section, relation);
    refresh();
  }

  rows.forEach((row, index) => (row.onclick = () => select(relations[index])));
  list.append(...rows);
  list.classList.toggle("timed", Boolean(video));
  if (video) video.ontimeupdate = () => list.style.setProperty("--now", `${(100 * video.currentTime) / seconds}%`);
  slider.max = relations[0].score;
  slider.value = Math.min(relations[0].score, ...relations.filter((relation) => relation.drawn).map((relation) => relation.score));
  slider.oninput = refresh;
  refresh();
}

document.querySelectorAll("section").forEach(setUp);
