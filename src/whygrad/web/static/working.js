// The arithmetic behind one number. Each operand in it leads on to its own.
import { fill, h, makePressable, rendered, t } from "./dom.js";
import { lastOnly } from "./server.js";

export function withOperands(html, open) {
  const element = rendered(html);
  for (const operand of element.querySelectorAll("[data-cell]")) {
    makePressable(operand, (event) => {
      event.stopPropagation();
      open(operand.dataset.cell, "gradient" in operand.dataset);
    });
    // Each operand stands twice, as a symbol and as a number. One stop for the Tab key is enough.
    if (operand.closest("td").cellIndex !== 2) operand.setAttribute("tabindex", -1);
  }
  return element;
}

// `work(cell, backward)` asks the server. `shown(answer, backward)` hears of each answer.
export function working(work, hint, shown = () => {}) {
  const element = h("div", { class: "working", tabindex: -1 }, h("p", { class: "aside" }, hint));
  let trail = [];
  const walk = lastOnly(async (steps) => {
    const [cell, backward] = steps.at(-1), answer = await work(cell, backward);
    if (!answer) return;
    const hadFocus = element.contains(document.activeElement);
    trail = [...steps.slice(0, -1), [answer.cell, backward]];
    const crumbs = trail.map(([name, isGradient], n) =>
      h("button", { onclick: () => walk(trail.slice(0, n + 1)) }, isGradient ? `∂L/∂${name}` : name)).slice(-5);
    fill(element,
      trail.length > 1 && h("nav", { class: "trail", "aria-label": t("The way here", "来路") }, crumbs),
      withOperands(answer.html, follow));
    Object.assign(element.dataset, { cell: answer.cell, value: answer.value });
    shown(answer, backward);
    if (hadFocus) element.focus({ preventScroll: true });
  });
  const follow = (cell, backward) => walk([...trail, [cell, backward]]);
  return {
    element,
    follow,
    open: (cell, backward = false) => walk([[cell, backward]]),
    refresh: () => trail.length && walk(trail),
    clear() {
      trail = [];
      fill(element, h("p", { class: "aside" }, hint));
    },
  };
}
