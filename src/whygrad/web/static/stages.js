// This module draws the card in which a user follows one example through a model, forward and backward.
//
// A *trace* is the record of every value and gradient of that pass. A *stage* is one named array of it, a
// *cell* is one number of a stage, and a *working* is the arithmetic behind a cell. A *part* is a run of
// stages, such as one layer's self-attention, and the *map* is the diagram of all the parts. The server says
// what they are. For example, the cell "encoder.0.attention.scores[0,1,2]" is in the stage
// "encoder.0.attention.scores", which is in the part "Encoder layer 1: self-attention".
//
// `state` is the query of the page's address. Its `cell` says what is open: a cell, a stage's name, an extra
// page such as the learning curve (as "page.NAME"), or nothing, which shows the whole map.
import { aside, button, card, dimmedIf, h, prose } from "./dom.js";
import { t, tContext } from "./i18n.js";
import { clamp, formatCount } from "./numbers.js";
import { Rendered } from "./rendered.js";
import { placeCursor } from "./report.js";
import { Query } from "./server.js";
import { modelMap } from "./stages/map.js";
import { commitDrafts, redraw, state } from "./state.js";
import { Working, openCell, stageOf } from "./working.js";

// Return a part's stages and parameters, each as { name, label }.
function membersOf(part) {
  return [...part.stages, ...part.parameters];
}

// The explorer asks for a trace and for the open cell's working, and draws the card that shows them.
export class StageExplorer {
  #lastOpenPartTitle;
  #lastShownCell;
  #searchText = null; // what is being typed in "Go to a cell"
  #cameByLink = Boolean(state.cell); // whether the address named a cell when the page was loaded

  // `path` is the prefix of the routes, such as "transformer". Each query keeps its last `answer`, and
  // `isFresh` says whether that answers the latest request.
  constructor(path) {
    this.trace = new Query(`${path}/trace`);
    this.working = new Working(`${path}/cell`);
  }

  // Ask for the example's trace, and return it. Until it has come, return the previous example's trace.
  // `cellOptions` go only with the request for the working.
  ask(example, cellOptions) {
    this.trace.ask(example);
    const isPageOpen = state.cell?.startsWith("page.");
    if (this.trace.isFresh && !isPageOpen) this.working.ask({ ...example, ...cellOptions });
    return this.trace.answer;
  }

  // Draw the card, once `ask` has returned a trace. `description` is a line about the model. `pages` are the
  // view's extra pages by name, each with a `title` and a `draw`. A page that `isHidden` has no button.
  draw({ description, pages = {} }) {
    const trace = this.trace.answer;
    const allPages = { ...pages };
    if (trace.curves) {
      const draw = () => h(Rendered, { html: trace.curves });
      allPages.curve = { title: tContext("page", "Learning curve"), draw };
    }
    const pageName = Object.keys(allPages).find((name) => state.cell === `page.${name}`);
    const page = allPages[pageName];
    const working = page ? null : this.working.answer;
    const part = working ? this.#findPart(stageOf(working.cell)) : null;
    this.#lastOpenPartTitle = part?.title;

    return card(
      "stage-view",
      null,
      this.#toolbar(description, allPages, page),
      dimmedIf(!this.trace.isFresh, this.#map(part, working)),
      page ? this.#extraPage(page) : working && this.#stagePanel(part, working),
    );
  }

  // Return the part that has a stage or parameter. If several parts share a parameter, prefer the open one.
  #findPart(name) {
    const owners = this.trace.answer.parts.filter((part) =>
      membersOf(part).some((member) => member.name === name),
    );
    return owners.find((part) => part.title === this.#lastOpenPartTitle) ?? owners[0];
  }

  #toolbar(description, pages, openPage) {
    const trace = this.trace.answer;
    const isWholeMap = !state.cell;
    const pageButtons = Object.entries(pages).map(([name, page]) => {
      if (page.isHidden) return null;
      return button(page.title, () => openCell(`page.${name}`), { "aria-pressed": page === openPage });
    });
    const size = tContext("size of a model", "{count} parameters", { count: formatCount(trace.parameters) });
    // With no cell on screen, a switch between values and gradients leads to the whole map.
    const switchDirection = (isGradient) =>
      openCell(isWholeMap || openPage ? null : this.working.cell, isGradient);
    return h(
      "div",
      { class: "bar tools" },
      button(tContext("button", "Whole map"), () => openCell(null), { "aria-pressed": isWholeMap }),
      pageButtons,
      h("small", { class: "aside" }, `${size} · ${description}`),
      trace.hasGradients && this.working.drawDirectionSwitch(switchDirection),
    );
  }

  #map(part, working) {
    const isWhole = !state.cell;
    return modelMap(this.trace.answer, {
      isWhole,
      isBackward: Boolean(this.working.answer?.backward),
      openPart: isWhole ? null : part,
      openToken: isWhole ? null : working?.token,
    });
  }

  #extraPage(page) {
    const attributes = { class: "page", "aria-busy": !this.trace.isFresh };
    return h("div", attributes, h("h2", null, page.title), page.draw());
  }

  #stagePanel(part, working) {
    const stage = stageOf(working.cell);
    const moveBy = (offset) => () => this.#openNeighbour(offset, stage, part);
    return [
      h(
        "div",
        { class: "bar place" },
        button("←", moveBy(-1), { "aria-label": t("Previous stage") }),
        button("→", moveBy(1), { "aria-label": t("Next stage") }),
        h("h2", null, part?.title ?? stage),
        this.#searchBox(working.cell),
      ),
      h("div", { class: "switcher chips" }, part && memberChips(part, stage)),
      this.#cellView(working),
    ];
  }

  // Open the stage before or after the open one. If a parameter is open, count from `part.start`, the stage
  // that a click on its part opens.
  #openNeighbour(offset, shownStage, part) {
    const names = this.trace.answer.parts.flatMap(({ stages }) => stages.map((stage) => stage.name));
    // Count from the first of these names that is a stage. The state comes first, because after quick clicks
    // it is ahead of the stage on screen.
    const origins = [stageOf(state.cell ?? ""), shownStage, part?.start];
    const position = origins.map((name) => names.indexOf(name)).find((index) => index >= 0) ?? 0;
    openCell(names[clamp(position + offset, 0, names.length - 1)]);
  }

  #searchBox(cell) {
    const setSearchText = (text) => {
      this.#searchText = text;
      redraw();
    };
    function openOnEnter({ key, target }) {
      if (key !== "Enter") return;
      // A gradient's name, such as "∂L/∂logits[0,5]", is taken as its cell's: "logits[0,5]".
      const wanted = target.value.trim().replace(/^∂L\/∂/, "");
      openCell(wanted || null);
    }
    return h("input", {
      name: "cell",
      value: this.#searchText ?? cell,
      autocomplete: "off",
      spellcheck: false,
      "aria-label": t("Go to a cell"),
      onInput: ({ target }) => setSearchText(target.value),
      onBlur: () => setSearchText(null),
      onKeyDown: openOnEnter,
    });
  }

  // Draw the stage's heat map, the cell's working, and the heat maps of the cells that it is linked to.
  #cellView({ caption, remarks, own: stageHtml, operands: operandsHtml }) {
    const isStale = !(this.trace.isFresh && this.working.isFresh);
    const onShown = (element, hadFocus) => this.#revealCell(element, hadFocus);
    const stage = h(
      "div",
      { class: "own" },
      h("p", { class: "caption-of-stage" }, prose(caption)),
      remarks.map((remark) => h("p", { class: "good" }, prose(remark))),
      h(Rendered, { html: stageHtml, onOpen: openCell, onShown }),
    );
    const operands = operandsHtml && [
      h("h3", null, t("The cells that it is linked to")),
      h(Rendered, { html: operandsHtml, onOpen: this.working.follow }),
    ];
    return h(
      "div",
      { class: "cell-view", "aria-busy": isStale },
      stage,
      this.working.draw(),
      h("div", { class: "operands" }, operands),
    );
  }

  // Bring a newly opened cell into view. It takes the focus too, if the page was loaded with it in the
  // address or if the heat map had the focus before.
  #revealCell(element, hadFocus) {
    element.querySelectorAll("figure").forEach(placeCursor); // This marks the open cell in its heat map.
    const isFromLink = this.#cameByLink && state.cell;
    if (isFromLink) element.closest(".stage-view").scrollIntoView();
    if (state.cell && state.cell !== this.#lastShownCell) {
      const cursor = element.querySelector(".cursor") ?? element;
      cursor.scrollIntoView({ block: "nearest", inline: "nearest" });
    }
    if (hadFocus || isFromLink) {
      const image = element.querySelector('img[tabindex="0"]') ?? element;
      image.focus({ preventScroll: true });
    }
    this.#cameByLink = false;
    this.#lastShownCell = state.cell;
  }
}

// Draw a small button for each of a part's stages and parameters.
function memberChips(part, openName) {
  return membersOf(part).map((member) =>
    button(member.label, () => openCell(member.name), {
      key: member.name,
      class: part.parameters.includes(member) ? "parameter" : "",
      title: member.name,
      "aria-pressed": member.name === openName,
    }),
  );
}

// Draw an extra page from the answer to a query: what `drawAnswer` makes of it, and any HTML that it holds.
export function queriedPage(query, example, drawAnswer = () => null) {
  const answer = query.ask(example);
  if (answer) {
    return dimmedIf(!query.isFresh, drawAnswer(answer), answer.html && h(Rendered, { html: answer.html }));
  }
  // `commitDrafts` counts as an action of the user's, which makes a failed query ask again.
  if (query.error) return button(tContext("button", "Try again"), commitDrafts);
  return aside(t("Working it out…"));
}
