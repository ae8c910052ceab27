"""A trained translator with its corpus: the measurements that its causes are judged by."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from warnings import catch_warnings

import numpy as np

from whygrad.core.language import Text
from whygrad.tasks.sequence.causes import RunFacts
from whygrad.tasks.translation.dataset import Dataset, Pairs, Sources
from whygrad.tasks.translation.defaults import usual_rate
from whygrad.tasks.translation.doctor import alignment
from whygrad.tasks.translation.doctor.similarity import look_up
from whygrad.tasks.translation.evaluate import evaluate, loss_per_token
from whygrad.tasks.translation.metrics import Judge
from whygrad.tasks.translation.models import open_origin
from whygrad.tasks.translation.settings import Settings
from whygrad.tasks.translation.storage import TranslationModel
from whygrad.tasks.translation.translator import Translator
from whygrad.text.tokenizers import UNSPACED

SAMPLE, LOOKED_UP = 200, 50_000  # pairs
WORDS = 150


@dataclass
class Measurements(RunFacts):
    translator: Translator
    sources: Sources
    dataset: Dataset

    def __post_init__(self) -> None:
        self.read_run(self.translator.description, Settings, self.translator.model.shape, usual_rate)
        self.seen, self.unseen = _sample(self.dataset.training), _sample(self.dataset.validation)
        self.user_ops = self.translator.device.user_ops

    @cached_property
    def seen_chrf(self) -> float:
        return chrf_of(self.translator, self.seen)

    @cached_property
    def chrf(self) -> float:
        return chrf_of(self.translator, self.unseen)

    @cached_property
    def yardstick(self) -> float:
        """The chrF of answering with the translation of the most similar training sentence."""
        held = set(self.unseen)
        known = [pair for pair in _sample(self.dataset.training, LOOKED_UP) if pair not in held]
        sources, targets = zip(*self.unseen, strict=True)
        return Judge(targets)(look_up(sources, known)).chrf if known else 50.0

    @property
    def falls_short(self) -> bool:
        return self.diverged or self.chrf < min(self.yardstick, 90)

    @cached_property
    def origin(self) -> TranslationModel | None:
        """Open the model that it was fine-tuned from, if that is still to be had."""
        return open_origin(self.translator.trained, self.user_ops)

    @cached_property
    def answers_to_words(self) -> tuple[list[str], list[str], list[str] | None]:
        """A fine-tuned model's old data is not at hand, but its vocabulary is. These are common words that the new
        pairs lack; what it makes of them; and what the model that it started from did, if that is still there."""
        reader, taught = (
            self.translator.source_tokenizer,
            "\n".join(source for source, _ in self.seen).casefold(),
        )
        words = (reader.decode([n]).strip() for n in range(min(len(reader), 3000)))
        words = (w for w in words if w.isalpha() and len(w) >= (2 if re.match(f"[{UNSPACED}]", w) else 4))
        # A shared vocabulary has the other language's words too.
        if lexicon := self.translator.pipeline.lexicon:
            words = (word for word in words if word.casefold() in lexicon)
        chosen = list(islice((word for word in dict.fromkeys(words) if word.casefold() not in taught), WORDS))
        with catch_warnings(action="ignore"):
            before = None
            if self.origin:
                before = Translator(*self.origin, device=self.translator.device).translate(chosen, beam=1)
            return chosen, self.translator.translate(chosen, beam=1), before

    @cached_property
    def rows(self) -> Pairs:
        """The main corpus, with nothing skipped."""
        return self.sources.pairs or self.sources.read(self.sources.corpus, clean=False).pairs

    @cached_property
    def stretches(self) -> list[alignment.Stretch]:
        return alignment.stretches(self.rows)

    @property
    def scores(self) -> Text:
        if not self.dataset.is_validated:
            return Text(
                f"chrF {self.seen_chrf:.0f} on its training pairs, with no others to validate it on",
                f"训练句对上 chrF 为 {self.seen_chrf:.0f}（没有别的句对可供验证）",
            )
        return Text(
            f"chrF {self.seen_chrf:.0f} on training pairs and {self.chrf:.0f} on validation pairs",
            f"训练句对上 chrF 为 {self.seen_chrf:.0f}，验证句对上为 {self.chrf:.0f}",
        )


def chrf_of(translator: Translator, pairs: Pairs) -> float:
    if not math.isfinite(loss_per_token(translator, pairs)):
        return 0.0
    with catch_warnings(action="ignore"):
        return evaluate(translator, pairs, beam=1).chrf


def _sample(pairs: Pairs, most: int = SAMPLE) -> Pairs:
    return [pairs[n] for n in np.random.default_rng(0).permutation(len(pairs))[:most]]
