// The folder's results. report/page.py writes them, and each has these fields:
//   name, size           the input's path from the folder, and its width and height
//   picture, video       addresses of the media, if there are any
//   classes, predicates  the names that this result uses
//   objects              for each: id, row of `classes`, then frame, x1, y1, x2, y2 for each of its boxes
//   relations            four numbers each: row of `objects`, row of `predicates`, row of `objects`, score
//   spans                for each relation of a video: first frame, end frame, begin second, end second
//   firstSecond, seconds  where a video begins and ends; it has `frames`, and `clock` is the second of each
//   run                  what its totals are summed under, if it is an event of `watch`
//   lookedFor            a key of folder.lookedFor, which has the names that its run looked for
//   subjects             for each likely object: its row, its score, and the spans in which it can be judged,
//                        once without and once with its feet
const folder = JSON.parse(document.getElementById("data").textContent);
const { classes, predicates } = folder;
const SCORE_UNITS = 10000;
const files = [];
const askedWords = new Map(folder.askedWords);

const classKey = (name, sense) => JSON.stringify([name, sense]);
const classRows = new Map(classes.map((entry, row) => [classKey(entry.name, entry.sense), row]));
const predicateRows = new Map(predicates.map((entry, row) => [entry.name, row]));

// A name in normal form, as Python's label_key gives it.
function labelKey(text) {
  const fold = (character) => folder.caseFolds[character] ?? character.toLowerCase();
  const folded = Array.from(text.normalize("NFKC"), fold);
  return folded.join("").replace(/[_\p{White_Space}]+/gu, " ").replace(/^ | $/g, "");
}

// A name without punctuation, articles and spaces, as Python's search_key gives it.
function searchKey(text) {
  const key = labelKey(text).replace(/[\u2018\u2019]/g, "'");
  const punctuation = /["`\u201c-\u201e\u00ab\u00bb()[\]{}.,;:!?*\u2010-\u2015-]|(?<![\p{L}\p{N}])'|'(?![\p{L}\p{N}])/gu;
  const words = labelKey(key.replace(punctuation, " ")) || key;
  return words.replace(/^((an?|the|is|are|was|were|being) )+/, "").replaceAll(" ", "");
}

// Adds a class or a predicate to its list, unless it is there already.
function addName(entries, rows, key, entry) {
  if (rows.has(key)) return;
  rows.set(key, entries.length);
  entries.push({ ...entry, words: new Set([searchKey(entry.name), ...askedWords.get(entry.name) ?? []]) });
}

// The script files call this. Relations stay flat lists of numbers, because there may be millions.
function addResults(results) {
  for (const file of results) {
    // The page lists only the classes that are in some relation.
    file.classes.forEach(([name, sense]) => addName(classes, classRows, classKey(name, sense), { name }));
    const fileClasses = file.classes.map(([name, sense]) => classRows.get(classKey(name, sense)));
    file.objectClasses = file.objects.map((object) => fileClasses[object[1]]);
    file.predicates = file.predicates.map((name) => predicateRows.get(name));
    file.searchedName = labelKey(file.name.replace(/^(\.\.\/)+/, ""));
    delete file.classes;
    files.push(file);
  }
}

// Resolves to the number of script files that could not be loaded.
async function loadResults(onProgress) {
  addResults(folder.results);
  const load = (src) => new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src });
    script.onload = () => resolve(true);
    script.onerror = () => resolve(false);
    document.head.append(script);
  }).finally(onProgress);
  const loaded = await Promise.all(folder.scripts.map(load));
  const collator = new Intl.Collator("en", { numeric: true });
  files.sort((a, b) => collator.compare(a.name, b.name));
  shortenNames();
  return loaded.filter((success) => !success).length;
}

// Gives each file a `shownName`, without the folders that all files share.
function shortenNames() {
  const paths = files.map((file) => file.name.split("/"));
  const isShared = (depth) => paths.every((path) => depth < path.length - 1 && path[depth] === paths[0][depth]);
  let depth = 0;
  while (paths.length && isShared(depth)) depth++;
  files.forEach((file, row) => {
    file.shownName = paths[row].slice(depth).join("/");
  });
}

function objectOf(file, row) {
  const id = file.objects[row][0];
  const name = `${classes[file.objectClasses[row]].name} #${id}`;
  return { row, id, name, colour: folder.palette.at(id % folder.palette.length) };
}

function presentParts(file, predicateRow, objectRow) {
  const { name: predicate, telling } = predicates[file.predicates[predicateRow]];
  return { object: objectOf(file, objectRow), predicate, telling };
}

// One relation as a record. Its `key` names it in the page's address.
function relationOf(file, row) {
  const [subjectRow, predicateRow, objectRow, units] = file.relations.slice(4 * row, 4 * row + 4);
  const subject = objectOf(file, subjectRow);
  const parts = file.absence ? absentParts(file, subject) : presentParts(file, predicateRow, objectRow);
  const { object, predicate, telling } = parts;
  const [first, end, ...stored] = file.spans?.[row] ?? [0, 1];
  // The first release stored no seconds.
  const seconds = stored.length || !file.clock?.length ? stored : [secondOf(file, first), secondOf(file, end)];
  const key = `${subject.id} ${predicate} ${object.id}${file.spans ? ` ${first}-${end}` : ""}`;
  return { row, key, subject, predicate, object, units, priority: units * telling, first, end, seconds };
}

// As score_text in report/highlights.py: 0.87, 0.004, <0.0001.
function scoreText(units) {
  if (units === 0) return "<0.0001";
  let decimals = 4;
  if (Math.abs(units) >= 95) decimals = 2;
  else if (Math.abs(units) >= 10) decimals = 3;
  const step = 10 ** (4 - decimals);
  return ((Math.round(units / step) * step) / SCORE_UNITS).toFixed(decimals);
}

const secondOf = (file, frame) => file.clock[Math.min(frame, file.clock.length - 1)] ?? 0;

// The frame that is on screen at a second. Frames need not be evenly spaced.
function frameAt(file, second) {
  let low = 0;
  let high = file.clock.length;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (file.clock[middle] <= second) low = middle;
    else high = middle;
  }
  return low;
}

// An object's box in a frame: linear between its stored boxes, and the nearest one beyond them.
function boxAt(file, row, frame) {
  const values = file.objects[row];
  let at = 2;
  while (at + 5 < values.length && values[at + 5] <= frame) at += 5;
  const next = at + 5 < values.length ? at + 5 : at;
  const share = next > at ? Math.max(frame - values[at], 0) / (values[next] - values[at]) : 0;
  return [1, 2, 3, 4].map((side) => values[at + side] + share * (values[next + side] - values[at + side]));
}
