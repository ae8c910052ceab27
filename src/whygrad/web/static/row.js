// This module shows one row of a table as it was given, and what a model answers to it. The pages
// "Playground" and "Your model" both use it.
//
// A *cell* is the name of one number of the model's computation, such as "loss", whose arithmetic can be
// opened.
import { greyImage } from "./colours.js";
import { field, h, input, linkButton } from "./dom.js";
import { t, tContext } from "./i18n.js";
import { formatNumber } from "./numbers.js";
import { commitDrafts } from "./state.js";

export function rowField() {
  const box = input("row", { fallback: "1", inputmode: "numeric", class: "short", onChange: commitDrafts });
  return field(tContext("field", "Row of the table"), box);
}

// Format a prediction, which is a class's name or a number, or a list of them if there are several targets.
function formatPrediction(prediction) {
  function formatValue(value) {
    const isExact = typeof value === "string" || Number.isInteger(value);
    return isExact ? value : formatNumber(value, 6);
  }
  return [prediction].flat().map(formatValue).join(", ");
}

// Say what the right answer (`wanted`) is, what the loss is, and whether the model was trained on the row.
function comparison({ wanted, loss, wasLearned }, onOpen) {
  if (wanted == null) return t("the table gives no answer");
  return [
    t("the table says {wanted}", { wanted }),
    " · ",
    linkButton(tContext("of a row", "loss {loss}", { loss: formatNumber(loss) }), () => onOpen("loss")),
    " · ",
    wasLearned ? t("a training row") : t("a held-out row"),
  ];
}

function inputList(inputs) {
  const items = inputs.map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value)));
  return h("dl", null, items);
}

// Show the server's summary of a row: `target` names the predicted column, `answer` is the prediction, and
// `output` is the cell that it comes from. `onOpen(cell, isGradient)` is called when a number is pressed.
export function rowResult(row, onOpen) {
  const { image } = row;
  const prediction = h("b", null, `${row.target} = ${formatPrediction(row.answer)}`);
  return h(
    "div",
    { class: "result-line" },
    image && greyImage(image.side, image.shades),
    linkButton(prediction, () => onOpen(row.output, false)),
    h("span", { class: "aside" }, comparison(row, onOpen)),
    !image && inputList(row.inputs),
  );
}
