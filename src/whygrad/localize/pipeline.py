"""Texts and passages in, their translations out: the steps of this package, in order."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

from whygrad.decoding.search import Hypothesis
from whygrad.errors import InputError
from whygrad.localize.approved import Glossary, Memory
from whygrad.localize.finishing import fitted, parts_of, without_added_stop
from whygrad.localize.flags import wrong_language
from whygrad.localize.glosses import has_glosses, with_glosses
from whygrad.localize.inline import with_branches_translated
from whygrad.localize.lexicon import Lexicon
from whygrad.localize.marks import Sentence
from whygrad.localize.names import has_names, with_names
from whygrad.localize.passages import Code, Flag, Passage, Translation, text_of
from whygrad.localize.placeholders import Carrier, Rendering, as_shown
from whygrad.localize.protected import Finder, Found, Item
from whygrad.localize.quality_estimation import Critic
from whygrad.localize.segmentation import Cutter, Layout, Stretch
from whygrad.localize.survey import finder_of
from whygrad.localize.tag_alignment import placed
from whygrad.tasks.translation.decoding import Decoder
from whygrad.text import tags
from whygrad.text.folding import in_script
from whygrad.text.spelling import calmed, truecased_label, with_curly_quotes, with_straight_quotes

GIVEN = Hypothesis([], 0.0, 0.0)  # of a translation that the model had no part in
CASELESS_LANGUAGES = ("zh", "ja", "ko")


class Search(NamedTuple):
    count: int  # type: ignore[assignment]
    beam: int
    penalty: float
    batch: int | None


class Pick(NamedTuple):
    """One way to translate one stretch."""

    stretch: Stretch
    rendering: Rendering
    parts: Sequence[str | Code | Item]

    @property
    def as_read(self) -> str:
        """The sentence as the model saw it, with stand-ins."""
        return as_shown(self.stretch.sentence, self.rendering.stand_ins)

    @property
    def stand_ins_written(self) -> list[str]:
        """What the model's own translation has for each item."""
        pairs = zip(self.rendering.stand_ins, self.rendering.written, strict=True)
        return [written if stand_in.is_itself else stand_in.expected for stand_in, written in pairs]

    def with_stand_ins(self, translation: str, language: str | None) -> str:
        """Somebody's translation, as the model would have to write it."""
        for item, stand_in in zip(self.stretch.sentence.items, self.rendering.stand_ins, strict=True):
            if not stand_in.is_itself and (span := item.found_in(translation, language)):
                translation = translation[: span[0]] + stand_in.expected + translation[span[1] :]
        return translation


class Result(NamedTuple):
    parts: list[str | Code]
    picks: list[Pick]


class Pipeline:
    def __init__(self, decoder: Decoder, protect: bool, memory: Memory, glossary: Glossary) -> None:
        self.decoder, self.memory, self.glossary = decoder, memory, glossary
        finder = finder_of(decoder.usage, decoder.source_tokenizer)
        self.finder: Finder = finder if protect else replace(finder, kinds=())
        self._has_names = has_names(self.finder) and bool(decoder.usage.slots)
        self._has_glosses = has_glosses(self.finder)
        self.carrier = Carrier(decoder, self.finder)
        self.cutter = Cutter(self.finder, self._items, decoder.fits, self._respelled, self._is_word)

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon.from_bytes(self.decoder.usage.lexicon)

    @cached_property
    def critic(self) -> Critic:
        return Critic(
            self.lexicon,
            self.finder,
            self.decoder.source_tokenizer,
            self.decoder.target_tokenizer.pieces,
            self.decoder.usage,
        )

    def results(self, given: Sequence[str | Passage], search: Search) -> list[list[Result]]:
        """The best ways to translate each. A text goes line by line; a passage keeps its white space and its codes."""
        layouts = [self.layouts(one) for one in given]
        stretches = [
            (stretch, bool(line.accelerator) or not isinstance(one, str))
            for one, lines in zip(given, layouts, strict=True)
            for line in lines
            for stretch in line.stretches
        ]
        picks = iter(self._picks(stretches, search))
        return [
            _best(lines, [next(picks) for line in lines for _ in line.stretches], search.count)
            for lines in layouts
        ]

    def assessed(self, given: str | Passage, result: Result) -> Translation:
        """The confidence of several sentences is their mean, by length."""
        flags: list[Flag] = []
        total = weight = 0.0
        is_worded = any(pick.stretch.is_translated for pick in result.picks)
        for stretch, rendering, _ in result.picks:
            sentence, confidence = stretch.sentence, 1.0
            if rendering.hypothesis is not GIVEN:
                confidence, own = self.critic(sentence, rendering)
                flags += own
            elif rendering.text == sentence.text and not stretch.is_translated:
                words = sum(len(item.text.split()) for item in sentence.items if item.kind == "foreign")
                if words <= 2 * is_worded:
                    continue
                confidence = 0.0
                flags.append(wrong_language(sentence.original))
            total, weight = total + confidence * len(sentence.text), weight + len(sentence.text)
        source = given if isinstance(given, str) else text_of(given)
        confidence = round(total / weight, 3) if weight else 1.0
        return Translation(source, text_of(result.parts), confidence, [*dict.fromkeys(flags)], result.parts)

    def layouts(self, given: str | Passage) -> list[Layout]:
        if not isinstance(given, str):
            first, *rest = given or [""]
            if isinstance(first, str) and (match := tags.LEADING.match(first)):
                return [self._layout([first[match.end() :], *rest], match[1])]
            return [self._layout(given, "")]
        if "\n" in given and (approved := self.memory.get(given)) is not None:
            return [Layout([], approved)]
        return [self._layout([line.strip()], tag) for tag, line in tags.tagged_lines(given)]

    def _layout(self, passage: Passage, tag: str) -> Layout:
        is_text = self.memory and all(isinstance(part, str) for part in passage)
        if is_text and (approved := self.memory.get(tag + text_of(passage))) is not None:
            return Layout([], approved)
        layout = self.cutter.layout(passage, tag)
        if layout.stretches and self.decoder.source_tokenizer.tags:
            self._check_tag(tag.strip())
        return layout

    def _check_tag(self, tag: str) -> None:
        tokens, language = self.decoder.source_tokenizer, self.decoder.usage.target_language
        if tag and tag not in tokens.tags:
            raise InputError(
                f"This model has no tag {tag}. It has {tags.listed(tokens.tags)}.",
                f"这个模型没有 {tag} 标记。它有的是：{'、'.join(tokens.tags)}。",
            )
        # Its language may be one that was learned with no tag.
        if not (tag or tokens.usual_tag) and (not language or tags.tag_for(language, tokens.tags)):
            warnings.warn(
                f"This model writes several languages. To choose one, start with {tags.listed(tokens.tags)}.",
                stacklevel=2,
            )

    def _items(self, text: str) -> Found:
        found = self.glossary.among(text, self.finder.items)
        if self._has_glosses:
            return with_glosses(text, found)
        return with_names(text, found, self.lexicon, self.finder.source) if self._has_names else found

    def _respelled(self, sentence: str) -> str:
        """Spell the sentence as the model knows it best."""
        if not self.finder.kinds:
            return sentence
        if not sentence.isascii() and self._knows_straight_quotes_better:
            sentence = with_straight_quotes(sentence)
        tokens = self.decoder.source_tokenizer
        if self._lacks_corner_brackets:
            sentence = with_curly_quotes(sentence)
        sentence = calmed(sentence, tokens)
        if self.finder.target in CASELESS_LANGUAGES:  # Elsewhere the translation would lose its capital.
            sentence = truecased_label(sentence, tokens)
        return sentence

    @cached_property
    def _lacks_corner_brackets(self) -> bool:
        return self.finder.source == "zh" and bool(self.decoder.source_tokenizer.unspelled("「"))

    @cached_property
    def _knows_straight_quotes_better(self) -> bool:
        """The commonest word that has an apostrophe shows how an English corpus was typed."""
        return self.finder.source == "en" and self.lexicon["don't"].pairs > self.lexicon["don’t"].pairs

    def _is_word(self, word: str) -> bool:
        return (
            self.lexicon[word].pairs > 1
            if self.lexicon
            else len(self.decoder.source_tokenizer.encode(word)) <= 2
        )

    def _picks(self, stretches: list[tuple[Stretch, bool]], search: Search) -> list[list[Pick]]:
        renderings = [self._given(stretch) for stretch, _ in stretches]
        left = (
            stretch.sentence for (stretch, _), given in zip(stretches, renderings, strict=True) if not given
        )
        sentences = list(dict.fromkeys(left))
        found = dict(zip(sentences, self.carrier.translate(sentences, *search), strict=True))
        if looped := [sentence for sentence in sentences if found[sentence][0].looped]:
            more = f", nor to {len(looped) - 1:,} more" * (len(looped) > 1)
            warnings.warn(
                f"The model found no end to its translation of {looped[0].original[:40]!r}{more}.",
                stacklevel=6,
            )

        for n, (stretch, is_label) in enumerate(stretches):
            if not renderings[n]:
                renderings[n] = found[stretch.sentence]
                if is_label and self.finder.kinds:
                    renderings[n] = [
                        replace(r, text=without_added_stop(stretch.sentence, r.text)) for r in renderings[n]
                    ]
        ways = [[(stretch, r) for r in own] for (stretch, _), own in zip(stretches, renderings, strict=True)]
        jobs = [way for own in ways for way in own if way[0].codes and way[0].is_translated]
        codes = iter(placed(jobs, self.carrier, self.lexicon) if jobs else ())

        def pick(stretch: Stretch, rendering: Rendering) -> Pick:
            if (script := self.decoder.usage.script) and rendering.hypothesis is not GIVEN:
                kinds = (item.kind for item in stretch.sentence.items)
                written = zip(rendering.written, kinds, strict=False)
                spelled = [
                    in_script(text, script) if kind in ("number", "date") else text for text, kind in written
                ]
                rendering = replace(rendering, text=in_script(rendering.text, script), written=spelled)
            if not (stretch.codes or stretch.sentence.items):
                return Pick(stretch, rendering, [rendering.text])
            items = [
                replace(
                    item,
                    written=with_branches_translated(
                        written, partial(self._branches, stretch.sentence, search)
                    ),
                )
                if item.kind == "placeholder"
                else replace(item, written=written)
                for item, written in zip(stretch.sentence.items, rendering.written, strict=False)
            ]
            parts = parts_of(
                rendering.text,
                items,
                next(codes) if stretch.codes and stretch.is_translated else stretch.codes,
            )
            is_by_model = rendering.hypothesis is not GIVEN
            return Pick(
                stretch,
                rendering,
                fitted(parts, stretch.sentence, self.finder.target) if is_by_model else parts,
            )

        return [[pick(*way) for way in own] for own in ways]

    def _given(self, stretch: Stretch) -> list[Rendering]:
        """The translation of a stretch that needs no model, if it is one."""
        sentence = stretch.sentence
        if not stretch.is_translated:
            own = self.finder.own_letter  # 3万 has something to translate, and 1,500 has not.
            written = [
                i.written if i.kind == "term" or own.search(i.text) else i.text for i in sentence.items
            ]
            return [Rendering(sentence.text, written, (), GIVEN)]
        is_text = self.memory and not any(item.code for item in sentence.items)
        approved = self.memory.get(sentence.tag + sentence.original) if is_text else None
        return [] if approved is None else [Rendering(approved, (), (), GIVEN)]

    def _branches(self, sentence: Sentence, search: Search, texts: list[str]) -> list[str]:
        found = self.results([[sentence.tag + text] for text in texts], search._replace(count=1))
        return [text_of(best.parts) for (best,) in found]


def _best(lines: list[Layout], choices: list[list[Pick]], count: int) -> list[Result]:
    """The best ways to take one pick for each stretch of a text."""
    if len(lines) == len(choices) == 1:
        return [Result(lines[0].joined([pick.parts]), [pick]) for pick in choices[0]]
    # A way is its score and a chain, (last pick, earlier chain), so that extending it copies nothing.
    ways: list[tuple[float, Any]] = [(0.0, None)]
    for picks in choices:
        ways = [
            (score + p.rendering.hypothesis.score, (p, chain)) for (score, chain), p in product(ways, picks)
        ]
        if len(choices) > 1 and len(ways) > 1:
            ways = sorted(ways, key=lambda way: -way[0])[:count]
    results = []
    for _, chain in ways:
        picked: list[Pick] = []
        while chain:
            pick, chain = chain
            picked.append(pick)
        picked.reverse()
        each = (pick.parts for pick in picked)
        parts = [
            part for line in lines for part in ("\n", *line.joined([next(each) for _ in line.stretches]))
        ]
        results.append(Result(parts[1:], picked))
    return results
