// This is the page "Playground", on which a small network learns a table while you watch. Its settings are
// the flags of `whygrad fit`, and live in `state`, the query of the address. The larger pieces of the page
// are in playground/.
//
// The server trains a *frame* at a time: some epochs, and what to draw after them. A *cell* is one number of
// a row's forward pass, and its *working* is the arithmetic behind it. The *doctor* diagnoses a finished run,
// and suggests *remedies*, which are changes of settings. The data "model" stands for the saved model that is
// served, with its table.
import { aside, button, card, commandLine, dimmedIf, h, linkButton, metricsRow, table } from "./dom.js";
import { t, tContext } from "./i18n.js";
import { formatCount, formatNumber, formatPercent } from "./numbers.js";
import { decisionPlot } from "./playground/decision_plot.js";
import { doctorPanel } from "./playground/doctor.js";
import { readSetup, settingsForm } from "./playground/form.js";
import { networkDiagram } from "./playground/network.js";
import { xorPresets } from "./playground/presets.js";
import { plot } from "./plot.js";
import { rowField, rowResult } from "./row.js";
import { Query } from "./server.js";
import { navigate, setState, state } from "./state.js";
import { Training } from "./training.js";
import { Working, openCell, scrollToWorking } from "./working.js";

const training = new Training("playground", readSetup, readPlotAxes);
const rowQuery = new Query("playground/row");
const working = new Working("playground/cell");

// Return the inputs that the user has chosen for the decision plot's two axes, if any.
function readPlotAxes() {
  return { across: state.across, up: state.up };
}

function chosenRow() {
  return state.row || 1;
}

// Tell whether the run on screen is up to date and not training. Only then are a row's numbers asked for.
function isAtRest() {
  return training.isFresh && !training.isRunning;
}

function pauseAndOpen(cell, isGradient) {
  training.pause();
  openCell(cell, isGradient);
}

function pauseAndPick(row) {
  training.pause();
  setState({ row });
}

function runPreset(settings) {
  navigate("playground", { data: "xor", ...settings });
  training.reset();
  training.play("frame");
}

// Change the settings as the doctor suggests, and train. An empty value leaves the choice to whygrad.
function applyRemedy(changes) {
  // A setting that is left out keeps the saved model's value, so with that model "auto" has to be sent.
  const automatic = readSetup().data === "model" ? "auto" : null;
  const entries = Object.entries(changes).map(([name, value]) => [name, value || automatic]);
  setState(Object.fromEntries(entries));
  training.play("frame");
}

// A saved model opens with its trained weights. Resetting it asks for new weights, with `untrained`.
function resetRun() {
  training.reset({ untrained: readSetup().data === "model" ? true : null });
}

function presetBar() {
  const buttons = xorPresets().map(([label, settings]) => button(label, () => runPreset(settings)));
  return h("div", { class: "story bar" }, h("b", null, t("Why XOR fails")), buttons);
}

function runMetrics(result) {
  const isAccuracy = result.metric === "accuracy";
  const formatScore = isAccuracy ? formatPercent : formatNumber;
  const metrics = [
    [tContext("metric", "epoch"), formatCount(result.epochs)],
    [tContext("metric", "loss"), formatNumber(result.loss)],
    [isAccuracy ? tContext("metric", "accuracy") : result.metric, formatScore(result.score)],
  ];
  if (result.holdout_rows > 0) {
    metrics.push([tContext("metric", "held out"), formatScore(result.holdout_score)]);
  }
  return metricsRow(metrics);
}

function runCard() {
  const { frame } = training;
  const buttons = training.drawButtons(tContext("button", "One epoch"), resetRun);
  return card(
    "run",
    null,
    h("div", { class: "bar" }, buttons, frame && runMetrics(frame.result)),
    frame && dimmedIf(!training.isFresh, networkDiagram(frame, pauseAndOpen)),
  );
}

function workingCard() {
  const isOpen = state.cell && working.answer;
  const title = t("Where a number comes from, for row {row}", { row: chosenRow() });
  const hint = aside(t("Click a neuron, a wire or a row's loss."));
  return card(
    "inside",
    null,
    h("div", { class: "bar" }, h("h2", null, title), isOpen && working.drawDirectionSwitch()),
    dimmedIf(!isAtRest(), isOpen ? working.draw(scrollToWorking) : hint),
  );
}

function commandCard() {
  const command = commandLine(training.start.answer?.command, { "aria-busy": !training.isFresh });
  return card("", t("The same run, as a command"), command);
}

// Show a logic gate's truth table, with the network's output for each row. Other tables have no `answers`.
function truthTable({ layout, answers }) {
  if (answers.length === 0) return null;
  function outputButton(output, row) {
    function open() {
      training.pause();
      setState({ row, cell: layout.output, backward: null });
    }
    return linkButton(output == null ? "—" : output.toFixed(3), open);
  }
  const header = [
    layout.inputs.join(", "),
    tContext("truth table", "wanted"),
    tContext("truth table", "output"),
  ];
  const rows = answers.map(({ inputs, target, output }, index) => [
    inputs.join(", "),
    target,
    outputButton(output, index + 1),
  ]);
  return h("div", { class: "answers" }, table(header, rows));
}

function lossCard(frame) {
  const curve = plot({
    points: frame.curve,
    xLabel: tContext("metric", "epochs"),
    yLabel: tContext("metric", "loss"),
    height: 170,
  });
  // Once a row has been picked, the class "later" moves this card down, so that the row's card stands right
  // under the decision plot.
  return card(state.row ? "curve later" : "curve", tContext("card", "Loss"), curve);
}

function resultCards(frame) {
  const row = rowQuery.answer && rowResult(rowQuery.answer, pauseAndOpen);
  return [
    card("", t("What it answers"), decisionPlot(frame, Number(chosenRow()), pauseAndPick), truthTable(frame)),
    lossCard(frame),
    card("row", null, rowField(), dimmedIf(!isAtRest(), row)),
  ];
}

export function playgroundView() {
  training.update();
  const { frame } = training;
  if (isAtRest()) {
    // The server ignores the epoch. It is there so that the row is asked for again after more training.
    const example = { run: frame.run, epoch: frame.result.epochs, row: chosenRow() };
    rowQuery.ask(example);
    if (state.cell && rowQuery.isFresh) working.ask(example);
  }
  return [
    presetBar(),
    card("settings", null, settingsForm(training.start)),
    h(
      "div",
      { class: "stack" },
      runCard(),
      workingCard(),
      card("doctor", tContext("card", "The doctor"), doctorPanel(training, applyRemedy)),
      commandCard(),
    ),
    h("div", { class: "stack", "aria-busy": !training.isFresh }, frame && resultCards(frame)),
  ];
}
