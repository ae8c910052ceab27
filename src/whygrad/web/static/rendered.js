// This module shows HTML that the server has rendered, such as formulas and heat maps, and makes its numbers
// pressable. The HTML comes from Python's insight/render, which has escaped every word in it.
//
// A *cell* is the name of one number of a model's computation, such as "logits[0,5]".
import { isPressKey } from "./dom.js";
import { Component, h } from "./preact/preact.js";

// The component takes these properties, all optional but the first:
//
//   html                          what to show
//   className                     for the element that holds it
//   onOpen(cell, isGradient)      called when a number is pressed
//   onUnfold(line, terms)         called to unfold a long sum, with its symbol and how many terms to show
//   onShown(element, hadFocus)    called when new content is on the page
export class Rendered extends Component {
  componentDidMount() {
    this.#prepareContent(false);
  }

  // Tell whether the focus is inside the old content. Preact passes this to `componentDidUpdate`.
  getSnapshotBeforeUpdate() {
    return this.base.contains(document.activeElement);
  }

  componentDidUpdate(previousProps, _previousState, hadFocus) {
    if (previousProps.html !== this.props.html) this.#prepareContent(hadFocus);
  }

  // Make new HTML pressable, and keep the focus if the old had it. `this.base` is the component's element.
  #prepareContent(hadFocus) {
    if (this.props.onOpen) this.base.querySelectorAll(".equations tr").forEach(makeOperandsPressable);
    if (hadFocus) this.base.focus({ preventScroll: true });
    this.props.onShown?.(this.base, hadFocus);
  }

  render({ html, className, onOpen, onUnfold }) {
    function press(event) {
      const link = event.target.closest("[role=button]")?.dataset;
      if (!link) return;
      if (event.type === "keydown" && !isPressKey(event)) return;
      event.preventDefault();
      if (link.terms) {
        onUnfold?.(link.line, link.terms);
      } else {
        onOpen(link.cell, "gradient" in link);
      }
    }
    return h("div", {
      class: className,
      tabindex: -1,
      dangerouslySetInnerHTML: { __html: html },
      onClick: press,
      onKeyDown: press,
      // The heat maps' script, report.js, sends a "cell" event with [cell, isGradient] when one is chosen.
      oncell: ({ detail }) => onOpen?.(...detail),
    });
  }
}

// An operand stands twice in its row, as a symbol and as a number. Only the last is a stop for the Tab key.
function makeOperandsPressable(row) {
  const links = row.querySelectorAll("[data-cell], [data-terms]");
  const lastLinkTo = new Map();
  for (const link of links) {
    lastLinkTo.set(JSON.stringify({ ...link.dataset }), link);
  }
  const tabStops = new Set(lastLinkTo.values());
  for (const link of links) {
    link.setAttribute("role", "button");
    link.setAttribute("tabindex", tabStops.has(link) ? 0 : -1);
  }
}
