// The beam search as a tree: a column for each step, and a line from each hypothesis to the one that it extends.
import { h, number, s, t } from "../dom.js";

const ACROSS = 118, DOWN = 54, WIDTH = 92, HEIGHT = 42;

export function beam(steps) {
  const marks = steps.map((held, step) => held.map(({ ids, piece, text, total, wins }, place) => {
    const [x, y] = [step * ACROSS + 2, place * DOWN + 2];
    const parent = steps[step - 1]?.findIndex((other) => String(other.ids) === String(ids.slice(0, -1))) ?? -1;
    const [fromX, fromY] = [x - ACROSS + WIDTH, parent * DOWN + 2 + HEIGHT / 2], middle = (fromX + x) / 2;
    return s("g", { class: wins ? "wins" : "" }, s("title", {}, text),
      parent >= 0 && s("path", { d: `M${fromX} ${fromY}C${middle} ${fromY} ${middle} ${y + HEIGHT / 2} ${x} ${y + HEIGHT / 2}` }),
      s("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 8 }),
      s("text", { x: x + WIDTH / 2, y: y + 18 }, piece.length > 11 ? `${piece.slice(0, 10)}…` : piece),
      s("text", { x: x + WIDTH / 2, y: y + 35, class: "total" }, number(total)));
  }));
  const [width, height] = [steps.length * ACROSS, Math.max(0, ...steps.map((held) => held.length)) * DOWN];
  return [
    h("p", {}, t(
      "At each step the beam keeps the likeliest beginnings, each with its ln(probability) so far. The bold path wins.",
      "束搜索每一步保留最可能的几个开头，数字是到这一步为止的 ln(概率)。加粗的路径最终胜出。")),
    h("div", { class: "beam", tabindex: 0 }, s("svg", { width, height }, marks))];
}
