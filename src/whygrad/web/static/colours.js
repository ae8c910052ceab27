// This module turns numbers into colours, and paints them on canvases. A colour is [red, green, blue].
//
// The server sends a signed number as a *shade*: a byte from 1 (for −1) to 255 (for +1), or 0 for not a
// number.
import { h } from "./dom.js";
import { decodeBytes } from "./server.js";

// The diverging scale is blue below zero and orange above it, as in whygrad's HTML reports.
const DIVERGING_STOPS = [
  [8, 69, 148],
  [107, 174, 214],
  [250, 250, 250],
  [253, 174, 97],
  [166, 54, 3],
];
export const ZERO_COLOUR = DIVERGING_STOPS[2];

// These are Okabe and Ito's colours, which people with colour blindness can tell apart.
const CLASS_COLOURS = [
  [0, 114, 178],
  [230, 159, 0],
  [0, 158, 115],
  [204, 121, 167],
  [86, 180, 233],
  [213, 94, 0],
  [240, 228, 66],
  [70, 70, 70],
];

export function classColour(index) {
  return CLASS_COLOURS[index % CLASS_COLOURS.length];
}

// Return the colour that lies a share of the way from one colour to another.
export function mixColours(from, to, share) {
  return from.map((channel, index) => channel + (to[index] - channel) * share);
}

export function cssColour(colour) {
  return `rgb(${colour.map(Math.round)})`;
}

// Return the colour of a value from −1 to 1.
export function divergingColour(value) {
  const position = 2 * (value + 1); // from 0 to 4, among the five stops
  const below = Math.min(3, Math.floor(position));
  return mixColours(DIVERGING_STOPS[below], DIVERGING_STOPS[below + 1], position - below);
}

export function shadeToValue(shade) {
  return (shade - 128) / 127;
}

// Return each shade's colour. A `strength` below 1 makes the colours paler. Shade 0 has no colour.
export function makePalette(strength) {
  return Array.from({ length: 256 }, (_, shade) =>
    shade === 0 ? null : divergingColour(strength * shadeToValue(shade)),
  );
}

// Make a square canvas, with `colourAt(index)` for each pixel, row by row. A pixel with no colour is clear.
// `content` is any value that identifies the picture. The canvas is painted again only when it changes.
export function pixelCanvas(side, content, colourAt, attributes) {
  function paint(canvas) {
    if (!canvas || canvas.paintedContent === content) return;
    const image = new ImageData(side, side);
    for (let index = 0; index < side * side; index++) {
      const colour = colourAt(index);
      if (colour) image.data.set([colour[0], colour[1], colour[2], 255], 4 * index);
    }
    canvas.paintedContent = content;
    canvas.width = side;
    canvas.height = side;
    canvas.getContext("2d").putImageData(image, 0, 0);
  }
  return h("canvas", { ...attributes, ref: paint });
}

// Show a table's row whose values are the pixels of an image. Its bytes are amounts of ink, so 255 is black.
export function greyImage(side, base64) {
  const ink = decodeBytes(base64);
  return pixelCanvas(side, base64, (index) => Array(3).fill(255 - ink[index]), { class: "image" });
}
