// Elements, boxes over media, and the scene graph.
const byId = (id) => document.getElementById(id);
const colourOf = (row) => palette[row % palette.length];

// All text goes in through append(), which never parses it.
function make(tag, attributes, ...children) {
  const inSvg = ["svg", "g", "path", "rect", "text"].includes(tag);
  const element = inSvg ? document.createElementNS(byId("graph").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function phrase(file, relation) {
  const named = (row) => make("b", { style: `color:${colourOf(row)}` }, nameOf(file, row));
  return make("span", { class: "phrase" }, named(relation[SUBJECT]), ` ${predicates[relation[PREDICATE]].name} `, named(relation[OBJECT]));
}

const scoreOf = (relation) => make("span", { class: "score" }, (relation[SCORE] / 1000).toFixed(2));
const spanOf = (relation) => `${relation[BEGIN].toFixed(1)}–${relation[END].toFixed(1)} s`;

// A picture or video under an overlay. `mark(relation, frame)` dims all but the relation's two boxes.
function makeStage(file, media) {
  const overlay = make("svg", { class: "focus" });
  function mark(relation, frame = 0) {
    const natural = [media.naturalWidth || media.videoWidth, media.naturalHeight || media.videoHeight];
    const [width, height] = file.size[0] ? file.size : natural;
    if (!relation || !width) return overlay.replaceChildren();
    overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
    const rows = [relation[SUBJECT], relation[OBJECT]];
    const boxes = rows.map((row) => boxAt(file.objects[row], frame)).map(([x, y, right, bottom]) => [x, y, right + 1, bottom + 1]);
    const outline = ([x, y, right, bottom]) => `M${x},${y}H${right}V${bottom}H${x}Z`;
    const shared = boxes[0].map((side, index) => (index < 2 ? Math.max : Math.min)(side, boxes[1][index]));
    const holes = [...boxes, ...(shared[0] < shared[2] && shared[1] < shared[3] ? [shared] : [])];
    overlay.replaceChildren(
      make("path", { class: "shade", d: [[0, 0, width, height], ...holes].map(outline).join("") }),
      ...boxes.map((box) => make("path", { class: "halo", d: outline(box) })),
      ...boxes.map(([x, y, right, bottom], role) => make("rect", { x, y, width: right - x, height: bottom - y, stroke: colourOf(rows[role]) })),
    );
  }
  return { element: make("div", { class: "stage" }, media, overlay), mark };
}

// Dagre gives each label a place of its own, as if it were a node.
function drawGraph(svg, file, relations, selected, select) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 14, edgesep: 8, ranksep: 30, marginx: 6, marginy: 6 });
  const clipped = (text) => (text.length > 28 ? `${text.slice(0, 27)}…` : text);
  relations.forEach((relation, index) => {
    for (const row of [relation[SUBJECT], relation[OBJECT]]) {
      const text = clipped(nameOf(file, row));
      graph.setNode(`${row}`, { text, row, width: 8 * text.length + 20, height: 26 });
    }
    const text = clipped(predicates[relation[PREDICATE]].name);
    graph.setEdge(`${relation[SUBJECT]}`, `${relation[OBJECT]}`, { text, relation, width: 7.5 * text.length + 6, height: 16, labelpos: "c" }, `${index}`);
  });
  if (relations.length) dagre.layout(graph);
  const edges = graph.edges().map((key) => {
    const { points, x, y, text, relation } = graph.edge(key);
    const [before, tip] = points.slice(-2);
    const angle = (Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI;
    const edge = make("g", { class: relation === selected ? "edge selected" : "edge" },
      make("path", { d: `M${points.map((point) => `${point.x},${point.y}`).join("L")}`, fill: "none" }),
      make("path", { d: "M0,0L-7,3L-7,-3Z", transform: `translate(${tip.x},${tip.y}) rotate(${angle})` }),
      make("text", { x, y }, text));
    edge.onclick = () => select(relation);
    return edge;
  });
  const nodes = graph.nodes().map((key) => {
    const { x, y, width, height, text, row } = graph.node(key);
    return make("g", { class: "node" }, make("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 13, fill: colourOf(row) }), make("text", { x, y }, text));
  });
  const { width = 0, height = 0 } = graph.graph();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.style.maxWidth = `${width}px`;
  svg.replaceChildren(...edges, ...nodes);
}
