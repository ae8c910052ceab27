// This module draws one neuron's computational graph: ŷ = f(w₁x₁ + w₂x₂ + b), and its loss against y.
//
// Each node has a `value`, a `gradient` and a `cell`, the name by which a click opens the arithmetic behind
// it. A parameter's `update` is the cell of its value after the update.
import { h, pressable } from "../dom.js";
import { formatNumber } from "../numbers.js";
import { openCell } from "../working.js";

// What each node and each slider is called on the page.
export const SYMBOLS = {
  x1: "x₁",
  x2: "x₂",
  w1: "w₁",
  w2: "w₂",
  b: "b",
  z: "z",
  output: "ŷ",
  y: "y",
  loss: "L",
  lr: "η",
  h: "h",
};

// These are [x, y], in the units of the SVG's viewBox.
const NODE_CENTRES = {
  x1: [50, 40],
  x2: [50, 205],
  w1: [185, 40],
  w2: [185, 205],
  b: [320, 205],
  z: [320, 100],
  output: [465, 100],
  y: [610, 205],
  loss: [610, 100],
};
const EDGES = [
  ["x1", "w1"],
  ["x2", "w2"],
  ["w1", "z"],
  ["w2", "z"],
  ["b", "z"],
  ["z", "output"],
  ["output", "loss"],
  ["y", "loss"],
];
// These nodes have their annotation above them, and the others have it below.
const ANNOTATED_ABOVE = ["z", "output", "loss"];

// Return the annotation of a node. `step` is the phase that is shown: "backward" gives the node's gradient,
// "update" its value after the update, and "forward" no annotation.
function annotationOf(name, node, step, updated) {
  if (step === "backward") {
    return { label: `∂L/∂${SYMBOLS[name]}`, value: node.gradient, open: () => openCell(node.cell, true) };
  }
  if (step === "update") {
    return { label: `${SYMBOLS[name]}′`, value: updated[name], open: () => openCell(node.update, false) };
  }
  return null;
}

function annotationText(name, { label, value, open }) {
  const y = ANNOTATED_ABOVE.includes(name) ? -58 : 48;
  return h(
    "text",
    { y, class: "under", ...pressable(open) },
    h("tspan", { x: 0 }, label),
    h("tspan", { x: 0, dy: 19 }, ` = ${formatNumber(value)}`),
  );
}

function nodeBox(name, { cell, value }) {
  return h(
    "g",
    { class: "node", "data-node": name, ...pressable(() => openCell(cell, false)) },
    h("rect", { x: -50, y: -28, width: 100, height: 56, rx: 14 }),
    h("text", { y: -7, class: "symbol" }, SYMBOLS[name]),
    h("text", { y: 17 }, formatNumber(value)),
  );
}

// Write the operations beside the edges: the two products, their sum, and the activation.
function operationLabels(activation) {
  const label = (x, y, text) => h("text", { x, y, class: "operation" }, text);
  return [
    label(117, 32, "×"),
    label(117, 197, "×"),
    label(248, 112, "Σ"),
    label(392, 146, activation === "sigmoid" ? "σ" : activation),
  ];
}

// Draw the server's answer to a request. `updated` has the new value of each parameter.
export function neuronGraph({ nodes, updated }, { step, activation }) {
  const edges = EDGES.map(([from, to]) => h("path", { d: `M${NODE_CENTRES[from]}L${NODE_CENTRES[to]}` }));
  const boxes = Object.entries(nodes).map(([name, node]) => {
    const annotation = annotationOf(name, node, step, updated);
    return h(
      "g",
      { transform: `translate(${NODE_CENTRES[name]})`, class: name in updated ? "learned" : name },
      nodeBox(name, node),
      annotation?.value != null && annotationText(name, annotation),
    );
  });
  const attributes = { class: `graph ${step}`, viewBox: "-20 0 700 282", role: "group" };
  return h("svg", attributes, edges, operationLabels(activation), boxes);
}
