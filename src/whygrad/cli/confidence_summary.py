"""This module writes the line with which `whygrad translate` ends, on how far its translations can be trusted.

Each translation comes with a confidence from 0 to 1, and with *flags*, which are reasons for a person to check it.
The *review* is the file, named by --review, that lists the translations to check. The *bundled* model is the
Chinese ⇄ English one that comes with whygrad, and OPUS-MT is a family of larger, published models.
"""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from whygrad.localize.passages import Flag, Translation
from whygrad.messages import CLAUSE_COMMA, SEMICOLON, SENTENCE_SPACE, Message, Option, in_context, join
from whygrad.pretrained import opus_mt
from whygrad.tasks.translation.models import is_bundled
from whygrad.tasks.translation.translator import Translator

WEAK_SHARE = 0.25  # With this share of its translations flagged, a model is too weak for the text.
MAX_FLAGS_SHOWN = 5


class ConfidenceSummary:
    """Running totals over the translations, so that they need not be kept."""

    def __init__(self) -> None:
        self.count = 0
        self.flagged = 0
        self.untranslated = 0
        self.total_confidence = 0.0
        self.flag_kinds = Counter[Message]()  # how many translations have each kind of flag
        self.last_flags: list[Flag] = []  # These are shown in full if there was only one translation.

    def add(self, translations: Iterable[Translation]) -> None:
        """Count these translations, other than those of empty lines."""
        for translation in translations:
            if not translation.source.strip():
                continue
            self.count += 1
            self.total_confidence += translation.confidence
            if translation.flags:
                self.flagged += 1
            # Text that is not in the source language's script is returned as it is, with a confidence of 0.
            if translation.confidence == 0:
                self.untranslated += 1
            self.flag_kinds.update({flag.kind for flag in translation.flags})
            self.last_flags = translation.flags

    def describe(self, review: Path | None, translator: Translator) -> Message:
        """Return the whole line: the figures, where the flags are listed, and any advice."""
        sentences: list[Message | None]
        if self.count == 1:
            sentences = [self._describe_single(), self._advise(translator)]
        else:
            sentences = [self._describe_totals(), self._describe_review(review), self._advise(translator)]
        return join(filter(None, sentences), SENTENCE_SPACE)

    def _describe_single(self) -> Message:
        """Give the only translation's confidence, and its flags with their evidence."""
        parts = [Message("Confidence {confidence:.2f}", confidence=self.total_confidence)]
        for flag in self.last_flags[:MAX_FLAGS_SHOWN]:
            parts.append(Message("{kind}: {evidence}", kind=flag.kind, evidence=flag.evidence))
        return in_context("sentence", "{reason}.", reason=join(parts, SEMICOLON))

    def _describe_totals(self) -> Message:
        """Say how many translations there are, their mean confidence, and how many have each kind of flag."""
        mean = self.total_confidence / self.count
        if not self.flagged:
            return Message(
                "{count:,} translations, mean confidence {mean:.2f}; none flagged.",
                count=self.count,
                mean=mean,
            )
        kinds = [
            in_context("flags", "{count:,} {kind}", count=count, kind=kind)
            for kind, count in self.flag_kinds.most_common()
        ]
        return Message(
            "{count:,} translations, mean confidence {mean:.2f}; {flagged:,} flagged ({kinds}).",
            count=self.count,
            mean=mean,
            flagged=self.flagged,
            kinds=join(kinds, CLAUSE_COMMA),
        )

    def _describe_review(self, review: Path | None) -> Message | None:
        if review:
            return Message("{path} lists them, worst first.", path=review)
        if self.flagged:
            return Message("{--review} FILE lists them.")
        return None

    def _advise(self, translator: Translator) -> Message | None:
        """Suggest the other direction if most text was in the wrong script, or a stronger model if ours is weak."""
        # The config has a `reverse` only if the model translates both ways.
        reverse = translator.config.reverse
        if reverse and reverse.target_language and self.untranslated > self.count / 2:
            option = Option("--to", reverse.target_language)
            return Message("To translate the other way, give {option}.", option=option)
        # A stronger model is suggested only in place of the bundled one, as the user chose any other on purpose.
        if self.flagged >= WEAK_SHARE * self.count and is_bundled(translator.description):
            return Message(
                "For a stronger model, a download of about 300 MB: {command}",
                command=_opus_mt_command(translator),
            )
        return None


def _opus_mt_command(translator: Translator) -> str:
    """Return the command that translates between the same languages with OPUS-MT."""
    source, target = translator.languages
    # "Hans" is simplified Chinese. Any other script is a traditional one, which the command must ask for too.
    if translator.config.script not in (None, "Hans"):
        target = f"zh-{translator.config.script}"
    return f"whygrad translate -m {opus_mt.NAME} --from {source} --to {target}"
