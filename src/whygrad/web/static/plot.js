// This module draws a curve on a pair of axes, as SVG.
import { h } from "./dom.js";
import { clamp, formatNumber } from "./numbers.js";

// These are in the drawing's own units. LEFT, RIGHT and TOP are edges of the area between the axes.
const WIDTH = 420;
const LEFT = 52;
const RIGHT = 390;
const TOP = 12;
const BOTTOM_MARGIN = 38;

// A point that is far off the plot is drawn no further away than this.
const MAX_COORDINATE = 1e6;

// Return round values between two ends, with at most five steps across the range.
function chooseTicks(low, high) {
  // The step is the least of these multiples of a power of ten that crosses the range in five steps.
  const unit = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = unit * [1, 2, 5, 10, 20].find((multiple) => unit * multiple * 5 >= high - low);
  const first = Math.ceil(low / step);
  const last = Math.floor(high / step);
  return Array.from({ length: last - first + 1 }, (_, index) => (first + index) * step);
}

// A pair of axes turns values into places in the drawing. The x axis includes zero. The y axis starts at
// zero, so a negative value falls below it.
class Axes {
  constructor(points, height, xReach) {
    const xs = points.map(([x]) => x);
    const ys = points.map(([, y]) => y);
    this.xLow = Math.min(0, ...xs);
    this.xHigh = Math.max(xReach, ...xs);
    this.yHigh = 1.05 * (Math.max(0, ...ys) || 1) + 1e-9; // with 5% of room above the curve
    this.bottom = height - BOTTOM_MARGIN;
  }

  x(value) {
    return LEFT + ((RIGHT - LEFT) * (value - this.xLow)) / (this.xHigh - this.xLow);
  }

  y(value) {
    const y = this.bottom - ((this.bottom - TOP) * value) / this.yHigh;
    return clamp(y, -MAX_COORDINATE, MAX_COORDINATE);
  }

  line(points, className) {
    const places = points.map(([x, y]) => `${this.x(x)},${this.y(y)}`);
    return h("polyline", { class: className, points: places.join(" ") });
  }
}

function gridLine(axes, value) {
  return [
    h("path", { d: `M${LEFT} ${axes.y(value)}H${RIGHT}` }),
    h("text", { x: LEFT - 6, y: axes.y(value) + 4, "text-anchor": "end" }, formatNumber(value)),
  ];
}

function xTick(axes, value) {
  return h("text", { x: axes.x(value), y: axes.bottom + 18, "text-anchor": "middle" }, formatNumber(value));
}

// An inner <svg> clips whatever leaves the axes. It reaches 7 units below the x axis, as room for a dot.
function clipped(axes, ...marks) {
  const width = WIDTH - LEFT;
  const height = axes.bottom + 7;
  return h("svg", { x: LEFT, width, height, viewBox: `${LEFT} 0 ${width} ${height}` }, ...marks);
}

// Plot a list of [x, y]. The x axis goes at least as far as `xReach`.
// `drawMarks(axes)` returns whatever else is to be drawn over the curve.
export function plot({ points, xLabel, yLabel, height = 260, xReach = 1 }, drawMarks = () => []) {
  // The server sends a number that is not finite as null. A value near the largest float is left out too.
  const finitePoints = points.filter(([, y]) => y != null && y < 1e300);
  const axes = new Axes(finitePoints, height, xReach);
  return h(
    "svg",
    { class: "plot", viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": `${yLabel} / ${xLabel}` },
    chooseTicks(0, axes.yHigh).map((value) => gridLine(axes, value)),
    chooseTicks(axes.xLow, axes.xHigh).map((value) => xTick(axes, value)),
    h("text", { x: RIGHT, y: axes.bottom + 34, "text-anchor": "end" }, xLabel),
    clipped(axes, axes.line(finitePoints, "curve"), drawMarks(axes)),
  );
}
