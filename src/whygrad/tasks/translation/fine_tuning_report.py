"""What fine-tuning has done to the scores on the new pairs and on general text, and how much of it to keep."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np

from whygrad.tasks.translation.dataset import Dataset
from whygrad.tasks.translation.metrics import Judge
from whygrad.tasks.translation.rehearsal import Rehearsal
from whygrad.tasks.translation.translator import Translator

EVERYDAY = Path(__file__).with_name("everyday.tsv")  # Chinese and English, written by a language model
EVERYDAY_LANGUAGES = ("zh", "en")
ENOUGH = 20  # held-out pairs, to tell anything by
CLEAR_LOSS, CLEAR_DRIFT = 4, 65  # of chrF: against references, and against the model's own earlier answers
BEARABLE_LOSS, SHARES = 2, (1.0, 0.8, 0.6)  # of chrF; and of the way from the old weights to the new


@dataclass
class Exam:
    sources: list[str]
    references: list[str] | None  # None if the model can only be held to its own earlier answers
    before: list[str]

    @classmethod
    def of(cls, old: Translator, sources: list[str], references: list[str] | None) -> "Exam":
        return cls(sources, references and old.comparable(references), _answers(old, sources))

    def marks(self, new: Translator) -> dict[str, Any]:
        judge = Judge(self.references or self.before)
        scores = {"before": judge(self.before), "after": judge(_answers(new, self.sources))}
        marks = {when: {"bleu": round(s.bleu, 2), "chrf": round(s.chrf, 2)} for when, s in scores.items()}
        return marks | {"sentences": len(self.sources), "has_references": bool(self.references)}


class Adapting:
    def __init__(self, old: Translator, dataset: Dataset, most: int) -> None:
        """Each exam has at most so many sentences."""
        pairs = dataset.validation[:: 1 + (len(dataset.validation) - 1) // most]
        self.can_tell = dataset.is_validated and len(pairs) >= ENOUGH
        self.is_held_out = dataset.is_validated
        self.new = Exam.of(old, [source for source, _ in pairs], [target for _, target in pairs])
        rows = [line.split("\t") for line in EVERYDAY.read_text("utf-8").splitlines()]
        source = old.usage.source_language
        self.is_made_up = source not in EVERYDAY_LANGUAGES or old.usage.carries == ()
        # The sentences that choose the weights would flatter them, so others are reported.
        self.choosing: Exam | None = None
        if self.is_made_up:
            texts = Rehearsal(old, None).texts(min(most, len(rows) // 2), np.random.default_rng(0))
            self.general = Exam.of(old, texts, None)
        else:
            self.general = _everyday_exam(old, rows[::2][:most])
        if self.general.references:
            self.choosing = _everyday_exam(old, rows[1::2])

    def safe_share(self, moved_by: Callable[[float], Translator]) -> float:
        """The largest that general text can bear, or else the least. With no references, a change may be no loss."""
        if not self.choosing:
            return 1.0
        for share in SHARES[:-1]:
            marks = self.choosing.marks(moved_by(share))
            if marks["after"]["chrf"] >= marks["before"]["chrf"] - BEARABLE_LOSS:
                return share
        return SHARES[-1]

    def report(self, new: Translator) -> tuple[dict[str, Any], list[str]]:
        """The figures, and what to say of them."""
        own, general = self.new.marks(new), self.general.marks(new)
        kind = "held-out new" if self.is_held_out else "new"
        said = [f"On {own['sentences']:,} {kind} pairs: {_change(own)}."]
        if not self.can_tell:
            said.append("There are too few pairs to tell whether it has learned more than these by heart.")
        elif own["after"]["chrf"] <= own["before"]["chrf"]:
            said.append("So the new pairs have not made it better.")
        what = "lines of its own words" if self.is_made_up else "everyday sentences"
        chrf = general["after"]["chrf"]
        result = (
            _change(general)
            if general["has_references"]
            else f"its answers agree with its earlier ones by BLEU {general['after']['bleu']:.1f}, chrF {chrf:.1f}"
        )
        said.append(f"On general text, {general['sentences']} {what}: {result}.")
        if chrf < (general["before"]["chrf"] - CLEAR_LOSS if general["has_references"] else CLEAR_DRIFT):
            said.append(
                "It has forgotten some of what it knew. To keep more, lower --lr, or add general pairs with --also."
            )
        return {"new": own, "general": general, "can_tell": self.can_tell}, said


def _everyday_exam(old: Translator, rows: list[list[str]]) -> Exam:
    """It has references if the model writes the other of the two languages."""
    columns: dict[str | None, list[str]] = {
        language: [row[n] for row in rows] for n, language in enumerate(EVERYDAY_LANGUAGES)
    }
    source, target = old.languages
    return Exam.of(old, columns[source], columns.get(target) if source != target else None)


def _answers(translator: Translator, sources: list[str]) -> list[str]:
    with np.errstate(all="ignore"), catch_warnings(action="ignore"):
        return translator.translate(sources, beam=1)


def _change(marks: dict[str, Any]) -> str:
    names = {"bleu": "BLEU", "chrf": "chrF"}
    return ", ".join(
        f"{name} {marks['before'][key]:.1f} before and {marks['after'][key]:.1f} after"
        for key, name in names.items()
    )
