// The search. Which names find which labels is decided in knowledge/words.py, and arrives here as lists of words.
const ROLES = ["subject", "predicate", "object"];
const FILLERS = new Set(["a", "an", "the", "is", "are", "where", "does"]);
const MAX_WORDS = 40;
const MAX_SUGGESTIONS = 6;

for (const entry of [...classes, ...predicates]) entry.words = new Set(entry.words);
const entriesOf = (role) => (role === "predicate" ? predicates : classes);

// What one name asks for. `found` says for each class or predicate whether the name finds it. An empty name finds all.
// `exchanged` says the same of a predicate whose subject and object change places, as "ridden by" finds "ride".
function termOf(role, name, id = null) {
  const key = searchKey(name);
  const found = entriesOf(role).map((entry) => !name || entry.words.has(key));
  const exchanged = entriesOf(role).map((entry) => Boolean(entry.exchangedWords?.includes(key)));
  return { name, id, found, exchanged };
}

const isKnown = (term) => !term.name || term.found.includes(true) || term.exchanged.includes(true);

// In free text a class may be followed by an object's number, as on the cards.
function freeTermOf(role, name) {
  const term = termOf(role, name);
  const numbered = role !== "predicate" && name.match(/^(.+) #?(\d+)$/);
  return numbered && !isKnown(term) ? termOf(role, numbered[1], Number(numbered[2])) : term;
}

// Every way to split words into a subject, a predicate and an object that the folder has. Any of them may be empty.
function splits(words) {
  const patterns = [];
  for (let first = 0; first <= words.length; first++) {
    const subject = freeTermOf("subject", words.slice(0, first).join(" "));
    if (!isKnown(subject)) continue;
    for (let second = first; second <= words.length; second++) {
      const predicate = freeTermOf("predicate", words.slice(first, second).join(" "));
      const object = freeTermOf("object", words.slice(second).join(" "));
      if (isKnown(predicate) && isKnown(object)) patterns.push({ subject, predicate, object });
    }
  }
  return patterns;
}

// What free text may mean. A whole sentence comes first. Otherwise "baseball bat" is one name, and not two.
function readings(text) {
  const words = text.split(" ");
  if (words.length > MAX_WORDS) return [];
  const essential = words.map((word) => word.replace("?", "")).filter((word) => word && !FILLERS.has(word));
  const literal = splits(words);
  const patterns = literal.length || !essential.length ? literal : splits(essential);
  const nameCount = (pattern) => ROLES.filter((role) => pattern[role].name).length;
  const withNames = (count) => patterns.filter((pattern) => nameCount(pattern) === count);
  return [3, 1, 2].map(withNames).find((group) => group.length) ?? [];
}

// Parses the search form's fields. Free text that names no relation is taken for a part of a file's name.
function parseQuery(fields) {
  if (fields.absent) return absenceQuery(fields);
  const words = labelKey(fields.words);
  const filter = Object.fromEntries(ROLES.map((role) => [role, termOf(role, labelKey(fields[role]))]));
  const patterns = words ? readings(words) : [];
  const isByFileName = Boolean(words) && !patterns.length;
  const nameParts = [labelKey(fields.file), isByFileName ? words : ""].filter(Boolean);
  const namesRelations = patterns.length > 0 || ROLES.some((role) => filter[role].name);
  return { words, filter, patterns, nameParts, isByFileName, namesRelations, minScore: Number(fields.score) };
}

// An absence is asked for in the three fields, or in free text of three words.
function absenceQuery(fields) {
  const words = labelKey(fields.words).split(" ");
  const typed = words.length === ROLES.length ? words : [];
  const names = Object.fromEntries(ROLES.map((role, at) => [role, fields[role] || typed[at] || ""]));
  const everything = parseQuery({ ...fields, absent: "", words: "", subject: "", predicate: "", object: "" });
  return { ...everything, namesRelations: true, absence: absenceQuestion(names) };
}

// In a search for an absence, replaces the file's relations with the absent ones.
function asSearched(query, file) {
  return query.absence?.runs.has(file.lookedFor) ? withAbsences(file, query.absence, query.minScore) : file;
}

function fitsObject(term, file, row) {
  return term.found[file.objectClasses[row]] && (term.id === null || term.id === file.objects[row][0]);
}

// Whether the relation that starts at file.relations[at] matches a pattern.
function fits(pattern, file, at) {
  const { relations } = file;
  const predicate = file.predicates[relations[at + 1]];
  const exchanged = pattern.predicate.exchanged[predicate];
  return (exchanged || pattern.predicate.found[predicate])
    && fitsObject(pattern.subject, file, relations[exchanged ? at + 2 : at])
    && fitsObject(pattern.object, file, relations[exchanged ? at : at + 2]);
}

function fitsAny(patterns, file, at) {
  for (const pattern of patterns) {
    if (fits(pattern, file, at)) return true;
  }
  return false;
}

// A file's matching `rows`, the most informative of them as `best`, and how many more match at a lower score.
function searchFile(query, file) {
  const hit = { file, rows: [], best: -1, weaker: 0 };
  if (query.absence) {
    hit.rows = file.absence ? Array.from({ length: file.relations.length / 4 }, (_, row) => row) : [];
    const unitsOf = (row) => file.relations[4 * row + 3];
    hit.best = hit.rows.reduce((best, row) => (unitsOf(row) > unitsOf(best) ? row : best), 0);
    return hit;
  }
  let bestPriority = -Infinity;
  for (let at = 0; at < file.relations.length; at += 4) {
    if (!fits(query.filter, file, at)) continue;
    if (query.patterns.length && !fitsAny(query.patterns, file, at)) continue;
    const units = file.relations[at + 3];
    if (units / SCORE_UNITS < query.minScore) {
      hit.weaker++;
      continue;
    }
    hit.rows.push(at / 4);
    const priority = units * predicates[file.predicates[file.relations[at + 1]]].telling;
    if (priority > bestPriority) {
      bestPriority = priority;
      hit.best = at / 4;
    }
  }
  return hit;
}

const filesNamed = (parts) => files.filter((file) => parts.every((part) => file.searchedName.includes(part)));

// `matches` are the files that `jaxvrd search` gives. If no relation is named, the `others` are there to browse.
function search(query) {
  const all = filesNamed(query.nameParts).map((file) => searchFile(query, asSearched(query, file)));
  const matches = all.filter((hit) => hit.rows.length);
  const bestScore = (hit) => hit.file.relations[4 * hit.best + 3];
  if (query.namesRelations) matches.sort((a, b) => bestScore(b) - bestScore(a));
  return {
    matches,
    others: query.namesRelations ? [] : all.filter((hit) => !hit.rows.length),
    relations: matches.reduce((sum, hit) => sum + hit.rows.length, 0),
    weaker: all.reduce((sum, hit) => sum + hit.weaker, 0),
    unjudged: all.reduce((sum, hit) => sum + (hit.file.unjudged ?? 0), 0),
    notLookedAt: all.filter((hit) => query.absence && !hit.file.absence).length,
  };
}

// The labels that have a word which begins with the text. They are only offered, and never searched unasked.
function completions(entries, text) {
  const names = entries.map((entry) => entry.name).filter((name) => ` ${labelKey(name)}`.includes(` ${text}`));
  return [...new Set(names)].sort((a, b) => a.length - b.length);
}

// Complete values for a field whose text finds nothing.
function suggestions(field, text) {
  if (field !== "words") return completions(entriesOf(field), text).slice(0, MAX_SUGGESTIONS);
  const words = text.split(" ").slice(0, MAX_WORDS);
  const sentences = new Set();
  // A half-typed name may have several words, so each ending of the text is tried.
  for (let start = 0; start < words.length; start++) {
    for (const name of completions([...classes, ...predicates], words.slice(start).join(" "))) {
      const sentence = [...words.slice(0, start), name].join(" ");
      if (sentences.size < MAX_SUGGESTIONS && readings(labelKey(sentence)).length) sentences.add(sentence);
    }
  }
  return [...sentences];
}
