// The network. Each neuron is a small map of its own output, and each wire is as thick as its weight.
import { paint, signed, unshaded } from "../colours.js";
import { fill, h, number, s, t } from "../dom.js";
import { bytes } from "../server.js";

const SIDE = 32, DRAWN = 8;

export function diagram(open) {
  const element = h("div", { class: "network" });
  let neurons, wires, captions;

  function build(layout, { layers }) {
    const counts = layers.map(({ width }) => Math.min(DRAWN, width)), last = layers.length - 1;
    const place = (n, i) => [8 + (84 * n) / last, (100 * (i + 0.5)) / counts[n]];
    const each = (n, make) => Array.from({ length: counts[n] }, (_, i) => make(i));
    wires = layers.map((_, n) => n && each(n, (j) => each(n - 1, (i) => {
      const [[x1, y1], [x2, y2]] = [place(n - 1, i), place(n, j)], middle = (x1 + x2) / 2;
      const d = `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`;
      return s("path", { d, onclick: () => open(`layer.${n - 1}.weight[${j},${i}]`, true) }, s("title"));
    })));
    neurons = layers.map((_, n) => each(n, (i) => {
      const [left, top] = place(n, i), cell = n ? `layer.${n - 1}.z[0,${i}]` : `inputs[0,${i}]`;
      const name = n === 0 ? layout.inputs[i] : n === last ? layout.outputs[i] : "";
      return h("button", { title: name || cell, style: { left: `${left}%`, top: `${top}%` }, onclick: () => open(cell, false) },
        h("canvas"), h("small", {}, name ?? ""), h("b"));
    }));
    captions = layers.map(() => h("span"));
    const height = `${Math.max(200, (Math.max(...counts) > 4 ? 56 : 72) * Math.max(...counts))}px`;
    fill(element,
      h("div", { class: "layers", style: { height, minWidth: `${64 * layers.length}px` } },
        s("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, wires.slice(1)), neurons,
        captions.map((caption, n) => h("div", { class: "caption", style: { left: `${place(n, 0)[0]}%` } }, caption))),
      h("p", { class: "aside" }, t("Orange is above zero, and blue below it. ", "橙色为正，蓝色为负。"),
        h("b", {}, "✕"), t(" is dead: off on every row. ", " 表示已死：对每一行都输出 0。"),
        h("b", {}, "="), t(" is a copy of another neuron.", " 表示与另一个神经元完全相同。")));
  }

  function draw(layers) {
    layers.forEach(({ width, maps, weights = [], dead = [], twins = [] }, n) => {
      const shades = bytes(maps);
      neurons[n].forEach((neuron, i) => {
        paint(neuron.firstChild, SIDE, SIDE, (at) => signed(0.85 * unshaded(shades[i * SIDE * SIDE + at])));
        neuron.className = dead.includes(i) ? "dead" : twins.includes(i) ? "twin" : "";
        neuron.lastChild.textContent = { dead: "✕", twin: "=" }[neuron.className] ?? "";
      });
      weights.forEach((row, j) => row.forEach((weight, i) => {
        const wire = wires[n][j][i];
        wire.setAttribute("class", weight < 0 ? "negative" : "positive");
        wire.setAttribute("stroke-width", 0.3 + 4 * Math.tanh(Math.abs(weight) / 2));
        wire.firstChild.textContent = number(weight);
      }));
      captions[n].textContent = [
        width > DRAWN && t(`${DRAWN} of ${width}`, `共 ${width} 个`),
        dead.length && t(`${dead.length} dead`, `${dead.length} 个已死`),
        twins.length && t(`${twins.length} alike`, `${twins.length} 个相同`)].filter(Boolean).join("\n");
    });
  }

  return { element, build, draw };
}
