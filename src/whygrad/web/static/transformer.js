// This is the page "Transformer". It follows a text through a translator, a sentence at a time, from its
// tokens to the choices of beam search.
//
// The decoder reads one of three translations: the model's own, the right one that the user typed (`target`),
// or a *candidate* from the beam. The model is the one that is served, or that of a training `run` on the
// page "Watch it learn".
//
// A *trace* is the record of every value and gradient of one forward and backward pass, and a *cell* is one
// number of it, such as "probabilities[0,5]". `state` is the query of the address, and its `cell` names the
// open cell, or an extra page such as "page.why". `offer` has the server's configuration. `h` makes a Preact
// element, and `t` and `tContext` translate a message.
import { aside, button, card, dimmedIf, exampleForm, field, h, input, linkButton, switcher } from "./dom.js";
import { t, tContext } from "./i18n.js";
import { formatCount, formatNumber } from "./numbers.js";
import { Query, offer } from "./server.js";
import { StageExplorer, queriedPage } from "./stages.js";
import { whyPage } from "./stages/why.js";
import { setState, state } from "./state.js";
import { beamPage } from "./transformer/beam.js";
import { openCell } from "./working.js";

const SAMPLE_SENTENCES = {
  zh: "我该回家了。",
  en: "A man is riding a bike.",
  de: "Ein Mann fährt Fahrrad.",
  fr: "Il fait beau.",
};

const explorer = new StageExplorer("transformer");
const tokensQuery = new Query("transformer/tokens");
const beamQuery = new Query("transformer/beam");
const whyQuery = new Query("transformer/why");

function sampleSentence() {
  // A model that is being trained in the workbench always reads Chinese.
  const language = state.run ? "zh" : offer.answer.language;
  return SAMPLE_SENTENCES[language] ?? "Hello.";
}

// A candidate's token ids mean nothing for another text. So the state holds them as "HASH:IDS", with this
// six-digit polynomial hash of the text, the target and the sentence's index: "482913:17,5,2", for example.
function hashOfExample() {
  const example = `${state.text ?? ""}|${state.target ?? ""}|${state.sentence ?? 0}`;
  let hash = 0;
  for (let index = 0; index < example.length; index++) {
    hash = (hash * 31 + example.charCodeAt(index)) % 1e6;
  }
  return hash;
}

function candidateIds() {
  if (!state.candidate?.startsWith(`${hashOfExample()}:`)) return [];
  const [, ids] = state.candidate.split(":");
  return ids.split(",");
}

// Open a cell in the trace of the candidate with these ids. With null for the ids, drop any candidate.
function openInCandidate(ids, cell, isGradient) {
  const candidate = ids ? `${hashOfExample()}:${ids}` : null;
  setState({ candidate, cell, backward: isGradient || null });
}

// Follow a hypothesis of the beam, and open the probability of its last token.
function openHypothesis(ids) {
  openInCandidate(ids, `probabilities[${ids.length - 1},${ids.at(-1)}]`, false);
}

// Show a span of the translation. If it is a word that the model wrote, a click asks why.
function wordButton({ text, token, sentence }, openSentence) {
  if (token == null) return text;
  // The first sentence, 0, is the default, so it is left out of the address.
  const askWhy = () => setState({ sentence: sentence || null, token, candidate: null, cell: "page.why" });
  const isAsked = state.cell === "page.why" && Number(state.token) === token && sentence === openSentence;
  return button(text, askWhy, { class: "word", title: t("Why this word?"), "aria-current": isAsked });
}

// Show the loss as a link to its arithmetic. `whose` says which translation the decoder has read.
function lossButton({ loss, whose }) {
  const labels = {
    own: t("loss on its own translation: "),
    yours: t("loss on your translation: "),
    candidate: t("loss on the candidate: "),
  };
  return linkButton([labels[whose], formatNumber(loss)], () => openCell("loss"));
}

function sentenceSwitcher({ sentences, sentence }) {
  const options = sentences.map((text, index) => [index, text]);
  const onChoose = (index) => setState({ sentence: index || null, token: null });
  return h("div", { class: "sentences" }, switcher(options, sentence, onChoose));
}

function noteParagraph({ note, whose }) {
  const backButton = linkButton(t("Back to the translation"), () => setState({ candidate: null }));
  return aside(note, " ", whose === "candidate" && backButton);
}

function translationResult(trace) {
  const words = trace.words.map((word) => wordButton(word, trace.sentence));
  return dimmedIf(
    !explorer.trace.isFresh,
    h(
      "div",
      { class: "result-line" },
      h("b", null, words),
      h("span", { class: "aside" }, lossButton(trace), " · ", t("Click a word to ask why.")),
    ),
    trace.sentences.length > 1 && sentenceSwitcher(trace),
    trace.note && noteParagraph(trace),
  );
}

function trainingBanner(trace) {
  const step = formatCount(trace?.step ?? (Number(state.step) || 0));
  const leaveRun = () => setState({ run: null, step: null, candidate: null });
  return h(
    "p",
    { class: "good" },
    t("This is the model that you are training, at step {step}. ", { step }),
    linkButton(t("Go back to the served one"), leaveRun),
  );
}

function exampleCard(trace) {
  // `setState` also takes in what has been typed. The page about one word makes no sense for a new text.
  const submit = () => setState(state.cell === "page.why" ? { cell: null } : {});
  return card(
    "example",
    null,
    state.run && trainingBanner(trace),
    exampleForm(
      submit,
      field(tContext("field", "Sentence"), input("text", { fallback: sampleSentence() })),
      field(t("The right translation, for gradients"), input("target")),
    ),
    trace && translationResult(trace),
  );
}

// Draw the report on why the model wrote a word. Its links open cells in the trace of the tokens that it is
// about, `report.written`. The page traces other tokens if the user has typed a target, or if the model's own
// translation, `trace.own`, differs. The links then bring the report's tokens along, as the candidate.
function whyReport(report, trace) {
  const isOtherTrace = state.target || String(report.written) !== String(trace.own);
  const ids = isOtherTrace ? report.written : null;
  return whyPage(report, (cell, isGradient) => openInCandidate(ids, cell, isGradient));
}

// Return the pages that can be opened in the place of a cell. `sentenceRequest` names the sentence, and
// `traceRequest` adds the translation that the decoder reads.
function extraPages(trace, sentenceRequest, traceRequest) {
  return {
    tokens: {
      title: tContext("page", "Tokens"),
      draw: () => queriedPage(tokensQuery, traceRequest),
    },
    beam: {
      title: t("The beam's choices"),
      draw: () => queriedPage(beamQuery, traceRequest, (search) => beamPage(search, openHypothesis)),
    },
    why: {
      title: t("Why this word"),
      isHidden: true, // It has no button, and opens from a click on a word.
      draw: () =>
        queriedPage(whyQuery, { ...sentenceRequest, token: state.token }, (report) =>
          whyReport(report, trace),
        ),
    },
  };
}

function describeModel({ width, heads, encoder_layers: encoders, decoder_layers: decoders }) {
  return t("width {width} · {heads} heads · {encoders}+{decoders} layers", {
    width,
    heads,
    encoders,
    decoders,
  });
}

export function transformerView() {
  // The server ignores the step. It is there so that the trace is asked for again after more training.
  const sentenceRequest = {
    text: state.text ?? sampleSentence(),
    sentence: state.sentence,
    run: state.run,
    step: state.step,
  };
  const traceRequest = { ...sentenceRequest, target: state.target, candidate: candidateIds() };
  const trace = explorer.ask(traceRequest);
  return [
    exampleCard(trace),
    trace &&
      explorer.draw({
        description: describeModel(trace.shape),
        pages: extraPages(trace, sentenceRequest, traceRequest),
      }),
  ];
}
