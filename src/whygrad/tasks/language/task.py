"""This module tells the general commands how to handle a language model. The registry of tasks lists it.

`explain` shows the arithmetic of one text. `whygrad why` attributes one answer (a *case*) to words, layers and training
text. `whygrad doctor` diagnoses a *patient*, which is a trained model with its data. `user_ops` holds any operations
and classes that the user wrote. Each method imports what it needs, so that a command starts quickly.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from whygrad.backends.user_ops import UserOps
from whygrad.messages import Language, Message, in_context
from whygrad.notices import say
from whygrad.tasks.language.settings import LanguageSettings, Preset
from whygrad.tasks.sequence.task import DataRequest, EvaluateRequest, Evaluation, RunRequest, SequenceTask
from whygrad.tasks.task import DoctorRequest, ExplainRequest

if TYPE_CHECKING:
    from whygrad.insight.diagnosis import Diagnosis
    from whygrad.insight.doctor import Patient
    from whygrad.insight.explain.explanation import Explanation
    from whygrad.insight.why.case import Case
    from whygrad.tasks.language.model import LanguageModel
    from whygrad.training.history import RunOutcome


class LanguageTask(SequenceTask):
    """The task of predicting a text's next token."""

    kind = "language"  # as a model folder records it
    view = "language"  # the page that shows such a model in `whygrad serve`
    model_class = "whygrad.tasks.language.model.LanguageModel"  # what `load` returns
    settings_class = LanguageSettings
    presets = get_args(Preset)
    command = "generate"  # the command that runs such a model
    noun = in_context("kind of model", "language model")
    input_noun = in_context("kind of input", "text")

    def advise(self, command: str) -> Message:
        """Say how to choose a language model, to a user who gave `command` an option that only such a model has."""
        if command == "train":
            return Message("Add {--preset llama} or {--preset gpt}.")
        return Message("Name one with -m.")

    def load(self, name: Any, user_ops: UserOps, device: str, threads: int | None = None) -> "LanguageModel":
        from whygrad.tasks.language.model import LanguageModel

        return LanguageModel.load(name, device=device, threads=threads, ops=user_ops)

    def train(
        self, data: DataRequest, folder: Path, settings: Mapping[str, Any], request: RunRequest
    ) -> "RunOutcome":
        from whygrad.tasks.language.texts import TextSources
        from whygrad.tasks.language.train import train_language_model

        sources = TextSources.of(data.corpus, data.valid, data.encoding)
        return train_language_model(sources, folder, LanguageSettings(**settings), **vars(request))

    def describe_validation(self, scores: Mapping[str, Any]) -> Message:
        return Message("loss {loss:.3f}", loss=scores["loss"])

    def evaluate(self, name: str | None, data: DataRequest, request: EvaluateRequest) -> Evaluation:
        from whygrad.tasks.language.model import LanguageModel
        from whygrad.tasks.language.texts import read_text

        assert name  # With no name, the command would have chosen the translator that ships with whygrad.
        text = read_text(data.corpus, data.encoding, say)
        model = LanguageModel.load(
            name, device=request.device, threads=request.threads, ops=request.ops, int8=request.int8
        )
        scores = model.evaluate(text, request.context)
        summary = Message(
            "loss {loss:.4f}  perplexity {perplexity:,.2f}  on {tokens:,} tokens",
            loss=scores.loss,
            perplexity=scores.perplexity,
            tokens=scores.tokens,
        )
        return Evaluation(scores._asdict(), summary)

    def explain(self, model: "LanguageModel", request: ExplainRequest) -> "Explanation":
        from whygrad.tasks.language.explanation import TextExplanation

        self.check_explain_request(request)
        request.refuse_max_length()  # `--max-length` is only for a translator.
        return TextExplanation(model, request.input, request.target, request.cells, request.language)

    def make_case(self, model: "LanguageModel", input: Any, target: Any, token: int | None) -> "Case":
        from whygrad.tasks.language.why import TextCase

        self.check_why_request(model, input, target)
        return TextCase(model, input, target, token)

    def admit_patient(self, model: "LanguageModel", request: DoctorRequest) -> "Patient | None":
        from whygrad.tasks.language.patient import admit

        if "training" not in model.description:
            # A published model has no record of its training, so the doctor calls `diagnose_without_data` instead.
            return None
        return admit(model, request.data, request.reporter)

    def diagnose_without_data(self, model: "LanguageModel", language: Language) -> "Diagnosis":
        from whygrad.tasks.language.patient import examine_without_data

        return examine_without_data(model, language)
