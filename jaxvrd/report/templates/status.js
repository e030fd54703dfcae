// What the page says about a search: its counts, and what to try if it finds little.
function countText(query, found) {
  const matches = found.matches.length.toLocaleString("en");
  const weaker = found.weaker ? `; ${found.weaker.toLocaleString("en")} more at a lower score` : "";
  const noun = query.absence ? "subject" : "relation";
  return `${counted(found.relations, noun)} in ${matches} of ${counted(files.length, "file")}${weaker}`;
}

function absenceNotes(question, found) {
  if (!question.predicate) {
    return ["Say which relation is absent: give a predicate and an object, such as “wear” and “helmet”."];
  }
  const words = ROLES.map((role) => question[role]).join(" ").trim();
  if (!question.runs.size) return [`No run here looked for “${words}”, so its absence means nothing.`];
  const notes = [];
  if (found.notLookedAt) {
    const skipped = counted(found.notLookedAt, "file");
    notes.push(`Left out: ${skipped} in which “${words}” was not looked for, or too little was kept.`);
  }
  if (found.unjudged) notes.push(`Not judged: ${counted(found.unjudged, "subject")}, too small, cut off or hidden.`);
  return notes;
}

// Makes the sentences and buttons that help with a search. A button calls `change` with the fields that it sets.
function makeAdvice(query, found, change) {
  const advice = [];
  const offer = (text, fields) => {
    const button = make("button", { class: "offer" }, text);
    button.onclick = () => change(fields);
    advice.push(button);
  };
  const say = (text) => advice.push(make("span", {}, text));
  const suggest = (field, text) => suggestions(field, text).forEach((value) => offer(value, { [field]: value }));

  if (query.absence) {
    absenceNotes(query.absence, found).forEach(say);
    return advice;
  }
  for (const role of ROLES.filter((role) => !isKnown(query.filter[role]))) {
    say(`No ${role} here is called “${query.filter[role].name}”.`);
    suggest(role, query.filter[role].name);
  }
  const named = query.words ? filesNamed([query.words]).length : 0;
  if (query.isByFileName) {
    if (named) say(`Showing the files with “${query.words}” in their names.`);
    else say(`No relation or file here is called “${query.words}”.`);
    suggest("words", query.words);
  } else if (named) {
    offer(`Show the ${counted(named, "file")} with “${query.words}” in the name`, { words: "", file: query.words });
  }
  if (found.matches.length || found.others.length) return advice;
  if (found.weaker) {
    say(`Nothing that matches scores ${query.minScore} or more.`);
    offer(`Show the ${counted(found.weaker, "relation")} at a lower score`, { score: "0" });
  } else if (!advice.length) {
    say(files.length ? "Nothing matches this search, at any score." : "There are no results here.");
  }
  return advice;
}
