// This module draws a network's answers together with the table's rows that it learns from, on the Playground
// page.
//
// With two inputs or more, that is a decision plot: a plane coloured by the output, with a point for each
// row. With one input it is a curve, and for images it is a gallery. A *frame* is the server's snapshot of
// the network in training, and its `layout` holds what stays the same while the network learns. A *shade* is
// a value from −1 to 1 as a byte, with 0 for not a number. The server gives places from 0 to 1, and the
// drawing is 100 units square.
import {
  ZERO_COLOUR,
  classColour,
  cssColour,
  divergingColour,
  greyImage,
  makePalette,
  mixColours,
  pixelCanvas,
  shadeToValue,
} from "../colours.js";
import { aside, button, field, h, select } from "../dom.js";
import { t, tContext } from "../i18n.js";
import { formatNumber } from "../numbers.js";
import { decodeBytes } from "../server.js";
import { lang, setState } from "../state.js";

const GRID_SIDE = 64; // the points along each axis at which the server runs the network (decision_plot.py)
const BACKGROUND_STRENGTH = 0.5; // The plane is pale, so that the points stand out.
const PALETTE = makePalette(BACKGROUND_STRENGTH);
const MAX_LEGEND_CLASSES = 12;
const ARROW_KEY_MOVES = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

// Each class has a shape as well as a colour.
const CLASS_SHAPES = [
  "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0", // circle
  "M-.9-.9h1.8v1.8h-1.8z", // square
  "M0-1.2l1.2 2h-2.4z", // triangle
  "M0-1.3l1.2 1.3-1.2 1.3-1.2-1.3z", // diamond
  "M0 1.2l1.2-2h-2.4z", // triangle that points down
];

// The points stay the same from frame to frame, so their element is cached. Preact does not redraw an element
// when it is given the same object again.
let pointsCache = {};

function classShape(index) {
  return CLASS_SHAPES[index % CLASS_SHAPES.length];
}

// Turn a place into the drawing's units, in which y runs downwards.
function toDrawing([x, y]) {
  return [100 * x, 100 - 100 * y];
}

// A table with few rows, such as a logic gate, gets large points.
function pointRadius(layout) {
  return layout.points.length < 20 ? 3.4 : 1.2;
}

// Show rows that are images, each with the network's answer. A point's `wanted` is the right answer.
function gallery({ layout, guesses }, chosenRow, onPick) {
  const buttons = layout.points.map((point, index) =>
    button([greyImage(layout.side, point.shades), guesses[index]], () => onPick(point.row), {
      class: guesses[index] === point.wanted ? "" : "wrong",
      "aria-current": point.row === chosenRow,
    }),
  );
  const legend = t(
    "Some of the rows, held out if there are any, each with the network's answer. A wrong one is struck out.",
  );
  return [h("div", { class: "gallery" }, buttons), aside(legend)];
}

// Colour the plane by the output. Among several classes, the colour is the winner's, and deeper as its lead
// grows.
function background({ layout, plane }) {
  const shades = decodeBytes(plane.shades);
  const winners = decodeBytes(plane.classes);
  function colourAt(pixel) {
    const shade = shades[pixel];
    if (!layout.isOneHot) return PALETTE[shade]; // The network has no separate output for each class.
    if (shade === 0) return null; // The output is not a number.
    return mixColours(ZERO_COLOUR, classColour(winners[pixel]), BACKGROUND_STRENGTH * shadeToValue(shade));
  }
  return pixelCanvas(GRID_SIDE, plane, colourAt);
}

// Draw one row as a point. A held-out row is hollow.
function pointMark(point, layout, onPick) {
  const { row, isHeld } = point;
  const [x, y] = toDrawing(point.at);
  const hasClasses = layout.classes.length > 0;
  const colour = cssColour(
    hasClasses ? classColour(point.class) : divergingColour(shadeToValue(point.shade)),
  );
  const attributes = {
    d: classShape(point.class),
    fill: isHeld ? "#fff" : colour,
    stroke: isHeld ? colour : "#fff",
    class: isHeld ? "held" : "",
    transform: `translate(${x} ${y}) scale(${pointRadius(layout)})`,
    onClick: () => onPick(row),
  };
  return h("path", attributes, h("title", null, tContext("point", "row {row}", { row })));
}

function pointMarks(layout, onPick) {
  // The language counts too, because each point has a tooltip.
  if (pointsCache.layout !== layout || pointsCache.lang !== lang) {
    const marks = layout.points.map((point) => pointMark(point, layout, onPick));
    pointsCache = { layout, lang, group: h("g", null, marks) };
  }
  return pointsCache.group;
}

// Write the least and the greatest value of each axis where the data reaches them. `margins` is the share of
// the plane, along x and along y, that lies beyond the data at each end.
function axisEnds({ axes, margins }) {
  const [xAxis, yAxis] = axes;
  const format = (value) => (typeof value === "string" ? value : formatNumber(value));
  // With margins of 0.1, the least values stand at [0.1, 0.1] (end 0) and the greatest at [0.9, 0.9] (end 1).
  const endPlaces = [margins, margins.map((margin) => 1 - margin)];
  return endPlaces.map(([x, y], end) => [
    h("text", { x: 100 * x, y: 98.5, "text-anchor": "middle" }, format(xAxis.ends[end])),
    h("text", { x: 1.2, y: 101 - 100 * y }, format(yAxis.ends[end])),
  ]);
}

// Draw the output of a network that has one input. A height that is not a number is null.
function outputCurve(heights) {
  const places = heights.map((y, index) =>
    y == null ? "" : toDrawing([(index + 0.5) / GRID_SIDE, y]).join(","),
  );
  return h("polyline", { points: places.join(" ") });
}

function ringAround(point, layout) {
  const [cx, cy] = toDrawing(point.at);
  return h("circle", { class: "ring", r: pointRadius(layout) + 2, cx, cy });
}

// Draw the plot itself. `line` has the curve's heights, and is null unless there is just one input.
function drawPlane(frame, chosenRow, onPick) {
  const { layout, line } = frame;
  const { points } = layout;
  const chosenIndex = points.findIndex((point) => point.row === chosenRow);
  function onKeyDown(event) {
    const move = ARROW_KEY_MOVES[event.key];
    if (move == null) return;
    event.preventDefault();
    // The choice wraps round at both ends, since `at` counts a negative index from the end.
    onPick(points.at((chosenIndex + move) % points.length).row);
  }
  // A regression on one input is shown by its curve alone.
  const hasBackground = !line || layout.classes.length > 0;
  return h(
    "div",
    { class: "plane", tabindex: 0, onKeyDown, "aria-label": t("The rows. Arrow keys choose one.") },
    hasBackground && background(frame),
    h(
      "svg",
      { viewBox: "0 0 100 100" },
      pointMarks(layout, onPick),
      axisEnds(layout),
      line && outputCurve(line),
      chosenIndex >= 0 && ringAround(points[chosenIndex], layout),
    ),
  );
}

// Name the input along an axis. If there are more than two inputs, the user may choose another.
// `stateName` is the key, "across" or "up", under which the page's address keeps that choice.
function axisLabel({ inputs, axes }, axis, stateName, arrow) {
  if (inputs.length <= 2) return h("span", null, `${arrow} ${axis.name}`);
  const options = inputs.map((name, index) => [index, name]);
  const onChoose = (index) => setState({ across: axes[0].input, up: axes[1].input, [stateName]: index });
  return field(arrow, select(stateName, options, axis.input, onChoose));
}

function legendKey(classIndex, fill, name, stroke) {
  const shape = h("path", { d: classShape(classIndex), fill, stroke });
  return h("span", null, h("svg", { viewBox: "-1.4 -1.4 2.8 2.8" }, shape), name);
}

// Explain the points' colours: one for each class, or in a regression those of the least and the greatest
// target, which are its `amounts`.
function colourKeys({ classes, amounts }) {
  if (classes.length > 0) {
    const listed = classes.slice(0, MAX_LEGEND_CLASSES);
    return listed.map((name, index) => legendKey(index, cssColour(classColour(index)), name));
  }
  const [least, greatest] = amounts;
  return [
    legendKey(0, cssColour(divergingColour(-1)), formatNumber(least)),
    legendKey(0, cssColour(divergingColour(1)), formatNumber(greatest)),
  ];
}

function legend(layout) {
  const [xAxis, yAxis] = layout.axes;
  const hasHeldOut = layout.points.some((point) => point.isHeld);
  return h(
    "div",
    { class: "bar legend" },
    axisLabel(layout, xAxis, "across", "→"),
    axisLabel(layout, yAxis, "up", "↑"),
    colourKeys(layout),
    hasHeldOut && legendKey(0, "#fff", tContext("legend", "held out"), "#5b6472"),
  );
}

// `onPick(row)` is called when the user picks a row. Rows count from 1.
export function decisionPlot(frame, chosenRow, onPick) {
  // `side` is an image's width in pixels, or 0 if the rows are not images.
  if (frame.layout.side) return gallery(frame, chosenRow, onPick);
  return [drawPlane(frame, chosenRow, onPick), legend(frame.layout)];
}
