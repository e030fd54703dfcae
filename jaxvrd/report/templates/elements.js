// Small pieces of the page.
const SVG_TAGS = new Set(["svg", "g", "path", "rect", "text"]);
const byId = (id) => document.getElementById(id);

// Makes an element. All text goes in through append(), which never parses it as HTML.
function make(tag, attributes, ...children) {
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS(byId("graph").namespaceURI, tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function makePhrase(relation) {
  const named = (object) => make("b", { style: `color:${object.colour}` }, object.name);
  return make("span", { class: "phrase" }, named(relation.subject), ` ${relation.predicate} `, named(relation.object));
}

const makeScore = (relation) => make("span", { class: "score" }, scoreText(relation.units));
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function spanText(relation) {
  return relation.seconds.length ? `${relation.seconds.map((second) => second.toFixed(1)).join("–")} s` : "";
}
