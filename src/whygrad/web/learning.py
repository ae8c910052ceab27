"""Watching a Transformer learn: the phrasebook, a few steps at a time."""

import math
import secrets
from dataclasses import replace
from functools import cache
from threading import Lock
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from whygrad.backends import open_device
from whygrad.backends.devices import Device
from whygrad.backends.user_ops import UserOps, norm_parameters
from whygrad.core.language import Language
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.insight.findings import command_line
from whygrad.insight.render.heatmaps import window
from whygrad.models.transformer import Transformer
from whygrad.tasks.translation.batches import Tokenized
from whygrad.tasks.translation.corpora.phrasebook import unseen_pairs
from whygrad.tasks.translation.defaults import choose_hyperparameters
from whygrad.tasks.translation.explanation import SentenceExplanation
from whygrad.tasks.translation.presets import learn_tokenizers, preset_of
from whygrad.tasks.translation.settings import Settings
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.tasks.translation.translator import Translator
from whygrad.text.tokenizers import Tokenizer, Words
from whygrad.training.step import Trainer
from whygrad.web.runs import FOLDER, GONE, Chosen, Frame, check_limits
from whygrad.web.sessions import Kind, Shelves, Visitor

FIRST = Settings(width=64, heads=2, layers=2, steps=300, batch_tokens=400, tokens="word", seed=0)
CHOICES = ("layers", "heads", "width", "optimizer", "lr", "steps", "seed")
MOST = {"layers": 4, "heads": 8, "width": 128, "steps": 5000}
RATES = {"muon": 0.01}  # higher than `train`'s, which is for longer runs
SHOWN, JUDGED = 6, 50  # sentences
FRAMES = 60  # in a run, about
LESSONS = Kind(1, GONE)


class LessonFrame(Frame):
    example: Annotated[int, Field(ge=0)] = 0  # whose attention is drawn
    text: Annotated[str, Field(max_length=60)] = ""  # a sentence of the user's own


class Lesson:
    """One run. Hold `lock` while using it; `translator` is a copy, which later steps leave alone."""

    def __init__(self, settings: Settings, device: Device) -> None:
        self.reader, self.writer, data, _ = _corpus()
        sizes = {"source_vocabulary": len(self.reader), "target_vocabulary": len(self.writer)}
        shape = replace(preset_of(settings).shape, shared_embedding=False, **sizes)  # type: ignore[arg-type]
        model = Transformer(
            replace(shape, norm_parameters=norm_parameters(shape.norm_operation, device.user_ops))
        )
        self.plan = plan = choose_hyperparameters(settings, shape, data, lambda: 0.0)
        model.parameters.initialise(plan.recipe.seed)
        model.smoothing, self.shape = plan.smoothing, model.shape
        self.device, self.lock, self.steps = device, Lock(), settings.steps or 0
        self.trainer = Trainer(model, plan.recipe, device.training_ops(float32=True))
        self.batches = data.batches(plan.batch_tokens, plan.recipe.seed)
        self.curve: list[tuple[int, float]] = []
        self.translator = self._snapshot()
        # A step of no length on a copy. The kernels are loaded now, and not while the user waits for the first one.
        Trainer(self._snapshot().model, plan.recipe, self.trainer.ops).step(data.batch(np.arange(2)), 0.0)

    @property
    def has_diverged(self) -> bool:
        return bool(self.curve) and not math.isfinite(self.curve[-1][1])

    @property
    def done(self) -> bool:
        return self.has_diverged or self.trainer.steps >= self.steps

    @np.errstate(all="ignore")
    def advance(self, pace: str) -> None:
        """Frames start short: that is when most moves."""
        trainer = self.trainer
        count = {
            "step": 1,
            "frame": min(1 + trainer.steps // 8, max(1, self.steps // FRAMES), 20),
            "end": 40,
        }[pace]
        for _ in range(count):
            if not self.done:
                loss = trainer.step(
                    next(self.batches), self.plan.recipe.rate((trainer.steps + 0.5) / self.steps)
                )
                self.curve.append((trainer.steps, loss))
        if np.isfinite(trainer.result).all() and not self.has_diverged:
            self.translator = self._snapshot()

    def _snapshot(self) -> Translator:
        model = Transformer(self.shape)
        model.parameters.bind(self.trainer.result.copy())
        usage, description = (
            TranslatorConfig("zh", "en", length_ratio=1.0, carries=()),
            {"step": self.trainer.steps},
        )
        return Translator(model, self.reader, self.writer, usage, description, self.device, threads=1)


class Learning:
    def __init__(self, shelves: Shelves, user_ops: UserOps, device: str) -> None:
        self.shelves, self.device = shelves, open_device(device, ops=user_ops)
        self.flags = [*user_ops.flags(), *["--device", device] * (device != "cpu")]

    def start(self, chosen: Chosen, visitor: Visitor = "") -> dict[str, Any]:
        settings = FIRST.changed(
            **{name: chosen.settings[name] for name in CHOICES if name in chosen.settings}
        )
        check_limits((f"--{name}", f"--{name}", getattr(settings, name), most) for name, most in MOST.items())
        settings = settings.changed(lr=settings.lr or RATES.get(settings.optimizer or "muon"))
        lesson = Lesson(settings, self.device)
        size = lesson.translator.model.parameters.size
        self.shelves.add(visitor, LESSONS, key := secrets.token_hex(8), lesson, 32 * size)
        return {
            "run": key,
            "parameters": size,
            "used": settings.given() | {"lr": lesson.plan.recipe.lr},
            "command": command_line("train", "phrasebook", *settings.flags(), *self.flags, "-o", FOLDER),
        }

    @np.errstate(all="ignore")
    def frame(self, asked: LessonFrame, visitor: Visitor = "", lang: Language = "en") -> dict[str, Any]:
        lesson: Lesson = self.shelves.get(visitor, LESSONS, asked.run)
        with lesson.lock:
            if asked.pace != "still":
                lesson.advance(asked.pace)
            translator, curve, step, done = (
                lesson.translator,
                lesson.curve[:],
                lesson.trainer.steps,
                lesson.done,
            )
        pairs = [*_corpus()[3], *[(asked.text.strip(), None)] * bool(asked.text.strip())]
        sources = [lesson.reader.encode(source) for source, _ in pairs]
        found = translator.hypotheses(sources, [translator.usage.cap(len(ids)) for ids in sources], 1)
        written = [user_ops[0].ids if user_ops else [lesson.writer.end] for user_ops in found]
        examples = [
            {"source": source, "wanted": wanted, "text": lesson.writer.decode(ids).strip()}
            for (source, wanted), ids in zip(pairs, written, strict=True)
        ]
        shown = [*range(SHOWN), *range(JUDGED, len(pairs))]
        place = min(asked.example, len(shown) - 1)
        source, wanted = pairs[shown[place]]
        explanation = SentenceExplanation(translator, source, wanted, None, (), lang, written[shown[place]])
        return {
            "step": step,
            "steps": lesson.steps,
            "done": done,
            "hasDiverged": lesson.has_diverged,
            "loss": curve[-1][1] if curve else None,
            "curve": curve[:: 1 + len(curve) // 400],
            "exact": sum(one["text"] == one["wanted"] for one in examples[:JUDGED]) / JUDGED,
            "examples": [examples[n] for n in shown],
            "example": place,
            "attention": _attention(explanation),
        }

    def translator(self, visitor: str, run: str) -> Translator:
        return self.shelves.get(visitor, LESSONS, run).translator


def _attention(explanation: SentenceExplanation) -> str:
    """Of each layer, to the source. A row is named by the token that it is to write."""
    stages = [stage for name, stage in explanation.stages.items() if name.endswith("cross_attention.weights")]
    rows = [piece.strip(Words.JOIN) for piece in explanation.target.pieces]
    figures = (
        replace(s, rows=rows).heat_map(False, window(s.value.shape, MOST["heads"], 64, 64)) for s in stages
    )
    return "".join(figure.html(explanation.language, np.float16) for figure in figures)


@cache
def _corpus() -> tuple[Tokenizer, Tokenizer, Tokenized, list[tuple[str, str]]]:
    """The tokenizers, the pairs in their tokens, and other pairs to judge by. Every run shares them."""
    reader, writer, _ = learn_tokenizers(pairs := phrasebook(), FIRST, folds=False)
    # The first fit a small map.
    judged = sorted(unseen_pairs(JUDGED), key=lambda pair: not 8 <= len(pair[0]) <= 9)
    return reader, writer, Tokenized(pairs, reader, writer), judged
