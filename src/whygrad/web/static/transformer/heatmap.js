// One array as a picture for each head. A cell is opened by a click, or by the arrow keys and Enter.
import { RAMP, paint, signed } from "../colours.js";
import { h, number, t } from "../dom.js";
import { bytes } from "../server.js";

const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const clamp = (n, count) => Math.max(0, Math.min(count - 1, Math.floor(n)));
const lines = (labels) => labels.map((label) => label.replace(/\s+/g, " ")).join("\n");

export function heatmap(figure, open) {
  const { name, backward, axes, rows, columns, rowLabels, columnLabels, cursor } = figure;
  const numbers = new Float32Array(bytes(figure.numbers).buffer), marks = figure.marks && bytes(figure.marks);
  const area = rows.length * columns.length, prefix = backward ? "∂L/∂" : "";
  const sizes = numbers.filter(Number.isFinite).map(Math.abs).sort();
  const darkest = sizes[Math.floor(0.995 * (sizes.length - 1))] || sizes.at(-1) || 1; // Outliers would bleach the rest.
  const isSquare = columnLabels.length > 0 || columns.length === 1;
  const side = cursor && rows.length <= 12 ? 20 : rows.length <= 24 ? 18 : 14;
  const readout = h("output"), box = h("div", { class: "cursor" });

  function picture(head) {
    const cellAt = (i, j) => `${name}[${axes.map((axis) => [head, rows[i], columns[j]][axis])}]`;
    const valueAt = (i, j) => numbers[head * area + i * columns.length + j];
    const read = (i, j) => (readout.textContent = `${prefix}${cellAt(i, j)} = ${number(valueAt(i, j), 4)}`);
    const under = ({ offsetX, offsetY }) =>
      [clamp(offsetY / side, rows.length), clamp((offsetX / canvas.clientWidth) * columns.length, columns.length)];
    let at = [0, 0];

    function point(i, j) {
      at = [i, j];
      const width = 100 / columns.length;
      Object.assign(box.style, { left: `${j * width}%`, width: `${width}%`, top: `${i * side}px`, height: `${side}px` });
      canvas.after(box);
      read(i, j);
    }

    function onkeydown(event) {
      if (event.key === "Enter") open(cellAt(...at), backward);
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      point(clamp(at[0] + ARROWS[event.key][0], rows.length), clamp(at[1] + ARROWS[event.key][1], columns.length));
    }

    const caption = axes.length === 3 ? t(`head ${head}`, `头 ${head}`) : "";
    const canvas = h("canvas", {
      tabindex: 0, "aria-label": `${prefix}${name} ${caption}`, onkeydown,
      style: { width: `${columns.length * (isSquare ? side : axes.length === 3 ? 5 : 12)}px`, height: `${side * rows.length}px` },
      onpointermove: (event) => read(...under(event)),
      onclick: (event) => open(cellAt(...under(event)), backward),
    });
    paint(canvas, columns.length, rows.length, (n) => {
      const colour = signed(numbers[head * area + n] / darkest);
      return colour && marks && !marks[head * area + n] ? colour.map((channel) => 0.22 * channel + 190) : colour;
    });
    const holder = h("div", { class: "picture" }, canvas);
    if (cursor?.[0] === head) point(rows.indexOf(cursor[1]), columns.indexOf(cursor[2]));
    return h("div", { class: "map", style: { lineHeight: `${side}px`, fontSize: `${Math.min(14, side - 4)}px` } },
      h("b", {}, caption), h("div", { class: "columns" }, lines(columnLabels)), h("div", { class: "rows" }, lines(rowLabels)), holder);
  }

  return h("figure", { "data-name": name },
    h("figcaption", {}, h("code", {}, `${prefix}${name} [${figure.shape.join(", ")}]`), h("span", {}, figure.note),
      h("span", { class: "ramp" }, `${number(-darkest, 2)} `, h("i", { style: { background: RAMP } }), ` ${number(darkest, 2)}`)),
    h("div", { class: isSquare ? "maps square" : "maps" }, Array.from({ length: numbers.length / area }, (_, head) => picture(head))),
    readout);
}
