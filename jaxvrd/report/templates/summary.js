// For each file and triplet of a search, how many subjects and for how long, as `jaxvrd search --summary` prints it.
const MAX_SUMMARY_ROWS = 500;

function totalsOf(matches) {
  const groups = new Map();
  const label = (object) => object.name.replace(/ #\d+$/, "");
  for (const { file, rows } of matches) {
    for (const row of rows) {
      const { subject, predicate, object, seconds } = relationOf(file, row);
      const names = [file.run ?? file.shownName, `${label(subject)} ${predicate} ${label(object)}`];
      const key = JSON.stringify(names);
      if (!groups.has(key)) groups.set(key, { names, subjects: new Set(), spans: [] });
      groups.get(key).subjects.add(subject.id);
      groups.get(key).spans.push(...(file.stretches?.[row] ?? [seconds]).filter((span) => span.length));
    }
  }
  return Array.from(groups.values(), ({ names, subjects, spans }) =>
    [...names, String(subjects.size), spans.length ? coveredSeconds(spans).toFixed(1) : ""]);
}

function coveredSeconds(spans) {
  let covered = 0;
  let reached = 0;
  for (const [begin, end] of spans.sort((a, b) => a[0] - b[0])) {
    covered += Math.max(end - Math.max(begin, reached), 0);
    reached = Math.max(reached, end);
  }
  return covered;
}

function makeSummary(matches) {
  const totals = totalsOf(matches);
  const line = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const table = make("table", {}, line("th", ["File", "Relation", "Subjects", "Seconds"]),
    ...totals.slice(0, MAX_SUMMARY_ROWS).map((total) => line("td", total)));
  const more = `These are the first ${MAX_SUMMARY_ROWS} rows. jaxvrd search --summary prints them all.`;
  return totals.length > MAX_SUMMARY_ROWS ? [table, make("p", {}, more)] : [table];
}
