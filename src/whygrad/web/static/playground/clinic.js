// The doctor's findings, each with a button that applies its remedy.
import { fill, h, t } from "../dom.js";
import { ask } from "../server.js";

const stated = (changes) =>
  Object.entries(changes).map(([name, value]) => `${name.replace("_", "-")} ${value || t("auto", "自动")}`).join(", ");

export function clinic(apply) {
  const element = h("div", { "aria-live": "polite" });
  let patient, mended = [];
  const say = (text) => fill(element, h("p", { class: "aside" }, text));

  function wait() {
    patient = null;
    say(t("The doctor looks at the run once it has ended.", "训练结束后，这里会给出诊断。"));
  }

  async function mend(run) {
    say(t("Trying one remedy after another…", "正在逐个尝试各种办法……"));
    const treatment = await ask(`playground/runs/${run}/treatment`);
    if (!treatment || run !== patient) return;
    mended = treatment.steps;
    apply(Object.assign({}, ...mended.map(({ changes }) => changes)));
  }

  const finding = ({ cause, evidence, explanation, changes, confirmed, trial }, n) =>
    h("details", { class: "finding", open: n === 0 }, h("summary", {}, h("h3", {}, cause)),
      h("p", {}, evidence), h("p", { class: "aside" }, explanation),
      trial && h("p", { class: confirmed ? "good" : "aside" }, trial),
      Object.keys(changes).length > 0 && h("div", { class: "bar" },
        h("button", { onclick: () => apply(changes) }, t("Apply this remedy", "采用这个办法")), h("code", {}, stated(changes))));

  async function examine(run) {
    patient = run;
    say(t("Examining…", "正在诊断……"));
    const diagnosis = await ask(`playground/runs/${run}/diagnosis`);
    if (!diagnosis || run !== patient) return;
    const { healthy, verdict, findings } = diagnosis;
    fill(element,
      h("p", { class: `verdict ${healthy ? "good" : "bad"}` }, verdict),
      mended.length > 0 && h("ol", {}, mended.map(({ cause, changes, result }) =>
        h("li", {}, h("b", {}, cause), " → ", h("code", {}, stated(changes)), h("div", { class: "aside" }, result)))),
      !healthy && h("button", { class: "primary", onclick: () => mend(run) }, t("Mend it", "一键修复")),
      findings.map(finding),
      !healthy && !findings.length && h("p", {}, t("None of the causes that the doctor knows fits this run.", "已知的各种原因都与这次训练不符。")));
    mended = [];
  }

  return { element, wait, examine };
}
