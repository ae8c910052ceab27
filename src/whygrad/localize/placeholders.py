"""Getting a sentence's protected items through the model.

The model sees stand-ins. The best candidate of the beam that has each of them once wins. If none has, others are
tried; and in the end, what is missing is put where the model finds it likeliest, and reported.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import regex

from whygrad.decoding.search import Hypothesis
from whygrad.localize import numerals
from whygrad.localize.marks import (
    MARKS,
    SLOT,
    Sentence,
    beside_marks,
    filled,
    mark,
    words_of,
)
from whygrad.localize.numerals import Span
from whygrad.localize.protected import PLACEHOLDER, Finder, find_word
from whygrad.localize.stand_ins import StandIn, attempts
from whygrad.tasks.translation.decoding import Decoder
from whygrad.text.published_tokenizers import MarianSubwords

MOST_WORDS = 600  # in all the ways that are tried to put one item in
LONG = 40  # words or Chinese characters; a sentence of more gets one further attempt, as each costs much


@dataclass
class Rendering:
    """A translation of one sentence."""

    text: str  # with the sentence's marks
    written: Sequence[str]  # what takes each one's place
    stand_ins: Sequence[StandIn]
    hypothesis: Hypothesis
    looped: bool = False
    missing: Sequence[int] = ()  # the items that the model left out
    strays: Sequence[Span] = ()  # placeholders and numbers that it made up
    misplaced: Sequence[int] = ()  # items that it put out of order

    @property
    def faults(self) -> int:
        return len(self.missing) + len(self.strays) + bool(self.misplaced)


@dataclass
class Carrier:
    decoder: Decoder
    finder: Finder

    def translate(
        self, sentences: Sequence[Sentence], count: int, beam: int, penalty: float, batch: int | None
    ) -> list[list[Rendering]]:
        """Up to `count` for each sentence, best first."""
        decoder, copies = self.decoder, isinstance(self.decoder.source_tokenizer, MarianSubwords)
        ways = {
            n: attempts(sentence, self.finder, decoder.usage.slots, copies) if sentence.items else iter([[]])
            for n, sentence in enumerate(sentences)
        }
        results: list[list[Rendering]] = [[] for _ in sentences]
        nearest: dict[int, Rendering] = {}
        for most in 1, None:  # The first attempt; and then, where that fails, all the others in one search.
            shown = [
                (n, way)
                for n in ways
                if not results[n]
                for way in islice(ways[n], most or _retries(sentences[n]))
            ]
            sources = [self.encoded(sentences[n], way) for n, way in shown]
            for (n, way), source, found in zip(
                shown, sources, decoder.agreed(sources, beam, penalty, batch), strict=True
            ):
                for hypothesis in () if results[n] else found:
                    if (
                        hypothesis is not found[0]
                        and not results[n]
                        and hypothesis.ids[-1] != decoder.target_tokenizer.end
                    ):
                        break
                    closed = decoder.closed(source, hypothesis, penalty)
                    rendering = self._read(sentences[n], way, closed, closed is not hypothesis)
                    if not rendering.faults:
                        results[n].append(rendering)
                    elif n not in nearest or rendering.faults < nearest[n].faults:
                        nearest[n] = rendering
                    if len(results[n]) == count:
                        break
        faulty = [n for n, found in enumerate(results) if not found]
        for n, mended in zip(faulty, self._mended([(sentences[n], nearest[n]) for n in faulty]), strict=True):
            results[n] = [mended]
        return results

    def encoded(self, sentence: Sentence, stand_ins: Sequence[StandIn]) -> list[int]:
        return self.decoder.source_tokenizer.encode(as_shown(sentence, stand_ins))

    def _read(
        self, sentence: Sentence, stand_ins: list[StandIn], found: Hypothesis, looped: bool
    ) -> Rendering:
        text, items = self.decoder.target_tokenizer.decode(found.ids).strip(), sentence.items
        if not items and not _SUSPECT.search(text):
            return Rendering(text, (), (), found, looped)
        written, missing = [item.written for item in items], []
        for n in sorted(range(len(items)), key=lambda n: (stand_ins[n].is_itself, -len(items[n].text))):
            if span := stand_ins[n].find(text):
                if stand_ins[n].is_itself and items[n].kind in ("number", "date"):
                    written[n] = text[slice(*span)]
                text = text[: span[0]] + mark(n) + text[span[1] :]
            else:
                missing.append(n)
        ordered = [n for n, item in enumerate(items) if item.in_order and n not in missing]
        misplaced = ordered if ordered != sorted(ordered, key=lambda n: text.index(mark(n))) else ()
        strays = self._strays(sentence, stand_ins, text)
        return Rendering(text, written, stand_ins, found, looped, sorted(missing), strays, misplaced)

    def _strays(self, sentence: Sentence, stand_ins: list[StandIn], text: str) -> list[Span]:
        kinds, source, target = {item.kind for item in sentence.items}, self.finder.source, self.finder.target
        spans = [match.span() for match in SLOT.finditer(text) if self.decoder.usage.slots]
        if "placeholder" in self.finder.kinds:
            signs = "[%{}]" if "placeholder" in kinds else rf"(?<![\d{MARKS}] ?)%|[{{}}]"
            matches = regex.finditer(f"{PLACEHOLDER}|{signs}", text)
            spans += [match.span() for match in matches if match[0] not in sentence.text]
        spans += filter(None, (one.find(text) for one in stand_ins if not one.is_itself))
        if kinds & {"number", "date"}:
            digits = numerals.DIGITS.finditer(text)
            spans += (number.span() for number in digits if self._is_made_up(number, sentence))
            if not regex.search(numerals.scale_pattern(source), sentence.text):
                spans += (
                    m.span() for m in regex.finditer(f"(?<=[{MARKS}]){numerals.scale_pattern(target)}", text)
                )
        apart: list[Span] = []
        for span in sorted(spans, key=lambda span: (span[0], -span[1])):
            apart += [span] * (not apart or span[0] >= apart[-1][1])
        return apart

    def _is_made_up(self, number: regex.Match[str], sentence: Sentence) -> bool:
        """Tell whether these digits of a translation stand for nothing in the source."""
        before = number.string[: number.start()]
        if regex.search(f"[{MARKS}][.,]?$", before):  # They would become part of an item.
            return True
        if before.endswith(":") and number[0] in ("00", "15", "30", "45"):  # "Half past" has no digits.
            return False
        value = numerals.value_of(number[0], self.finder.target)
        if value is None:
            return True
        months = numerals.calendar_words(self.finder.source)["month"]
        named_months = [n for n, name in enumerate(months, 1) if find_word(name, sentence.text)]
        return value not in named_months and not numerals.find(value, sentence.text, self.finder.source)

    def _mended(self, faulty: list[tuple[Sentence, Rendering]]) -> list[Rendering]:
        """Each round puts one missing item into every sentence that still lacks one."""
        texts, missing = [rendering.text for _, rendering in faulty], [list(r.missing) for _, r in faulty]
        for n, (_, rendering) in enumerate(faulty):
            # A stray takes the place of a missing item if there is one, and otherwise goes.
            takers = [mark(missing[n].pop(0)) if missing[n] else "" for _ in rendering.strays]
            for (start, stop), taker in reversed(list(zip(rendering.strays, takers, strict=True))):
                before = texts[n][:start]
                texts[n] = (before + taker if taker else before.rstrip(" ")) + texts[n][stop:]
        while lacking := {n: _ways_in(texts[n], own.pop(0)) for n, own in enumerate(missing) if own}:
            sources, targets, encode = [], [], self.decoder.target_tokenizer.encode
            for n, ways in lacking.items():
                sentence, stand_ins = faulty[n][0], faulty[n][1].stand_ins
                sources += [self.encoded(sentence, stand_ins)] * len(ways)
                targets += [encode(filled(way, [one.expected for one in stand_ins])) for way in ways]
            scores = iter(self.decoder.forced(sources, targets))
            for n, ways in lacking.items():
                texts[n] = max(ways, key=lambda _: next(scores).sum())
        return [
            replace(rendering, text=_in_order(sentence, text).strip())
            for (sentence, rendering), text in zip(faulty, texts, strict=True)
        ]


def _ways_in(text: str, number: int) -> list[str]:
    places = [start for start, _ in words_of(text)] + [len(text)]
    return [_with_mark(text, place, number) for place in places[:: 1 + len(places) ** 2 // MOST_WORDS]]


def _in_order(sentence: Sentence, text: str) -> str:
    ordered = [mark(n) for n, item in enumerate(sentence.items) if item.in_order]
    return text.translate(dict(zip(map(ord, sorted(ordered, key=text.index)), ordered, strict=True)))


def _retries(sentence: Sentence) -> int | None:
    return 1 if sentence.items and len(words_of(sentence.text)) > LONG else None


def as_shown(sentence: Sentence, stand_ins: Sequence[StandIn]) -> str:
    return sentence.tag + (
        filled(beside_marks(sentence.text), [one.shown for one in stand_ins]) if stand_ins else sentence.text
    )


_SUSPECT = regex.compile(r"[⟦%{}<$&\\]")


def _with_mark(text: str, place: int, number: int) -> str:
    before, after = text[:place].rstrip(" "), text[place:]
    is_spaced = " " in text or text.isascii()
    return (
        before
        + " " * (is_spaced and bool(before))
        + mark(number)
        + " " * (is_spaced and after[:1].isalnum())
        + after
    )
