// This module shows a *working*: the arithmetic behind one number of a model's forward pass, or behind its
// gradient. The server renders it as HTML.
//
// The number is a *cell*, such as "layer.0.z[0,1]", and its array is a *stage*. The page's `state`, which is
// the query of its address, names the cell. Each operand in a working leads on to its own working. The
// `trail` lists the cells that the user has come through in that way, which are shown as breadcrumbs.
import { button, h, switcher } from "./dom.js";
import { t, tContext } from "./i18n.js";
import { Rendered } from "./rendered.js";
import { Query, showError } from "./server.js";
import { revertState, setState, state, trail } from "./state.js";

const MAX_TRAIL_LENGTH = 100;
const MAX_BREADCRUMBS = 6;
// These fields of a request say what to show. All its other fields describe the *example*, which is the input
// that the model is run on.
const CELL_FIELDS = ["cell", "backward", "line", "terms"];

// Return the name of the array that a cell is in: "layer.0.z" for "layer.0.z[0,1]".
export function stageOf(cell) {
  return cell.split("[")[0];
}

// Return the changes to the state that open a cell. `line` and `terms` say which long sum is unfolded and
// how far, so they are cleared.
function cellState(cell, isGradient) {
  return { cell, backward: isGradient || null, line: null, terms: null };
}

export function openCell(cell, isGradient = state.backward === "true") {
  setState(cellState(cell, isGradient));
}

function isSameExample(request, other) {
  const exampleFields = Object.keys(request).filter((name) => !CELL_FIELDS.includes(name));
  return exampleFields.every((name) => JSON.stringify(request[name]) === JSON.stringify(other[name]));
}

// This query asks for the working of the cell that the state names, and draws it. A `Query` keeps the last
// `answer` with its `request`, and `isFresh` says whether that answers the latest request.
export class Working extends Query {
  #shownKey; // the cell and direction that were drawn last

  ask(example) {
    return super.ask({
      ...example,
      cell: state.cell ?? "",
      backward: state.backward === "true",
      line: state.line,
      terms: state.terms,
    });
  }

  // `Query` calls this when a request fails. If that was for another cell of the same example, put the
  // address back to the cell on screen.
  onError(error, failedRequest) {
    if (!this.request || !isSameExample(failedRequest, this.request)) return;
    const { cell, backward, line, terms } = this.request;
    revertState({ ...cellState(cell || null, backward), line, terms });
    showError(error);
  }

  // The cell that is open. The state may hold only a stage's name, for which the server has chosen a cell.
  get cell() {
    const isAnswered = this.answer && this.request.cell === (state.cell ?? "");
    return isAnswered ? this.answer.cell : state.cell;
  }

  // Open a cell that this working links to, and add this one to the trail.
  follow = (cell, isGradient) => {
    const newTrail = [...trail, [this.answer.cell, this.answer.backward]].slice(-MAX_TRAIL_LENGTH);
    setState(cellState(cell, isGradient), { newTrail });
  };

  // Draw the switch between values and gradients. It shows what is on screen, not what has been asked for.
  drawDirectionSwitch(onSwitch = (isGradient) => openCell(this.cell, isGradient)) {
    const options = [
      [false, tContext("button", "Values")],
      [true, tContext("button", "Gradients")],
    ];
    return switcher(options, Boolean(this.answer?.backward), onSwitch);
  }

  // Draw the working. `onShown(element, hadFocus)` is called for each new one, once it is on the page.
  draw(onShown) {
    const { cell, backward, value, where, html } = this.answer; // `where` is the cell's place, in words.
    const scrollToTop = (element, hadFocus) => {
      const key = `${cell} ${backward}`;
      if (key !== this.#shownKey) element.parentElement.scrollTop = 0;
      this.#shownKey = key;
      onShown?.(element, hadFocus);
    };
    const onUnfold = (line, terms) => setState({ line, terms }, { replace: true });
    const attributes = {
      class: "working",
      "data-cell": cell,
      "data-backward": String(backward),
      "data-value": value,
      "aria-busy": !this.isFresh,
    };
    return h(
      "div",
      attributes,
      breadcrumbs(),
      where && h("h3", null, where),
      this.#gradientLinks("from", t("Towards the loss:")),
      this.#gradientLinks("to", t("Towards the weights:")),
      h(Rendered, { html, onShown: scrollToTop, onOpen: this.follow, onUnfold }),
    );
  }

  // Draw a button for each stage that the gradient comes "from", or goes on "to". The answer's `ways` has one
  // cell of each.
  #gradientLinks(direction, label) {
    const cells = this.answer.ways[direction];
    if (cells.length === 0) return null;
    const buttons = cells.map((cell) =>
      button(stageOf(cell), () => this.follow(cell, true), { title: cell }),
    );
    return h("nav", { class: `way ${direction}` }, label, buttons);
  }
}

function breadcrumbs() {
  if (trail.length === 0) return null;
  const buttons = trail.map(([cell, isGradient], index) => {
    const goBack = () => setState(cellState(cell, isGradient), { newTrail: trail.slice(0, index) });
    return button(isGradient ? `∂L/∂${cell}` : cell, goBack);
  });
  return h("nav", { class: "trail", "aria-label": t("The way here") }, buttons.slice(-MAX_BREADCRUMBS));
}

let lastScrolledKey = null;

// Bring a working that stands low on the page into view, whenever the user has opened another cell.
export function scrollToWorking(element) {
  const key = `${state.cell} ${state.backward}`;
  if (key !== lastScrolledKey) element.closest(".card").scrollIntoView({ block: "nearest" });
  lastScrolledKey = key;
}
