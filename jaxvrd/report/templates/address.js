// The page's state, which its address holds after the #.
const SEARCH_FIELDS = ["words", "subject", "predicate", "object", "file", "score"];
const SWITCHES = ["absent", "summary"];
const DEFAULT_STATE = {
  words: "",
  subject: "",
  predicate: "",
  object: "",
  file: "",
  score: String(folder.minScore),
  absent: "", // "1" for the subjects that are not in the relation
  summary: "", // "1" for the table of totals
  open: "", // the name of the file in the viewer
  relation: "", // the key of its chosen relation
  all: "", // "1" if the viewer lists the relations that do not match too
};

function readAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(DEFAULT_STATE).map(([name, value]) => [name, parameters.get(name) ?? value]);
  const state = Object.fromEntries(entries);
  return Number(state.score) >= 0 ? state : { ...state, score: DEFAULT_STATE.score };
}

// With `isNewStep`, Back returns to the state before.
function writeAddress(state, isNewStep) {
  const changed = Object.entries(state).filter(([name, value]) => value !== DEFAULT_STATE[name]);
  const hash = `#${new URLSearchParams(changed)}`;
  if (hash === (location.hash || "#")) return;
  if (isNewStep) history.pushState(null, "", hash);
  else history.replaceState(null, "", hash);
}
