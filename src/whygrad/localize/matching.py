"""This module matches a source's words with their usual translations, which a lexicon gives, in a translation."""

import re
from dataclasses import dataclass, field

from whygrad.localize.lexicon import Lexicon, is_in
from whygrad.text.tokenizers import UNSPACED

RARE = 5  # A word is rare if so many training pairs hold it, or fewer.
SURE = 0.6  # A word has sure translations if their probabilities add up to this.
GRAMMAR = 15  # A word that is a fifteenth as common as the commonest is often, and rightly, left out.
_UNSPACED = re.compile(f"[{UNSPACED}]")
_WRITTEN = re.compile(rf"[{UNSPACED}]|[^\W\d{UNSPACED}]+(?:'\w+)?")


@dataclass
class Match:
    words: list[str]  # These are the source's, each once.
    written: list[str]  # These are the translation's words, or its characters if it has no spaces.
    is_spaced: bool
    rare: list[str] = field(default_factory=list)  # These words are rare, and have no translation there.
    left_out: list[str] = field(default_factory=list)  # These have sure translations, and none is there.
    found: set[str] = field(default_factory=set)  # These usual translations are there exactly.
    renderable: float = 0.0  # This sums the probability of each word's likeliest translation.
    rendered: float = 0.0  # This is the same sum, over the words that have a translation there.


def match_words(source: str, translation: str, lexicon: Lexicon) -> Match:
    """Look for each source word's translations. With an empty lexicon, the match has no source words."""
    text = translation.lower()
    words = list(dict.fromkeys(lexicon.words(source))) if lexicon else []
    match = Match(words, _WRITTEN.findall(text), is_spaced=not _UNSPACED.search(text))
    present = set(match.written) if match.is_spaced else text
    for word in words:
        usual = lexicon[word].translations
        likeliest = max(usual.values(), default=0)
        exact = [other for other in usual if other in present]
        match.found.update(exact)
        match.renderable += likeliest
        if exact or any(is_in(other, text) for other in usual):
            match.rendered += likeliest
        elif is_in(word, text):  # It was copied, as a name may be.
            continue
        elif lexicon[word].pairs <= RARE:
            match.rare.append(word)
        elif _is_always_translated(word, lexicon):
            match.left_out.append(word)
    return match


def _is_always_translated(word: str, lexicon: Lexicon) -> bool:
    pairs, usual = lexicon[word]
    return len(word) > 1 and sum(usual.values()) >= SURE and pairs < lexicon.most_pairs / GRAMMAR
