// This module draws the settings of the Playground, the page on which a small network learns a table. A field
// that is left empty shows, in grey, what whygrad chose.
//
// The settings live in `state`, the query of the page's address, and `offer` has the server's configuration.
// The setting `data` is a built-in table's name, "model" for the table of the saved model that is served, or
// the key of an upload, which starts with "table-".
//
// A `Query` keeps the server's last `answer` with the `request` that it answers. `h` makes a Preact element,
// and `t` and `tContext` translate a message.
import { aside, button, checkbox, field, h, input, plainOptions, prose, select } from "../dom.js";
import { t, tContext } from "../i18n.js";
import { Query, offer, post, showError } from "../server.js";
import {
  commitDrafts,
  filledFields,
  lang,
  loadFromSession,
  navigate,
  saveToSession,
  setState,
  state,
} from "../state.js";

const READING_SETTINGS = ["sheet", "header", "decimal", "encoding"];
const NETWORK_SETTINGS = ["hidden", "init", "activation", "output_activation"];
const TRAINING_SETTINGS = [
  "loss",
  "optimizer",
  "lr",
  "batch",
  "epochs",
  "seed",
  "holdout",
  "shuffle",
  "scale",
];
const SETTINGS = [...READING_SETTINGS, "target", ...NETWORK_SETTINGS, ...TRAINING_SETTINGS];
// These values of the state mean nothing for another table. `across` and `up` are the plot's axes, and
// `untrained` asks for the saved model to be trained anew.
const TABLE_STATE = [...READING_SETTINGS, "target", "row", "across", "up", "untrained"];

// The columns have a query of their own, so that a target can be chosen even when no run can start. Its
// answer has no prose, so it is not asked for again when the language changes.
const columnsQuery = new Query("playground/columns", { hasProse: false });

// Return what the server needs to start a run.
export function readSetup() {
  // The saved model `isDrawn` if it is a plain MLP, which the Playground can show.
  const defaultData = offer.answer.table?.isDrawn ? "model" : "moons";
  return {
    data: state.data ?? defaultData,
    settings: filledFields(SETTINGS),
    untrained: "untrained" in state,
  };
}

// Return each built-in table as [name, label].
function builtInTables() {
  return [
    ["and", tContext("built-in table", "AND")],
    ["or", tContext("built-in table", "OR")],
    ["xor", tContext("built-in table", "XOR")],
    ["moons", tContext("built-in table", "moons")],
    ["circles", tContext("built-in table", "circles")],
    ["spiral", tContext("built-in table", "spiral")],
  ];
}

// Return a query's answer if it is about this table, and otherwise an empty object.
function answerAbout(query, data) {
  return query.request?.data === data ? query.answer : {};
}

// Switch to a table. For the saved model's table, every setting is cleared, so the model opens as saved.
function chooseTable(data) {
  if (data === "model") {
    navigate("playground", { data });
  } else {
    const cleared = Object.fromEntries(TABLE_STATE.map((name) => [name, null]));
    setState({ data, ...cleared });
  }
}

async function uploadTable({ target }) {
  const [file] = target.files;
  if (!file) return;
  try {
    const { data, name } = await post("playground/tables", file, { name: file.name });
    saveToSession("tables", { ...loadFromSession("tables"), [data]: name });
    navigate("playground", { data });
  } catch (error) {
    showError(error);
  }
  target.value = ""; // so that the same file can be chosen again
}

// One drawing of the form holds what all its fields need to know.
class Form {
  constructor(startQuery) {
    const { data, settings, untrained } = readSetup();
    const { used = {}, notes = [] } = answerAbout(startQuery, data);
    this.data = data;
    this.given = settings; // as the user typed them
    this.used = used; // as the run has them, whygrad's own choices included
    this.notes = notes; // the server's remarks on how it prepared the table
    this.differsFromSaved = untrained || Object.keys(settings).length > 0;
    this.invalidField = startQuery.error?.field;
    this.isBuiltIn = builtInTables().some(([name]) => name === data);
    if (!this.isBuiltIn) columnsQuery.ask({ data, settings: filledFields(READING_SETTINGS) });
    this.tableInfo = answerAbout(columnsQuery, data); // its `name`, `header` (column names) and `sheets`
  }

  draw() {
    return [
      this.#dataFields(),
      this.data.startsWith("table-") && this.#readingFields(),
      h("h3", null, tContext("group of fields", "Network")),
      this.#networkFields(),
      h("h3", null, tContext("group of fields", "Training")),
      this.#trainingFields(),
      h("div", { class: "notes" }, this.notes.map(noteParagraph)),
    ];
  }

  // Return the tables to choose from: the built-in ones, the saved model's, and this tab's uploads.
  #tableOptions() {
    const names = {};
    if (offer.answer.table) names.model = offer.answer.table.name;
    Object.assign(names, loadFromSession("tables"));
    // The address may name a table that someone else has uploaded.
    if (!this.isBuiltIn) names[this.data] ??= this.tableInfo.name ?? t("your table");
    return [...builtInTables(), ...Object.entries(names)];
  }

  #dataFields() {
    const { header = [] } = this.tableInfo;
    const fileInput = h("input", { type: "file", name: "table", onChange: uploadTable });
    const canRestore = this.data === "model" && offer.answer.table?.isDrawn && this.differsFromSaved;
    return h(
      "div",
      { class: "fields" },
      field(tContext("field", "Data"), select("data", this.#tableOptions(), this.data, chooseTable)),
      h("label", { class: "upload" }, t("Your table…"), fileInput),
      !this.isBuiltIn && this.#choiceField("target", tContext("field", "Predict"), plainOptions(header)),
      canRestore && button(t("As it was saved"), () => chooseTable("model")),
    );
  }

  // Draw the fields that say how an uploaded file is read.
  #readingFields() {
    const { sheets = [] } = this.tableInfo;
    const firstRowOptions = [
      ["true", tContext("first row", "header")],
      ["false", tContext("first row", "data")],
    ];
    const decimalOptions = [
      [".", "1234.5"],
      [",", "1234,5"],
    ];
    // Another sheet or first row may rename the columns, so the target is chosen anew.
    const clearTarget = { target: null };
    return h(
      "div",
      { class: "fields" },
      sheets.length > 1 &&
        this.#choiceField("sheet", tContext("field", "Sheet"), plainOptions(sheets), clearTarget),
      this.#choiceField("header", tContext("field", "First row"), firstRowOptions, clearTarget),
      this.#choiceField("decimal", tContext("field", "Decimal mark"), decimalOptions),
      // A file with no sheets is a text file, and only that has an encoding.
      sheets.length === 0 &&
        this.#textField("encoding", tContext("field", "Encoding"), "utf-8 | gbk | big5 | cp1252"),
    );
  }

  #networkFields() {
    const { activations, outputs } = offer.answer;
    const initExamples = "he | xavier | uniform:0.5 | normal:0.1 | constant:0.5";
    return h(
      "div",
      { class: "fields" },
      this.#textField("hidden", tContext("field", "Hidden layers"), "2,3,2 | none"),
      this.#textField("init", tContext("field", "First weights"), initExamples),
      this.#choiceField("activation", tContext("field", "Activation"), plainOptions(activations)),
      this.#choiceField("output_activation", tContext("field", "At the output"), plainOptions(outputs)),
    );
  }

  #trainingFields() {
    const losses = [
      ["squared", tContext("loss function", "squared")],
      ["cross-entropy", tContext("loss function", "cross-entropy")],
    ];
    return h(
      "div",
      { class: "fields" },
      this.#choiceField("loss", tContext("field", "Loss"), losses),
      this.#choiceField("optimizer", tContext("field", "Optimiser"), plainOptions(["sgd", "adam"])),
      this.#textField("lr", tContext("field", "Learning rate")),
      this.#textField("batch", tContext("field", "Rows a step")),
      this.#textField("epochs", tContext("field", "Epochs")),
      this.#textField("seed", tContext("field", "Seed")),
      this.#textField("holdout", tContext("field", "Held out")),
      h(
        "div",
        null,
        this.#switchField("shuffle", tContext("field", "Shuffle")),
        this.#switchField("scale", tContext("field", "Scale")),
      ),
    );
  }

  // `examples` are shown as the field's tooltip.
  #textField(name, label, examples) {
    let placeholder = this.used[name];
    // The held-out share may have many decimals, so it is rounded.
    if (name === "holdout" && placeholder) placeholder = Number(Number(placeholder).toFixed(2));
    const isInvalid = this.invalidField === name;
    return field(
      label,
      input(name, { title: examples, placeholder, "aria-invalid": isInvalid, onChange: commitDrafts }),
    );
  }

  // Draw a list whose first option leaves the choice to whygrad. `otherChanges` go with any choice.
  #choiceField(name, label, options, otherChanges) {
    const given = this.given[name];
    const used = this.used[name];
    let automaticLabel = tContext("setting", "auto");
    if (used && !given) {
      const usedLabel = options.find(([value]) => value === used)?.[1] ?? used;
      automaticLabel = `(${usedLabel})`;
    }
    // The address may give a value that is not on offer, such as another table's column.
    const chosen = options.some(([value]) => value === given) ? given : "";
    const onChoose = (value) => setState({ [name]: value, ...otherChanges });
    return field(label, select(name, [["", automaticLabel], ...options], chosen, onChoose));
  }

  // Draw a setting that is on by default. "On" is usually left out of the state. But a saved model may have
  // the setting off, so with that model "on" is kept in the state too.
  #switchField(name, label) {
    const isSavedModel = this.data === "model";
    const fallback = isSavedModel ? this.used[name] : "true";
    const isOn = (this.given[name] ?? fallback) !== "false";
    return checkbox(name, label, isOn, (checked) => {
      setState({ [name]: checked && !isSavedModel ? null : checked });
    });
  }
}

// A note comes in both languages, because a change of language must not start another run.
function noteParagraph([english, chinese]) {
  return aside(prose(lang === "zh" ? chinese : english));
}

// `startQuery` is the query that starts the run. Its answer says which settings were used.
export function settingsForm(startQuery) {
  return new Form(startQuery).draw();
}
