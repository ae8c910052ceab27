"""This module reads the CC-CEDICT dictionary, to make pairs of its entries and to check other pairs against."""

import gzip
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import regex
import rjieba
from cleaning import HAN, Pair, is_offensive

MAX_GLOSS_WORDS = 5
MAX_WORDS_FOR_A_GLOSS = (
    3  # With more, "happy" would be taught as thirty rare words, and never as the usual one.
)
MAX_EXAMPLES = 60  # So many sentences are enough to tell which of a word's glosses is the usual one.

_ENTRY = regex.compile(r"\S+ (?P<word>\p{Han}+) \[[^]]*\] /(?P<senses>.+)/")
_UNFIT_SENSE = regex.compile(
    r"(?i)variant of|^see |^used in|^surname|^CL:|classifier|abbr\.|\bpr\.|radical|particle|\bsth\b|\bsb\b|^lit\."
    r"|vulgar|derog|slang|offensive|curse|archaic|\(old\)|dialect|Cantonese|onom\."
)
_PLAIN_GLOSS = regex.compile(r"[\p{Latin}\d][\p{Latin}\d' .-]*")
_PLACE = regex.compile(r"^(\p{Lu}\S+(?: \p{Lu}\S+)*) (?:[a-z-]+ ){0,3}(?:in|of) \p{Lu}.*")


class Dictionary:
    def __init__(self, path: Path) -> None:
        self.glosses: dict[str, list[str]] = defaultdict(list)
        self.stems: dict[str, set[str]] = defaultdict(set)
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for entry in filter(None, map(_ENTRY.match, lines)):
                self.stems[entry["word"]] |= _stems(entry["senses"])
                self.glosses[entry["word"]] += _glosses(entry["senses"])

    def confirms(self, pair: Pair) -> bool:
        """Tell whether enough of the Chinese words have one of their meanings on the English side."""
        words = [word for word in rjieba.cut(pair.chinese, False) if len(word) > 1 and word in self.stems]
        english = _stems(pair.english)
        found = sum(not english.isdisjoint(self.stems[word]) for word in words)
        return len(words) < 5 or found >= 0.3 * len(words)

    def pairs(self, corpus: Iterable[Pair]) -> list[Pair]:
        """Pair each word that is in use with the gloss that the corpus bears out best, or else with its first."""
        examples: dict[str, list[str]] = defaultdict(list)
        for chinese, english in corpus:
            english = english.lower()
            for word in set(rjieba.cut(chinese, False)):
                examples[word].append(english)

        words_by_gloss: dict[str, list[tuple[int, int, str]]] = defaultdict(list)
        for word, glosses in self.glosses.items():
            is_in_use = word in examples or (len(word) > 1 and rjieba.cut(word, False) == [word])
            if not glosses or not is_in_use:
                continue
            uses = examples.get(word, [])
            sample = uses[:: 1 + len(uses) // MAX_EXAMPLES]
            support = {gloss: sum(gloss.lower() in english for english in sample) for gloss in glosses}
            gloss = max(glosses, key=support.__getitem__)
            if support[gloss] or len(word) > 1:
                supported_uses = support[gloss] * len(uses) // max(1, len(sample))
                words_by_gloss[gloss].append((supported_uses, len(uses), word))

        pairs = []
        for gloss, ranked in words_by_gloss.items():
            ranked.sort(reverse=True)
            most = MAX_WORDS_FOR_A_GLOSS
            pairs += [Pair(word, gloss) for _, uses, word in ranked[:most] if uses or word == ranked[0][2]]
        return [pair for pair in pairs if not is_offensive(pair)]


def _glosses(senses: str) -> list[str]:
    """Reduce each sense to the few words that could stand for it in a sentence."""
    glosses = []
    for sense in regex.split("[/;]", senses):
        if _UNFIT_SENSE.search(sense):
            continue
        gloss = regex.sub(r"\([^()]*\)", "", sense).split(",")[0]
        gloss = " ".join(gloss.split())
        gloss = _PLACE.sub(r"\1", gloss)
        gloss = gloss.removeprefix("fig. ").removeprefix("to be ").removeprefix("to ")
        is_plain = _PLAIN_GLOSS.fullmatch(gloss) and not HAN.search(gloss)
        if is_plain and len(gloss) > 1 and len(gloss.split()) <= MAX_GLOSS_WORDS:
            glosses.append(gloss)
    return glosses


def _stems(text: str) -> set[str]:
    """Take the first four letters of each word, which most of its inflections share."""
    return {word[:4] for word in regex.findall("[a-z]{3,}", text.lower())} - {"the", "and", "for"}
