"""This module measures what fine-tuning does to a translator: on the new pairs, and on general text.

The scores are BLEU and chrF, before and after. At each validation, the training job also asks how much of the change in
the weights to keep, judging by the general text, since a model part of the way from the old weights to the new forgets
less.

The general text is a file of everyday sentences, or for a model that cannot read those sentences, strings of random
words from its own vocabulary. A translator's config names its languages.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings

import numpy as np

from whygrad.messages import Message, join
from whygrad.tasks.translation.dataset import PairDataset
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.rehearsal import Rehearsal
from whygrad.tasks.translation.translator import Translator

EVERYDAY_SENTENCES = Path(__file__).with_name("everyday.tsv")  # written by a language model
EVERYDAY_LANGUAGES = ("zh", "en")  # of its two columns
MIN_PAIRS_TO_JUDGE = 20  # Fewer held-out pairs tell nothing.
# The user is told that the model has forgotten if its chrF on general text falls by more than this...
CLEAR_CHRF_DROP = 4
# ...or, with no references, if its chrF against its own earlier answers is below this.
MIN_CHRF_AGAINST_ITSELF = 65
# The *kept share* interpolates the weights between the old (0) and the new (1). The shares below are tried in turn,
# until the chrF on general text falls by no more than `BEARABLE_CHRF_DROP` points.
BEARABLE_CHRF_DROP = 2
KEPT_SHARES = (1.0, 0.8, 0.6)


class BleuAndChrf(NamedTuple):
    """These are two scores of a set of translations, each from 0 to 100."""

    bleu: float
    chrf: float


class Comparison(NamedTuple):
    """These are the scores of the original model and of the fine-tuned one, on the same sentences."""

    before: BleuAndChrf
    after: BleuAndChrf
    sentences: int
    has_references: bool  # If not, both are scored against the original's own translations.

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"before": self.before._asdict(), "after": self.after._asdict()}

    def describe(self) -> Message:
        """Give the scores as part of a sentence."""
        if not self.has_references:
            return Message(
                "its answers agree with its earlier ones by BLEU {bleu:.1f}, chrF {chrf:.1f}",
                bleu=self.after.bleu,
                chrf=self.after.chrf,
            )
        return Message(
            "BLEU {bleu_before:.1f} before and {bleu_after:.1f} after, "
            "chrF {chrf_before:.1f} before and {chrf_after:.1f} after",
            bleu_before=self.before.bleu,
            bleu_after=self.after.bleu,
            chrf_before=self.before.chrf,
            chrf_after=self.after.chrf,
        )


@dataclass
class EvaluationSet:
    """These are some sentences, with the original model's translations of them."""

    sources: list[str]
    references: list[str] | None  # None if the original's translations have to serve as the references
    original_translations: list[str]

    @classmethod
    def make(cls, original: Translator, sources: list[str], references: list[str] | None) -> "EvaluationSet":
        if references:
            references = original.in_target_script(references)
        return cls(sources, references, _translate_greedily(original, sources))

    def compare(self, tuned: Translator) -> Comparison:
        """Score the fine-tuned model beside the original."""
        scorer = TranslationScorer(self.references or self.original_translations)

        def score(translations: list[str]) -> BleuAndChrf:
            scores = scorer(translations)
            return BleuAndChrf(round(scores.bleu, 2), round(scores.chrf, 2))

        before = score(self.original_translations)
        after = score(_translate_greedily(tuned, self.sources))
        return Comparison(before, after, len(self.sources), has_references=bool(self.references))


class FineTuningReport(NamedTuple):
    """This is what the user is told at the end of fine-tuning."""

    figures: dict[str, Any]  # for --json
    message: Message


class FineTuningEvaluation:
    """This translates some sentences with the original model before the run, to compare fine-tuned models with it."""

    def __init__(self, original: Translator, dataset: PairDataset, max_sentences: int) -> None:
        stride = 1 + (len(dataset.validation) - 1) // max_sentences  # This rounds the quotient up.
        pairs = dataset.validation[::stride]
        self.is_held_out = dataset.has_holdout
        # Whether the scores can show a gain, and not just that the pairs were learned by heart.
        self.can_show_gain = dataset.has_holdout and len(pairs) >= MIN_PAIRS_TO_JUDGE
        self.new_pairs = EvaluationSet.make(
            original, [source for source, _ in pairs], [target for _, target in pairs]
        )

        rows = [line.split("\t") for line in EVERYDAY_SENTENCES.read_text("utf-8").splitlines()]
        config = original.config
        # Everyday sentences suit only a model that reads prose in one of their languages. The config's `carries` lists
        # what the model copies unchanged, such as numbers. It is empty if the model's corpus was not prose, but for
        # example a list of words.
        self.uses_random_words = config.source_language not in EVERYDAY_LANGUAGES or config.carries == ()
        if self.uses_random_words:
            count = min(max_sentences, len(rows) // 2)  # as many as the everyday sentences would be
            # A `Rehearsal` is made only for its method that draws random words.
            texts = Rehearsal(original.decoder, backward=None).draw_texts(count, np.random.default_rng(0))
            self.general = EvaluationSet.make(original, texts, references=None)
        else:
            self.general = _make_everyday_set(original, rows[::2][:max_sentences])
        # `choose_kept_share` uses the odd rows, and needs references. The report is on the even rows, so that the
        # choice does not bias it.
        self.selection_set = _make_everyday_set(original, rows[1::2]) if self.general.references else None

    def choose_kept_share(self, make_translator: Callable[[float], Translator]) -> float:
        """Return the largest share of the change in the weights that general text can bear, or else the smallest.

        `make_translator` makes the model for a given share. Without references, there is no telling whether a changed
        translation is worse, so the whole change is kept.
        """
        if not self.selection_set:
            return 1.0
        for share in KEPT_SHARES[:-1]:
            comparison = self.selection_set.compare(make_translator(share))
            if comparison.after.chrf >= comparison.before.chrf - BEARABLE_CHRF_DROP:
                return share
        return KEPT_SHARES[-1]

    def report(self, tuned: Translator) -> FineTuningReport:
        """Compare the fine-tuned model with the original."""
        new = self.new_pairs.compare(tuned)
        general = self.general.compare(tuned)
        figures = {"new": new.to_json(), "general": general.to_json(), "can_tell": self.can_show_gain}
        lines = [*self._describe_new_pairs(new), *self._describe_general_text(general)]
        return FineTuningReport(figures, join(lines, "\n"))

    def _describe_new_pairs(self, comparison: Comparison) -> list[Message]:
        """Give the scores on the new pairs, and say so if they show no gain."""
        if self.is_held_out:
            scores = Message(
                "On {count:,} held-out new pairs: {scores}.",
                count=comparison.sentences,
                scores=comparison.describe(),
            )
        else:
            scores = Message(
                "On {count:,} new pairs: {scores}.", count=comparison.sentences, scores=comparison.describe()
            )
        if not self.can_show_gain:
            too_few = Message(
                "There are too few pairs to tell whether it has learned more than these by heart."
            )
            return [scores, too_few]
        if comparison.after.chrf <= comparison.before.chrf:
            return [
                scores,
                Message("So the new pairs have not made it better."),
            ]
        return [scores]

    def _describe_general_text(self, comparison: Comparison) -> list[Message]:
        """Give the scores on general text, and say so if they show forgetting."""
        if self.uses_random_words:
            scores = Message(
                "On general text, {count} lines of its own words: {scores}.",
                count=comparison.sentences,
                scores=comparison.describe(),
            )
        else:
            scores = Message(
                "On general text, {count} everyday sentences: {scores}.",
                count=comparison.sentences,
                scores=comparison.describe(),
            )
        if not _shows_forgetting(comparison):
            return [scores]
        advice = Message(
            "It has forgotten some of what it knew. To keep more, lower {--lr}, or add general pairs with {--also}."
        )
        return [scores, advice]


def _shows_forgetting(comparison: Comparison) -> bool:
    if comparison.has_references:
        return comparison.after.chrf < comparison.before.chrf - CLEAR_CHRF_DROP
    return comparison.after.chrf < MIN_CHRF_AGAINST_ITSELF


def _make_everyday_set(original: Translator, rows: list[list[str]]) -> EvaluationSet:
    """Make a set from the column in the model's source language. The other column gives references if it suits."""
    columns: dict[str | None, list[str]] = {}
    for number, language in enumerate(EVERYDAY_LANGUAGES):
        columns[language] = [row[number] for row in rows]
    source, target = original.languages
    references = columns.get(target) if source != target else None
    return EvaluationSet.make(original, columns[source], references)


def _translate_greedily(translator: Translator, sources: list[str]) -> list[str]:
    with np.errstate(all="ignore"), catch_warnings(action="ignore"):
        return translator.translate(sources, beam=1)
