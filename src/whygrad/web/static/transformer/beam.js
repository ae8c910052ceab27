// This module draws the page "The beam's choices": beam search as a tree, the finished candidates with their
// scores, and the likeliest tokens at each step of the translation that is followed.
//
// A hypothesis from the server has its token `ids`, its `total` log-probability, and whether it `wins`, which
// means that the final translation starts with it. Its `piece` is the text of its last token, and its `score`
// is the total divided by the length penalty.
import { button, h, linkButton, table, wirePath } from "../dom.js";
import { t, tContext } from "../i18n.js";
import { formatNumber, formatPercent } from "../numbers.js";
import { openCell } from "../working.js";

// These are in pixels. The tree has a column for each step, and a box for each hypothesis.
const COLUMN_PITCH = 118;
const ROW_PITCH = 54;
const BOX_WIDTH = 92;
const BOX_HEIGHT = 42;

// Draw the line to a hypothesis from the one that it extends. `rank` is its place in the beam at that step.
function branch(steps, step, rank) {
  if (step === 0) return null;
  const { ids, wins } = steps[step][rank];
  const prefix = String(ids.slice(0, -1));
  const parentRank = steps[step - 1].findIndex((other) => String(other.ids) === prefix);
  if (parentRank < 0) return null;
  const from = [(step - 1) * COLUMN_PITCH + BOX_WIDTH, parentRank * ROW_PITCH + BOX_HEIGHT / 2];
  const to = [step * COLUMN_PITCH, rank * ROW_PITCH + BOX_HEIGHT / 2];
  return h("path", { class: wins ? "wins" : "", d: wirePath(from, to) });
}

function hypothesisBox({ ids, piece, text, total, wins }, step, rank, onOpen) {
  const style = {
    left: `${step * COLUMN_PITCH}px`,
    top: `${rank * ROW_PITCH}px`,
    width: `${BOX_WIDTH}px`,
    height: `${BOX_HEIGHT}px`,
  };
  const label = [h("span", null, piece), h("small", null, formatNumber(total))];
  return button(label, () => onOpen(ids), { class: wins ? "wins" : "", title: text, style });
}

function searchTree(steps, onOpen) {
  const branches = steps.map((beam, step) => beam.map((_, rank) => branch(steps, step, rank)));
  const boxes = steps.map((beam, step) =>
    beam.map((hypothesis, rank) => hypothesisBox(hypothesis, step, rank, onOpen)),
  );
  const width = steps.length * COLUMN_PITCH;
  const height = Math.max(0, ...steps.map((beam) => beam.length)) * ROW_PITCH;
  return h("div", { class: "beam" }, h("svg", { width, height }, branches), boxes);
}

function candidatesTable(candidates, onOpen) {
  const header = [
    tContext("beam", "translation"),
    tContext("beam", "ln(probability)"),
    tContext("beam", "score, by length"),
  ];
  const rows = candidates.map(({ ids, text, total, score }) => [
    text,
    linkButton(formatNumber(total, 4), () => onOpen(ids)),
    linkButton(formatNumber(score, 4), () => onOpen(ids)),
  ]);
  return table(header, rows);
}

// Show a token with its probability at that position. A click opens the arithmetic behind the probability.
function tokenButton(row, [id, piece, probability]) {
  const open = () => openCell(`probabilities[${row},${id}]`, false);
  return linkButton(`${piece} ${formatPercent(probability)}`, open);
}

// For each position, list the token that the decoder reads (`after`), the one that follows it in the
// translation (`comes`), and the likeliest ones.
function nextTokensTable(positions) {
  const header = [tContext("beam", "after"), tContext("beam", "comes"), tContext("beam", "likeliest")];
  const rows = positions.map(({ after, comes, likeliest }, row) => [
    after,
    tokenButton(row, comes),
    likeliest.map((token) => tokenButton(row, token)),
  ]);
  return h("div", { class: "choices" }, table(header, rows));
}

// `steps` has the beam after each step, `ends` the finished hypotheses, and `rows` the decoder's positions.
// `onOpen(ids)` is called when a hypothesis is pressed.
export function beamPage({ steps, ends, rows }, onOpen) {
  const introduction = t(
    "At each step the beam keeps the likeliest beginnings, each with its ln(probability) so far. " +
      "The bold path wins. Click any of them for its arithmetic.",
  );
  return [
    h("p", null, introduction),
    searchTree(steps, onOpen),
    candidatesTable(ends, onOpen),
    h("p", null, t("Softmax turns each row of logits into probabilities for the next token:")),
    nextTokensTable(rows),
  ];
}
