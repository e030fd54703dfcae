// The folder's data, and the search through it.
const { results, media, minScore, classes, predicates, palette } = JSON.parse(document.getElementById("data").textContent);
const files = results.map((result) => {
  const classRows = result.classes.map(([name, sense]) => classes.findIndex((entry) => entry.name === name && entry.sense === sense));
  const predicateRows = result.predicates.map((name) => predicates.findIndex((entry) => entry.name === name));
  const relations = Array.from({ length: result.relations.length / 4 }, (_, row) => {
    const [subject, predicate, object, score] = result.relations.slice(4 * row, 4 * row + 4);
    const span = result.spans ? [2, 3, 0, 1].map((column) => result.spans[row][column]) : [];
    return [subject, predicateRows[predicate], object, score / 10, ...span];
  });
  const objects = result.objects.map(([, row, ...samples]) => [classRows[row], ...samples]);
  return { ...result, objects, relations, media: [result.picture, result.video].map((address) => media[address] ?? address) };
});
document.querySelector("[name=score]").value = minScore;
// An object is [class, then frame, x1, y1, x2, y2 for each sample]. A relation has these columns:
const [SUBJECT, PREDICATE, OBJECT, SCORE, BEGIN, END, FIRST_FRAME, END_FRAME] = [0, 1, 2, 3, 4, 5, 6, 7];
const FILLERS = new Set(["a", "an", "the", "is", "are", "where", "does"]);

const plain = (text) => text.normalize("NFKC").toLowerCase().replace(/[_\s]+/g, " ").trim();
for (const entry of [...classes, ...predicates]) entry.words = new Set(entry.words);

const classOf = (file, row) => file.objects[row][0];
const priority = (relation) => relation[SCORE] * predicates[relation[PREDICATE]].telling;

// For each entry, whether a name stands for it. A name that none has may be half typed.
function matching(entries, name) {
  const whole = entries.map((entry) => !name || entry.words.has(name));
  return whole.includes(true) ? whole : entries.map((entry) => ` ${plain(entry.name)}`.includes(` ${name}`));
}

function pattern(names) {
  const parts = [classes, predicates, classes].map((entries, role) => matching(entries, names[role]));
  return parts.every((part) => part.includes(true)) ? parts : null;
}

// Free text is read in every way that splits it into a subject, a predicate and an object, any of them empty.
function readings(text) {
  const all = text.replace(/\?/g, "").split(" ").slice(0, 12);
  const found = [];
  for (const words of [all, all.filter((word) => !FILLERS.has(word))]) {
    for (let first = 0; first <= words.length && words.length; first++) {
      for (let second = first; second <= words.length; second++) {
        const names = [words.slice(0, first), words.slice(first, second), words.slice(second)].map((part) => part.join(" "));
        const whole = names.every((name, role) => !name || (role === 1 ? predicates : classes).some((entry) => entry.words.has(name)));
        found.push({ whole, parts: pattern(names) });
      }
    }
  }
  const usable = found.filter((reading) => reading.parts);
  return usable.filter((reading) => reading.whole || !usable.some((other) => other.whole)).map((reading) => reading.parts);
}

// The files with their matching relations, most telling first. With no question, every file, in order of name.
function findHits({ words, subject, predicate, object, least }) {
  const filter = pattern([subject, predicate, object]);
  const texts = words ? readings(words) : null;
  const asked = Boolean(words || subject || predicate || object);
  const hits = [];
  let weaker = 0;
  for (const file of filter ? files : []) {
    const fits = (relation, [subjects, verbs, objects]) =>
      verbs[relation[PREDICATE]] && subjects[classOf(file, relation[SUBJECT])] && objects[classOf(file, relation[OBJECT])];
    const filtered = file.relations.filter((relation) => fits(relation, filter));
    const worded = words ? filtered.filter((relation) => texts.some((parts) => fits(relation, parts))) : filtered;
    const byName = !words || (!worded.length && plain(file.name).includes(words));
    const named = byName ? filtered : worded;
    const relations = named.filter((relation) => relation[SCORE] >= least).sort((a, b) => priority(b) - priority(a));
    weaker += named.length - relations.length;
    if (relations.length || (byName && !(subject || predicate || object))) hits.push({ file, relations });
  }
  const best = (hit) => (hit.relations.length ? hit.relations[0][SCORE] : 0);
  return { hits: asked ? hits.sort((a, b) => best(b) - best(a)) : hits, weaker };
}

// An object's class, numbered if the file has several of it.
function nameOf(file, row) {
  const alike = file.objects.map((_, other) => other).filter((other) => classOf(file, other) === classOf(file, row));
  return classes[classOf(file, row)].name + (alike.length > 1 ? ` ${alike.indexOf(row) + 1}` : "");
}

function boxAt(object, frame) {
  let at = 1;
  while (at + 5 < object.length && object[at + 5] <= frame) at += 5;
  const next = at + 5 < object.length ? at + 5 : at;
  const share = next > at ? Math.max(frame - object[at], 0) / (object[next] - object[at]) : 0;
  return [1, 2, 3, 4].map((side) => object[at + side] + share * (object[next + side] - object[at + side]));
}
