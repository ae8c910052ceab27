// This is the page "Neuron". One neuron with two inputs takes one step of gradient descent: forward, backward
// and update. Beside it, the gradient (a tangent) is compared with a finite difference (a secant).
//
// `state` is the query of the page's address, and `offer` has the server's configuration. A *cell* is one
// number of the computation, and its *working* is the arithmetic behind it, which a click opens.
import { aside, button, card, dimmedIf, field, h, plainOptions, select, slider, switcher } from "./dom.js";
import { t, tContext } from "./i18n.js";
import { SYMBOLS, neuronGraph } from "./neuron/graph.js";
import { formatNumber, parseNumber } from "./numbers.js";
import { plot } from "./plot.js";
import { Rendered } from "./rendered.js";
import { Query, offer, post, showError } from "./server.js";
import { setState, state, view } from "./state.js";
import { Working, openCell, scrollToWorking } from "./working.js";

// The setting `h` is the step size of the finite difference, and `along` is the parameter that it moves. The
// setting `step` is the phase that is shown: forward, backward or update.
const DEFAULT_NUMBERS = { x1: "1", x2: "1", w1: "0.5", w2: "0.5", b: "0.5", y: "1", lr: "0.1", h: "0.5" };
const DEFAULT_CHOICES = { activation: "relu", step: "forward", along: "w1" };
const PARAMETERS = ["w1", "w2", "b"];

// These are the least and the most that the server accepts.
const USUAL_LIMITS = [-1e6, 1e6];
const SPECIAL_LIMITS = { lr: [0, 1e6], h: [1e-9, 10] };

const stepQuery = new Query("neuron/step", { followsSlider: true });
const working = new Working("neuron/cell", { followsSlider: true });
let pendingSteps = 0; // the presses of "Take the step" that are still to be carried out

function settingText(name) {
  return state[name] ?? DEFAULT_NUMBERS[name] ?? DEFAULT_CHOICES[name];
}

function limitsOf(name) {
  return SPECIAL_LIMITS[name] ?? USUAL_LIMITS;
}

function isValid(name) {
  const [least, most] = limitsOf(name);
  const value = parseNumber(settingText(name));
  return value >= least && value <= most;
}

// Return the settings as the server takes them.
function readSettings() {
  const settings = {};
  for (const name of Object.keys(DEFAULT_NUMBERS)) settings[name] = parseNumber(settingText(name));
  for (const name of Object.keys(DEFAULT_CHOICES)) settings[name] = settingText(name);
  return settings;
}

// Return a message about the first number that is not valid, or null if all are.
function findMistake() {
  const name = Object.keys(DEFAULT_NUMBERS).find((candidate) => !isValid(candidate));
  if (!name) return null;
  const [least, most] = limitsOf(name);
  return t("{symbol} must be a number from {least} to {most}, written like 0.5.", {
    symbol: SYMBOLS[name],
    least: formatNumber(least),
    most: formatNumber(most),
  });
}

// Move the sliders to the updated parameters. A slider that the user has moved since `stateBefore` stays.
function applyUpdate(updated, stateBefore) {
  const changes = {};
  for (const [name, value] of Object.entries(updated)) {
    // The server sends null for a value that is not finite.
    if (value != null && state[name] === stateBefore[name]) changes[name] = value;
  }
  setState(changes);
}

// Take one step of gradient descent. Presses queue up, and each step starts from the sliders' values then.
async function takeStep() {
  pendingSteps++;
  if (pendingSteps > 1) return; // An earlier press's loop is running, and will take this step too.
  try {
    while (pendingSteps > 0) {
      const mistake = findMistake();
      if (mistake) throw new Error(mistake);
      const stateBefore = state;
      const { updated } = await post("neuron/step", readSettings());
      if (view !== "neuron") break;
      applyUpdate(updated, stateBefore);
      pendingSteps--;
    }
  } catch (error) {
    showError(error);
  }
  pendingSteps = 0;
}

function numberSlider(name, range = { min: -2, max: 2 }) {
  return slider(name, SYMBOLS[name], settingText(name), { ...range, isValid: isValid(name) });
}

function settingsCard(mistake) {
  const activation = select("activation", plainOptions(offer.answer.activations), settingText("activation"));
  return card(
    "settings",
    null,
    h("h3", null, t("Inputs, and the right answer")),
    ["x1", "x2", "y"].map((name) => numberSlider(name)),
    h("h3", null, t("Weights and bias")),
    PARAMETERS.map((name) => numberSlider(name)),
    h("h3", null, tContext("field", "Learning rate")),
    numberSlider("lr", { min: 0, max: 1 }),
    field(tContext("field", "Activation"), activation),
    mistake && h("p", { class: "bad" }, mistake),
  );
}

function stepCard(mistake) {
  const { answer, request } = stepQuery;
  const phases = [
    ["forward", t("1 Forward")],
    ["backward", t("2 Backward")],
    ["update", t("3 Update")],
  ];
  const isStale = Boolean(mistake) || !stepQuery.isFresh;
  return card(
    "",
    null,
    h(
      "div",
      { class: "bar" },
      switcher(phases, settingText("step"), (step) => setState({ step })),
      button(t("Take the step"), takeStep, { class: "primary" }),
    ),
    answer &&
      dimmedIf(
        isStale,
        neuronGraph(answer, request),
        h(Rendered, { className: "formulas", html: answer.html, onOpen: openCell }),
      ),
  );
}

// Plot the loss against one parameter, with the tangent and the secant through its present value. The
// server's `slope` has the curve, three points on it, and the secant's slope.
function lossPlot({ nodes, slope }, { along, step }) {
  const [here, further, afterUpdate] = slope.points;
  const [hereX, hereY] = here;
  function drawMarks(axes) {
    function lineWithSlope(steepness, className) {
      const ends = [axes.xLow, axes.xHigh].map((x) => [x, hereY + steepness * (x - hereX)]);
      return axes.line(ends, className);
    }
    function dot([x, y], className) {
      return h("circle", { cx: axes.x(x), cy: axes.y(y), r: 5, class: className });
    }
    return [
      lineWithSlope(nodes[along].gradient, "tangent"),
      lineWithSlope(slope.secant, "secant"),
      dot(further, "secant"),
      step === "update" && dot(afterUpdate, "stepped"),
      dot(here, "tangent"),
    ];
  }
  return plot({ points: slope.curve, xLabel: SYMBOLS[along], yLabel: "L", height: 220 }, drawMarks);
}

function lossCard() {
  const { answer, request } = stepQuery;
  const options = PARAMETERS.map((name) => [name, SYMBOLS[name]]);
  return card(
    "slope",
    t("The loss along one weight"),
    h(
      "div",
      { class: "bar" },
      switcher(options, settingText("along"), (along) => setState({ along })),
      h("span", { class: "key tangent" }, tContext("legend", "tangent")),
      h("span", { class: "key secant" }, tContext("legend", "secant")),
    ),
    answer && lossPlot(answer, request),
    numberSlider("h", { min: 0.001, max: 1.5, step: 0.001 }),
    answer && h(Rendered, { html: answer.slope.html, onOpen: openCell }),
  );
}

function workingCard() {
  const isOpen = state.cell && working.answer;
  const hint = aside(t("Click any number, in the diagram or in a formula."));
  return card("", t("Where a number comes from"), isOpen ? working.draw(scrollToWorking) : hint);
}

export function neuronView() {
  const mistake = findMistake();
  if (!mistake) {
    stepQuery.ask(readSettings());
    if (state.cell) working.ask(readSettings());
  }
  return [settingsCard(mistake), stepCard(mistake), h("div", { class: "stack" }, lossCard(), workingCard())];
}
