// This module draws the *map* of a model. A translator's, for example, has two *lanes*, the encoder's and the
// decoder's. Along each stands a *block* for each *part*, such as "Encoder layer 1: self-attention", and a
// bracket joins the parts of one *group*, here "Encoder layer 1". A long lane wraps into *rows*. The map is
// either *whole*, or a small strip above the details of one part.
//
// map_layout.js places the blocks, in pixels. `pitch` is the distance from one block to the next, and
// `gutter` the room for the tokens' names at the left. A block's `left` is the edge of its share of the row,
// and its `x` is the edge of its picture.
//
// The `trace` is the server's description of one forward and backward pass, with its parts and lanes. A
// *flow* is the norm of the gradient that passes along a wire. When gradients are shown, it sets the wire's
// thickness. `h` makes a Preact element, and `t` translates a message.
import { aside, h } from "../dom.js";
import { t } from "../i18n.js";
import { formatNumber } from "../numbers.js";
import { openCell } from "../working.js";
import { TOKEN_COLUMN_WIDTH, TOKEN_LINE_HEIGHT, layOutMap } from "./map_layout.js";

const MAX_TOKEN_LINES = 32; // A longer text has a line for only some of its tokens.
const MAX_TOKEN_CHARACTERS = 9;
const PARENTHESIS_ONWARDS = /\s*[(（].*/; // such as " (encoder.0)" in "Encoder layer 1 (encoder.0)"

// Return the greatest of some flows. It is used as a divisor, so it is never quite 0.
function greatestFlow(flows) {
  return Math.max(1e-30, ...flows);
}

// Return the flows along a part's wires: its main input (`flows` has one for each token), its skip
// connection, and its side inputs.
function wireFlows({ flows, skip, sides }) {
  return [Math.hypot(...flows), skip?.flow ?? 0, ...sides.map((side) => side.flow)];
}

function shortenToken(text) {
  return text.length > MAX_TOKEN_CHARACTERS ? `${text.slice(0, MAX_TOKEN_CHARACTERS - 1)}…` : text;
}

// One drawing of the map holds what all its pieces need to know.
class MapDrawing {
  constructor(trace, { isWhole, isBackward, openPart, openToken }) {
    this.trace = trace;
    this.isWhole = isWhole;
    this.isBackward = isBackward;
    this.openPart = openPart;
    this.openToken = openToken;
    this.layout = layOutMap(trace, isWhole);
    this.maxWireFlow = greatestFlow(trace.parts.flatMap(wireFlows));
    this.maxTokenFlow = greatestFlow(trace.parts.flatMap((part) => part.flows));
    this.archHeight = isWhole ? 10 : 7; // of a skip connection, over its row
  }

  draw() {
    const { rows, blocks, width, height, tokenColumns } = this.layout;
    const wiring = rows.map((row) => [
      row.blocks.map((block, index) => this.#wiresOf(block, row.blocks[index - 1])),
      tokenColumns > 0 && this.#tokenNames(row),
      this.#groupBrackets(row),
    ]);
    const className = `model-map ${this.isWhole ? "whole" : ""} ${this.isBackward ? "backward" : ""}`;
    return h(
      "nav",
      { class: className, "aria-label": t("Map of the model") },
      h(
        "div",
        { style: { width: `${width}px`, height: `${height}px` } },
        h("svg", { width, height, "aria-hidden": true }, wiring),
        blocks.map((block) => this.#blockButton(block)),
      ),
    );
  }

  // Return a wire's stroke width. While values are shown it is null, and the style sheet decides.
  #thickness(flow, maxFlow = this.maxWireFlow, maxThickness = 5) {
    if (!this.isBackward) return null;
    return 0.3 + maxThickness * Math.sqrt((flow ?? 0) / maxFlow);
  }

  // Draw the wires that lead to a block, and those that leave the row if the lane goes on in the next. A part
  // that `follows` reads the output of the one before it.
  #wiresOf(block, previous) {
    const { part, row, x } = block;
    const { rows, gutter, blockWidth } = this.layout;
    // The first block of a row is joined to the tokens' names at its left.
    const followsTokenNames = !previous && this.isWhole && this.trace.lanes[row.lane].tokens.length > 0;
    const from = previous ? previous.x + blockWidth : gutter - 3;
    const wires = [
      (part.follows || followsTokenNames) && this.#tokenLines(row, from, x, part.flows),
      part.skip && this.#skipConnection(block),
      part.sides.map((side) => this.#sideWire(side, block)),
    ];
    if (row.wraps && block === row.blocks.at(-1)) {
      // Stubs of 22 pixels show that the lane goes on.
      const nextPart = rows[rows.indexOf(row) + 1].blocks[0].part;
      wires.push(this.#tokenLines(row, x + blockWidth, x + blockWidth + 22, nextPart.flows));
    }
    return wires;
  }

  // Draw a line for each token from one x to another, each as thick as the gradient that goes back along it.
  // The small strip has one line for all the tokens.
  #tokenLines(row, from, to, flows = []) {
    const { tokens, axis } = this.trace.lanes[row.lane];
    const count = this.isWhole ? Math.max(1, tokens.length) : 1;
    const stride = Math.ceil(count / MAX_TOKEN_LINES);
    // A line is at most 7 pixels thick, and takes at most 80% of the space between two lines.
    const maxThickness = Math.min(7, (0.8 * row.height * stride) / count);
    const [openAxis, openIndex] = this.openToken ?? [];
    const lines = [];
    for (let index = 0; index < count; index += stride) {
      const y = row.y + (row.height * (index + 0.5)) / count;
      const isOpen = count > 1 && openAxis === axis && openIndex === index;
      const thickness =
        count > 1
          ? this.#thickness(flows[index], this.maxTokenFlow, maxThickness)
          : this.#thickness(Math.hypot(...flows));
      const className = isOpen ? "token here" : "token";
      lines.push(h("path", { d: `M${from} ${y}H${to}`, class: className, "stroke-width": thickness }));
    }
    const hasRoomForArrow = to - from > 20;
    return [lines, hasRoomForArrow && this.#arrow((from + to) / 2, row.y + row.height / 2)];
  }

  #arrow(x, y) {
    const sign = this.isBackward ? -1 : 1;
    return h("path", { class: "arrow", d: `M${x - 2 * sign} ${y - 4}l${4 * sign} 4l${-4 * sign} 4` });
  }

  // Draw an arch over a block, which ends in a ⊕ if there is room.
  #skipConnection({ part, row, x }) {
    const { pitch, blockWidth } = this.layout;
    const overhang = Math.min(9, (pitch - blockWidth) / 2 - 2);
    const right = x + blockWidth + overhang;
    const arch = h("path", {
      class: "skip",
      d: `M${x - overhang} ${row.y + 4}V${row.y - this.archHeight}H${right}V${row.y - 1}`,
      "stroke-width": this.#thickness(part.skip.flow, this.maxWireFlow, 3.5),
    });
    const plus = h(
      "g",
      { class: "plus", transform: `translate(${right} ${row.y + 3})` },
      h("circle", { r: 4.5 }),
      h("path", { d: "M-3 0h6M0-3v6" }),
    );
    return [arch, pitch >= 60 && plus];
  }

  // Draw a wire into the top of a block from one further back, as from the encoder to cross-attention.
  #sideWire({ from, flow }, { row, x }) {
    const { rows, blocks, pitch, blockWidth, width } = this.layout;
    const source = blocks[from];
    let start = `M${source.x + blockWidth / 2} ${row.y}`;
    if (source.row !== row) {
      // From the row just above, the wire turns down beside its source. To pass other rows, it goes down the
      // right edge of the map.
      const isRowAbove = rows[rows.indexOf(source.row) + 1] === row;
      const turnX = isRowAbove ? source.left + pitch + 6 : width - 3;
      start = `M${source.x + blockWidth} ${source.row.y + source.row.height / 2}H${turnX}`;
    }
    const aboveArches = row.y - this.archHeight - (this.isWhole ? 9 : 6);
    const path = `${start}V${aboveArches}H${x + blockWidth / 2}V${row.y}`;
    return h("path", { class: "side", d: path, "stroke-width": this.#thickness(flow) });
  }

  // Write the tokens at the left of a row. If they are crowded, they take turns in the columns.
  #tokenNames(row) {
    const { gutter, tokenColumns } = this.layout;
    const { tokens } = this.trace.lanes[row.lane];
    const spacing = row.height / tokens.length;
    // Every `stride`-th token is named: with names 11 pixels high, tokens 3 pixels apart and two columns,
    // every second. The 0.01 keeps a ratio that is barely over a whole number from being rounded up.
    const stride = Math.ceil(TOKEN_LINE_HEIGHT / spacing / tokenColumns - 0.01);
    return tokens.map((piece, index) => {
      if (index % stride !== 0) return null;
      const column = (index / stride) % tokenColumns;
      // Column 0 is the leftmost. Names that have room all stand in the last column, beside the wires.
      const shift = spacing < TOKEN_LINE_HEIGHT ? TOKEN_COLUMN_WIDTH * (tokenColumns - 1 - column) : 0;
      const y = row.y + spacing * (index + 0.5) + 3.5;
      return h("text", { x: gutter - 6 - shift, y, class: "piece" }, shortenToken(piece));
    });
  }

  // Draw a line under each group of blocks, with the group's name.
  #groupBrackets(row) {
    const { pitch, labelHeight } = this.layout;
    const y = row.y + row.height + labelHeight + 2;
    return row.blocks.map(({ part: { group }, left }, index) => {
      // Only the first block of a group draws the bracket.
      if (!group || group === row.blocks[index - 1]?.part.group) return null;
      const span = pitch * row.blocks.filter(({ part }) => part.group === group).length;
      // A short bracket has no room for the part of the name in parentheses.
      const name = span < 165 ? group.replace(PARENTHESIS_ONWARDS, "") : group;
      return [
        h("path", { class: "bracket", d: `M${left + 4} ${y}H${left + span - 4}` }),
        h("text", { x: left + span / 2, y: y + 11, class: "group" }, name),
      ];
    });
  }

  // Draw a block as a button with a thumbnail of its values or gradients. A click opens the array that
  // `part.start` names.
  #blockButton({ part, row, left }) {
    const { pitch, blockWidth, labelHeight } = this.layout;
    const isOpen = part === this.openPart;
    const attributes = {
      key: part.title,
      title: part.title,
      "aria-label": part.title,
      "aria-current": isOpen,
      onClick: () => openCell(part.start),
      style: {
        left: `${left}px`,
        top: `${row.y}px`,
        width: `${pitch}px`,
        height: `${row.height + labelHeight}px`,
      },
      ref: (element) => {
        if (isOpen && element) centreBlock(element);
      },
    };
    const [valuePicture, gradientPicture] = part.pictures;
    const src = this.isBackward ? gradientPicture : valuePicture;
    return h(
      "button",
      attributes,
      h("img", { alt: "", src, width: blockWidth, height: row.height }),
      this.isWhole && h("small", null, this.#blockCaption(part)),
      labelHeight > 0 && h("span", null, part.label),
    );
  }

  // Return what stands under a block: its flow, or the shape of its output. The loss shows its value.
  #blockCaption(part) {
    if (this.isBackward) return formatNumber(part.flow, 2);
    if (part.shape.length === 0) return formatNumber(this.trace.loss);
    return part.shape.join("×");
  }
}

let centredBlock = null;

// On a phone the small strip is wider than the page, so scroll the open block to its middle. This is done
// only when another block is opened, so that it does not undo the user's own scrolling.
function centreBlock(block) {
  const frame = block.closest("nav");
  if (frame && block !== centredBlock) {
    frame.scrollLeft = block.offsetLeft - (frame.clientWidth - block.offsetWidth) / 2;
  }
  centredBlock = frame ? block : null; // A block that is not yet inside the map is tried again later.
}

function forwardLegend({ parts, lanes }) {
  const pieces = lanes.flatMap(({ tokens }) => tokens);
  return aside(
    lanes[0].tokens.length > 0 && t("Each line is a token on its way through the model. "),
    pieces.includes("<s>") && t("<s> starts a sentence and </s> ends it. "),
    pieces.some((piece) => piece.includes("▁")) && t("▁ is a space. "),
    parts.some((part) => part.skip) && t("An arch is a skip connection, added back at ⊕. "),
    lanes.length > 1 && t("The green line carries the source to the decoder. "),
    t("A block shows its own numbers, over the shape of what it hands on. Click one to look inside."),
  );
}

function backwardLegend() {
  return aside(
    t(
      "The gradient flows back from the loss. A line is thicker where more flows, " +
        "and the number is the length of the gradient that reaches a block. Click a block to look inside.",
    ),
  );
}

// Draw the map of a trace, and under the whole map its legend. The options are:
//
//   isWhole       the whole map, as opposed to the small strip
//   isBackward    gradients, as opposed to values
//   openPart      the part to mark, if any
//   openToken     the token to mark, if any, as [axis, index]
export function modelMap(trace, options) {
  const legend = options.isBackward ? backwardLegend : forwardLegend;
  return [new MapDrawing(trace, options).draw(), options.isWhole && legend(trace)];
}
