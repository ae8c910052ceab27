"""Second versions of training pairs, in which slots stand for the things that a translation only has to carry.

Real placeholders, numbers and addresses become slots wherever the target has them too. Most corpora have too few,
so names, numbers, days and other words that have one sure translation stand in for them.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from whygrad.localize import lexicon, numerals
from whygrad.localize.inline import without_tags
from whygrad.localize.lexicon import Entry, Lexicon
from whygrad.localize.marks import MOST_ITEMS, SLOTS, beside_marks, filled, mark, slots_for
from whygrad.localize.protected import Finder, find_word
from whygrad.tasks.translation.batches import Version
from whygrad.text.folding import fold
from whygrad.text.spelling import narrowed, without_accelerator

MOST_PAIRS = 100_000  # are enough to teach this
FEWEST_PAIRS, FEWEST_WORDS, FEWEST_EXAMPLES = 2000, 1000, 50  # below which slots could not be learned
COMMONEST = 60  # So many words are a language's grammar, and no slot stands for them.
# The share of epochs in which a pair has slots. The rest keep the model able to read such text as it is.
REAL, FAMILIAR, MADE_UP = 0.9, 0.4, 0.15
NO_NOUN = 0.1  # Most terms in a glossary are nouns, so other words stand in for them less often.
ARTICLES = {
    "en": "the a an", "de": "der die das ein eine", "nl": "de het een", "fr": "le la un une", "es": "el la un una",
    "it": "il la un una", "pt": "o a um uma",
}  # fmt: skip
AS_NAME = (
    0.25  # A name's slot must fit wherever a noun does, since an address or a placeholder may stand there.
)


class _Marked(NamedTuple):
    source: str
    target: str
    roles: tuple[str, ...] = ()

    def plus(self, source: numerals.Span | None, target: numerals.Span | None, role: str) -> "_Marked":
        if not (source and target) or len(self.roles) == MOST_ITEMS:
            return self
        new = mark(len(self.roles))
        texts = (text[:a] + new + text[b:] for text, (a, b) in [(self.source, source), (self.target, target)])
        return _Marked(*texts, (*self.roles, role))  # type: ignore[call-arg, arg-type]


class Lessons:
    """Made from the pairs alone, with a fixed seed, so a resumed run and every rank get the same."""

    def __init__(self, pairs: Sequence[tuple[str, str]], finder: Finder, folds: bool) -> None:
        self.finder, self._draw = finder, random.Random(0)
        self._places = range(0, len(pairs), 1 + (len(pairs) - 1) // MOST_PAIRS)
        self._pairs = [(fold(source) if folds else source, target) for source, target in pairs]
        self._real = [self._with_items(*self._pairs[place]) for place in self._places]
        self._words = [[lexicon.cut(text) for text in pair[:2]] for pair, _ in self._real]
        sources, targets = ([words[side] for words in self._words] for side in (0, 1))
        likely, self._twins = lexicon.translations(sources, targets)
        counts = lexicon.counted(sources)
        counts += lexicon.counted(
            lexicon.cut(source) for place, (source, _) in enumerate(self._pairs) if place not in self._places
        )
        self.lexicon = Lexicon.of(
            {word: Entry(count, likely.get(word, {})) for word, count in counts.items()}
        )
        for word, _ in counts.most_common(COMMONEST):
            self._twins.pop(word, None)
        self._sides = _Side(sources, finder.source), _Side(targets, finder.target)
        self._versions = list(self._each_version())

    @property
    def roles(self) -> tuple[str, ...]:
        """Those that this corpus can teach."""
        counts = Counter(role for _, pair, _ in self._versions for role in pair.roles)
        is_enough = len(self._pairs) >= FEWEST_PAIRS and len(self.lexicon) >= FEWEST_WORDS
        return tuple(role for role in SLOTS if is_enough and counts[role] >= FEWEST_EXAMPLES)

    def versions(self, taught: Sequence[str]) -> list[Version]:
        """Slots are drawn at random, so that each is learned as well as the first."""
        draw, versions = random.Random(0), []
        for place, pair, share in self._versions if taught else ():
            if len(slots := slots_for(pair.roles, taught, draw)) == len(pair.roles):
                source = beside_marks(pair.source)
                versions.append(Version(place, filled(source, slots), filled(pair.target, slots), share))
        return versions

    def _each_version(self) -> Iterator[tuple[int, _Marked, float]]:
        for place, (real, share), words in zip(self._places, self._real, self._words, strict=True):
            made_up = self._with_words(real, *words)
            if made_up is not real:
                yield place, made_up, MADE_UP
            if real[:2] != self._pairs[place]:
                yield place, real, share - MADE_UP * (made_up is not real)

    def _with_items(self, source: str, target: str) -> tuple[_Marked, float]:
        """The pair as translating would show it to the model, and in what share of the epochs."""
        plain = [without_tags(narrowed(source)), without_tags(target)]
        label, accelerator = without_accelerator(plain[0], lambda word: f"{word[0]}_" not in target)
        if accelerator or ("_" in target and "_" not in label):
            plain = [label, without_accelerator(plain[1], lambda _: True)[0]]
        pair, share = _Marked(*plain), REAL if plain != [source, target] else FAMILIAR  # type: ignore[arg-type]
        shift = 0
        for start, stop, item in self.finder.items(pair.source):
            found = item.found_in(pair.target, self.finder.target)
            marked = pair.plus((start - shift, stop - shift), found, item.role)
            if marked is not pair:
                pair, shift, share = marked, shift + stop - start - 1, share if item.familiar else REAL
        return pair, share

    def _with_words(self, pair: _Marked, sources: list[str], targets: list[str]) -> _Marked:
        finder, draw = self.finder, self._draw
        for words, language in (targets, finder.target), (sources, finder.source):
            spelled = numerals.spelled_numbers(language)
            for value in dict.fromkeys(
                Decimal(spelled[word]) for word in map(str.lower, words) if word in spelled
            ):
                spans = (
                    numerals.find(value, pair.source, finder.source),
                    numerals.find(value, pair.target, finder.target),
                )
                pair = pair.plus(*spans, "number")

        written = {word.lower(): word for word in targets}
        twins = [
            (word, written[other]) for word in sources if (other := self._twins.get(word.lower())) in written
        ]
        roles = {
            twin: self._role(*twin)
            for twin in twins
            if pair.source.count(twin[0]) == pair.target.count(twin[1]) == 1
        }
        chosen = [twin for twin, role in roles.items() if role not in (None, "term", "other")]
        terms = [
            twin
            for twin, role in roles.items()
            if role == "term" or (role == "other" and draw.random() < NO_NOUN)
        ]
        # Names and days are few, so each is taken. Of other words, one or two leave a sentence to learn from.
        chosen += draw.sample(
            terms, min(len(terms), draw.choice([0, 1] if chosen or pair.roles else [1, 1, 1, 2]))
        )
        for twin in chosen:
            role = "name" if roles[twin] == "term" and draw.random() < AS_NAME else str(roles[twin])
            spans = find_word(twin[0], pair.source), find_word(twin[1], pair.target)
            pair = pair.plus(*spans, "term" if role == "other" else role)
        return pair

    def _role(self, source: str, target: str) -> str | None:
        roles = {side.role(word) for side, word in zip(self._sides, (source, target), strict=True)}
        if "none" in roles:
            return None
        if "name" in roles and roles <= {
            "name",
            "unknown",
        }:  # German gives every noun a capital, so both must agree.
            return "name"
        return next(role for role in ("day", "month", "term", "other", "unknown") if role in roles).replace(
            "unknown", "term"
        )


class _Side:
    """What one language's sentences tell of its words, with no dictionary."""

    def __init__(self, sentences: Sequence[Sequence[str]], language: str | None) -> None:
        inside = Counter(word for words in sentences for word in words[1:])
        common = {word for word, _ in inside.most_common(COMMONEST)}
        articles = ARTICLES.get(language or "", "").split()
        self._roles = {  # A noun stands after an article, and unlike an adjective, it can end a phrase.
            word: "term"
            for words in sentences
            for n, word in enumerate(words[1:])
            if words[n].lower() in articles and (n + 2 == len(words) or words[n + 2] in common)
        }
        self._roles |= {
            word: "name"
            for word, count in inside.items()
            if word.istitle() and count > 4 * inside[word.lower()]
        }
        self._roles |= {
            word: role for role, names in numerals.calendar_words(language).items() for word in names
        }
        self._roles |= dict.fromkeys([*numerals.spelled_numbers(language), "I"], "none")
        self._usual = "other" if articles else "term"

    def role(self, word: str) -> str:
        if word.lower() == word.upper():
            return "unknown"
        return "none" if "'" in word else self._roles.get(word) or self._roles.get(word.lower(), self._usual)
