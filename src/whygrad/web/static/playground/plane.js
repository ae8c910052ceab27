// The network's answer across two of its inputs, under the rows that it learns from.
import { CLASSES, css, mixed, paint, signed, unshaded } from "../colours.js";
import { field, fill, h, number, s, select, t } from "../dom.js";
import { bytes } from "../server.js";

const SIDE = 64, WHITE = [250, 250, 250];
const SHAPES = ["M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0", "M-.9-.9h1.8v1.8h-1.8z", "M0-1.2l1.2 2h-2.4z", "M0-1.3l1.2 1.3-1.2 1.3-1.2-1.3z", "M0 1.2l1.2-2h-2.4z"];

export function plane(pickRow, moveAxes) {
  const element = h("div"), canvas = h("canvas");
  const ring = s("circle", { class: "ring" });
  let layout, marked;

  function build(given) {
    layout = given;
    const { points, axes, classes, inputs, margins } = layout, size = points.length < 20 ? 3.4 : 1.2;
    const colour = (kind, shade) => css(classes.length ? CLASSES[kind % CLASSES.length] : signed(unshaded(shade)));
    const marks = points.map(({ row, line, at: [x, y], class: kind, shade }) => s("path", {
      d: SHAPES[kind % SHAPES.length], fill: colour(kind, shade), onclick: () => pickRow(row),
      transform: `translate(${100 * x} ${100 - 100 * y}) scale(${size})`,
    }, s("title", {}, t(`line ${line}`, `第 ${line} 行`))));
    const ends = [0, 1].map((end) => {
      const [x, y] = margins.map((margin) => 100 * (end ? 1 - margin : margin));
      return [s("text", { x, y: 98.5, "text-anchor": "middle" }, number(axes[0].ends[end])),
        s("text", { x: 1.2, y: 101 - y }, number(axes[1].ends[end]))];
    });
    ring.setAttribute("r", size + 2);
    const axis = (n, key, arrow) => (inputs.length > 2
      ? field(arrow, select(key, inputs.map((name, i) => [i, name]), axes[n].input, (i) => moveAxes({ [key]: +i })))
      : h("span", {}, `${arrow} ${axes[n].name}`));
    fill(element,
      h("div", { class: "plane", tabindex: 0, onkeydown, "aria-label": t("The rows. Arrow keys choose one.", "各行数据，用方向键选择。") },
        canvas, s("svg", { viewBox: "0 0 100 100" }, ends, marks, ring)),
      h("div", { class: "bar legend" }, axis(0, "across", "→"), axis(1, "up", "↑"), classes.slice(0, 12).map((name, n) =>
        h("span", {}, s("svg", { viewBox: "-1.4 -1.4 2.8 2.8" }, s("path", { d: SHAPES[n % SHAPES.length], fill: colour(n) })), name))));
  }

  function onkeydown(event) {
    const move = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Enter: 0 }[event.key];
    if (move == null) return;
    event.preventDefault();
    pickRow(layout.points.at((marked + move) % layout.points.length).row);
  }

  function mark(row) {
    marked = Math.max(0, layout.points.findIndex((point) => point.row === row));
    const [x, y] = layout.points[marked].at;
    ring.setAttribute("transform", `translate(${100 * x} ${100 - 100 * y})`);
  }

  function draw(packed) {
    const [shades, kinds] = [packed.shades, packed.classes].map(bytes);
    paint(canvas, SIDE, SIDE, (n) => (layout.isOneHot
      ? shades[n] && mixed(WHITE, CLASSES[kinds[n] % CLASSES.length], 0.5 * unshaded(shades[n]))
      : signed(0.5 * unshaded(shades[n]))));
  }

  return { element, build, mark, draw };
}
