// What a learner tries on XOR, one thing after another.
import { t } from "../dom.js";

const BY_HAND = {
  hidden: "2,3,2", activation: "relu", output_activation: "relu", loss: "squared", init: "uniform:0.5",
  optimizer: "sgd", lr: "0.01", batch: "1", epochs: "30000", shuffle: "false",
};
const SIGMOID = { ...BY_HAND, output_activation: "sigmoid" };

export const STORY = [
  [t("One neuron", "单个神经元"), { ...BY_HAND, hidden: "none", init: "constant:0.5" }],
  [t("All weights 0.5", "权重全是 0.5"), { ...BY_HAND, init: "constant:0.5" }],
  [t("Dead ReLUs", "ReLU 死了"), { ...BY_HAND, seed: "0" }],
  [t("Rows merge", "几行被并成一行"), { ...BY_HAND, seed: "10" }],
  [t("Sigmoid output", "输出改用 sigmoid"), { ...SIGMOID, seed: "3" }],
  [t("Leaky ReLU", "改用 leaky ReLU"), { ...SIGMOID, activation: "leaky-relu", seed: "3" }],
  [t("Too narrow", "网络太窄"), { hidden: "2,3,2", seed: "5" }],
  [t("What works", "行得通的做法"), {}],
];
