"""This module does the data augmentation that teaches a translation model to copy placeholder tokens, or "slots".

A slot is a token such as ⟦name1⟧. In translating, it stands for a protected item, such as a number or a URL, which the
model only has to carry to the right place. To teach that, some training pairs get a version with slots on both sides:

    Tom has 3 cats.  汤姆有3只猫。   →   ⟦name2⟧ has ⟦number1⟧ cats.  ⟦name2⟧有⟦number1⟧只猫。

Real items (format placeholders, numbers, addresses) become slots wherever the target has them too. Most corpora have
too few, so synthetic items are made of names, numbers, days and other words that have one sure translation. Each slot
has a role, which is the sort of word that it stands for: a name, number, term, day or month.

A word's translation is sure if word alignment finds it far likelier than any other. The same alignment gives the
model's lexicon, which is saved with it: each source word's count and its likely translations.
"""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from whygrad.localize import numerals
from whygrad.localize.inline_markup import remove_tags
from whygrad.localize.item_finder import ItemFinder
from whygrad.localize.items import ROLES, find_word
from whygrad.localize.lexicon import Entry, Lexicon, split_words
from whygrad.localize.masks import MAX_ITEMS_PER_SEGMENT, fill_masks, mask, remove_spaces_beside_masks
from whygrad.localize.numerals import Span
from whygrad.localize.protect import choose_slots
from whygrad.localize.word_alignment import learn_translations
from whygrad.text.folding import fold
from whygrad.text.spelling import split_accelerator, to_half_width

# A larger corpus is sampled down to this number of pairs, which is enough to teach the slots.
MAX_AUGMENTED_PAIRS = 100_000
# Slots can be learned only with at least this number of pairs, of different words, and of examples of a role.
MIN_PAIRS = 2000
MIN_WORDS = 1000
MIN_EXAMPLES_OF_ROLE = 50
# This number of the commonest words are taken for function words ("the", "of"), which get no slot.
FUNCTION_WORD_COUNT = 60

# These are the shares of epochs in which an augmented version takes its pair's place. The other epochs use the original
# pair, so that the model can still read text with no slots.
REAL_ITEM_SHARE = 0.9
# This lower share is for a pair whose items are all "familiar", like 3: in use, the model often sees those unmasked.
FAMILIAR_ITEM_SHARE = 0.4
SYNTHETIC_ITEM_SHARE = 0.15

# A term's slot is for the terms of a user's glossary. Most terms are nouns, so a word that is not a noun may get that
# slot only with this probability.
NON_NOUN_CHANCE = 0.1
# A noun gets a name's slot with this probability, since that slot also stands for URLs, which go wherever nouns do.
NOUN_AS_NAME_CHANCE = 0.25
# A word is a name if, in mid-sentence, its capitalised count is more than this multiple of its lower-case count.
NAME_CAPITAL_RATIO = 4
ARTICLES = {
    "en": ["the", "a", "an"],
    "de": ["der", "die", "das", "ein", "eine"],
    "nl": ["de", "het", "een"],
    "fr": ["le", "la", "un", "une"],
    "es": ["el", "la", "un", "una"],
    "it": ["il", "la", "un", "una"],
    "pt": ["o", "a", "um", "uma"],
}

# A word's class is either a role or one of these three.
NON_NOUN = "non-noun"
CASELESS = "caseless"  # Its script has no capitals, so it may be a name or not.
UNSUITABLE = "unsuitable"  # It never becomes a synthetic name or term.


class AugmentedPair(NamedTuple):
    """This is another way to write a training pair, which takes the pair's place in a share of the epochs."""

    place: int  # the pair's index in the corpus
    source: str
    target: str
    share: float  # of the epochs


class _MaskedPair(NamedTuple):
    """This is a pair in which the same mask, one character, stands for an item on both sides."""

    source: str
    target: str
    roles: tuple[str, ...] = ()  # one for each mask

    def with_mask(self, source_span: Span | None, target_span: Span | None, role: str) -> "_MaskedPair":
        """Return the pair with one more item masked, or `self` if a span is None or the pair has its most masks."""
        if not (source_span and target_span) or len(self.roles) == MAX_ITEMS_PER_SEGMENT:
            return self
        new_mask = mask(len(self.roles))
        source_start, source_stop = source_span
        target_start, target_stop = target_span
        source = self.source[:source_start] + new_mask + self.source[source_stop:]
        target = self.target[:target_start] + new_mask + self.target[target_stop:]
        return _MaskedPair(source, target, (*self.roles, role))


class _MaskedVersion(NamedTuple):
    """This is an augmented pair whose slots are still to be chosen."""

    place: int  # the pair's index in the corpus
    pair: _MaskedPair
    share: float  # of the epochs


class SlotAugmenter:
    """This makes one corpus's augmented pairs, and its `lexicon`.

    Both depend only on the pairs and a fixed seed, so they are identical in a resumed run and in every parallel
    process.
    """

    def __init__(self, pairs: Sequence[tuple[str, str]], finder: ItemFinder, folds: bool) -> None:
        """`folds` says that the model reads traditional Chinese as simplified, which is what `fold` converts to."""
        self.finder = finder
        self._random = random.Random(0)
        self._pairs = [(fold(source) if folds else source, target) for source, target in pairs]
        stride = 1 + (len(pairs) - 1) // MAX_AUGMENTED_PAIRS
        sampled = range(0, len(pairs), stride)
        with_real_items = [self._mask_real_items(place) for place in sampled]

        source_words = [split_words(version.pair.source) for version in with_real_items]
        target_words = [split_words(version.pair.target) for version in with_real_items]
        likely_translations, self._sure_translations = learn_translations(source_words, target_words)
        # Word counts cover the whole corpus, and not only the sample.
        others = (source for place, (source, _) in enumerate(self._pairs) if place not in sampled)
        counts = _count_pairs_by_word(source_words) + _count_pairs_by_word(map(split_words, others))
        entries = {word: Entry(count, likely_translations.get(word, {})) for word, count in counts.items()}
        self.lexicon = Lexicon.from_entries(entries)

        for word, _ in counts.most_common(FUNCTION_WORD_COUNT):
            self._sure_translations.pop(word, None)
        self._source_classes = _WordClasses(source_words, finder.source)
        self._target_classes = _WordClasses(target_words, finder.target)
        self._versions: list[_MaskedVersion] = []
        for real, sources, targets in zip(with_real_items, source_words, target_words, strict=True):
            self._versions += self._make_versions(real, sources, targets)

    @property
    def roles(self) -> tuple[str, ...]:
        """These are the roles whose slots this corpus can teach. A new model's config records them."""
        if len(self._pairs) < MIN_PAIRS or len(self.lexicon) < MIN_WORDS:
            return ()
        counts = Counter(role for version in self._versions for role in version.pair.roles)
        return tuple(role for role in ROLES if counts[role] >= MIN_EXAMPLES_OF_ROLE)

    def augmented_pairs(self, slot_roles: Sequence[str]) -> list[AugmentedPair]:
        """Return the augmented pairs, with slots of these roles. Slot numbers vary at random, so all get trained.

        `slot_roles` are the roles that the model has slots for: `roles` for a new model, or a pretrained model's own.
        """
        if not slot_roles:
            return []
        generator = random.Random(0)
        augmented = []
        for place, pair, share in self._versions:
            slots = choose_slots(pair.roles, slot_roles, generator)
            if len(slots) == len(pair.roles):  # Otherwise there are too few slots for this pair.
                source = fill_masks(remove_spaces_beside_masks(pair.source), slots)
                augmented.append(AugmentedPair(place, source, fill_masks(pair.target, slots), share))
        return augmented

    def _make_versions(
        self, real: _MaskedVersion, source_words: list[str], target_words: list[str]
    ) -> Iterator[_MaskedVersion]:
        """Yield up to two versions of a pair: one with real and synthetic items, and one with real items alone.

        The first is skipped if it has no synthetic item, and the second if it equals the original pair.
        """
        synthetic = self._mask_spelled_numbers(real.pair, source_words, target_words)
        synthetic = self._mask_words(synthetic, source_words, target_words)
        share = real.share
        if synthetic != real.pair:
            yield _MaskedVersion(real.place, synthetic, SYNTHETIC_ITEM_SHARE)
            share -= SYNTHETIC_ITEM_SHARE  # The two versions divide `real.share` between them.
        original = self._pairs[real.place]
        if (real.pair.source, real.pair.target) != original:
            yield _MaskedVersion(real.place, real.pair, share)

    def _mask_real_items(self, place: int) -> _MaskedVersion:
        """Return a pair as translating would show it to the model: with no markup, and with its items masked."""
        original = self._pairs[place]
        without_markup = _remove_markup(*original)
        # The higher share applies if the pair has markup, or (below) any item that is not familiar.
        share = FAMILIAR_ITEM_SHARE if without_markup == original else REAL_ITEM_SHARE
        pair = _MaskedPair(*without_markup)
        shortened_by = 0  # Each mask moves the later items of the source towards its start.
        for start, stop, item in self.finder.find(pair.source):
            source_span = start - shortened_by, stop - shortened_by
            masked = pair.with_mask(source_span, item.find_in(pair.target, self.finder.target), item.role)
            if masked is pair:  # The target lacks the item, or the pair can hold no more masks.
                continue
            pair = masked
            shortened_by += stop - start - 1
            if not item.familiar:
                share = REAL_ITEM_SHARE
        return _MaskedVersion(place, pair, share)

    def _mask_spelled_numbers(
        self, pair: _MaskedPair, source_words: list[str], target_words: list[str]
    ) -> _MaskedPair:
        """Mask each number that one side has as a word, such as "three", and the other has in any form."""
        for words, language in (target_words, self.finder.target), (source_words, self.finder.source):
            spelled = numerals.spelled_numbers(language)
            values = [Decimal(spelled[word]) for word in map(str.lower, words) if word in spelled]
            for value in dict.fromkeys(values):
                source_span = numerals.find_number(value, pair.source, self.finder.source)
                target_span = numerals.find_number(value, pair.target, self.finder.target)
                pair = pair.with_mask(source_span, target_span, "number")
        return pair

    def _mask_words(self, pair: _MaskedPair, source_words: list[str], target_words: list[str]) -> _MaskedPair:
        """Mask some of the words whose sure translation the target has."""
        classes = {
            word_pair: self._classify(*word_pair)
            for word_pair in self._find_word_pairs(pair, source_words, target_words)
        }
        # Names, days and months are few, so every one of them is masked.
        chosen = []
        terms = []
        for word_pair, word_class in classes.items():
            if word_class in ("name", "day", "month"):
                chosen.append(word_pair)
            elif word_class == "term" or (word_class == NON_NOUN and self._random.random() < NON_NOUN_CHANCE):
                terms.append(word_pair)
        # At most two other words are masked, so that enough of the sentence is left to learn from.
        has_items = chosen or pair.roles
        # A pair that has items already gets 0 or 1 more. Any other gets 1, or 2 a quarter of the time.
        term_count = self._random.choice([0, 1] if has_items else [1, 1, 1, 2])
        chosen += self._random.sample(terms, min(len(terms), term_count))

        for source_word, target_word in chosen:
            role = classes[source_word, target_word]
            if role == NON_NOUN:
                role = "term"
            elif role == "term" and self._random.random() < NOUN_AS_NAME_CHANCE:
                role = "name"
            pair = pair.with_mask(
                find_word(source_word, pair.source), find_word(target_word, pair.target), role
            )
        return pair

    def _find_word_pairs(
        self, pair: _MaskedPair, source_words: list[str], target_words: list[str]
    ) -> Iterator[tuple[str, str]]:
        """Yield each source word with its sure translation, as both are written, if each occurs exactly once."""
        as_written = {word.lower(): word for word in target_words}
        for source_word in source_words:
            translation = self._sure_translations.get(source_word.lower())
            if translation not in as_written:
                continue
            target_word = as_written[translation]
            if pair.source.count(source_word) == pair.target.count(target_word) == 1:
                yield source_word, target_word

    def _classify(self, source_word: str, target_word: str) -> str:
        """Return the class of a word and its translation: a role, NON_NOUN or UNSUITABLE."""
        classes = {self._source_classes.classify(source_word), self._target_classes.classify(target_word)}
        if UNSUITABLE in classes:
            return UNSUITABLE
        if classes - {CASELESS} == {"name"}:  # German gives every noun a capital, so both sides must agree.
            return "name"
        for word_class in "day", "month", "term", NON_NOUN:  # The most specific class of either side wins.
            if word_class in classes:
                return word_class
        return "term"


def _remove_markup(source: str, target: str) -> tuple[str, str]:
    """Return a pair without its tags, and without the marks of a menu's shortcut key, such as the _ of "_Open"."""
    plain_source = remove_tags(to_half_width(source))
    plain_target = remove_tags(target)
    # In a lower-case word, an underscore is a shortcut mark only if `is_word` accepts the word that is left. The test
    # accepts de_fault, but not the identifier x_max: a target would copy that, and so would hold "x_".
    label, accelerator = split_accelerator(plain_source, is_word=lambda word: f"{word[0]}_" not in target)
    # The target's mark is removed if the source had a mark, or if only the target has an underscore.
    if accelerator or ("_" in target and "_" not in label):
        target_label, _ = split_accelerator(plain_target, is_word=lambda _: True)
        return label, target_label
    return plain_source, plain_target


def _count_pairs_by_word(sentences: Iterable[Sequence[str]]) -> Counter[str]:
    """Count, for each word in lower case, the sentences that hold it."""
    return Counter(word for words in sentences for word in dict.fromkeys(map(str.lower, words)))


class _WordClasses:
    """This guesses the class of a word from one language's sentences, with no dictionary."""

    def __init__(self, sentences: Sequence[Sequence[str]], language: str | None) -> None:
        # A sentence's first word is left out, as its capital says nothing.
        counts = Counter(word for words in sentences for word in words[1:])
        articles = ARTICLES.get(language or "", [])
        function_words = {word for word, _ in counts.most_common(FUNCTION_WORD_COUNT)}

        # Each rule overrides those before it.
        self._classes = dict.fromkeys(_find_nouns(sentences, articles, function_words), "term")
        for word, count in counts.items():
            if word.istitle() and count > NAME_CAPITAL_RATIO * counts[word.lower()]:
                self._classes[word] = "name"
        for role, words in numerals.calendar_words(language).items():
            self._classes |= dict.fromkeys(words, role)
        # Spelled numbers are masked separately, and the English "I" has a capital but is no name.
        self._classes |= dict.fromkeys([*numerals.spelled_numbers(language), "I"], UNSUITABLE)
        self._default = NON_NOUN if articles else "term"  # With no articles to go by, any word may be a noun.

    def classify(self, word: str) -> str:
        """Return a role, or NON_NOUN, CASELESS or UNSUITABLE."""
        if word.lower() == word.upper():
            return CASELESS
        if "'" in word:  # a contraction or a possessive
            return UNSUITABLE
        return self._classes.get(word) or self._classes.get(word.lower(), self._default)


def _find_nouns(
    sentences: Sequence[Sequence[str]], articles: list[str], function_words: set[str]
) -> Iterator[str]:
    """Yield the words that stand after an article and, unlike an adjective, at the end of a phrase.

    "The cat is on the old mat" gives "cat", since the function word "is" follows it, and not "old".
    """
    for words in sentences:
        for index in range(1, len(words)):
            if words[index - 1].lower() not in articles:
                continue
            is_last = index == len(words) - 1
            if is_last or words[index + 1] in function_words:
                yield words[index]
