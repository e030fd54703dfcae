// Under `jaxvrd serve`: sends a dropped file to the server, and shows its relations like any other result.
const tryForm = byId("try");
let tried = null; // the latest file
let triedCount = 0; // an answer to an earlier request is dropped

async function tryFile() {
  const count = ++triedCount;
  const { blob } = tried;
  const { classes: classField, predicates: predicateField } = tryForm.elements;
  const names = new URLSearchParams({ classes: classField.value, predicates: predicateField.value });
  sayTry(`Looking at ${blob.name} …`);
  try {
    const answer = await fetch(`detect?${names}`, { method: "POST", body: blob });
    const content = await answer.json();
    if (count !== triedCount) return;
    if (!answer.ok) return sayTry(content.detail, true);
    showTried(asResult(content, blob));
    sayTry(`${blob.name}: ${counted(content.relations.length, "relation")}. Change the names to look again.`);
  } catch {
    if (count !== triedCount) return;
    sayTry("The server did not answer. It may have stopped, or the file may be too large.", true);
  }
}

function sayTry(text, isProblem = false) {
  byId("try-status").textContent = text;
  byId("try-status").classList.toggle("problem", isProblem);
}

// Converts the server's answer to the form that data.js describes.
function asResult({ objects, relations }, blob) {
  const isVideo = objects.some((object) => object.frames) || blob.type.startsWith("video/");
  const labels = [...new Set(objects.map((object) => object.label))];
  const verbs = [...new Set(relations.map((relation) => relation.triplet[1]))];
  const rows = new Map(objects.map((object, row) => [object.id, row]));
  const known = relations.filter((relation) => rows.has(relation.subject_id) && rows.has(relation.object_id));
  const samples = (object) =>
    object.frames ? object.frames.flatMap((frame, at) => [frame, ...object.boxes[at]]) : [0, ...object.box];
  verbs.forEach((name) => addName(predicates, predicateRows, name, { name, telling: 1 }));
  const result = {
    name: `tried/${blob.name}`,
    size: [0, 0],
    classes: labels.map((name) => [name, null]),
    predicates: verbs,
    objects: objects.map((object) => [object.id, labels.indexOf(object.label), ...samples(object)]),
    relations: known.flatMap(({ subject_id: subject, triplet, object_id: object, score }) =>
      [rows.get(subject), verbs.indexOf(triplet[1]), rows.get(object), Math.round(score * SCORE_UNITS)]),
    subjects: [],
    isTried: true,
  };
  if (!isVideo) return { ...result, picture: tried.address };
  const spans = known.map((relation) => [...relation.duration, ...relation.seconds]);
  return { ...result, video: tried.address, spans, clock: clockOf(spans) };
}

// The second of each frame, as far as the relations tie frames to seconds.
function clockOf(spans) {
  const known = new Map([[0, 0], ...spans.flatMap(([first, end, from, to]) => [[first, from], [end, to]])]);
  const clock = [0];
  for (const frame of [...known.keys()].sort((a, b) => a - b).slice(1)) {
    const step = (known.get(frame) - clock.at(-1)) / (frame + 1 - clock.length);
    while (clock.length <= frame) clock.push(clock.at(-1) + step);
  }
  return clock;
}

// Shows a result in place of the file that was tried before, at the top of the gallery.
function showTried(result) {
  const others = files.splice(0).filter((file) => !file.isTried);
  addResults([result]);
  result.shownName = tried.blob.name;
  others.forEach((file) => files.push(file));
  state = { ...DEFAULT_STATE, open: result.name };
  writeAddress(state, true);
  showSearch();
  showViewer();
}

function chooseFile(blob) {
  if (!blob) return;
  if (tried) URL.revokeObjectURL(tried.address);
  tried = { blob, address: URL.createObjectURL(blob) };
  tryFile();
}

tryForm.elements.media.onchange = (event) => chooseFile(event.target.files[0]);
tryForm.onsubmit = (event) => {
  event.preventDefault();
  if (tried) tryFile();
  else sayTry("Drop or choose a picture or a clip first.", true);
};
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  chooseFile(event.dataTransfer.files[0]);
});
