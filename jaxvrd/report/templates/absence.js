// The subjects that are not in a relation. results/absence.py does the same for `jaxvrd search --absent`.
const ABSENT_COLOUR = "#555b64";
const classSynonyms = new Map(folder.synonyms);

// As absence_score in knowledge/absence.py, with scores in SCORE_UNITS.
function absenceUnits(relationUnits, subjectUnits) {
  const { slope, offset, leastScore } = folder.absence;
  const score = Math.min(Math.max(relationUnits / SCORE_UNITS, leastScore), 1 - 1 / SCORE_UNITS);
  return Math.round(subjectUnits / (1 + Math.exp(-slope * Math.log(score / (1 - score)) - offset)));
}

// The names that the fields ask about, and for each run whether it looked for them.
function absenceQuestion(fields) {
  const [subject, predicate, object] = ROLES.map((role) => labelKey(fields[role]));
  const names = { subject: subject || "person", predicate, object };
  const wasLookedFor = (run, role) => {
    const listed = (role === "predicate" ? run.predicates : run.classes) ?? [];
    return !names[role] || listed.some((name) => nameMatches(role, names[role], name));
  };
  const runs = Object.entries(folder.lookedFor)
    .filter(([, run]) => predicate && ROLES.every((role) => wasLookedFor(run, role)));
  const needsFeet = folder.wornLow.some((name) => nameMatches("object", object, name));
  return { ...names, needsFeet, runs: new Set(runs.map(([digest]) => digest)) };
}

// Whether a typed name matches one that was looked for. An object must be that very class: "headgear" is not "helmet".
function nameMatches(role, typed, name) {
  const key = searchKey(typed);
  if ([key, key.replace(/s$/, "")].includes(searchKey(name))) return true;
  if (classSynonyms.get(name)?.includes(key)) return true;
  if (role === "object") return false;
  const isListed = entriesOf(role).some((entry) => entry.name === name && entry.words.has(key));
  return isListed || Boolean(askedWords.get(name)?.includes(key));
}

// Returns a copy of a file whose relations are the absent ones: one for each subject, with its longest stretch.
function withAbsences(file, question, minScore) {
  const filter = Object.fromEntries(ROLES.map((role) => [role, termOf(role, question[role])]));
  const present = [];
  for (let at = 0; at < file.relations.length; at += 4) {
    if (fits(filter, file, at)) present.push(relationOf(file, at / 4));
  }
  const absent = { ...file, absence: question, relations: [], spans: file.spans && [], stretches: [], unjudged: 0 };
  for (const [row, units, visible, withFeet] of file.subjects) {
    if (!fitsObject(filter.subject, file, row)) continue;
    const spans = question.needsFeet ? withFeet : visible;
    if (!spans.length) absent.unjudged++;
    const ofSubject = present.filter((relation) => relation.subject.id === file.objects[row][0]);
    const stretches = stretchesOf(spans, ofSubject, units, minScore)
      .filter((stretch) => isLongEnough(file, row, stretch));
    if (!stretches.length) continue;
    const length = ({ span }) => span[1] - span[0];
    const longest = stretches.reduce((best, stretch) => (length(stretch) > length(best) ? stretch : best));
    absent.relations.push(row, 0, row, longest.units);
    absent.spans?.push([...longest.span, ...secondsOfSpan(file, longest.span)]);
    absent.stretches.push(stretches.map(({ span }) => secondsOfSpan(file, span)));
  }
  return absent;
}

// The parts of the visible spans in which the absence reaches `minScore`, each with its lowest score.
function stretchesOf(visible, relations, subjectUnits, minScore) {
  const reaches = (relationUnits) => absenceUnits(relationUnits, subjectUnits) / SCORE_UNITS >= minScore;
  let spans = reaches(0) ? visible : [];
  for (const { first, end: after } of relations.filter((relation) => !reaches(relation.units))) {
    spans = spans.flatMap(([begin, end]) => [[begin, Math.min(end, first)], [Math.max(begin, after), end]]);
    spans = spans.filter(([begin, end]) => begin < end);
  }
  return spans.map((span) => {
    const within = relations.filter((relation) => relation.first < span[1] && span[0] < relation.end);
    return { span, units: absenceUnits(Math.max(0, ...within.map((relation) => relation.units)), subjectUnits) };
  });
}

// A short gap in a relation is ignored as flicker, unless it covers most of the subject's track.
function isLongEnough(file, row, { span }) {
  const samples = file.objects[row];
  const [begin, end] = secondsOfSpan(file, span);
  const trackLength = samples.at(-5) + 1 - samples[2]; // from the frames of its last and first box
  return 2 * (span[1] - span[0]) > trackLength || end - begin >= folder.absence.leastSeconds;
}

function secondsOfSpan(file, span) {
  if (!file.spans) return [];
  const evenly = (frame) => file.firstSecond + ((file.seconds - file.firstSecond) * frame) / file.frames;
  return span.map((frame) => file.clock?.[frame] ?? evenly(frame));
}

// The parts of `relationOf` that differ for an absent relation. Its object has a name, and the subject's box.
function absentParts(file, subject) {
  const { predicate, object } = file.absence;
  return {
    predicate: `not ${predicate}`,
    telling: 1,
    object: { row: subject.row, id: "none", name: object || "anything", colour: ABSENT_COLOUR },
  };
}
