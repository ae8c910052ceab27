// This is the page "Watch it learn". A small Transformer learns the phrasebook, a built-in corpus, on the
// server. Each *frame* is a few more steps of training, and shows the loss, some translations and the
// cross-attention. A slider goes back to earlier frames.
//
// `state` is the query of the page's address. In an example, `text` is the model's translation and `wanted`
// is the right one.
import {
  aside,
  button,
  card,
  commandLine,
  dimmedIf,
  field,
  h,
  input,
  metricsRow,
  plainOptions,
  select,
} from "./dom.js";
import { t, tContext } from "./i18n.js";
import { formatCount, formatNumber, formatPercent } from "./numbers.js";
import { plot } from "./plot.js";
import { Rendered } from "./rendered.js";
import { commitDrafts, filledFields, lang, navigate, redraw, setState, state } from "./state.js";
import { Training } from "./training.js";

const SETTINGS = ["layers", "heads", "width", "optimizer", "lr", "steps", "seed"];
const OPTIMIZERS = ["muon", "adam", "sgd"];

const training = new Training("learning", readSetup, readDisplay, { keepsHistory: true });
let pastFrame = null; // an earlier frame that the slider has been moved to

// Return the settings of the run. A change to them starts a new one.
function readSetup() {
  return { settings: filledFields(SETTINGS) };
}

// Return what a frame is to show: the index of the example whose attention is drawn, and the user's own
// sentence. A frame has captions, so another language needs another frame.
function readDisplay() {
  return { example: state.example ?? 0, text: state.text ?? "", lang };
}

// A field that is left empty shows, in grey, the value that is used.
function settingField(name, label) {
  const { answer, error } = training.start; // the server's reply to the request that started the run
  const placeholder = answer?.used[name];
  const isInvalid = error?.field === name;
  return field(label, input(name, { placeholder, "aria-invalid": isInvalid, onChange: commitDrafts }));
}

function settingsCard() {
  const { answer } = training.start;
  const introduction = t(
    "A Transformer learns Chinese→English from 12,000 pairs that a small grammar made. " +
      "It starts from random weights.",
  );
  const optimizer = select("optimizer", plainOptions(OPTIMIZERS), state.optimizer ?? "muon");
  return card(
    "settings",
    null,
    h("p", null, introduction),
    h(
      "div",
      { class: "fields" },
      settingField("layers", tContext("field", "Layers")),
      settingField("heads", tContext("field", "Heads")),
      settingField("width", tContext("field", "Width")),
      field(tContext("field", "Optimiser"), optimizer),
      settingField("lr", tContext("field", "Learning rate")),
      settingField("steps", tContext("field", "Steps")),
      settingField("seed", tContext("field", "Seed")),
    ),
    answer && aside(t("{count} parameters. As a command:", { count: formatCount(answer.parameters) })),
    answer && commandLine(answer.command),
  );
}

// Plot the loss of the whole run so far, with an upright line at the frame that is shown.
function lossCurve(frame) {
  const options = {
    points: training.frame.curve,
    xLabel: tContext("metric", "steps"),
    yLabel: tContext("metric", "loss"),
    height: 150,
    xReach: training.frame.steps, // The x axis is as long as the whole run will be.
  };
  // The line is 200 units long, which is more than the plot's height, and is clipped to it.
  return plot(options, (axes) => h("path", { class: "now", d: `M${axes.x(frame.step)} 0V200` }));
}

function timeline(frame) {
  const { frames } = training;
  function onInput({ target }) {
    training.pause();
    pastFrame = frames[Number(target.value)];
    redraw();
  }
  const range = { type: "range", name: "past", min: 0, max: frames.length - 1, value: frames.indexOf(frame) };
  return h("label", { class: "timeline" }, t("Look back"), h("input", { ...range, onInput }));
}

function runCard(frame) {
  const metrics = metricsRow([
    [tContext("metric", "step"), formatCount(frame.step)],
    [tContext("metric", "loss"), formatNumber(frame.loss)],
    [tContext("metric", "exactly right"), formatPercent(frame.exact)],
  ]);
  return card(
    "run",
    null,
    h("div", { class: "bar" }, training.drawButtons(tContext("button", "One step")), metrics),
    frame.hasDiverged &&
      h("p", { class: "bad" }, t("The loss is no longer finite. Lower the learning rate.")),
    dimmedIf(
      !training.isFresh,
      lossCurve(frame),
      timeline(frame),
      aside(t("Label smoothing keeps the loss above 0. “Exactly right” is of 50 new sentences.")),
    ),
  );
}

// Show a translation, and mark each word that the right translation lacks.
function markWrongWords({ text, wanted }) {
  if (!wanted) return text;
  const rightWords = new Set(wanted.split(" "));
  const wordsAndSpaces = text.split(/( )/); // "I go" gives "I", " " and "go".
  return wordsAndSpaces.map((word) => (word === " " || rightWords.has(word) ? word : h("mark", null, word)));
}

function exampleButton(example, index, isChosen) {
  function choose() {
    pastFrame = null;
    setState({ example: index });
  }
  const columns = [
    h("span", null, example.source),
    h("span", null, markWrongWords(example)),
    h("b", null, example.text === example.wanted && "✓"),
  ];
  return button(columns, choose, { "aria-current": isChosen, title: example.wanted });
}

function translationsCard(frame) {
  const buttons = frame.examples.map((example, index) =>
    exampleButton(example, index, index === frame.example),
  );
  // The user's own sentence has no right translation, and comes after all those that have one.
  const ownIndex = frame.examples.filter(({ wanted }) => wanted).length;
  const ownSentence = input("text", { onChange: () => setState({ example: ownIndex }) });
  return card(
    "translations",
    t("Sentences that it never trains on"),
    dimmedIf(!training.isFresh, buttons),
    field(t("One of your own"), ownSentence),
  );
}

function attentionCard(frame) {
  const { run, step } = training.frame; // the latest frame, since the server has only the latest weights
  const { source, wanted } = frame.examples[frame.example];
  // Go to the page "Transformer", with the arithmetic of the attention weight that `cell` names. If `cell` is
  // null, that page shows the whole model.
  function openInTransformerView(cell) {
    training.pause();
    navigate("transformer", { run, step, text: source, target: wanted, cell });
  }
  const legend = t(
    "A row is a token of the right translation, and the columns are where the decoder looks just before " +
      "writing it. Click a cell for its arithmetic, with the weights as they are now.",
  );
  return card(
    "attention",
    t("Where it looks in the source"),
    aside(legend),
    dimmedIf(!training.isFresh, h(Rendered, { html: frame.attention, onOpen: openInTransformerView })),
    button(t("Look inside this model"), () => openInTransformerView(null)),
  );
}

export function learningView() {
  training.update();
  if (training.isRunning || !training.frames.includes(pastFrame)) pastFrame = null;
  const frame = pastFrame ?? training.frame;
  if (!frame) {
    const waiting = card("", null, aside(t("Preparing. The very first time, this takes a minute.")));
    return [settingsCard(), !training.start.error && waiting];
  }
  return [
    settingsCard(),
    h("div", { class: "stack" }, runCard(frame), translationsCard(frame)),
    attentionCard(frame),
  ];
}
