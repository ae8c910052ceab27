"""This module words the one line with which `whygrad translate` says how far its translations can be trusted."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from whygrad.core.language import Text
from whygrad.errors import Note
from whygrad.localize.passages import Flag, Translation
from whygrad.messages import Message
from whygrad.pretrained import opus_mt
from whygrad.tasks.translation.models import is_bundled
from whygrad.tasks.translation.translator import Translator

WEAK_SHARE = 0.25  # With so many of its translations flagged, a model is not up to the text.
MAX_FLAGS_SHOWN = 5


class Summary:
    def __init__(self) -> None:
        self.count = 0
        self.flagged = 0
        self.untranslated = 0  # Text in another script is returned as it is, with no confidence at all.
        self.total_confidence = 0.0
        self.kinds = Counter[Text]()
        self.last_flags: list[Flag] = []

    def add(self, translations: Iterable[Translation]) -> None:
        for translation in translations:
            if translation.source.strip():
                self.count += 1
                self.flagged += bool(translation.flags)
                self.untranslated += translation.confidence == 0
                self.total_confidence += translation.confidence
                self.kinds.update({flag.kind for flag in translation.flags})
                self.last_flags = translation.flags

    @property
    def is_weak(self) -> bool:
        return self.flagged >= WEAK_SHARE * self.count

    def line(self, review: Path | None, translator: Translator) -> Message:
        parts = [self._of_one()] if self.count == 1 else [self._of_many(), *self._about_review(review)]
        parts += self._advice(translator)
        return Note(" ".join(part.en for part in parts), "".join(part.zh for part in parts))

    def _advice(self, translator: Translator) -> list[Text]:
        reverse = translator.usage.reverse
        if reverse and reverse.target_language and 2 * self.untranslated > self.count:
            flag = f"--to {reverse.target_language}"
            return [Text(f"To translate the other way, give {flag}.", f"要反方向翻译，请加上 {flag}。")]
        command = stronger_model(translator) if self.is_weak else None
        if command:
            english = f"For a stronger model, a download of about 300 MB: {command}"
            return [Text(english, f"更强的模型需要下载约 300 MB：{command}")]
        return []

    def _of_one(self) -> Text:
        flags = self.last_flags[:MAX_FLAGS_SHOWN]
        english = [f"Confidence {self.total_confidence:.2f}", *flags]
        chinese = [
            f"置信度 {self.total_confidence:.2f}",
            *(f"{flag.kind.zh}：{flag.evidence.zh}" for flag in flags),
        ]
        return Text("; ".join(english) + ".", "；".join(chinese) + "。")

    def _of_many(self) -> Text:
        mean = self.total_confidence / self.count
        english = f"{self.count:,} translations, mean confidence {mean:.2f}; "
        chinese = f"共 {self.count:,} 条译文，平均置信度 {mean:.2f}；"
        if not self.flagged:
            return Text(english + "none flagged.", chinese + "没有发现疑点。")
        english_kinds = ", ".join(f"{number:,} {kind.en}" for kind, number in self.kinds.most_common())
        chinese_kinds = "，".join(f"{kind.zh} {number:,} 条" for kind, number in self.kinds.most_common())
        return Text(
            english + f"{self.flagged:,} flagged ({english_kinds}).",
            chinese + f"{self.flagged:,} 条有疑点（{chinese_kinds}）。",
        )

    def _about_review(self, review: Path | None) -> list[Text]:
        if review:
            return [Text(f"{review} lists them, worst first.", f"{review} 列出了它们，最可疑的排在最前。")]
        if self.flagged:
            return [Text("--review FILE lists them.", "用 --review FILE 可以把它们列出来。")]
        return []


def stronger_model(translator: Translator) -> str | None:
    """Give the command that runs OPUS-MT in the place of the bundled model. Any other model is the user's choice."""
    if not is_bundled(translator.description):
        return None
    source, target = translator.languages
    if translator.usage.script not in (None, "Hans"):
        target = f"zh-{translator.usage.script}"
    return f"whygrad translate -m {opus_mt.NAME} --from {source} --to {target}"
