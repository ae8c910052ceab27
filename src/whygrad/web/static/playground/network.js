// This module draws the network on the Playground page. Each neuron is a small *map*, a heat map of its own
// output with a byte (a *shade*) for each pixel. Each wire is as thick as its weight.
//
// A *frame* is the server's snapshot of the network in training. A *cell* names one of its numbers, such as
// "layer.0.weight[1,2]", whose arithmetic a click opens. A frame's `layers[0]` is the inputs, so `layers[n]`
// is layer n − 1 in a cell's name. Of a wide layer only some neurons are `drawn`. A *slot* is a neuron's
// place among those.
import { makePalette, pixelCanvas } from "../colours.js";
import { aside, h, wirePath } from "../dom.js";
import { t, tContext } from "../i18n.js";
import { formatNumber } from "../numbers.js";
import { decodeBytes } from "../server.js";
import { state } from "../state.js";

const PALETTE = makePalette(0.85); // each shade's colour, at 85% of full strength
// A dead neuron is a ReLU that is 0 on every row, and a twin has the same weights as another in its layer.
const FAULT_BADGES = { dead: "✕", twin: "=" };

// Return a neuron's centre as [x, y], in percent of the diagram. The layers run from 8% to 92% across.
function centreOf(layers, depth, slot) {
  const x = 8 + (84 * depth) / (layers.length - 1);
  const y = (100 * (slot + 0.5)) / layers[depth].drawn.length;
  return [x, y];
}

// Draw the wires that lead into a layer. A click on one opens its weight's gradient.
function wiresInto(layers, depth, onOpen) {
  const { drawn, weights = [] } = layers[depth];
  function wire(weight, fromSlot, toSlot) {
    const cell = `layer.${depth - 1}.weight[${drawn[toSlot]},${layers[depth - 1].drawn[fromSlot]}]`;
    const attributes = {
      d: wirePath(centreOf(layers, depth - 1, fromSlot), centreOf(layers, depth, toSlot)),
      class: weight < 0 ? "negative" : "positive",
      // The tanh keeps a huge weight's wire from growing without limit.
      "stroke-width": 0.3 + 4 * Math.tanh(Math.abs(weight) / 2),
      onClick: () => onOpen(cell, true),
    };
    return h("path", attributes, h("title", null, formatNumber(weight)));
  }
  return weights.map((row, toSlot) => row.map((weight, fromSlot) => wire(weight, fromSlot, toSlot)));
}

// Return the names of a layer's neurons. Only inputs and outputs have any.
function neuronNames({ layout, layers }, depth) {
  if (depth === 0) return layout.inputs;
  if (depth === layers.length - 1) return layout.outputs;
  return [];
}

function faultOf({ dead = [], twins = [] }, neuron) {
  if (dead.includes(neuron)) return "dead";
  if (twins.includes(neuron)) return "twin";
  return "";
}

function neuronButtons(frame, depth, onOpen) {
  const layer = frame.layers[depth];
  const stage = depth === 0 ? "inputs" : `layer.${depth - 1}`;
  const names = neuronNames(frame, depth);
  const shades = decodeBytes(layer.maps); // one square map after another
  const mapArea = shades.length / layer.drawn.length;

  return layer.drawn.map((neuron, slot) => {
    const [left, top] = centreOf(frame.layers, depth, slot);
    const cell = `${stage}[0,${neuron}]`;
    const name = names[neuron];
    const fault = faultOf(layer, neuron);
    const colourAt = (pixel) => PALETTE[shades[slot * mapArea + pixel]];
    const attributes = {
      title: name || cell,
      class: fault,
      style: { left: `${left}%`, top: `${top}%` },
      "aria-current": state.cell === cell,
      onClick: () => onOpen(cell, false),
    };
    return h(
      "button",
      attributes,
      pixelCanvas(Math.sqrt(mapArea), `${slot} ${layer.maps}`, colourAt),
      name && h("small", null, name),
      fault && h("b", null, FAULT_BADGES[fault]),
    );
  });
}

function layerCaption(layers, depth) {
  const { width, drawn, dead = [], twins = [] } = layers[depth];
  const lines = [];
  if (width > drawn.length)
    lines.push(tContext("neurons", "{drawn} of {width}", { drawn: drawn.length, width }));
  if (dead.length > 0) lines.push(tContext("neurons", "{count} dead", { count: dead.length }));
  if (twins.length > 0) lines.push(tContext("neurons", "{count} alike", { count: twins.length }));
  const [left] = centreOf(layers, depth, 0);
  return h("div", { class: "caption", style: { left: `${left}%` } }, lines.join("\n"));
}

function legend(hasImages) {
  const colours = hasImages
    ? t("A neuron shows where the images that excite it have more ink (orange) or less (blue). ")
    : t("Orange is above zero, white is zero, and blue is below it. ");
  return aside(
    colours,
    h("b", null, FAULT_BADGES.dead),
    t(" is dead: off on every row. "),
    h("b", null, FAULT_BADGES.twin),
    t(" is a copy of another neuron."),
  );
}

// `onOpen(cell, isGradient)` is called when a neuron or a wire is clicked.
export function networkDiagram(frame, onOpen) {
  const { layout, layers } = frame;
  const wires = layers.map((_, depth) => wiresInto(layers, depth, onOpen));
  const neurons = layers.map((_, depth) => neuronButtons(frame, depth, onOpen));
  const captions = layers.map((_, depth) => layerCaption(layers, depth));

  const mostNeurons = Math.max(...layers.map(({ drawn }) => drawn.length));
  const pixelsPerNeuron = mostNeurons > 4 ? 56 : 72;
  const style = {
    height: `${Math.max(180, pixelsPerNeuron * mostNeurons)}px`,
    minWidth: `${64 * layers.length}px`,
  };
  const wiring = h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, wires);
  return h(
    "div",
    { class: "network" },
    h("div", { class: "layers", style }, wiring, neurons, captions),
    legend(Boolean(layout.side)), // An image's side is 0 if the rows are not images.
  );
}
