"""This module defines `TranslationTask`, through which the commands load, train, evaluate and examine a translator.

`whygrad explain` shows the arithmetic of one pass. `whygrad why` attributes one translation (a *case*) to its causes.
`whygrad doctor` diagnoses a *patient*: a trained model with its data. A translator that pivots through English has two
models, its *legs*. Each method imports what it needs, so that other kinds of model do not wait for those imports.
"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from whygrad.backends.user_ops import UserOps
from whygrad.messages import Language, Message, in_context
from whygrad.notices import say
from whygrad.tasks.sequence.task import DataRequest, EvaluateRequest, Evaluation, RunRequest, SequenceTask
from whygrad.tasks.task import DoctorRequest, ExplainRequest
from whygrad.tasks.translation.settings import Preset, TranslationSettings

if TYPE_CHECKING:
    from whygrad.insight.diagnosis import Diagnosis
    from whygrad.insight.doctor import Patient
    from whygrad.insight.explain.explanation import Explanation
    from whygrad.insight.why.case import Case
    from whygrad.tasks.translation.evaluate import Evaluation as TestScores
    from whygrad.tasks.translation.translator import Translator
    from whygrad.training.history import RunOutcome

POOR_CHRF = 20  # Under this validation chrF, `train` suggests `whygrad doctor`.
FLATTERING_OVERLAP = 1 / 20  # `evaluate` warns if more than this share of the test pairs was trained on.


class TranslationTask(SequenceTask):
    """The task of translating sentences from one language into another."""

    kind = "translator"
    view = "transformer"  # its page in `whygrad serve`
    model_class = "whygrad.tasks.translation.translator.Translator"
    settings_class = TranslationSettings
    presets = get_args(Preset)
    # These are the flags of `train` and `evaluate`, besides its settings, that no other task takes.
    own_options = ("source", "target", "columns", "sheet", "also", "beam", "length_penalty", "tokenize")
    command = "translate"  # the command that runs a trained model
    noun = in_context("kind of model", "translator")
    input_noun = in_context("kind of input", "sentence")

    def load(self, name: Any, user_ops: UserOps, device: str, threads: int | None = None) -> "Translator":
        from whygrad.tasks.translation.translator import Translator

        return Translator.load(name, device=device, threads=threads, ops=user_ops)

    def load_for_languages(
        self, name: Any, user_ops: UserOps, device: str, source: str | None, target: str | None
    ) -> "Translator":
        from whygrad.tasks.translation.translator import Translator

        return Translator.load(name, device=device, ops=user_ops, source=source, target=target)

    def train(
        self, data: DataRequest, folder: Path, settings: Mapping[str, Any], request: RunRequest
    ) -> "RunOutcome":
        from whygrad.tasks.translation.dataset import make_pair_sources
        from whygrad.tasks.translation.train import train_translator

        sources = make_pair_sources(**vars(data))
        return train_translator(sources, folder, TranslationSettings(**settings), **vars(request))

    def describe_validation(self, scores: Mapping[str, Any]) -> Message:
        return Message("BLEU {bleu:.1f} and chrF {chrf:.1f}", bleu=scores["bleu"], chrf=scores["chrf"])

    def is_poor(self, scores: Mapping[str, Any]) -> bool:
        return scores["chrf"] < POOR_CHRF

    def evaluate(self, name: str | None, data: DataRequest, request: EvaluateRequest) -> Evaluation:
        from whygrad.tasks.translation.evaluate import evaluate, pairs_with_references, read_test_corpus
        from whygrad.tasks.translation.translator import BEAM, Translator

        translator = Translator.load(
            name,
            device=request.device,
            threads=request.threads,
            ops=request.ops,
            protect=request.protect,
            source=data.source,
            target=data.target,
            int8=request.int8,
            strict=False,  # --from and --to may name the corpus's columns, and not languages of the model.
        )
        corpus = read_test_corpus(
            translator, data.corpus, data.source, data.target, data.columns, data.encoding, data.sheet
        )
        pairs = pairs_with_references(corpus)
        for note in corpus.notes:
            say(note)
        scores = evaluate(translator, pairs, request.beam or BEAM, request.length_penalty, request.tokenize)
        return _describe_evaluation(scores, len(pairs))

    def explain(self, model: "Translator", request: ExplainRequest) -> "Explanation":
        from whygrad.tasks.translation.explanation import SentenceExplanation

        self.check_explain_request(request)
        translator, sentence = _go_to_last_leg(model, request.input)
        return SentenceExplanation(
            translator, sentence, request.target, request.max_length, request.cells, request.language
        )

    def make_case(self, model: "Translator", input: Any, target: Any, token: int | None) -> "Case":
        from whygrad.tasks.translation.why import SentenceCase

        self.check_why_request(model, input, target)
        translator, sentence = _go_to_last_leg(model, input)
        return SentenceCase(translator, sentence, target, token)

    def flags_to_open(self, model: "Translator", name: str | None) -> list[str]:
        """Return the flags, such as -m and --to, with which a command opens the model that is being examined."""
        return list(model.last_leg().opening_flags)

    def admit_patient(self, model: "Translator", request: DoctorRequest) -> "Patient | None":
        """Return the model with its corpus, or None if that is not available.

        A published model has no record of a corpus. The one that comes with whygrad has, but --data must supply it.
        """
        from whygrad.tasks.translation.doctor.patient import admit
        from whygrad.tasks.translation.models import is_bundled

        if "training" not in model.description:
            return None
        if request.data is None and is_bundled(model.description):
            return None
        return admit(
            model,
            request.data,
            model_name=request.model_name,
            fix_folder=request.fix,
            reporter=request.reporter,
        )

    def diagnose_without_data(self, model: "Translator", language: Language) -> "Diagnosis":
        from whygrad.tasks.translation.doctor.patient import examine_without_data

        return examine_without_data(model, language)


def _go_to_last_leg(translator: "Translator", text: str) -> tuple["Translator", str]:
    """Return the one model to explain, and its input. Of two that pivot through English, that is the second."""
    if not translator.into_pivot:
        return translator, text
    (english,) = translator.into_pivot.translate([text])
    say(
        Message(
            "This pair goes through English. {first} gives “{english}”, and what follows is about the second model. "
            "To ask about the first, give -m {first}.",
            first=translator.into_pivot.description["published"],
            english=english,
        )
    )
    return translator.last_leg(), english


def _describe_evaluation(scores: "TestScores", pair_count: int) -> Evaluation:
    """Describe the scores on a test set of `pair_count` pairs, with remarks on how far they can be trusted."""
    summary = Message(
        "BLEU {bleu:.1f}  chrF {chrf:.1f}  exact {exact:.1%}  on {pairs:,} pairs\n{signature}",
        bleu=scores.bleu,
        chrf=scores.chrf,
        exact=scores.exact,
        pairs=pair_count,
        signature=scores.signature,
    )
    remarks = []
    if scores.protected:
        remarks.append(
            Message(
                "{carried:,} of {protected:,} numbers, placeholders and the like came through.",
                carried=scores.carried,
                protected=scores.protected,
            )
        )
    remarks.append(_describe_overlap(scores.overlap, pair_count))
    return Evaluation({**asdict(scores), "pairs": pair_count}, summary, remarks)


def _describe_overlap(overlap: int | None, pairs: int) -> Message:
    """Say how many of the test pairs the model was trained on."""
    if overlap is None:
        return Message(
            "This model keeps no record of its sentences, so their overlap with these is not known."
        )
    if overlap > FLATTERING_OVERLAP * pairs:
        return Message(
            "Overlap with the training data: {overlap:,} of the {pairs:,} pairs, so these scores flatter the model.",
            overlap=overlap,
            pairs=pairs,
        )
    return Message(
        "Overlap with the training data: {overlap:,} of the {pairs:,} pairs.", overlap=overlap, pairs=pairs
    )
