// This is the entry point of the workbench (the browser interface of `whygrad serve`). It draws what every
// page has: the header, the *view* (the page) that the address names, and the error messages. Every number
// that a view shows comes from the server.
//
// `offer` is the query for the server's configuration, such as which kinds of model it serves. `h` makes a
// Preact element, and `t` and `tContext` translate a message.
import { aside, button, card, h } from "./dom.js";
import { loadTranslations, t, tContext } from "./i18n.js";
import { languageView } from "./language.js";
import { learningView } from "./learning.js";
import { modelView } from "./model.js";
import { neuronView } from "./neuron.js";
import { playgroundView } from "./playground.js";
import { render } from "./preact/preact.js";
import { noAnswerError, offer, showError, takeErrorMessages } from "./server.js";
import { addressOf, lang, navigate, redraw, setLanguage, setState, startDrawing, view } from "./state.js";
import { transformerView } from "./transformer.js";

// Each language has its name for itself, which is never translated, and its tag for the `lang` attribute.
const LANGUAGES = {
  en: { name: "English", tag: "en" },
  zh: { name: "中文", tag: "zh-Hans" },
};

// Return the views by their names in the address. A view that this server cannot show has the reason in
// `whyMissing`.
function listViews() {
  const views = {
    neuron: { title: tContext("view", "Neuron"), draw: neuronView },
    playground: { title: tContext("view", "Playground"), draw: playgroundView },
    transformer: { title: "Transformer", draw: transformerView },
    learning: { title: tContext("view", "Watch it learn"), draw: learningView },
    language: { title: tContext("view", "Language model"), draw: languageView },
    model: { title: tContext("view", "Your model"), draw: modelView },
  };
  if (!offer.answer?.hasLanguageModel) {
    views.language.whyMissing = t(
      "This view shows a language model. Start whygrad serve with -m and its folder or name, " +
        "such as openai-community/gpt2.",
    );
  }
  if (!offer.answer?.table) {
    views.model.whyMissing = t(
      "This view shows a model that was fitted to a table. Start whygrad serve with -m and its folder.",
    );
  }
  return views;
}

function unknownView() {
  return {
    title: t("No such page"),
    whyMissing: t("There is no page at this address. Choose a view above."),
  };
}

function viewLink(name, title) {
  function onClick(event) {
    // With one of these keys, the browser opens the link in a new tab or window.
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    setState({}, { replace: true }); // The view that is left keeps what was typed in it.
    navigate(name);
  }
  return h("a", { href: addressOf(name), "aria-current": name === view ? "page" : null, onClick }, title);
}

function languageButton() {
  const other = lang === "zh" ? "en" : "zh";
  async function switchLanguage() {
    try {
      await loadTranslations(other);
      setLanguage(other);
    } catch {
      showError(noAnswerError());
    }
  }
  return button(LANGUAGES[other].name, switchLanguage, { lang: LANGUAGES[other].tag });
}

function header(views) {
  const links = Object.entries(views).map(
    ([name, { title, whyMissing }]) => !whyMissing && viewLink(name, title),
  );
  return h("header", null, h("h1", null, "whygrad"), h("nav", null, links), languageButton());
}

// Draw nothing until the server's configuration has come, since the views read it.
function viewContent({ draw, whyMissing }) {
  if (!offer.answer) return null;
  if (whyMissing) return card("example", null, aside(whyMissing));
  return draw();
}

function errorMessages() {
  const paragraphs = takeErrorMessages().map((message) => h("p", { class: "bad" }, message));
  return h("div", { class: "alert", role: "alert" }, paragraphs);
}

function drawPage() {
  offer.ask();
  const views = listViews();
  const current = Object.hasOwn(views, view) ? views[view] : unknownView();
  const className = `${view.replace(/\W/g, "")}-view`; // "neuron-view"; a mistyped address may hold anything
  const main = h("main", { class: className, key: view }, viewContent(current));
  document.documentElement.lang = LANGUAGES[lang].tag;
  document.title = `${current.title} · whygrad`;
  // The messages come last, because drawing the view is what collects them.
  render([header(views), main, errorMessages()], document.querySelector("#workbench"));
}

// Nothing is drawn until the translations are here, so a Chinese page never shows English first.
try {
  await loadTranslations(lang);
} catch {
  showError(noAnswerError());
}
addEventListener("resize", redraw);
startDrawing(drawPage);
