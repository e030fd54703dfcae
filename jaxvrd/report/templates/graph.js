// The scene graph of some relations.
const LONGEST_GRAPH_LABEL = 28;

const clipped = (text) => (text.length > LONGEST_GRAPH_LABEL ? `${text.slice(0, LONGEST_GRAPH_LABEL - 1)}…` : text);

// Dagre gives each label a place of its own, as if it were a node.
function layOutGraph(relations) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 14, edgesep: 8, ranksep: 30, marginx: 6, marginy: 6 });
  for (const relation of relations) {
    for (const object of [relation.subject, relation.object]) {
      const text = clipped(object.name);
      graph.setNode(object.name, { text, colour: object.colour, width: 8 * text.length + 20, height: 26 });
    }
    const text = `${clipped(relation.predicate)} ${scoreText(relation.units)}`;
    const label = { text, relation, width: 7.5 * text.length + 6, height: 16, labelpos: "c" };
    graph.setEdge(relation.subject.name, relation.object.name, label, `${relation.row}`);
  }
  if (relations.length) dagre.layout(graph);
  return graph;
}

function makeEdge({ points, x, y, text, relation }, choose) {
  const [before, tip] = points.slice(-2);
  const angle = (Math.atan2(tip.y - before.y, tip.x - before.x) * 180) / Math.PI;
  const sentence = `${relation.subject.name} ${relation.predicate} ${relation.object.name}`;
  const edge = make("g", { class: "edge", tabindex: 0, role: "button", "aria-label": sentence },
    make("path", { d: `M${points.map((point) => `${point.x},${point.y}`).join("L")}`, fill: "none" }),
    make("path", { d: "M0,0L-7,3L-7,-3Z", transform: `translate(${tip.x},${tip.y}) rotate(${angle})` }),
    make("text", { x, y }, text));
  edge.onclick = () => choose(relation);
  edge.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose(relation);
  };
  return edge;
}

function makeNode({ x, y, width, height, text, colour }) {
  const shape = make("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 13, fill: colour });
  return make("g", { class: "node" }, shape, make("text", { x, y }, text));
}

// Returns each relation's edge.
function drawGraph(svg, relations, choose) {
  const graph = layOutGraph(relations);
  const labels = graph.edges().map((key) => graph.edge(key));
  const edges = new Map(labels.map((label) => [label.relation, makeEdge(label, choose)]));
  const { width = 0, height = 0 } = graph.graph();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.style.setProperty("--width", `${width}px`);
  svg.replaceChildren(...edges.values(), ...graph.nodes().map((key) => makeNode(graph.node(key))));
  return edges;
}
