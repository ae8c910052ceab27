// This module shows why a model chose one token: the report of `whygrad why`, with its evidence as bars. Most
// of the evidence is from ablation: the token's probability with one word or one attention head taken away.
//
// A *cell* is one number of the model's computation. A click on one that the page names opens its arithmetic.
import { aside, code, h, linkButton, probabilityBar, prose } from "../dom.js";
import { t } from "../i18n.js";
import { formatPercent } from "../numbers.js";

const MAX_BARS = 8; // in a chart of ablations
const CELL_NAME = /^[\w.]+\[[\d,]+\]$/; // such as decoder.0.attention.weights[1,2,3]

// Turn words or heads into bars. `without` is the token's probability with that one removed, or null if that
// was not tried.
function ablationBars(causes) {
  const ablated = causes.filter(({ without }) => without != null).slice(0, MAX_BARS);
  return ablated.map(({ name, without, cell }) => ({ name, probability: without, cell }));
}

// Draw a bar for each { name, probability, cell }, with an upright line at the baseline, which is the
// token's probability with nothing changed.
function barChart(title, bars, baseline, onOpen) {
  if (bars.length === 0) return null;
  const rows = bars.map(({ name, probability, cell }) => [
    h("span", { title: name }, name),
    probabilityBar(probability, baseline),
    linkButton(formatPercent(probability), () => onOpen(cell)),
  ]);
  return h("section", null, h("h3", null, title), h("div", { class: "bars" }, rows));
}

function legend({ name, probability }) {
  return aside(
    t(
      "Each bar is the probability of “{name}”, and the upright line is its {probability} with nothing " +
        "changed. This shows what the answer depends on, not that the model understands it.",
      { name, probability: formatPercent(probability) },
    ),
  );
}

// Draw the server's report. `choice` is the token, `inputs` are the words, `parts` are the heads, `layers`
// are the logit lens (the token's probability read off after each layer), and `examples` are the training
// examples with the most influence. `onOpen(cell, isGradient)` is called when a cell is pressed.
export function whyPage({ summary, choice, inputs, parts, layers, examples }, onOpen) {
  // An input word's cell opens at its gradient, and any other cell at its value.
  function open(cell) {
    const isInput = inputs.some((input) => input.cell === cell);
    onOpen(cell, isInput);
  }
  function drawName(name) {
    return CELL_NAME.test(name) ? linkButton(code(name), () => open(name)) : code(name);
  }
  const sentences = summary.map((sentence) => h("p", null, prose(sentence, drawName)));
  const evidence = h(
    "div",
    { class: "evidence" },
    barChart(t("With one word taken away"), ablationBars(inputs), choice.probability, open),
    barChart(t("With one head switched off"), ablationBars(parts), choice.probability, open),
    barChart(t("If the model stopped after"), layers, choice.probability, open),
  );
  const exampleItems = examples.map((example) => h("li", null, example));
  return h(
    "div",
    { class: "why" },
    sentences,
    evidence,
    legend(choice),
    examples.length > 0 && h("ul", null, exampleItems),
  );
}
