// This is the page of a language model. The model is prompted and writes a token at a time, while sliders set
// the sampling: temperature, top-k and top-p (nucleus sampling).
//
// A token's *probability* is the model's own, and its *chance* is its probability of being sampled with those
// settings. The route "language/odds" gives both, for the next token. A *piece* is a token's text.
//
// A *trace* is the record of every value and gradient of one forward and backward pass, and a *cell* is one
// number of it, such as "probabilities[0,5]". `state` is the query of the address, and its `cell` names the
// open cell, or an extra page such as "page.why". `offer` has the server's configuration.
//
// A `Query` keeps the server's last `answer` with the `request` that it answers, and `isFresh` says whether
// that is the latest request. `h` makes a Preact element, and `t` and `tContext` translate a message.
import {
  aside,
  button,
  card,
  checkbox,
  dimmedIf,
  field,
  h,
  input,
  linkButton,
  probabilityBar,
  slider,
} from "./dom.js";
import { t, tContext } from "./i18n.js";
import { formatCount, formatNumber, formatPercent, parseNumber } from "./numbers.js";
import { Query, offer, post, showError } from "./server.js";
import { StageExplorer, queriedPage } from "./stages.js";
import { whyPage } from "./stages/why.js";
import { commitDrafts, redraw, setState, state, view } from "./state.js";
import { openCell } from "./working.js";

// Each setting has its default (`fallback`), the range of its slider, and a test of what the server accepts.
const SAMPLING_SETTINGS = {
  temperature: { fallback: "1", range: { min: 0, max: 2 }, accepts: (value) => value >= 0 && value <= 100 },
  top_k: {
    fallback: "0",
    range: { min: 0, max: 50, step: 1 },
    accepts: (value) => Number.isInteger(value) && value >= 0,
  },
  top_p: { fallback: "1", range: { min: 0.01, max: 1 }, accepts: (value) => value > 0 && value <= 1 },
};
const TOKENS_PER_BURST = 10;

const explorer = new StageExplorer("language");
const nextTokenQuery = new Query("language/odds", { followsSlider: true });
const tokensQuery = new Query("language/tokens");
const whyQuery = new Query("language/why");
let pendingTokens = 0; // the number of tokens that are still to be sampled

function settingText(name) {
  return state[name] ?? SAMPLING_SETTINGS[name].fallback;
}

function isValid(name) {
  return SAMPLING_SETTINGS[name].accepts(parseNumber(settingText(name)));
}

// Return the sampling settings as numbers, or null if one is not valid.
function readSampling() {
  const names = Object.keys(SAMPLING_SETTINGS);
  if (!names.every(isValid)) return null;
  return Object.fromEntries(names.map((name) => [name, parseNumber(settingText(name))]));
}

function samplingMistake() {
  return t("The temperature is from 0 to 100, top-k is a whole number, and top-p is above 0 and at most 1.");
}

// Return the prompt, and the ids of the tokens that have been written after it.
function readText() {
  return {
    prompt: state.prompt ?? offer.answer.prompt,
    chat: "chat" in state,
    written: state.written?.split(",").filter(Boolean) ?? [],
  };
}

function setWritten(ids) {
  const changes = { written: ids.join() };
  // The page about one token makes no sense for another text.
  if (state.cell === "page.why") changes.cell = null;
  setState(changes);
}

// Sample tokens one after another. Sampling stops if the user changes the text or leaves the page meanwhile.
async function sampleTokens(count) {
  commitDrafts(); // This takes what has been typed into the state.
  const isSampling = pendingTokens > 0;
  pendingTokens += count;
  if (isSampling) return; // An earlier press's loop will sample these too.
  try {
    while (pendingTokens > 0) {
      const sampling = readSampling();
      if (!sampling) throw new Error(samplingMistake());
      const text = readText();
      const { token } = await post("language/draw", { ...text, ...sampling });
      if (view !== "language" || JSON.stringify(readText()) !== JSON.stringify(text)) break;
      setWritten([...text.written, token.id]);
      if (token.ends) break;
      pendingTokens--;
    }
  } catch (error) {
    showError(error);
  }
  pendingTokens = 0;
  redraw();
}

// Enter commits the prompt, as it would in a box of one line. Shift+Enter starts a new line.
function commitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.blur(); // which sends the "change" event
  event.target.focus();
}

function promptField() {
  const box = input("prompt", {
    tag: "textarea",
    rows: 2,
    fallback: offer.answer.prompt,
    onChange: () => setState({ written: null }),
    onKeyDown: commitOnEnter,
  });
  return field(tContext("field", "Prompt"), box);
}

// `token` is the token's index among those that were written, and not its id.
function writtenToken(piece, token) {
  return button(piece, () => setState({ token, cell: "page.why" }), {
    class: "word",
    title: t("Why this token?"),
    "aria-current": state.cell === "page.why" && Number(state.token) === token,
  });
}

function writtenText(text) {
  // The state has only the tokens' ids. Their texts come with the last answer, unless the prompt has changed.
  const hasPieces = text.written.length > 0 && nextTokenQuery.request?.prompt === text.prompt;
  const pieces = hasPieces ? nextTokenQuery.answer.written : [];
  const hint = h("span", { class: "aside" }, t("What it writes comes here. Click a token to ask why."));
  return h("p", { class: "written" }, pieces.length > 0 ? pieces.map(writtenToken) : hint);
}

function writingButtons(text) {
  const burstLabel = tContext("button", "{count} more", { count: TOKENS_PER_BURST });
  const setChat = (checked) => setState({ chat: checked || null, written: null });
  return h(
    "div",
    { class: "bar" },
    button(tContext("button", "Next token"), () => sampleTokens(1), { class: "primary" }),
    button(burstLabel, () => sampleTokens(TOKENS_PER_BURST)),
    button(tContext("button", "Undo"), () => setWritten(text.written.slice(0, -1))),
    button(tContext("button", "Clear"), () => setWritten([])),
    offer.answer.canChat && checkbox("chat", tContext("field", "As a question"), text.chat, setChat),
  );
}

function lossButton({ hasTarget, loss }) {
  const label = hasTarget ? t("loss on that: ") : t("loss on the text: ");
  return linkButton([label, formatNumber(loss)], () => openCell("loss"));
}

function textColumn(text, trace) {
  const targetField = field(
    t("What should come next, for gradients"),
    input("target", { onChange: commitDrafts }),
  );
  return h(
    "div",
    null,
    promptField(),
    writtenText(text),
    writingButtons(text),
    h("div", { class: "bar" }, targetField, trace && lossButton(trace)),
  );
}

function samplingSlider(name, label) {
  return slider(name, label, settingText(name), { ...SAMPLING_SETTINGS[name].range, isValid: isValid(name) });
}

function samplingColumn() {
  return h(
    "div",
    { class: "knobs" },
    samplingSlider("temperature", tContext("field", "Temperature")),
    aside(t("Scores are divided by it. 0 always takes the likeliest.")),
    samplingSlider("top_k", "top-k"),
    aside(t("Keeps the k likeliest. 0 keeps all.")),
    samplingSlider("top_p", "top-p"),
    aside(t("Keeps the fewest that hold this share.")),
    !readSampling() && h("p", { class: "bad" }, samplingMistake()),
  );
}

// Draw a bar for each of the likeliest next tokens, and one for all the rest. `row` is the last token's
// position, and `kept` is how many tokens can be sampled.
function nextTokenBars({ row, likeliest, rest, kept }, request) {
  const tokenRows = likeliest.map(({ id, piece, probability, chance }) => [
    button(piece, () => setWritten([...request.written, id]), {
      class: chance ? "link" : "link out", // "out" styles a token that cannot be sampled.
      title: t("Take this token"),
    }),
    probabilityBar(chance, probability),
    button(formatPercent(chance), () => openCell(`probabilities[${row},${id}]`, false), {
      class: "link chance",
    }),
  ]);
  const [restProbability, restChance] = rest;
  const restRow = [
    h("span", { class: "aside" }, tContext("tokens", "all others")),
    probabilityBar(restChance, restProbability),
    h("span", { class: "aside" }, formatPercent(restChance)),
  ];
  return [
    h("div", { class: "bars" }, tokenRows, restRow),
    aside(t("In the draw: {count}. Upright lines: the model's own odds.", { count: formatCount(kept) })),
  ];
}

function nextTokenColumn() {
  const { answer, request } = nextTokenQuery;
  return dimmedIf(!nextTokenQuery.isFresh, answer && nextTokenBars(answer, request));
}

// A model of the user's own class is described by that class's name.
function describeShape({ width, heads, layers, model_class: userClass }) {
  if (userClass) return userClass;
  return t("width {width} · {heads} heads · {layers} layers", { width, heads, layers });
}

// Draw the explorer of the trace, with its extra pages: the tokens, and why one was chosen. `example` is the
// `text` together with the continuation on which the loss is taken, if the user has typed one.
function drawExplorer({ shape }, text, example) {
  const pages = {
    tokens: {
      title: tContext("page", "Tokens"),
      draw: () => queriedPage(tokensQuery, example),
    },
    why: {
      title: t("Why this token"),
      isHidden: true, // It has no button, and opens from a click on a token.
      draw: () =>
        queriedPage(whyQuery, { ...text, token: state.token }, (report) => whyPage(report, openCell)),
    },
  };
  return explorer.draw({ description: describeShape(shape), pages });
}

function waitingCard() {
  if (nextTokenQuery.error || explorer.trace.error) return null;
  return card("", null, aside(t("Tracing the model…")));
}

// Tell whether the bars on screen are for this text.
function hasBarsFor(text) {
  return Object.keys(text).every((name) => String(text[name]) === String(nextTokenQuery.request?.[name]));
}

export function languageView() {
  const text = readText();
  const sampling = readSampling();
  const example = { ...text, target: state.target };
  if (sampling) nextTokenQuery.ask({ ...text, ...sampling });

  // A trace is slow, so it waits until the writing has stopped and the bars have come. With invalid
  // sampling settings no bars are asked for, so there are none to wait for.
  const canTrace = pendingTokens === 0 && (!sampling || hasBarsFor(text));
  if (canTrace) {
    // Only the working of a probability depends on the sliders.
    explorer.ask(example, state.cell?.startsWith("probabilities") ? { sampling } : {});
  }
  const trace = explorer.trace.answer;
  return [
    card("example sampler", null, textColumn(text, trace), samplingColumn(), nextTokenColumn()),
    trace ? dimmedIf(!canTrace, drawExplorer(trace, text, example)) : waitingCard(),
  ];
}
