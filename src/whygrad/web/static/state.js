// This module holds the state of the *view* (the page) that is on screen, and keeps the browser's address in
// step with it.
//
// The *state* is the query of the address, as an object of strings. A *draft* is text that has been typed
// into a field but is not yet in the state. An *action* is anything that the user does to change the state,
// and it merges the drafts into the state. The page is drawn from these and from the server's answers, and no
// answer is ever written into a field.
//
// At the address /neuron?w1=0.5&lang=en, for example, the view is "neuron" and the state is { w1: "0.5" }.

// The least time between two changes of the address. Browsers refuse the flood of them that a slider makes.
const ADDRESS_INTERVAL_MILLISECONDS = 120;

export let view = location.pathname.slice(1);
export let state = Object.fromEntries(new URLSearchParams(location.search));
export let lang = (state.lang ?? navigator.language).startsWith("zh") ? "zh" : "en";
// A *cell* is one number of a model's computation, such as "logits[0,5]". `state.cell` names the one whose
// arithmetic is open, and the trail has those that were followed on the way to it, as [name, isGradient].
export let trail = history.state?.trail ?? [];
// Other modules compare this with an earlier value, to tell whether the user has acted since an error.
export let actionCount = 0;

let drafts = {};
let drawPage = null;
let isRedrawQueued = false;
let addressTimer = null;
let addressWrittenAt = 0;

// A browser may forbid session storage. This copy then lasts until the page is loaded again.
const sessionCopy = {};

// Return what this tab has saved under a name, or null.
export function loadFromSession(name) {
  try {
    return sessionCopy[name] ?? JSON.parse(sessionStorage.getItem(name));
  } catch {
    return null;
  }
}

export function saveToSession(name, value) {
  sessionCopy[name] = value;
  try {
    sessionStorage.setItem(name, JSON.stringify(value));
  } catch {
    // Session storage is forbidden or full, but `sessionCopy` has the value.
  }
}

// Draw the page with this function, now and after every change.
export function startDrawing(draw) {
  drawPage = draw;
  redraw();
}

// Draw the page again, once, however many changes the current event makes.
export function redraw() {
  if (isRedrawQueued) return;
  isRedrawQueued = true;
  queueMicrotask(() => {
    isRedrawQueued = false;
    drawPage?.();
  });
}

// Return the state in which a view was left.
function lastStateOf(name) {
  return loadFromSession(`view ${name}`);
}

// Return the address of a view: in the given state, or in the one in which it was left.
export function addressOf(name, viewState = lastStateOf(name)) {
  const entries = Object.entries({ ...viewState, lang }).filter(([, value]) => value !== "");
  return `/${name}?${new URLSearchParams(entries)}`;
}

function writeAddress(method = "replaceState") {
  clearTimeout(addressTimer);
  addressTimer = null;
  addressWrittenAt = performance.now();
  history[method]({ state, trail }, "", addressOf(view, state));
}

function writeAddressThrottled() {
  if (performance.now() - addressWrittenAt > ADDRESS_INTERVAL_MILLISECONDS) {
    writeAddress();
  } else {
    addressTimer ??= setTimeout(writeAddress, ADDRESS_INTERVAL_MILLISECONDS);
  }
}

// Turn values into a state: strings only, and without the values that are null or undefined.
function toState(values) {
  const entries = Object.entries(values ?? {}).filter(([, value]) => value != null);
  return Object.fromEntries(entries.map(([name, value]) => [name, String(value)]));
}

// Go to a view, in the given state or in the one in which it was left. With `replace`, the browser's history
// gets no new entry.
export function navigate(name, values = lastStateOf(name), { replace = false, newTrail = [] } = {}) {
  const nextState = toState(values);
  const addsHistory = !replace && addressOf(name, nextState) !== addressOf(view, state);
  // Back must lead to the latest state, even if its address is still waiting to be written.
  if (addsHistory && addressTimer) writeAddress();
  if (name !== view) scrollTo(0, 0);

  view = name;
  state = nextState;
  trail = newTrail;
  drafts = {};
  saveToSession(`view ${name}`, state);

  if (addsHistory) {
    writeAddress("pushState");
  } else {
    writeAddressThrottled();
  }
  actionCount++;
  redraw();
}

// Take an action: change the state, starting from what is on screen, drafts included. Null removes a value.
export function setState(changes = {}, options = {}) {
  // Opening a cell starts a new trail, unless the options give one.
  const newTrail = "cell" in changes ? [] : trail;
  navigate(view, { ...state, ...drafts, ...changes }, { newTrail, ...options });
}

// Take the drafts into the state, and change nothing else. As an action, this also retries what has failed.
export function commitDrafts() {
  setState();
}

// Take back an action that has failed. This is no action itself, so what is being typed stays a draft.
export function revertState(changes) {
  const keptDrafts = drafts;
  navigate(view, { ...state, ...changes }, { replace: true });
  drafts = keptDrafts;
  actionCount--; // `navigate` has counted this as an action.
}

// Return the text that a field shows.
export function fieldText(name, fallback = "") {
  return drafts[name] ?? state[name] ?? fallback;
}

export function setDraft(name, text) {
  drafts[name] = text;
  redraw();
}

// Return those of the named values that the state has and that are not blank.
export function filledFields(names) {
  const entries = names.map((name) => [name, state[name]?.trim()]);
  return Object.fromEntries(entries.filter(([, value]) => value));
}

export function setLanguage(language) {
  lang = language;
  setState({}, { replace: true });
}

// Show the state that the browser's Back or Forward button has led to.
function restoreFromHistory({ state: entry }) {
  clearTimeout(addressTimer);
  addressTimer = null;
  view = location.pathname.slice(1);
  navigate(view, entry?.state ?? state, { replace: true, newTrail: entry?.trail });
}

// The language is in every address, but belongs to no one view.
delete state.lang;
saveToSession(`view ${view}`, state);
writeAddress();
addEventListener("popstate", restoreFromHistory);
