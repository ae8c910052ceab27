// This module adds the pointer and the keyboard to the heat maps that heatmaps.py draws, in a saved report and in the
// *workbench* (the browser interface of `whygrad serve`) alike. It computes nothing of the model's: it only looks up
// numbers that were stored in the page.
//
// A heat map is a <figure> with a stack of pictures. Its `data-window` lists, for each axis of the array, the indices
// that are drawn. A *position* is [picture, row, column], counted among those that are drawn.

const STEP_BY_KEY = {
  ArrowUp: [0, -1, 0],
  ArrowDown: [0, 1, 0],
  ArrowLeft: [0, 0, -1],
  ArrowRight: [0, 0, 1],
  PageUp: [-1, 0, 0],
  PageDown: [1, 0, 0],
};
const PADDING = "—"; // what is shown for a cell that has no number
const MASKED = "−∞";
// It matches the arrays of attention whose arithmetic `workOutAttention` can show, such as
// "encoder.0.attention.weights".
const ATTENTION_STAGE = /^(?<attention>.*)\.(?:scores|masked|weights)$/;

const heatMapByFigure = new WeakMap();

function heatMapOf(figure) {
  if (!heatMapByFigure.has(figure)) heatMapByFigure.set(figure, new HeatMap(figure));
  return heatMapByFigure.get(figure);
}

// Round down to an index from 0 to count − 1.
function clampIndex(index, count) {
  return Math.max(0, Math.min(count - 1, Math.floor(index)));
}

// Decode a float16 from its sign bit, five bits of exponent and ten of fraction.
function decodeFloat16(bits) {
  const sign = bits >> 15 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  if (exponent === 0) return sign * fraction * 2 ** -14;
  return sign * (1 + fraction) * 2 ** (exponent - 15);
}

function decodeBase64(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new DataView(bytes.buffer);
}

// One figure, with its numbers and its cursor.
class HeatMap {
  constructor(figure) {
    this.figure = figure;
    this.name = figure.dataset.name;
    this.isGradient = figure.dataset.gradient === "true";
    this.window = JSON.parse(figure.dataset.window);
    this.numbers = decodeBase64(figure.dataset.numbers); // each as a fraction of `data-scale`
    this.images = [...figure.querySelectorAll(".picture img")];
    this.rowCount = this.window.at(-2)?.length ?? 1; // A vector is drawn as one row.
    this.columnCount = this.window.at(-1).length;
    this.cursor = document.createElement("div");
    this.cursor.className = "cursor";
    this.position = [0, 0, 0]; // of the cursor
    this.showsArithmetic = false; // whether the text under the figure includes the lines of `workOutAttention`
  }

  // Return the name of the cell at a position, such as "logits[0,5]".
  cellName([picture, row, column]) {
    const drawnIndices = this.window.length === 1 ? [column] : [row, column];
    let remaining = picture;
    for (const stackAxis of this.window.slice(0, -2).reverse()) {
      drawnIndices.unshift(remaining % stackAxis.length);
      remaining = Math.floor(remaining / stackAxis.length);
    }
    const indices = drawnIndices.map((drawn, axis) => this.window[axis][drawn]);
    return `${this.name}[${indices.join(",")}]`;
  }

  // Return the number at a position as text, with as many digits as it was stored with.
  formatValue([picture, row, column]) {
    const index = (picture * this.rowCount + row) * this.columnCount + column;
    const cellCount = this.images.length * this.rowCount * this.columnCount;
    const isFloat16 = this.numbers.byteLength === 2 * cellCount;
    const littleEndian = true;
    const share = isFloat16
      ? decodeFloat16(this.numbers.getUint16(2 * index, littleEndian))
      : this.numbers.getFloat32(4 * index, littleEndian);
    const digits = isFloat16 ? 3 : 4;
    const value = Number((share * Number(this.figure.dataset.scale)).toPrecision(digits));
    if (Number.isNaN(value)) return PADDING;
    return String(value).replace("Infinity", "∞").replaceAll("-", "−");
  }

  formatRow(picture, row) {
    return Array.from({ length: this.columnCount }, (_, column) => this.formatValue([picture, row, column]));
  }

  // Return the position that a pointer event on one of the images is over.
  positionOf(event) {
    const image = event.target;
    const row = clampIndex((this.rowCount * event.offsetY) / image.height, this.rowCount);
    const column = clampIndex((this.columnCount * event.offsetX) / image.width, this.columnCount);
    return [this.images.indexOf(image), row, column];
  }

  // Write a cell's name and value under the figure, with any arithmetic after them.
  showValue(position, arithmetic = "") {
    this.showsArithmetic = Boolean(arithmetic);
    const prefix = this.isGradient ? "∂L/∂" : "";
    const text = `${prefix}${this.cellName(position)} = ${this.formatValue(position)}${arithmetic}`;
    this.figure.querySelector("output").textContent = text;
  }

  moveCursorTo(position) {
    this.position = position;
    const [picture, row, column] = position;
    const widthPercent = 100 / this.columnCount;
    const heightPercent = 100 / this.rowCount;
    this.cursor.style.left = `${column * widthPercent}%`;
    this.cursor.style.top = `${row * heightPercent}%`;
    this.cursor.style.width = `${widthPercent}%`;
    this.cursor.style.height = `${heightPercent}%`;
    // The whole stack is one stop for the Tab key, which goes to the picture that has the cursor.
    for (const [index, image] of this.images.entries()) {
      image.tabIndex = index === picture ? 0 : -1;
    }
    this.images[picture].after(this.cursor);
    this.showValue(position, workOutAttention(this, position));
  }

  // Move the cursor by one of the steps in STEP_BY_KEY. Left and right lead on into the next picture.
  moveCursorBy(step) {
    let [picture, row, column] = this.position.map((index, axis) => index + step[axis]);
    const picturesCrossed = Math.floor(column / this.columnCount);
    if (this.images[picture + picturesCrossed]) {
      picture += picturesCrossed;
      column -= picturesCrossed * this.columnCount;
    }
    picture = clampIndex(picture, this.images.length);
    this.moveCursorTo([picture, clampIndex(row, this.rowCount), clampIndex(column, this.columnCount)]);
    this.images[picture].focus();
  }

  // Put the cursor on a cell, and announce it with a "cell" event, which the workbench answers with its arithmetic.
  select(position) {
    this.moveCursorTo(position);
    const detail = [this.cellName(position), this.isGradient];
    this.figure.dispatchEvent(new CustomEvent("cell", { bubbles: true, detail }));
  }
}

// Put a figure's cursor where the server has asked for it. `data-cursor` counts the drawn cells in reading order.
export function placeCursor(figure) {
  const map = heatMapOf(figure);
  const index = Number(figure.dataset.cursor);
  const rowsBefore = Math.floor(index / map.columnCount);
  const picture = Math.floor(rowsBefore / map.rowCount);
  map.moveCursorTo([picture, rowsBefore % map.rowCount, index % map.columnCount]);
}

// Return two lines with the arithmetic behind a cell of attention: its score, and its softmax. For any other cell,
// return "". A saved report has no server to ask, but its other figures hold all the numbers that these need.
function workOutAttention(map, position) {
  const attention = map.name.match(ATTENTION_STAGE)?.groups.attention;
  if (!attention || map.isGradient || map.formatValue(position) === PADDING) return "";
  const article = map.figure.closest("article");
  // These are the arrays of one attention layer, in the order in which the forward pass makes them.
  const figures = ["query_heads", "key_heads", "scores", "masked", "weights"].map((stage) =>
    article?.querySelector(`figure[data-name="${CSS.escape(attention)}.${stage}"]`),
  );
  if (!figures.every(Boolean)) return "";

  const [queries, keys, scores, masked, weights] = figures.map(heatMapOf);
  const [head, row, column] = position;
  const query = queries.formatRow(head, row);
  const key = keys.formatRow(head, column);
  const products = query.map((factor, index) => `${bracket(factor)}×${bracket(key[index])}`).join(" + ");
  const scoreLine = `q·k / √d = (${products}) / √${query.length} = ${scores.formatValue(position)}`;

  const power = (score) => `e^${bracket(score)}`;
  const visibleScores = masked.formatRow(head, row).filter((score) => score !== MASKED);
  const denominator = visibleScores.map(power).join(" + ");
  const weightLine = `${power(masked.formatValue(position))} / (${denominator}) = ${weights.formatValue(position)}`;

  const indices = position.join(",");
  return `\nscores[${indices}] = ${scoreLine}\nweights[${indices}] = ${weightLine}`;
}

// Put a negative number in brackets.
function bracket(number) {
  return number.startsWith("−") ? `(${number})` : number;
}

// Listen on the document, so that figures which the workbench adds later are served too.
function listenToHeatMaps(eventType, handle) {
  document.addEventListener(eventType, (event) => {
    if (event.target.matches?.("figure[data-numbers] .picture img")) {
      handle(heatMapOf(event.target.closest("figure")), event);
    }
  });
}

listenToHeatMaps("pointermove", (map, event) => {
  // Arithmetic stays under the figure until the cursor is moved, by a click or a key.
  if (!map.showsArithmetic) map.showValue(map.positionOf(event));
});

listenToHeatMaps("click", (map, event) => map.select(map.positionOf(event)));

listenToHeatMaps("keydown", (map, event) => {
  if (event.key === "Enter") {
    map.select(map.position);
  } else if (event.key in STEP_BY_KEY) {
    event.preventDefault();
    map.moveCursorBy(STEP_BY_KEY[event.key]);
  }
});
