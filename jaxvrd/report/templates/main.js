// Joins the form, the gallery and the viewer to the state in the address.
const form = byId("filters");
const dialog = byId("viewer");
const gallery = new Gallery((file) => openFile(file));
let state = readAddress();
let query = null;
let fileView = null;
let editedField = ""; // the field of the last call of `go`

function showSearch() {
  for (const name of SEARCH_FIELDS) {
    // Setting a field's value would move the caret, and would undo a half-typed number.
    if (form.elements[name].value !== state[name]) form.elements[name].value = state[name];
  }
  for (const name of SWITCHES) form.elements[name].checked = Boolean(state[name]);
  form.elements.slider.value = Number(state.score);
  query = parseQuery(state);
  const found = search(query);
  byId("count").textContent = countText(query, found);
  byId("summary").replaceChildren(...(state.summary && found.matches.length ? makeSummary(found.matches) : []));
  byId("advice").replaceChildren(...makeAdvice(query, found, go));
  gallery.show([...found.matches, ...found.others]);
}

function showViewer() {
  const closedFile = fileView?.file;
  fileView?.release();
  fileView = null;
  const isOpen = (candidate) => candidate.name === state.open;
  const file = gallery.hits.find((hit) => isOpen(hit.file))?.file ?? files.find(isOpen);
  byId("unknown-file").textContent = state.open && !file ? `This report has no file “${state.open}”.` : "";
  if (!file) {
    dialog.close();
    if (closedFile) gallery.focus(closedFile);
    return;
  }
  const matching = searchFile(query, file).rows;
  const everyRow = Array.from({ length: file.relations.length / 4 }, (_, row) => row);
  const listsAll = Boolean(state.all) || !matching.length;
  byId("everything").checked = listsAll;
  byId("everything").disabled = !matching.length;
  const position = gallery.positionOf(file);
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    const neighbour = position < 0 ? undefined : gallery.hits[position + step];
    byId(id).disabled = !neighbour;
    byId(id).onclick = () => openFile(neighbour.file);
  }
  if (!dialog.open) dialog.showModal();
  fileView = new FileView(file, listsAll ? everyRow : matching, (relation) => {
    state.relation = relation.key;
    writeAddress(state, false);
  });
  fileView.selectKey(state.relation);
}

// Shows the parts of a state that differ from the present one.
function show(next) {
  const differs = (name) => next[name] !== state[name];
  const isNewSearch = [...SEARCH_FIELDS, ...SWITCHES].some(differs);
  const isNewView = ["open", "relation", "all"].some(differs);
  state = next;
  if (isNewSearch) showSearch();
  if (isNewSearch || isNewView) showViewer();
}

// Changes the state and the address. Edits of one `field` in a row share one step of the history.
function go(changes, field = "") {
  show({ ...state, ...changes });
  writeAddress(state, !field || field !== editedField);
  editedField = field;
}

function openFile(file) {
  go({ open: file.name, relation: "" });
}

function listenToForm() {
  form.onsubmit = (event) => event.preventDefault();
  for (const name of SEARCH_FIELDS) {
    const field = form.elements[name];
    field.oninput = () => go({ [name]: field.value }, name);
    field.onchange = () => {
      editedField = "";
    };
  }
  for (const name of SWITCHES) {
    form.elements[name].onchange = (event) => go({ [name]: event.target.checked ? "1" : "" });
  }
  // Browsers limit how often a page may change its address, so a drag changes it only at its end.
  const { slider } = form.elements;
  slider.oninput = () => show({ ...state, score: slider.value });
  slider.onchange = () => go({ score: slider.value }, "slider");
}

function listenToViewer() {
  byId("everything").onchange = (event) => go({ all: event.target.checked ? "1" : "" }, "all");
  byId("close").onclick = () => dialog.close();
  dialog.addEventListener("click", (event) => {
    if (event.target === dialog) dialog.close();
  });
  dialog.onclose = () => {
    if (fileView && !dialog.open) go({ open: "", relation: "", all: "" });
  };
}

async function start() {
  const lostScripts = await loadResults(() => {
    byId("count").textContent = `Loading: ${counted(files.length, "file")} so far`;
  });
  if (lostScripts) {
    const share = lostScripts === folder.scripts.length ? "The results are" : "Some results are";
    const advice = "This page needs the report_files folder that was written with it.";
    byId("lost-results").textContent = `${share} missing. ${advice}`;
  }
  for (const [id, entries] of [["classes", classes], ["predicates", predicates]]) {
    const names = new Set(entries.map((entry) => entry.name));
    byId(id).append(...Array.from(names, (value) => make("option", { value })));
  }
  state = readAddress();
  if (files.length === 1 && !location.href.includes("#")) state.open = files[0].name;
  writeAddress(state, false);
  showSearch();
  showViewer();
  listenToForm();
  listenToViewer();
  addEventListener("popstate", () => {
    editedField = "";
    show(readAddress());
  });
  form.inert = false;
}

start();
