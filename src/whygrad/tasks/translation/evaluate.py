"""This module evaluates a translator on a test corpus, for `whygrad evaluate` and for validation.

Besides BLEU and chrF, it counts the test pairs that the model was trained on, and the *protected items* that were
*carried*. Protected items are the numbers, addresses, format placeholders and the like in a source, which an
`ItemFinder` finds. One is carried if it comes through the translation unchanged.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from whygrad.data.corpora.corpus import Corpus, read_corpus
from whygrad.data.corpora.split import count_seen
from whygrad.localize.item_finder import ItemFinder, finder_for
from whygrad.localize.items import find_word
from whygrad.messages import Message
from whygrad.tasks.translation.metrics import TranslationScorer, TranslationScores
from whygrad.tasks.translation.translator import BEAM, Translator
from whygrad.text.spelling import split_accelerator, to_half_width

# These parts of a compound format placeholder must survive: a tag, the start of an ICU plural ("{n,"), and %s.
_FIXED_PART = re.compile(r"<[^<>]*>|\{\w+,|%\w")


@dataclass(frozen=True)
class Evaluation(TranslationScores):
    """This is all that `whygrad evaluate` reports of a translator."""

    protected: int  # how many protected items the sources hold
    carried: int  # how many of those the translations hold
    overlap: int | None  # how many pairs have a side that was trained on; None if the model keeps no record


def read_test_corpus(
    translator: Translator,
    location: Sequence[str],
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Corpus:
    """Read every row of a corpus, with no cleaning, in the translator's direction unless another is asked for."""
    if not (source or target or columns):
        source, target = translator.languages
    return read_corpus(
        location, source=source, target=target, columns=columns, encoding=encoding, sheet=sheet, clean=False
    )


def pairs_with_references(test: Corpus) -> list[tuple[str, str]]:
    """Return a corpus's pairs, without empty rows and untranslated ones. Add a note on the latter to `test.notes`."""
    untranslated = {place for place, reason in test.flawed.items() if reason == "untranslated"}
    if untranslated:
        test.notes.append(Message("Skipped: {count:,} untranslated.", count=len(untranslated)))
    return [pair for place, pair in enumerate(test.pairs) if any(pair) and place not in untranslated]


@np.errstate(all="ignore")  # A model that has diverged shows in the result.
def loss_per_token(translator: Translator, pairs: Sequence[tuple[str, str]]) -> float:
    """Return the cross-entropy of the targets, in nats per token."""
    token_count = sum(len(translator.target_tokenizer.encode(target)) for _, target in pairs)
    return -sum(translator.score(pairs)) / token_count


def evaluate(
    translator: Translator,
    pairs: Sequence[tuple[str, str]],
    beam: int = BEAM,
    length_penalty: float | None = None,
    tokenize: str | None = None,
) -> Evaluation:
    """Translate the sources of these pairs, and compare the translations with the targets."""
    sources = [source for source, _ in pairs]
    references = translator.in_target_script(target for _, target in pairs)  # simplified or traditional
    scorer = TranslationScorer(references, tokenize)
    translations = translator.translate(sources, beam, length_penalty=length_penalty)

    # A finder is made afresh, so the items are counted even if the translator's protection is off. The first leg is
    # the model that reads the source: a translator that pivots through English has two.
    first_leg = translator.legs[0]
    finder = finder_for(first_leg.config, first_leg.source_tokenizer)
    # The items are looked for in the final translation, so the finder needs the language of the last leg.
    finder = replace(finder, target=translator.config.target_language)
    is_carried: list[bool] = []
    for source, translation in zip(sources, translations, strict=True):
        is_carried += check_items_carried(source, translation, finder)

    fingerprints = translator.config.seen  # the hashes of the training sentences
    return Evaluation(
        **asdict(scorer(translations)),
        protected=len(is_carried),
        carried=sum(is_carried),
        overlap=count_seen(list(pairs), fingerprints) if fingerprints else None,
    )


def check_items_carried(source: str, translation: str, finder: ItemFinder) -> Iterator[bool]:
    """Yield, for each of the source's protected items, whether the translation has it. Only the two texts are used."""
    items = [found.item for found in finder.find(_normalise(source))]
    unclaimed = _normalise(translation)
    # Each match is taken out of the text, the longest first, so that no part of it counts twice.
    for item in sorted(items, key=lambda item: -len(item.text)):
        span = item.find_in(unclaimed, finder.target) or find_word(item.text, unclaimed)
        if span:
            start, stop = span
            unclaimed = unclaimed[:start] + " " + unclaimed[stop:]
            yield True
        elif item.kind == "placeholder":  # It may change in part, so only its fixed parts are required.
            fixed_parts = _FIXED_PART.findall(item.text) or [item.text]
            yield all(part in unclaimed for part in fixed_parts)
        else:
            yield False


def _normalise(text: str) -> str:
    """Turn full-width letters and digits into plain ones, and remove the mark of a shortcut key, as in "&File"."""
    label, _ = split_accelerator(to_half_width(text), is_word=lambda _: False)
    return label
