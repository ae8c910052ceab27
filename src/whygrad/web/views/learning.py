"""This module serves the browser page "Watch it learn", on which a visitor watches a small Transformer being trained.

It learns the *phrasebook*, a built-in Chinese-English corpus. A *lesson* is one visitor's training run. It is the same
`TranslationJob` that `whygrad train` runs, but nothing is saved, and it only moves when the page asks for a *frame*: a
few more steps, and then the loss, some translations and the cross-attention. A lesson of 300 steps, for example, goes 1
step a frame at first, and 5 later on.

The *settings* are what the visitor chooses, as flags of that command, such as `layers=2`. The job's *plan* is what
whygrad works out from them: the budget of steps, and the optimiser's hyperparameters (`plan.recipe`).
"""

import math
import secrets
from dataclasses import replace
from functools import cache
from threading import Lock
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from whygrad.backends import open_device
from whygrad.backends.devices import Device
from whygrad.backends.user_ops import UserOps
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.insight.render.blocks import command_line
from whygrad.insight.render.heatmaps import choose_window
from whygrad.messages import Language, Option
from whygrad.tasks.translation.batches import TokenizedCorpus
from whygrad.tasks.translation.corpora.phrasebook import unseen_pairs
from whygrad.tasks.translation.dataset import PairDataset
from whygrad.tasks.translation.defaults import choose_plan
from whygrad.tasks.translation.explanation import SentenceExplanation
from whygrad.tasks.translation.first_model import initialise_transformer
from whygrad.tasks.translation.job import TranslationJob
from whygrad.tasks.translation.presets import choose_preset
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.tasks.translation.translator import Translator
from whygrad.tasks.translation.vocabulary import learn_tokenizers
from whygrad.text.tokenizers import Tokenizer, Words
from whygrad.training.context import TrainingContext
from whygrad.training.trainer import Trainer
from whygrad.web.server.sessions import ItemKind, SessionStore, Visitor
from whygrad.web.views.training import (
    RUN_IS_GONE,
    SAMPLE_FOLDER,
    FrameRequest,
    Pace,
    StartRequest,
    check_limit,
)

DEFAULT_SETTINGS = TranslationSettings(
    width=64, heads=2, layers=2, steps=300, batch_tokens=400, tokens="word", seed=0
)
ADJUSTABLE_SETTINGS = ("layers", "heads", "width", "optimizer", "lr", "steps", "seed")
LIMITS = {"layers": 4, "heads": 8, "width": 128, "steps": 5000}
# This learning rate for the Muon optimiser is higher than that of `whygrad train`, which is for longer runs.
MUON_LEARNING_RATE = 0.01
# The empty `carries` means that the model reads the text as it is, with no placeholders for numbers and the like.
TRANSLATOR_CONFIG = TranslatorConfig("zh", "en", length_ratio=1.0, carries=())

SCORED_PAIRS = 50  # the number of held-out pairs that each frame translates
SHOWN_PAIRS = 6  # the number of those pairs that the page lists
SHOWN_SOURCE_CHARACTERS = (8, 9)  # Sources of these lengths fit a small heat map.
MAX_DRAWN_TOKENS = 64  # along each side of a heat map
MAX_CURVE_POINTS = 400

MIN_FRAMES_PER_RUN = 60  # unless the run has fewer steps than this
MAX_STEPS_PER_FRAME = 20
# A frame has at most one step more than an eighth of the steps that have been taken, so the first frames are short.
EARLY_FRAME_DIVISOR = 8
STEPS_PER_REQUEST_TO_END = 40  # after the visitor has pressed "To the end"

BYTES_PER_PARAMETER = 32  # with the optimiser's state and the copies, roughly
LESSONS = ItemKind(max_per_visitor=1, missing=RUN_IS_GONE)


class LessonFrameRequest(FrameRequest):
    """This is the page's request for the next frame of a lesson."""

    example: Annotated[int, Field(ge=0)] = 0  # the shown sentence whose attention is drawn
    text: Annotated[str, Field(max_length=60)] = ""  # a sentence of the visitor's own


class LessonData(NamedTuple):
    """This is the phrasebook, ready to train on. Every lesson shares it."""

    dataset: PairDataset  # Its validation pairs are those that each frame translates.
    source_tokenizer: Tokenizer
    target_tokenizer: Tokenizer
    corpus: TokenizedCorpus


class TranslatedExample(NamedTuple):
    """This is a sentence, with what the model makes of it so far."""

    source: str
    reference: str | None  # None for the visitor's own sentence
    translation: str
    translation_ids: list[int]

    def to_json(self) -> dict[str, str | None]:
        return {"source": self.source, "wanted": self.reference, "text": self.translation}


class Lesson:
    """This is one training run. Hold `lock` while using it.

    `translator` has a copy of the weights, which later steps leave alone, so it can be used without the lock.
    """

    def __init__(self, settings: TranslationSettings, device: Device) -> None:
        self.job = _make_job(settings, device)
        self.total_steps = settings.steps or 0
        self.lock = Lock()
        self.curve: list[tuple[int, float]] = []  # each step, with its loss
        self.translator = self._copy_translator()
        self._batches = self.job.batches(first_step=0)
        self._load_kernels()

    @property
    def steps_taken(self) -> int:
        return self.job.trainer.steps

    @property
    def last_loss(self) -> float | None:
        if not self.curve:
            return None
        _step, loss = self.curve[-1]
        return loss

    @property
    def has_diverged(self) -> bool:
        return self.last_loss is not None and not math.isfinite(self.last_loss)

    @property
    def done(self) -> bool:
        return self.has_diverged or self.steps_taken >= self.total_steps

    @np.errstate(all="ignore")
    def advance(self, pace: Pace) -> None:
        """Take some steps, and bring `translator` up to date unless the run has diverged.

        The pace says how many: one ("step"), enough for a frame of an animation ("frame"), or a larger chunk ("end").
        """
        trainer = self.job.trainer
        for _ in range(self._count_steps(pace)):
            if self.done:
                break
            loss = trainer.step_on_schedule(next(self._batches), self.job.plan.budget)
            self.curve.append((self.steps_taken, loss))
        weights = trainer.final_weights  # the weights so far, or their running average if one is kept
        if np.isfinite(weights).all() and not self.has_diverged:
            self.translator = self._copy_translator()

    def _count_steps(self, pace: Pace) -> int:
        """Return how many steps one request takes. Early frames are short, as the model changes fastest then."""
        if pace == "step":
            return 1
        if pace == "end":
            return STEPS_PER_REQUEST_TO_END
        early_limit = 1 + self.steps_taken // EARLY_FRAME_DIVISOR
        whole_run_limit = max(1, self.total_steps // MIN_FRAMES_PER_RUN)
        return min(early_limit, whole_run_limit, MAX_STEPS_PER_FRAME)

    def _copy_translator(self) -> Translator:
        """Return a translator with a copy of the current weights."""
        # `keep` copies the weights into `job.best`, which bundles a model with its tokenizers and configuration.
        self.job.keep()
        bundle = self.job.best._replace(description={"step": self.steps_taken})
        return Translator(*bundle, device=self.job.context.device, threads=1)

    def _load_kernels(self) -> None:
        """Take a step at learning rate 0 on a copy, so that the first real step does not wait for compiled kernels."""
        trainer = Trainer(self._copy_translator().model, self.job.plan.recipe, self.job.trainer.ops)
        trainer.step(self.job.corpus.batch(np.arange(2)), rate=0.0)  # on the first two pairs


class LearningView:
    """This class has the page's two routes, `start` and `frame`. It keeps the lessons in the session store.

    `user_ops` are any operations that the user has written to replace whygrad's. A `visitor` names a browser's tab.
    """

    def __init__(self, store: SessionStore, user_ops: UserOps, device: str) -> None:
        self.store = store
        self.device = open_device(device, ops=user_ops)
        self.flags = user_ops.to_flags()  # for the `whygrad train` command that the page shows
        if device != "cpu":
            self.flags += ["--device", device]

    def start(self, request: StartRequest, visitor: Visitor = "") -> dict[str, Any]:
        """Begin a lesson with the visitor's settings."""
        settings = _complete_settings(request)
        lesson = Lesson(settings, self.device)
        parameter_count = lesson.job.parameters.size
        key = secrets.token_hex(8)
        self.store.add(visitor, LESSONS, key, lesson, BYTES_PER_PARAMETER * parameter_count)
        return {
            "run": key,
            "parameters": parameter_count,
            # The page shows these values in the fields that are left empty.
            "used": settings.given() | {"lr": lesson.job.plan.recipe.lr},
            "command": command_line(
                "train", "phrasebook", *settings.flags(), *self.flags, "-o", SAMPLE_FOLDER
            ),
        }

    @np.errstate(all="ignore")
    def frame(
        self, request: LessonFrameRequest, visitor: Visitor = "", lang: Language = "en"
    ) -> dict[str, Any]:
        """Take some steps, and return all that the page draws."""
        lesson: Lesson = self.store.get(visitor, LESSONS, request.run)
        with lesson.lock:
            if request.pace != "still":  # which asks for a picture with no training
                lesson.advance(request.pace)
            translator = lesson.translator
            progress = _describe_progress(lesson)

        examples = _translate_examples(translator, request.text.strip())
        scored = examples[:SCORED_PAIRS]
        visitors_own = examples[SCORED_PAIRS:]  # one sentence, or none
        shown = scored[:SHOWN_PAIRS] + visitors_own
        # The request may point at a sentence of the visitor's that has since been cleared.
        chosen_index = min(request.example, len(shown) - 1)
        return progress | {
            # This is the share of the scored pairs that are translated exactly right.
            "exact": sum(example.translation == example.reference for example in scored) / SCORED_PAIRS,
            "examples": [example.to_json() for example in shown],
            "example": chosen_index,
            "attention": _draw_cross_attention(translator, shown[chosen_index], lang),
        }

    def look_up_translator(self, visitor: str, run: str) -> Translator:
        """Return a lesson's model as it is now, for the page that traces a sentence through a translator."""
        return self.store.get(visitor, LESSONS, run).translator


@cache
def _load_data() -> LessonData:
    """Learn the tokenizers, with no normalisation ("folding") of the source, and tokenize the phrasebook."""
    pairs = phrasebook()
    source, target, _ = learn_tokenizers(pairs, DEFAULT_SETTINGS, folds=False)
    # The page lists the first few held-out pairs, so those that fit a small heat map go first (False sorts first).
    held_out = unseen_pairs(SCORED_PAIRS)
    scored = sorted(held_out, key=lambda pair: len(pair[0]) not in SHOWN_SOURCE_CHARACTERS)
    dataset = PairDataset(
        pairs, scored, TRANSLATOR_CONFIG.source_language, TRANSLATOR_CONFIG.target_language, record={}
    )
    return LessonData(dataset, source, target, TokenizedCorpus(pairs, source, target))


def _complete_settings(request: StartRequest) -> TranslationSettings:
    """Put the visitor's choices over the defaults, and refuse a run that is too large for a shared server."""
    changes = {name: request.settings[name] for name in ADJUSTABLE_SETTINGS if name in request.settings}
    settings = DEFAULT_SETTINGS.changed(**changes)
    for name, limit in LIMITS.items():
        check_limit(Option.named(name), getattr(settings, name), limit)
    if settings.lr is None and settings.optimizer in (None, "muon"):  # Muon is the default.
        settings = settings.changed(lr=MUON_LEARNING_RATE)
    return settings


def _make_job(settings: TranslationSettings, device: Device) -> TranslationJob:
    """Make a new model for the phrasebook, and its job, which runs on one thread and reports nothing."""
    data = _load_data()
    shape = replace(
        choose_preset(settings).shape,
        shared_embedding=False,
        source_vocabulary=len(data.source_tokenizer),
        target_vocabulary=len(data.target_tokenizer),
    )
    model = initialise_transformer(shape, settings, device.user_ops)
    bundle = TranslationModel(
        model, data.source_tokenizer, data.target_tokenizer, TRANSLATOR_CONFIG, description={}
    )
    # The budget is in steps and not in time, so the plan needs no measurement of this machine's speed.
    # `float32` turns off both mixed precision and sampled softmax.
    plan = choose_plan(settings.changed(float32=True), shape, data.corpus, measure_speed=lambda: 0.0)
    context = TrainingContext.open(device, threads=1)
    return TranslationJob(bundle, plan, context, data.corpus, data.dataset)


def _describe_progress(lesson: Lesson) -> dict[str, Any]:
    stride = 1 + len(lesson.curve) // MAX_CURVE_POINTS  # A long curve is thinned out.
    return {
        "step": lesson.steps_taken,
        "steps": lesson.total_steps,
        "done": lesson.done,
        "hasDiverged": lesson.has_diverged,
        "loss": lesson.last_loss,
        "curve": lesson.curve[::stride],
    }


def _translate_examples(translator: Translator, visitors_sentence: str) -> list[TranslatedExample]:
    """Translate the scored pairs greedily, and after them the visitor's own sentence if there is one."""
    pairs: list[tuple[str, str | None]] = list(_load_data().dataset.validation)
    if visitors_sentence:
        pairs.append((visitors_sentence, None))
    sources = [translator.source_tokenizer.encode(source) for source, _ in pairs]
    # `cap` is the most tokens that the translation of a source of this length may have.
    max_lengths = [translator.config.cap(len(ids)) for ids in sources]
    results = translator.decoder.search_batch(sources, max_lengths, beam=1)

    tokenizer = translator.target_tokenizer
    examples = []
    for (source, reference), hypotheses in zip(pairs, results, strict=True):
        # If the search found nothing, the translation is empty.
        ids = hypotheses[0].ids if hypotheses else [tokenizer.end]
        examples.append(TranslatedExample(source, reference, tokenizer.decode(ids).strip(), ids))
    return examples


def _draw_cross_attention(translator: Translator, example: TranslatedExample, language: Language) -> str:
    """Return a heat map, as HTML, of each decoder layer's attention to the source."""
    # An explanation records each named array (a stage) of the model's pass over the sentence. The decoder reads the
    # reference, or if there is none, the model's own translation.
    explanation = SentenceExplanation(
        translator,
        example.source,
        target=example.reference,
        max_length=None,
        cells=(),  # No single number's arithmetic is wanted.
        language=language,
        written=example.translation_ids,
    )
    # A row is named by the token that the decoder is to write there, and not by the one that it reads. `Words.JOIN` is
    # the tokenizer's mark for a token that has no space beside it.
    row_names = [piece.strip(Words.JOIN) for piece in explanation.target.pieces]
    figures = []
    for name, stage in explanation.stages.items():
        if name.endswith("cross_attention.weights"):
            window = choose_window(
                stage.value.shape,
                max_pictures=LIMITS["heads"],
                max_rows=MAX_DRAWN_TOKENS,
                max_columns=MAX_DRAWN_TOKENS,
            )
            heat_map = replace(stage, rows=row_names).heat_map(backward=False, window=window)
            figures.append(heat_map.html(explanation.language, np.float16))
    return "".join(figures)
