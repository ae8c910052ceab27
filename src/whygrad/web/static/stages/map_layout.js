// This module works out where everything goes in the *map* of a model, which is the diagram of its parts. All
// lengths are in pixels.
//
// A *lane* is one stream of tokens, such as the encoder's. Along it stands a *block* for each *part* of the
// model, such as a layer's self-attention. A lane that is too long goes on in the next *row*, and the blocks
// of one *group*, which is a layer, stay together. The map is either *whole*, with a line for each token, or
// a small strip that leaves room for the details of one part.
import { clamp } from "../numbers.js";

export const TOKEN_LINE_HEIGHT = 11; // of a token's name, in small print
export const TOKEN_COLUMN_WIDTH = 58;

// These two are as in workbench.css.
const MAX_PAGE_WIDTH = 1680;
const MAX_PHONE_WIDTH = 760;

const RIGHT_MARGIN = 14;
// Blocks get smaller when the longest lane has more blocks than these numbers.
const LONG_LANE_BLOCKS = 14;
const VERY_LONG_LANE_BLOCKS = 30;

function tallestBlock(isWhole, longestLane) {
  if (!isWhole) return 30;
  if (longestLane > VERY_LONG_LANE_BLOCKS) return 64;
  if (longestLane > LONG_LANE_BLOCKS) return 112;
  return 132;
}

// Return how many columns the tokens' names take, at the left of the map.
function countTokenColumns(lanes, maxBlockHeight, isWhole, isPhone) {
  const mostTokens = Math.max(...lanes.map(({ tokens }) => tokens.length));
  if (!isWhole || mostTokens === 0) return 0;
  const isCrowded = mostTokens * TOKEN_LINE_HEIGHT > maxBlockHeight;
  return isCrowded && !isPhone ? 2 : 1;
}

// Return the least distance from one block to the next. A lane that would need less is wrapped.
function leastPitch(isWhole, isPhone, longestLane) {
  if (!isWhole) return isPhone ? 76 : 38;
  return isPhone || longestLane > VERY_LONG_LANE_BLOCKS ? 70 : 76;
}

// Return the room under a block for its label, which the small strip only shows where it fits.
function labelHeight(isWhole, pitch) {
  if (isWhole) return 52;
  return pitch >= 76 ? 14 : 0;
}

// Choose the sizes that hold throughout the map. The `pitch` is the distance from one block to the next, and
// the `gutter` is the room at the left for the tokens' names.
function chooseSizes({ parts, lanes }, isWhole) {
  const pageWidth = Math.min(document.documentElement.clientWidth, MAX_PAGE_WIDTH);
  const isPhone = pageWidth <= MAX_PHONE_WIDTH;
  const pagePadding = isPhone ? 46 : 74; // the page's width that is outside the map
  const laneLengths = lanes.map((_, index) => parts.filter((part) => part.lane === index).length);
  const longestLane = Math.max(...laneLengths);

  const maxBlockHeight = tallestBlock(isWhole, longestLane);
  const tokenColumns = countTokenColumns(lanes, maxBlockHeight, isWhole, isPhone);
  const gutter = 8 + TOKEN_COLUMN_WIDTH * tokenColumns;
  const room = pageWidth - pagePadding - gutter - RIGHT_MARGIN;
  // The longest lane fills the room, within the least and the greatest pitch.
  const pitch = Math.floor(
    clamp(room / longestLane, leastPitch(isWhole, isPhone, longestLane), isWhole ? 170 : 110),
  );
  // On a phone the small strip scrolls sideways, and does not wrap.
  const blocksPerRow = isPhone && !isWhole ? longestLane : Math.max(1, Math.floor(room / pitch));
  const leastGap = pitch < 60 ? 14 : 30; // between two blocks' pictures
  return {
    maxBlockHeight,
    tokenColumns,
    gutter,
    pitch,
    blocksPerRow,
    blockWidth: Math.min(100, pitch - leastGap),
    labelHeight: labelHeight(isWhole, pitch),
    width: gutter + pitch * Math.min(blocksPerRow, longestLane) + RIGHT_MARGIN,
  };
}

function rowHeight(tokens, sizes, isWhole) {
  if (!isWhole) return sizes.maxBlockHeight;
  if (tokens.length === 0) return sizes.blockWidth; // A table's model has no tokens, and square blocks.
  // A token gets 13 pixels, and a row at least 48.
  return clamp(13 * tokens.length, 48, sizes.maxBlockHeight);
}

// Return how many blocks must still fit in a row for a part to go there: its whole group, if it starts one.
function blocksNeeded(parts, index) {
  const { group } = parts[index];
  const startsGroup = group && group !== parts[index - 1]?.group;
  return startsGroup ? parts.filter((part) => part.group === group).length : 1;
}

// Lay out the `parts` and `lanes` that the server has described. Return the sizes, with the map's `height`,
// its `rows`, and its `blocks` in the order of the parts. A block's `left` is the edge of its share of the
// row, and its `x` is the edge of its picture.
export function layOutMap(trace, isWhole) {
  const { parts, lanes } = trace;
  const sizes = chooseSizes(trace, isWhole);
  const { gutter, pitch, blocksPerRow, blockWidth } = sizes;
  const spaceAbove = isWhole ? 26 : 17; // for skip connections and side wires
  const bracketHeight = parts.some((part) => part.group) ? 16 : 2; // for the groups' names
  const rows = [];
  const blocks = [];
  let bottom = 0;

  for (const [index, part] of parts.entries()) {
    let row = rows.at(-1);
    const isSameLane = row?.lane === part.lane;
    const needed = Math.min(blocksNeeded(parts, index), blocksPerRow);
    if (!isSameLane || row.blocks.length + needed > blocksPerRow) {
      if (isSameLane) row.wraps = true;
      const height = rowHeight(lanes[part.lane].tokens, sizes, isWhole);
      row = { lane: part.lane, y: bottom + spaceAbove, height, blocks: [], wraps: false };
      rows.push(row);
      bottom += spaceAbove + height + sizes.labelHeight + bracketHeight;
    }
    const left = gutter + pitch * row.blocks.length;
    const block = { part, row, left, x: left + (pitch - blockWidth) / 2 };
    row.blocks.push(block);
    blocks.push(block);
  }
  return { ...sizes, rows, blocks, height: bottom };
}
