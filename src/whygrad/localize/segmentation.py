"""A line or a passage as the sentences that a model is to see, and all that stays round them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

import regex

from whygrad.localize import inline, paragraphs
from whygrad.localize.marks import MOST_ITEMS, Sentence, mark
from whygrad.localize.passages import Code, Passage
from whygrad.localize.protected import Finder, Found, Item
from whygrad.text.spelling import Accelerator, narrowed, without_accelerator

Codes = list[tuple[int, Code]]  # each with its offset in a text
# While sentences are found; a full stop after a small number may make an ordinal.
_ITEM, _COUNT = (
    "\ue000",
    "0",
)
_TONE = "[😀-🙏🤐-🤯🥰-🥺👌-👏💓-💟❤☺✨🎉🔥]"  # faces, hands and hearts
_PICTURE, _END = r"[\p{ExtPict}\p{So}\p{No}]", r"[.!?。！？…]"
# What is no part of any sentence: breaks, bullets and list numbers, rules, and emoji that stand for no word.
_APART = regex.compile(
    rf"(?m)^ *(?:[-*•·–—>#=|+]++ +|\*{{3,}}+|[(（]?0[)）、] *|0[.．](?= |[^\W\d]) *|[a-z]\) |{_PICTURE} *)+"
    rf"|[\n\t]| [|>‹›»→]+ |(?<= )[-*#=|~]++$|(?<={_END} ?){_PICTURE}|\p{{ExtPict}}(?= *$|(?<=\S.) (?!\p{{Ll}}))"
    rf"|{_TONE}(?! ?\p{{Ll}})"
)
_BEFORE_STOP = regex.compile(rf"(?<=\p{{L}}) ?((?:{_TONE}\X?(?<!\p{{L}}|\p{{P}}|\s))++)([.!?。！？，,]+)")
_LOOKS_PLAIN = regex.compile(r"[\p{L}\p{M} ,.;!?'\"，。！？、；“”]*+")
_ONE_SENTENCE = regex.compile(r"\p{L}[\p{L}\p{M} ,'，、]*+(?<! )[.!?。！？]?")


@dataclass
class Stretch:
    sentence: Sentence
    is_translated: bool  # or else it has no word of the source's language
    before: str | None = None  # the white space, where that must stay as it was
    codes: Codes = field(default_factory=list)


class Layout(NamedTuple):
    stretches: list[Stretch]
    after: str = ""
    accelerator: Accelerator | None = None

    def joined(self, translated: Sequence[Sequence[str | Code | Item]]) -> list[str | Code]:
        """From the parts of each stretch's translation."""
        if len(translated) == 1 and not (self.after or self.accelerator or self.stretches[0].before):
            (own,) = translated
            if len(own) == 1 and isinstance(own[0], str) and own[0]:
                return [own[0]]
        parts: list[str | Code | Item] = []
        ending = ""
        for stretch, own in zip(self.stretches, translated, strict=True):
            space = paragraphs.space_after(ending) if stretch.before is None else stretch.before
            parts += [space, *own]
            ending = "".join(
                p if isinstance(p, str) else p.written if isinstance(p, Item) else "" for p in own
            )
        if self.accelerator:
            _put_back(self.accelerator, parts)
        texts = [_as_text(part) for part in (*parts, self.after)]
        for n, part in enumerate(parts):
            if isinstance(part, Code) and texts[n] == part.text and part.text.startswith("\n"):
                texts[n - 1] = last.rstrip(" ") if isinstance(last := texts[n - 1], str) else last
        joined: list[str | Code] = []
        for is_text, run in groupby(filter(None, texts), key=lambda part: isinstance(part, str)):
            alike = list(run)
            joined += ["".join(map(str, alike))] if is_text else alike
        return joined


@dataclass
class Cutter:
    finder: Finder
    items: Callable[[str], Found]  # the finder's, and a glossary's
    fits: Callable[[str], bool]
    calmed: Callable[[str], str]
    is_word: Callable[[str], bool]

    def layout(self, passage: Passage, tag: str = "") -> Layout:
        accelerator = None
        if self.finder.kinds:
            passage = [narrowed(part) if isinstance(part, str) else part for part in passage]
            if (
                len(passage) == 1
                and isinstance(line := passage[0], str)
                and self._is_one_plain_sentence(line)
            ):
                return Layout([Stretch(Sentence(self.calmed(line), (), tag), True, "")])
        if "placeholder" in self.finder.kinds:
            if len(passage) == 1 and isinstance(passage[0], str):
                label, accelerator = without_accelerator(passage[0], self.is_word)
                passage = [label]
            for cut in inline.with_codes, inline.with_soft_breaks:
                passage = [
                    one for part in passage for one in (cut(part) if isinstance(part, str) else [part])
                ]
        text, items, codes, stops = self._masked(passage)

        places, spans = sorted(items), list(self._spans(text, stops)) or [(0, 0, False)] * bool(codes)
        stretches: list[Stretch] = []
        end, was_translated = 0, False
        for start, stop, may_translate in spans:
            own, marked = places[bisect_left(places, start) : bisect_left(places, stop)], text[start:stop]
            if own:
                marks = {place - start: mark(n) for n, place in enumerate(own)}
                marked = "".join(marks.get(n, character) for n, character in enumerate(marked))
            is_translated = may_translate and (
                bool(self.finder.own_letter.search(marked)) if self.finder.kinds else len(own) < len(marked)
            )
            sentence = Sentence(
                self.calmed(marked) if is_translated else marked, tuple(items[n] for n in own), tag
            )
            space = text[end:start]
            is_usual = stretches and (is_translated or was_translated) and not space.strip(" \u3000")
            stretches.append(Stretch(sentence, is_translated, None if is_usual else space))
            end, was_translated = stop, is_translated
        _deal(codes, spans, stretches)
        return Layout(stretches, text[end:], accelerator)

    def _is_one_plain_sentence(self, line: str) -> bool:
        """As most lines are, which then need none of the rest."""
        is_plain = _ONE_SENTENCE.fullmatch(line) and self.finder.own_letter.search(line)
        return bool(is_plain) and self.fits(line) and not self.items(line)

    def _masked(self, passage: Passage) -> tuple[str, dict[int, Item], Codes, list[int]]:
        """One character for each item and none for a tag; where those stand; and where a break ends a sentence."""
        pieces: list[str] = []
        items: dict[int, Item] = {}
        codes: Codes = []
        stops, size = [], 0

        def add(text: str, item: Item | None = None) -> None:
            nonlocal size
            if item:
                items[size] = item
            if text:
                pieces.append(text)
                size += len(text)

        for part, following in pairwise([*passage, ""]):
            if isinstance(part, str):
                part, end = _BEFORE_STOP.sub(r"\2\1", part) if self.finder.kinds else part, 0
                for start, stop, item in self.items(part):
                    add(part[end:start])
                    is_count = item.kind == "number" and len(item.text) < 3
                    add(item.text[0] if item.kind == "symbol" else _COUNT if is_count else _ITEM, item)
                    end = stop
                add(part[end:])
            elif part.role == "whole":
                add(_ITEM, Item("markup", part.text, part.text, code=part))
            else:
                if part.role == "gap" and pieces and isinstance(following, str):
                    if regex.match(_END, pieces[-1][-1]):
                        stops.append(size)
                    elif regex.fullmatch(r"[\p{LC},]\p{LC}", pieces[-1][-1] + following[:1]):
                        add(" ")
                codes.append((size, part))
        return "".join(pieces), items, codes, stops

    def _spans(self, text: str, stops: list[int]) -> Iterator[tuple[int, int, bool]]:
        """Of each sentence, and of each thing between sentences, without the white space round it."""
        is_plain = not self.finder.kinds or _LOOKS_PLAIN.fullmatch(text)
        apart = {
            m.span()
            for m in (
                regex.finditer("\n", text)
                if is_plain and "\n" in text
                else ()
                if is_plain
                else _APART.finditer(text)
            )
        }
        for start, stop in pairwise(sorted({0, len(text), *stops, *(end for span in apart for end in span)})):
            is_apart = (start, stop) in apart
            part = text[start:stop]
            for piece in filter(None, [part.strip()] if is_apart else paragraphs.split(part, self._fits)):
                start = text.index(piece, start)
                yield start, (start := start + len(piece)), not is_apart

    def _fits(self, text: str) -> bool:
        return self.fits(text) and (
            not self.finder.kinds or text.count(_ITEM) + text.count(_COUNT) <= MOST_ITEMS
        )


def _deal(codes: Codes, spans: list[tuple[int, int, bool]], stretches: list[Stretch]) -> None:
    """A closing tag goes with the stretch before it, and any other with the one after. Their order is kept."""
    starts, stops, n = [span[0] for span in spans], [span[1] for span in spans], 0
    for offset, code in codes:
        own = bisect_left(starts, offset) - 1 if code.role == "close" else bisect_right(stops, offset)
        n = min(max(n, own), len(spans) - 1)
        stretches[n].codes.append((min(max(offset, starts[n]), stops[n]) - starts[n], code))
        if code.role == "gap" and offset == starts[n] and n and offset == stops[n - 1]:
            stretches[n].before = ""


def _put_back(accelerator: Accelerator, parts: list[str | Code | Item]) -> None:
    texts = {n: part for n, part in enumerate(parts) if isinstance(part, str)}
    for n, part in enumerate(parts):  # A term's letters will do too, but not a placeholder's.
        if isinstance(part, Item) and part.kind in ("term", "foreign"):
            texts[n] = part.written
    worded = [n for n in sorted(texts) if regex.search(r"\p{LC}", texts[n])]
    if accelerator.bracketed or not worded:
        if not isinstance(parts[-1], str):
            parts.append("")
        parts[-1] = accelerator.put_into(str(parts[-1]))
    else:
        n = next((n for n in worded if accelerator.key.lower() in texts[n].lower()), worded[0])
        parts[n] = accelerator.put_into(texts[n])


def _as_text(part: str | Code | Item) -> str | Code:
    if isinstance(part, Item):
        return part.code or part.written
    return part.text if isinstance(part, Code) and part.origin is inline.TYPED else part
