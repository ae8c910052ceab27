"""This module runs the five steps that take a text to its translation: segment, protect, decode, restore and check.

Each step has a file of that name, and the package's docstring follows one sentence through them. All the segments of
all the texts go through each step together, so that the model gets large batches.

A segment is a sentence, or something between sentences, such as a bullet. A protected item is a part of it that must be
carried over, such as a number or a URL: one mask character holds its place, and the model reads a placeholder for it.
A candidate is one possible translation. A passage is a document's paragraph, as a list of texts and pieces of markup.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from whygrad.localize.assembly import assemble_candidates
from whygrad.localize.check import Checker
from whygrad.localize.datatypes import (
    Layout,
    SearchSettings,
    Segment,
    SegmentCandidate,
    TextCandidate,
)
from whygrad.localize.decode import decode_segments
from whygrad.localize.glossary import Glossary
from whygrad.localize.item_finder import finder_for
from whygrad.localize.lexicon import Lexicon
from whygrad.localize.passages import Passage, Translation, text_of
from whygrad.localize.protect import placeholder_attempts
from whygrad.localize.protocols import TokenDecoder
from whygrad.localize.restore import Restorer
from whygrad.localize.segment import Segmenter
from whygrad.localize.translation_memory import TranslationMemory
from whygrad.messages import Message

QUOTED_CHARACTERS = 40  # A warning quotes at most this number of a sentence's characters.
# This `stacklevel` makes the warning below point at the user's own call of the `Translator` that owns the pipeline.
CALLER_STACK_LEVEL = 7


class Pipeline:
    """A pipeline translates real text with one model, and with a user's translation memory and glossary."""

    def __init__(
        self, decoder: TokenDecoder, protect: bool, memory: TranslationMemory, glossary: Glossary
    ) -> None:
        """With `protect` off, no items are found by pattern. The translation memory holds approved translations."""
        self.decoder = decoder
        self.memory = memory
        # The lexicon has each source word's count and usual translations.
        self.lexicon = Lexicon.from_bytes(decoder.config.lexicon)
        self.finder = finder_for(decoder.config, decoder.source_tokenizer)
        if not protect:
            self.finder = replace(self.finder, kinds=())
        self.segmenter = Segmenter(decoder, self.finder, self.lexicon, memory, glossary)
        self.restorer = Restorer(decoder, self.finder, self.lexicon)
        self.checker = Checker(decoder, self.finder, self.lexicon)

    def translate(self, texts: Sequence[str | Passage], search: SearchSettings) -> list[list[TextCandidate]]:
        """Return the best candidates for each text, the best first. These are the first four steps."""
        # 1. Segment: cut each text into sentences, with a mask for each protected item. Each line gets a layout,
        # which holds its segments and the white space between them.
        layouts = [self.segmenter.segment(text) for text in texts]
        segments = [segment for lines in layouts for segment in _segments_of(lines)]

        # 2 and 3. Protect and decode: show the model placeholders, and find them again in what it writes.
        candidates = self._protect_and_decode(segments, search)

        # 4. Restore: put back the items and the markup, and join each text's sentences.
        restored = iter(self.restorer.restore(candidates, partial(self._translate_branches, search)))
        results = []
        for lines in layouts:
            choices = [next(restored) for _ in _segments_of(lines)]
            results.append(assemble_candidates(lines, choices, search.n_best))
        return results

    def check(self, source: str | Passage, candidate: TextCandidate) -> Translation:
        """Give a candidate its predicted quality, and flags (reasons to check it). This fifth step is optional."""
        confidence, flags = self.checker.check(candidate)
        source_text = source if isinstance(source, str) else text_of(source)
        return Translation(source_text, candidate.text, confidence, flags, candidate.parts)

    def _protect_and_decode(
        self, segments: list[Segment], search: SearchSettings
    ) -> list[list[SegmentCandidate]]:
        """Return each segment's candidates. Only segments that need the model are decoded, and duplicates only once."""
        ready = [self._translate_without_model(segment) for segment in segments]
        for_model = [segment for segment, candidate in zip(segments, ready, strict=True) if not candidate]
        distinct = {segment.key: segment for segment in for_model}

        attempts = [placeholder_attempts(segment, self.finder, self.decoder) for segment in distinct.values()]
        decoded = decode_segments(list(distinct.values()), attempts, self.decoder, self.finder, search)
        _warn_of_loops([candidates[0] for candidates in decoded])

        decoded_by_key = dict(zip(distinct, decoded, strict=True))
        results = []
        for segment, candidate in zip(segments, ready, strict=True):
            if candidate:
                results.append([candidate])
            else:
                results.append([replace(shared, segment=segment) for shared in decoded_by_key[segment.key]])
        return results

    def _translate_without_model(self, segment: Segment) -> SegmentCandidate | None:
        """Copy a segment that has no words, or take one from the translation memory. Any other gets None."""
        if not segment.is_translatable:
            written = []
            for item in segment.items:
                # `text` is the source's spelling and `written` the target's. An item is copied unless it is a
                # glossary's term or has a letter of the source language: 3万 is rewritten, but 1,500 is not.
                needs_rewriting = item.kind == "term" or self.finder.source_letter.search(item.text)
                written.append(item.written if needs_rewriting else item.text)
            return SegmentCandidate(segment, segment.text, written)
        # An approved translation would have no place for an item that is markup, such as an image.
        if not self.memory or any(item.code for item in segment.items):
            return None
        approved = self.memory.look_up(segment.tag + segment.original)
        return None if approved is None else SegmentCandidate(segment, approved)

    def _translate_branches(self, search: SearchSettings, tag: str, branches: list[str]) -> list[str]:
        """Translate each branch of an ICU plural, such as {n, plural, one {# file} other {# files}}, by itself.

        `tag` is the token that tells a multilingual model which language to write, or "".
        """
        # This recurses into `translate`. It ends because each branch is shorter than the plural that holds it.
        passages = [[tag + branch] for branch in branches]
        return [best.text for (best,) in self.translate(passages, search._replace(n_best=1))]


def _segments_of(lines: list[Layout]) -> list[Segment]:
    return [segment for line in lines for segment in line.segments]


def _warn_of_loops(candidates: list[SegmentCandidate]) -> None:
    """Warn once if the model ran into its length limit on any of these candidates."""
    looped = [candidate for candidate in candidates if candidate.looped]
    if not looped:
        return
    start = looped[0].segment.original[:QUOTED_CHARACTERS]
    if len(looped) == 1:
        message = Message("The model found no end to its translation of {start!r}.", start=start)
    else:
        message = Message(
            "The model found no end to its translation of {start!r}, nor to {others:,} more.",
            start=start,
            others=len(looped) - 1,
        )
    warnings.warn(message, stacklevel=CALLER_STACK_LEVEL)
