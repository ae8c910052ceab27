// This module shows what `whygrad doctor` makes of a finished training run, on the Playground page.
//
// Each *finding* is a likely cause of failure, with a *remedy*: a change of settings that a button applies. A
// *trial* is a retraining with the remedy, which may confirm the cause. A *treatment* is the server's own
// search, which tries one remedy after another until the run is healthy. `training` drives the run, whose
// *setup* is its settings and whose `frame` is its latest snapshot.
import { aside, button, h, prose } from "../dom.js";
import { t, tContext } from "../i18n.js";
import { Query, post, showError } from "../server.js";
import { commitDrafts, redraw, view } from "../state.js";

const diagnosis = new Query("playground/diagnosis");
let runInTreatment = null; // the key of the run for which a treatment is being awaited
let lastTreatment = null; // its steps, and the setup that they led to

function setupKey(training) {
  return JSON.stringify(training.readSetup());
}

// Ask for a treatment, and apply all its steps if the same run is still on screen.
async function treat(training, run, applyRemedy) {
  runInTreatment = run;
  commitDrafts(); // This takes in any typed settings, and redraws the page.
  try {
    const { steps } = await post("playground/treatment", { run });
    if (view === "playground" && training.isFresh && training.frame.run === run) {
      applyRemedy(Object.assign({}, ...steps.map((step) => step.changes)));
      lastTreatment = { setupKey: setupKey(training), steps };
    }
  } catch (error) {
    showError(error);
  }
  runInTreatment = null;
  redraw();
}

// In a finding or a step, `stated` is its changes in words.
function findingDetails(finding, isOpen, applyRemedy) {
  const { title, evidence, explanation, trial, confirmed, changes, stated } = finding;
  const applyButton = button(t("Apply this remedy"), () => applyRemedy(changes));
  return h(
    "details",
    { class: "finding", open: isOpen },
    h("summary", null, h("h3", null, title)),
    h("p", null, prose(evidence)),
    aside(prose(explanation)),
    trial && h("p", { class: confirmed ? "good" : "aside" }, prose(trial)),
    stated && h("div", { class: "bar" }, applyButton, h("span", null, stated)),
  );
}

function treatmentList(steps) {
  const items = steps.map(({ title, stated, result }) =>
    h("li", null, h("b", null, title), ` → ${stated}`, h("div", { class: "aside" }, result)),
  );
  return h("ol", null, items);
}

// Offer to treat a run that is not healthy, unless that is being done or has been done.
function treatmentOffer(training, wasTreated, applyRemedy) {
  const { run } = training.frame;
  if (runInTreatment === run) return aside(t("Trying one remedy after another…"));
  if (wasTreated) return aside(t("No change of settings that the doctor knows does better."));
  return button(tContext("button", "Mend it"), () => treat(training, run, applyRemedy), { class: "primary" });
}

// `applyRemedy(changes)` changes the Playground's settings, and trains again.
export function doctorPanel(training, applyRemedy) {
  if (!training.isDone) return aside(t("The doctor looks at the run once it has ended."));
  diagnosis.ask({ run: training.frame.run });
  if (!diagnosis.isFresh) {
    // `commitDrafts` counts as an action of the user's, which makes a failed query ask again.
    return diagnosis.error ? button(t("Examine it again"), commitDrafts) : aside(t("Examining…"));
  }
  const { healthy, verdict, findings } = diagnosis.answer;
  const wasTreated = lastTreatment?.setupKey === setupKey(training);
  const isUnexplained = !healthy && findings.length === 0;
  return h(
    "div",
    { "aria-live": "polite" },
    h("p", { class: healthy ? "verdict good" : "verdict bad" }, prose(verdict)),
    wasTreated && treatmentList(lastTreatment.steps),
    !healthy && treatmentOffer(training, wasTreated, applyRemedy),
    findings.map((finding, index) => findingDetails(finding, index === 0, applyRemedy)),
    isUnexplained && h("p", null, t("None of the causes that the doctor knows fits this run.")),
  );
}
