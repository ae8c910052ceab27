// This module has the presets under "Why XOR fails" on the Playground page: what a learner tries on XOR, one
// thing after another. A preset's settings are flags of `whygrad fit`, and any that it leaves out get their
// defaults.
import { tContext } from "../i18n.js";

// These are the settings of a first network written by hand, with plain SGD on one row at a time.
const BY_HAND = {
  hidden: "2,3,2", // the widths of the hidden layers
  activation: "relu",
  output_activation: "relu",
  loss: "squared",
  init: "uniform:0.5",
  optimizer: "sgd",
  lr: "0.01",
  batch: "1",
  epochs: "30000",
  shuffle: "false",
};
const SIGMOID_OUTPUT = { ...BY_HAND, output_activation: "sigmoid" };

// Return each preset as [label, settings]. A seed is chosen so that the run goes as the label says.
export function xorPresets() {
  return [
    [tContext("preset", "One neuron"), { ...BY_HAND, hidden: "none", init: "constant:0.5" }],
    [tContext("preset", "All weights 0.5"), { ...BY_HAND, init: "constant:0.5" }],
    [tContext("preset", "Dead ReLUs"), { ...BY_HAND, seed: "0" }],
    // Here rows with different targets come to have nearly the same outputs in a hidden layer.
    [tContext("preset", "Rows merge"), { ...BY_HAND, seed: "10" }],
    [tContext("preset", "Sigmoid output"), { ...SIGMOID_OUTPUT, seed: "3" }],
    [tContext("preset", "Leaky ReLU"), { ...SIGMOID_OUTPUT, activation: "leaky-relu", seed: "3" }],
    [tContext("preset", "Too narrow"), { hidden: "2,3,2", seed: "5" }],
    [tContext("preset", "What works"), {}],
  ];
}
