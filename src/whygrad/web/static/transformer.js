// One sentence through a translator, stage by stage, forward and backward.
import { address, card, field, fill, h, number, remember, rendered, switcher, t } from "./dom.js";
import { ask, lastOnly } from "./server.js";
import { beam } from "./transformer/beam.js";
import { heatmap } from "./transformer/heatmap.js";
import { working } from "./working.js";

const EXAMPLES = { zh: "我该回家了。", en: "A man is riding a bike.", de: "Ein Mann fährt Fahrrad.", fr: "Il fait beau." };
const PAGES = { tokens: t("Tokens", "词元"), beam: t("The beam's choices", "束搜索的选择") };

let sentence = { text: address.text, target: address.target ?? "" };
let stages = [], current = address.cell ?? "", backward = address.backward === "true", hasGradients = false;

const [result, modelBox, own, operands, page] = ["result-line", "model", "own", "operands", "page"].map((kind) => h("div", { class: kind }));
const parts = h("nav", { class: "parts card", "aria-label": t("Parts of the model", "模型的各部分") });
const chips = h("div", { class: "switcher chips" }), title = h("h2");
const direction = switcher([["false", t("Values", "数值")], ["true", t("Gradients", "梯度")]], String(backward), turn);
const details = working((cell, isGradient) => ask("transformer/cell", { ...sentence, cell, backward: isGradient }), "", drawn);
const cellView = h("div", { class: "cell-view" }, own, details.element, operands);
const stageOf = (cell) => cell.split("[")[0];

function turn(wanted) {
  if (wanted === "true" && !hasGradients) { // With no right answer given, take the model's own for it.
    backward = true;
    form.elements.target.value = result.dataset.translation;
    return form.requestSubmit();
  }
  backward = wanted === "true";
  go(current);
}

function drawn({ cell, figures, remarks }, isGradient) {
  const hadFocus = cellView.contains(document.activeElement) && document.activeElement.matches("canvas");
  [current, backward] = [cell, isGradient];
  const isOwn = ({ cursor }) => cursor;
  fill(own, remarks.map((remark) => h("p", { class: "good" }, remark)), figures.filter(isOwn).map((f) => heatmap(f, details.open)));
  const others = figures.filter((figure) => !isOwn(figure));
  fill(operands, others.length > 0 && h("h3", {}, t("The cells that went into it", "用到的格子")), others.map((f) => heatmap(f, details.follow)));
  fill(page, cellView.isConnected ? [...page.children] : cellView);
  locate();
  if (hadFocus) own.querySelector(".cursor")?.previousSibling.focus();
}

// Show where in the model we are.
function locate() {
  const name = stageOf(current), part = PAGES[name] ?? stages.find((stage) => stage.name === name)?.part;
  title.textContent = part ?? t("A parameter", "参数");
  for (const button of parts.children) button.setAttribute("aria-pressed", button.textContent === part);
  const members = stages.filter((stage) => stage.part === part).map((stage) => stage.name);
  const shared = members[0]?.match(/^(\w+\.\d+\.\w+\.|source\.|target\.|\w+coder\.)/)?.[0] ?? "";
  const hadFocus = chips.contains(document.activeElement);
  fill(chips, members.map((member) =>
    h("button", { value: member, "aria-pressed": String(member === name), onclick: () => go(member) }, member.replace(shared, ""))));
  if (hadFocus) chips.querySelector('[aria-pressed="true"]')?.focus();
  direction.choose(String(backward));
  direction.hidden = name in PAGES;
  remember({ ...sentence, cell: current, backward: backward || "" });
}

const go = lastOnly(async (cell) => {
  if (!(cell in PAGES)) return details.open(cell, backward);
  const answer = await ask(`transformer/${cell}`, sentence);
  if (!answer) return;
  current = cell;
  fill(page, answer.steps && beam(answer.steps), rendered(answer.html));
  locate();
});

function move(by) {
  const all = ["tokens", ...stages.map(({ name }) => name), "beam"];
  go(all[Math.max(0, Math.min(all.length - 1, all.indexOf(stageOf(current)) + by))]);
}

const follow = lastOnly(async (wanted, cell) => {
  const answer = await ask("transformer/sentence", wanted);
  if (!answer) return;
  [sentence, stages, hasGradients] = [wanted, answer.stages, answer.loss != null];
  backward &&= hasGradients;
  result.dataset.translation = answer.translation;
  fill(result, h("b", {}, answer.translation),
    hasGradients && h("span", { class: "aside" }, t("loss on your translation: ", "在你的译文上的损失："), number(answer.loss)));
  const firsts = new Map(stages.toReversed().map(({ name, part }) => [part, name]));
  for (const { name, part } of stages) if (name.endsWith(".weights")) firsts.set(part, name);
  const entries = [[PAGES.tokens, "tokens"], ...[...firsts].reverse(), [PAGES.beam, "beam"]];
  fill(parts, entries.map(([part, name]) => h("button", { onclick: () => go(name) }, part)));
  const isLost = !cell || (!hasGradients && cell.startsWith("loss"));
  await go(isLost ? stages.findLast(({ name }) => name.endsWith(".weights")).name : cell);
});

const form = h("form", {
  onsubmit(event) {
    event.preventDefault();
    follow(Object.fromEntries(new FormData(form)), stageOf(current));
  },
},
field(t("Sentence", "句子"), h("input", { name: "text", required: true, autocomplete: "off" })),
field(t("The right translation, for gradients", "正确译文（用来看梯度）"), h("input", { name: "target", autocomplete: "off" })),
h("button", { class: "primary" }, t("Follow it", "跟踪")));

export async function show(main) {
  fill(main,
    card("sentence", null, h("div", {}, form, result), modelBox),
    parts,
    card("stage-view", null,
      h("div", { class: "bar" },
        h("button", { onclick: () => move(-1), "aria-label": t("Previous stage", "上一步") }, "←"),
        h("button", { onclick: () => move(1), "aria-label": t("Next stage", "下一步") }, "→"), title, direction),
      chips, page));
  const model = await ask("transformer/model");
  if (!model) return;
  const { width, heads, encoder_layers: encoders, decoder_layers: decoders } = model.shape;
  const count = model.parameters.toLocaleString("en");
  fill(modelBox, model.curves && rendered(model.curves), h("small", { class: "aside" }, t(
    `${count} parameters · width ${width} · ${heads} heads · ${encoders}+${decoders} layers`,
    `${count} 个参数 · 宽度 ${width} · ${heads} 个头 · ${encoders}+${decoders} 层`)));
  sentence.text ??= EXAMPLES[model.language] ?? "Hello.";
  for (const [name, value] of Object.entries(sentence)) form.elements[name].value = value;
  follow(sentence, current);
}
