"""A translator on a test corpus."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from whygrad.data.corpora.corpus import Corpus, read_corpus
from whygrad.data.corpora.split import seen_among
from whygrad.localize.protected import Finder, find_word
from whygrad.localize.survey import finder_of
from whygrad.tasks.translation.metrics import Judge, Scores
from whygrad.tasks.translation.translator import BEAM, Translator
from whygrad.text.spelling import narrowed, without_accelerator


def read_test_corpus(
    translator: Translator,
    location: Sequence[str],
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Corpus:
    """Every row, unfiltered, in the model's own direction unless another is asked for."""
    if not (source or target or columns):
        source, target = translator.languages
    return read_corpus(
        location, source=source, target=target, columns=columns, encoding=encoding, sheet=sheet, clean=False
    )


def with_references(test: Corpus) -> list[tuple[str, str]]:
    """An empty row is no pair, and a message that nobody has translated has nothing to be compared with."""
    waiting = {place for place, reason in test.flawed.items() if reason == "untranslated"}
    if waiting:
        test.notes.append(f"Skipped: {len(waiting):,} untranslated.")
    return [pair for place, pair in enumerate(test.pairs) if any(pair) and place not in waiting]


@np.errstate(all="ignore")  # A model that has diverged shows in the result.
def loss_per_token(translator: Translator, pairs: Sequence[tuple[str, str]]) -> float:
    tokens = sum(len(translator.target_tokenizer.encode(target)) for _, target in pairs)
    return -sum(translator.score(pairs)) / tokens


@dataclass(frozen=True)
class Evaluation(Scores):
    protected: int  # items in the sources, such as numbers and placeholders
    carried: int  # of them, those that the translations hold
    overlap: int | None  # pairs whose source or target was trained on; None if the model keeps no record


def evaluate(
    translator: Translator,
    pairs: Sequence[tuple[str, str]],
    beam: int = BEAM,
    length_penalty: float | None = None,
    tokenize: str | None = None,
) -> Evaluation:
    judge, sources = (
        Judge(translator.comparable(t for _, t in pairs), tokenize),
        [source for source, _ in pairs],
    )
    translations = translator.translate(sources, beam, length_penalty=length_penalty)
    reader = translator.legs[0]
    finder = replace(finder_of(reader.usage, reader.source_tokenizer), target=translator.languages[1])
    came = [one for pair in zip(sources, translations, strict=True) for one in came_through(*pair, finder)]
    shared = seen_among(list(pairs), translator.usage.seen) if translator.usage.seen else None
    return Evaluation(**asdict(judge(translations)), protected=len(came), carried=sum(came), overlap=shared)


def came_through(source: str, translation: str, finder: Finder) -> Iterator[bool]:
    """For each of the source's items, whether the translation has it, judged from the two texts alone."""
    texts = (without_accelerator(narrowed(text), lambda _: False)[0] for text in (source, translation))
    source, translation = texts
    for _, _, item in sorted(finder.items(source), key=lambda found: -len(found[2].text)):
        span = item.found_in(translation, finder.target) or find_word(item.text, translation)
        # Tags move apart, and the words in a plural are translated.
        if not span and item.kind == "placeholder":
            yield all(
                part in translation for part in re.findall(r"<[^<>]*>|\{\w+,|%\w", item.text) or [item.text]
            )
            continue
        yield bool(span)
        translation = translation[: span[0]] + " " + translation[span[1] :] if span else translation
