"""This module reads a user's approved translations, which become a translation memory or a glossary.

A translation memory supplies the translations of whole sentences, and a glossary those of terms. Either may be any
corpus that training takes: a file, a list of pairs, a dict or a DataFrame.
"""

import warnings
from pathlib import Path
from typing import NamedTuple

from whygrad.errors import InputError
from whygrad.localize import paragraphs
from whygrad.messages import Message, Option


class ApprovedPairs(NamedTuple):
    """These are (source, target) pairs in a translator's direction, with the files that they came from."""

    pairs: list[tuple[str, str]]
    files: list[Path]

    def for_second_model(self) -> list[tuple[str, str]]:
        """Return the pairs for the second of two models that translate through a pivot language.

        The first model has put in the approved translations already. These pairs map each approved translation, and
        each of its sentences, to itself, so that the second model leaves it unchanged.
        """
        texts = []
        for _, target in self.pairs:
            texts.append(target)
            texts += paragraphs.split(target, fits=lambda _: True)  # into sentences, of any length
        return [(text, text) for text in dict.fromkeys(texts)]


def read_approved_pairs(
    given: object, languages: tuple[str | None, str | None], option: Option
) -> ApprovedPairs:
    """Read the pairs of a corpus that have both sides.

    `languages` are the translator's source and target. `option` is the flag that gave the corpus, for an error to name.
    """
    # The corpus readers take a while to load, and most translators have no memory or glossary.
    from whygrad.data.corpora.corpus import read_corpus
    from whygrad.tasks.translation.dataset import make_pair_sources

    sources = make_pair_sources(given)
    # Pairs that are given from Python are taken as (source, target). In a file, the languages choose the columns.
    source, target = (None, None) if sources.pairs else languages
    corpus = read_corpus(
        sources.corpus, source=source, target=target, clean=False, given=sources.pairs, keep_breaks=True
    )
    # `flawed` has the indices of the rows that the reader found fault with, such as untranslated ones.
    pairs = [pair for index, pair in enumerate(corpus.pairs) if all(pair) and index not in corpus.flawed]
    if not pairs:
        raise InputError(
            Message(
                "{option}: {name} has no text with a translation beside it.", option=option, name=corpus.name
            )
        )
    for note in corpus.notes:
        warnings.warn(note, stacklevel=1)
    return ApprovedPairs(pairs, list(corpus.paths))
