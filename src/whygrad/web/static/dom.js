// This module has the small elements that the pages of `whygrad serve` are made of.
//
// Each function returns Preact's description of an element, made by h(tag, attributes, ...children). A child
// that is a string always becomes a text node, so users' text stays text. A child that is false or null is
// left out, so `condition && element` is an element that is only there sometimes.
import { tContext } from "./i18n.js";
import { parseNumber } from "./numbers.js";
import { h } from "./preact/preact.js";
import { fieldText, setDraft, setState } from "./state.js";

export { h };

export function card(className, title, ...children) {
  return h("section", { class: `card ${className}` }, title && h("h2", null, title), ...children);
}

// Make a paragraph of faint, secondary text.
export function aside(...children) {
  return h("p", { class: "aside" }, ...children);
}

// Make a box whose content is dimmed while it is out of date.
export function dimmedIf(isStale, ...children) {
  return h("div", { "aria-busy": isStale }, ...children);
}

// Put a label over a control.
export function field(label, control) {
  return h("label", { class: "field" }, h("span", null, label), control);
}

export function button(label, onClick, attributes) {
  return h("button", { type: "button", onClick, ...attributes }, label);
}

// Make a button that looks like a link in the text.
export function linkButton(label, onClick) {
  return button(label, onClick, { class: "link" });
}

// Make the form in which the user gives the example, such as a sentence, that is to be run through a model.
export function exampleForm(onSubmit, ...fields) {
  function submit(event) {
    event.preventDefault();
    onSubmit();
  }
  const submitButton = button(tContext("button", "Follow it"), null, { type: "submit", class: "primary" });
  return h("form", { onSubmit: submit }, ...fields, submitButton);
}

// Make a text box for the value called `name` in the page's state, which is the query of its address. What
// is typed there is only a draft until the next `setState`. `fallback` is shown if the state has no value.
export function input(name, { fallback, tag = "input", ...attributes } = {}) {
  return h(tag, {
    name,
    value: fieldText(name, fallback),
    autocomplete: "off",
    onInput: ({ target }) => setDraft(name, target.value),
    ...attributes,
  });
}

export function checkbox(name, label, checked, onToggle) {
  const onChange = ({ target }) => onToggle(target.checked);
  return h("label", { class: "tick" }, h("input", { type: "checkbox", name, checked, onChange }), label);
}

// Make a drop-down list. `options` is a list of [value, label].
export function select(name, options, chosen, onChoose = (value) => setState({ [name]: value })) {
  const items = options.map(([value, label]) => h("option", { value: String(value) }, label));
  const onChange = ({ target }) => onChoose(target.value);
  return h("select", { name, value: String(chosen), onChange }, items);
}

// Make options that are labelled with their own values.
export function plainOptions(values) {
  return values.map((value) => [value, value]);
}

// Make a row of buttons of which one is pressed. `options` is a list of [value, label].
export function switcher(options, chosen, onChoose) {
  const buttons = options.map(([value, label]) =>
    button(label, () => onChoose(value), { "aria-pressed": value === chosen }),
  );
  return h("div", { class: "switcher", role: "group" }, buttons);
}

// Make a slider with a box beside it. Both change the state at once, with no new entry in the history.
export function slider(name, label, text, { min, max, step = 0.01, isValid = true }) {
  const shared = {
    name,
    "aria-label": label,
    onInput: ({ target }) => setState({ [name]: target.value }, { replace: true }),
  };
  return h(
    "div",
    { class: "slider" },
    h("span", null, label),
    h("input", { ...shared, type: "range", min, max, step, value: parseNumber(text) || 0 }),
    h("input", { ...shared, type: "text", value: text, autocomplete: "off", "aria-invalid": !isValid }),
  );
}

export function table(header, rows) {
  function tableRow(tag, contents) {
    const cells = contents.map((content) => h(tag, null, content));
    return h("tr", null, cells);
  }
  const body = rows.map((row) => tableRow("td", row));
  return h("div", { class: "table", tabindex: 0 }, h("table", null, tableRow("th", header), body));
}

// Show a shell command. Each word is a span, so that a line never breaks after a flag's dashes.
export function commandLine(command = "", attributes) {
  const wordsWithSpaces = command.split(/(?<= )/); // "fit --lr 0.1" gives "fit ", "--lr " and "0.1".
  const spans = wordsWithSpaces.map((word) => h("span", null, word));
  return h("pre", attributes, spans);
}

// Show a run's metrics in a row, each value under its name. `metrics` is a list of [name, value].
export function metricsRow(metrics) {
  const items = metrics.map(([name, value]) => h("span", null, h("small", null, name), value));
  return h("span", { class: "progress" }, items);
}

// Make a horizontal bar that is filled to one probability, with an upright line at another.
export function probabilityBar(filled, marked) {
  return h(
    "div",
    { class: "track" },
    h("i", { style: { width: `${100 * filled}%` } }),
    h("u", { style: { left: `${100 * marked}%` } }),
  );
}

export function code(text) {
  return h("code", null, text);
}

// Show one of the server's sentences. What stands between backticks there is drawn with `drawName`.
export function prose(text, drawName = code) {
  // In "See `logits` here", for example, the name is the part at the odd index.
  return text.split("`").map((part, index) => (index % 2 === 1 ? drawName(part) : part));
}

// Tell whether a key is one that presses a button.
export function isPressKey(event) {
  return event.key === "Enter" || event.key === " ";
}

// Return the attributes that make a part of a drawing act as a button.
export function pressable(onPress) {
  function onKeyDown(event) {
    if (!isPressKey(event)) return;
    event.preventDefault();
    onPress(event);
  }
  return { tabindex: 0, role: "button", onClick: onPress, onKeyDown };
}

// Return an SVG path for an S-shaped wire that leaves one point and meets the other horizontally.
export function wirePath([fromX, fromY], [toX, toY]) {
  const middleX = (fromX + toX) / 2;
  return `M${fromX} ${fromY}C${middleX} ${fromY} ${middleX} ${toY} ${toX} ${toY}`;
}
