"""This is the fifth step of translating real text: giving a translation its confidence and its flags.

The confidence is its predicted quality, from `quality_estimation`. A flag is a reason for a person to look at the
translation; this module decides which apply, and `flags` words them. Both rely on the model's lexicon, which has each
source word's usual translations, and the number of training pairs that hold it.

A text is cut into segments (sentences, and the bullets and such between them), and a candidate is a translation of
one. An item is a part of the source that is carried over untranslated, such as a number or a word in a foreign script.
"""

from dataclasses import dataclass
from typing import NamedTuple

import regex

from whygrad.localize import flags
from whygrad.localize.datatypes import Segment, SegmentCandidate, TextCandidate
from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.lexicon import Lexicon
from whygrad.localize.masks import word_spans
from whygrad.localize.passages import Flag
from whygrad.localize.protocols import TokenDecoder
from whygrad.localize.quality_estimation import (
    QualityFeatures,
    WordMatch,
    extract_features,
    match_words,
    predict_confidence,
)
from whygrad.text.folding import fold
from whygrad.text.languages import guess_language, script_of_language

# A source word is suspect if it is rare or was left out. If at least this share of a sentence's words are suspect, they
# are flagged even in a confident translation.
MANY_SUSPECTS_SHARE = 0.2
# This number of foreign words may stand alone between sentences without a flag, as a name does.
MAX_FOREIGN_ASIDE_WORDS = 2
# A sentence needs about this number of foreign or unseen words to count as being in another language.
MIN_FOREIGN_WORDS = 3
# In a lexicon with fewer words than this, an unseen word says nothing about a text's language.
MIN_LEXICON_WORDS = 2000
# This maps a phrase's length in words to the number of times in a row that make the phrase a repetition. So
# "no no no" and "I do not I do not" are repetitions, but "no no" is not.
REPEATS_BY_PHRASE_LENGTH = {1: 3, 2: 3, 3: 2, 4: 2, 5: 2}


class Verdict(NamedTuple):
    """This says how far a translation can be trusted."""

    confidence: float  # from 0 to 1
    flags: list[Flag]


@dataclass
class Checker:
    """This checks one model's translations, with no reference to compare them with."""

    decoder: TokenDecoder
    # The finder knows the two languages. Its protection is off if the user asked for that, or if the model's text is
    # not prose (a list of pronunciations, say). The checks that assume prose are then skipped.
    finder: ItemFinder
    lexicon: Lexicon

    def check(self, translation: TextCandidate) -> Verdict:
        """Judge a whole text. Its confidence is the mean of its segments', weighted by their lengths."""
        candidates = translation.segment_candidates
        has_sentences = any(candidate.segment.is_translatable for candidate in candidates)
        found: list[Flag] = []
        weighted_sum = 0.0
        total_length = 0
        for candidate in candidates:
            verdict = self._check_segment(candidate, has_sentences)
            if verdict:
                found += verdict.flags
                weighted_sum += verdict.confidence * len(candidate.segment.text)
                total_length += len(candidate.segment.text)
        confidence = round(weighted_sum / total_length, 3) if total_length else 1.0
        return Verdict(confidence, list(dict.fromkeys(found)))

    def features(self, candidate: SegmentCandidate) -> QualityFeatures:
        """Return the features from which the confidence is predicted, for a candidate that the model wrote.

        `tools/fit_confidence.py` calls this, to fit the weights of those features.
        """
        return extract_features(candidate, self._match_words(candidate), self.decoder.target_tokenizer.pieces)

    def _check_segment(self, candidate: SegmentCandidate, has_sentences: bool) -> Verdict | None:
        """Judge one segment. One that was rightly copied, such as a bullet, does not count, and gets None."""
        segment = candidate.segment
        if candidate.is_decoded:  # The model wrote it.
            match = self._match_words(candidate)
            features = extract_features(candidate, match, self.decoder.target_tokenizer.pieces)
            confidence = predict_confidence(features, self.decoder.config)
            found = self._find_flags(candidate, match, confidence)
            return Verdict(self._lower_if_broken(confidence, found), found)
        # It has words and was not decoded, so it is a translation that the user approved.
        if segment.is_translatable:
            return Verdict(confidence=1.0, flags=[])
        # The segment was copied, as it has no word of the source language.
        # A foreign word or two may be a name between sentences, but not if they are all that the text has.
        allowed_words = MAX_FOREIGN_ASIDE_WORDS if has_sentences else 0
        if _count_foreign_words(segment) > allowed_words:
            return Verdict(confidence=0.0, flags=[flags.wrong_language(segment.original)])
        return None

    def _source_as_read(self, segment: Segment) -> str:
        """Return the source as the lexicon spells it: in simplified Chinese, if the tokenizer `folds` to that."""
        return fold(segment.text) if self.decoder.source_tokenizer.folds else segment.text

    def _match_words(self, candidate: SegmentCandidate) -> WordMatch:
        return match_words(self._source_as_read(candidate.segment), candidate.text, self.lexicon)

    def _lower_if_broken(self, confidence: float, found: list[Flag]) -> float:
        """Lower the confidence if a flag shows a definite fault.

        It is capped at the model's threshold for "unsure". It is halved instead if the model has no threshold, or if
        the source is in the wrong language.
        """
        kinds = {flag.kind for flag in found}
        if kinds.isdisjoint(flags.BROKEN):
            return confidence
        threshold = self.decoder.config.unsure_below
        if threshold and flags.WRONG_LANGUAGE not in kinds:
            return min(confidence, threshold)
        return confidence / 2

    def _find_flags(self, candidate: SegmentCandidate, match: WordMatch, confidence: float) -> list[Flag]:
        """Return every reason to distrust a decoded candidate."""
        segment = candidate.segment
        source = self._source_as_read(segment)
        threshold = self.decoder.config.unsure_below  # It is 0 if none was fitted to this model.
        is_unsure = confidence < threshold
        # A long sentence nearly always has some suspect word, so a few suspects are not flagged in a confident
        # translation. With no threshold, no translation is known to be confident.
        # Source words for which the translation has no usual translation.
        suspects = match.rare + match.left_out
        has_many_suspects = len(suspects) >= MANY_SUSPECTS_SHARE * len(match.source_words)
        should_flag_words = is_unsure or has_many_suspects or not threshold

        found = _flag_repairs(candidate)
        if self._is_in_another_language(segment, match.source_words):
            found.append(flags.wrong_language(segment.original))
        elif should_flag_words:
            found += self._flag_rare_words(source, match)
        if match.left_out and should_flag_words:
            found.append(flags.left_out(match.left_out))
        if script_of_language(self.finder.target or "") == "LATIN":
            copied_chinese = regex.findall(r"\p{Han}+", candidate.text)
            if copied_chinese:
                found.append(flags.not_translated(copied_chinese))
        adds_repetition = (
            self.finder.is_protection_on and _repeats_itself(candidate.text) and not _repeats_itself(source)
        )
        # A `looped` candidate ran into the length limit, with no end token.
        if candidate.looped or adds_repetition:
            found.append(flags.loop())
        if is_unsure and not found:
            found.append(flags.unsure())
        return found

    def _flag_rare_words(self, source: str, match: WordMatch) -> list[Flag]:
        """Flag the words that the model has hardly seen. With no lexicon, flag those outside its vocabulary."""
        if self.lexicon:
            return [flags.rare_word(word, self.lexicon[word].pairs) for word in match.rare]
        if not self.finder.is_protection_on:
            return []
        unknown = dict.fromkeys(self.decoder.source_tokenizer.out_of_vocabulary(source))
        return [flags.rare_word(piece, pair_count=0) for piece in unknown if piece.isalpha()]

    def _is_in_another_language(self, segment: Segment, words: list[str]) -> bool:
        """Tell whether a sentence is mostly in another script, or mostly of words that the model never saw."""
        if not self.finder.is_protection_on:
            return False
        foreign_words = _count_foreign_words(segment)
        if foreign_words:
            # To a model of Chinese, only the kana of a Japanese text are foreign, so two foreign words are enough.
            is_japanese = foreign_words > 1 and guess_language(segment.original) == "ja"
            # Foreign words are weighed against letters since, in Chinese, each letter is about a word.
            source_letters = len(self.finder.source_letter.findall(segment.text))
            return is_japanese or foreign_words > max(MIN_FOREIGN_WORDS, source_letters)
        unseen_words = sum(not self.lexicon[word].pairs for word in words)
        is_mostly_unseen = unseen_words >= max(MIN_FOREIGN_WORDS, len(words) / 2)
        return is_mostly_unseen and len(self.lexicon) > MIN_LEXICON_WORDS


def _flag_repairs(candidate: SegmentCandidate) -> list[Flag]:
    """Flag each protected item that the model got wrong, and that had to be repaired."""
    items = candidate.segment.items
    found = [flags.item_put_in(items[number].text) for number in candidate.missing]
    if candidate.misplaced:
        found.append(flags.items_reordered([items[number].text for number in candidate.misplaced]))
    # A stray is a number or placeholder that the model made up. Each stray was replaced by a missing item while there
    # was one, so only the surplus strays were removed.
    if len(candidate.strays) > len(candidate.missing):
        found.append(flags.stray_taken_out())
    return found


def _count_foreign_words(segment: Segment) -> int:
    return sum(len(item.text.split()) for item in segment.items if item.kind == "foreign")


def _repeats_itself(text: str) -> bool:
    """Tell whether a text has one phrase several times in a row."""
    text = text.lower().replace("...", "…")  # An ellipsis is not a repeated dot.
    words = text.split() if " " in text else [text[start:stop] for start, stop in word_spans(text)]
    if len(words) - len(set(words)) < 2:  # Every repetition has at least two duplicate words.
        return False
    for length, times in REPEATS_BY_PHRASE_LENGTH.items():
        for start in range(len(words) - length * times + 1):
            phrase = words[start : start + length]
            if words[start : start + length * times] == phrase * times:
                return True
    return False
