"""This module reads the CC-CEDICT dictionary, to make pairs of its entries and to check other pairs against.

A gloss is the word or two of English that could stand for a Chinese word in a sentence.
"""

import gzip
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import regex
import rjieba
from cleaning import HAN, Pair, is_offensive

MAX_GLOSS_WORDS = 5
# With more, "happy" would be taught as thirty rare words, and never as the usual one.
MAX_WORDS_PER_GLOSS = 3
MAX_EXAMPLES = 60  # So many sentences are enough to tell which of a word's glosses is the usual one.
MIN_WORDS_TO_CHECK = 5  # A pair with fewer dictionary words passes unchecked.
MIN_CONFIRMED_SHARE = 0.3

# Traditional, simplified, pinyin and senses: 學生 学生 [xue2 sheng5] /student/schoolchild/
_ENTRY = regex.compile(r"\S+ (?P<word>\p{Han}+) \[[^]]*\] /(?P<senses>.+)/")
_UNFIT_SENSE = regex.compile(
    r"(?i)variant of|^see |^used in|^surname|^CL:|classifier|abbr\.|\bpr\.|radical|particle|\bsth\b|\bsb\b|^lit\."
    r"|vulgar|derog|slang|offensive|curse|archaic|\(old\)|dialect|Cantonese|onom\."
)
_PLAIN_GLOSS = regex.compile(r"[\p{Latin}\d][\p{Latin}\d' .-]*")
_IN_BRACKETS = regex.compile(r"\([^()]*\)")
# A place with its description, such as "Anji county in Huzhou". The group is its name.
_PLACE = regex.compile(r"^(\p{Lu}\S+(?: \p{Lu}\S+)*) (?:[a-z-]+ ){0,3}(?:in|of) \p{Lu}.*")


class Candidate(NamedTuple):
    """This is a Chinese word that a gloss could be paired with. Of two candidates, the greater is the better."""

    supporting_sentences: int  # an estimate of how many have both the word and the gloss
    sentences: int  # that have the word
    word: str


class Dictionary:
    """This holds each Chinese word's glosses, and the stems of all the English words in its definitions."""

    def __init__(self, path: Path) -> None:
        self.glosses: dict[str, list[str]] = defaultdict(list)
        self.stems: dict[str, set[str]] = defaultdict(set)
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for line in lines:
                if entry := _ENTRY.match(line):
                    self.stems[entry["word"]] |= _find_stems(entry["senses"])
                    self.glosses[entry["word"]] += _find_glosses(entry["senses"])

    def confirms(self, pair: Pair) -> bool:
        """Return whether enough of the Chinese words have one of their meanings on the English side."""
        words = [word for word in _segment(pair.chinese) if len(word) > 1 and word in self.stems]
        if len(words) < MIN_WORDS_TO_CHECK:
            return True
        english_stems = _find_stems(pair.english)
        confirmed = [word for word in words if english_stems & self.stems[word]]
        return len(confirmed) >= MIN_CONFIRMED_SHARE * len(words)

    def make_pairs(self, corpus: Iterable[Pair]) -> list[Pair]:
        """Pair each word that is in use with the gloss that the corpus bears out best, or else with its first."""
        pairs = []
        for gloss, candidates in self._gather_candidates(corpus).items():
            best, *others = sorted(candidates, reverse=True)[:MAX_WORDS_PER_GLOSS]
            pairs.append(Pair(best.word, gloss))
            pairs += [Pair(other.word, gloss) for other in others if other.sentences]
        return [pair for pair in pairs if not is_offensive(pair)]

    def _gather_candidates(self, corpus: Iterable[Pair]) -> dict[str, list[Candidate]]:
        """Choose a gloss for each word that the corpus or the segmenter knows, and group the words by gloss."""
        translations_by_word = _index_translations(corpus)
        candidates_by_gloss = defaultdict(list)
        for word, glosses in self.glosses.items():
            translations = translations_by_word.get(word, [])
            is_known_to_segmenter = len(word) > 1 and _segment(word) == [word]
            if not glosses or not (translations or is_known_to_segmenter):
                continue
            sample = translations[:: 1 + len(translations) // MAX_EXAMPLES]
            support = {gloss: sum(gloss.lower() in english for english in sample) for gloss in glosses}
            best_gloss = max(support, key=support.__getitem__)
            if support[best_gloss] or len(word) > 1:
                supporting_sentences = support[best_gloss] * len(translations) // max(1, len(sample))
                candidates_by_gloss[best_gloss].append(
                    Candidate(supporting_sentences, len(translations), word)
                )
        return candidates_by_gloss


def _segment(chinese: str) -> list[str]:
    """Cut Chinese into the words of jieba's dictionary. `False` stops it from guessing at new words."""
    return rjieba.cut(chinese, False)


def _index_translations(corpus: Iterable[Pair]) -> dict[str, list[str]]:
    """Return, for each Chinese word, the lower-case English of every sentence that has it."""
    translations_by_word = defaultdict(list)
    for pair in corpus:
        english = pair.english.lower()
        for word in set(_segment(pair.chinese)):
            translations_by_word[word].append(english)
    return translations_by_word


def _find_glosses(senses: str) -> list[str]:
    """Reduce each sense to the few words that could stand for it in a sentence."""
    glosses = []
    for sense in regex.split("[/;]", senses):
        if _UNFIT_SENSE.search(sense):
            continue
        gloss = _IN_BRACKETS.sub("", sense).split(",")[0]
        gloss = " ".join(gloss.split())
        gloss = _PLACE.sub(r"\1", gloss)
        gloss = gloss.removeprefix("fig. ").removeprefix("to be ").removeprefix("to ")
        is_plain = _PLAIN_GLOSS.fullmatch(gloss) and not HAN.search(gloss)
        if is_plain and len(gloss) > 1 and len(gloss.split()) <= MAX_GLOSS_WORDS:
            glosses.append(gloss)
    return glosses


def _find_stems(text: str) -> set[str]:
    """Take the first four letters of each word, which most of its inflections share."""
    return {word[:4] for word in regex.findall("[a-z]{3,}", text.lower())} - {"the", "and", "for"}
