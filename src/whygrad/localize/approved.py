"""A user's own translations: a memory of whole texts, and a glossary of terms."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from whygrad.errors import InputError
from whygrad.localize.protected import Found, Item, is_edge
from whygrad.tasks.translation.storage import TranslatorConfig
from whygrad.text.folding import fold
from whygrad.text.spelling import narrowed

LONGEST_TERM = 200  # characters


class Memory:
    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        """Of several translations of one text, the most frequent wins, and of those the last."""
        counts = Counter((_key(source), target) for source, target in reversed(list(pairs)))
        self._targets = dict(pair for pair, _ in reversed(counts.most_common()))

    def __len__(self) -> int:
        return len(self._targets)

    def get(self, text: str) -> str | None:
        """With the white space that stood round the text, and on one line if that was."""
        if not self._targets or (target := self._targets.get(_key(text))) is None:
            return None
        target = target if "\n" in text.strip() else " ".join(target.split("\n"))
        return text[: len(text) - len(text.lstrip())] + target + text[len(text.rstrip()) :]


class Glossary:
    def __init__(self, pairs: Iterable[tuple[str, str]] = (), usage: TranslatorConfig | None = None) -> None:
        """Of several translations of one term, the first wins."""
        self._terms: dict[str, dict[str, str]] = {}  # in lower case and simplified → as written → translation
        self._lengths: dict[str, set[int]] = {}  # of those that start with each character
        self._endings = ("es", "s", "") if usage and usage.source_language == "en" else ("",)
        for source, target in pairs:
            if len(source := _key(source)) <= LONGEST_TERM:
                self._terms.setdefault(key := _plain(source), {}).setdefault(
                    source, " ".join(target.split("\n"))
                )
                self._lengths.setdefault(key[0], set()).add(len(key))

    def among(self, text: str, items: Callable[[str], Found]) -> Found:
        """The terms in a text, and the items between them. A term is never a part of an address or a placeholder."""
        found = items(text)
        if not self._terms:
            return found
        within = {n for start, stop, item in found if item.kind != "foreign" for n in range(start + 1, stop)}
        results: Found = []
        end = 0
        for start, stop, term in self._each(text, within):
            results += [(a + end, b + end, item) for a, b, item in items(text[end:start])] + [
                (start, stop, term)
            ]
            end = stop
        return results + [(a + end, b + end, item) for a, b, item in items(text[end:])] if end else found

    def _each(self, text: str, within: set[int]) -> Iterator[tuple[int, int, Item]]:
        plain, end = _plain(text), 0
        for start, character in enumerate(plain):
            if start < end or character not in self._lengths or start in within or not is_edge(text, start):
                continue
            for length in sorted(self._lengths[character], reverse=True):
                stop = start + length
                spellings = self._terms.get(plain[start:stop], {}) if stop <= len(text) else {}
                # IT and US are other words in lower case.
                others = (
                    target for source, target in spellings.items() if not source.isupper() or length > 4
                )
                target = spellings.get(text[start:stop]) or next(others, None)
                stops = (stop + len(ending) for ending in self._endings if plain.startswith(ending, stop))
                if target and (end := next((n for n in stops if n not in within and is_edge(text, n)), 0)):
                    yield (
                        start,
                        end,
                        Item(
                            "term",
                            text[start:end],
                            target,
                            "name" if target.istitle() and not text[start].islower() else "term",
                            True,
                        ),
                    )
                    break


def read_pairs(
    given: Any,
    languages: tuple[str | None, str | None],
    flag: str,
    say: Callable[[str], None] = warnings.warn,
) -> tuple[list[tuple[str, str]], list[Path]]:
    """The pairs of a corpus, a list or a dict, in the model's direction; and the files that they came from."""
    from whygrad.data.corpora.corpus import read_corpus
    from whygrad.tasks.translation.dataset import sources_of

    sources = sources_of(given)
    if sources.pairs:
        languages = None, None
    corpus = read_corpus(
        sources.corpus,
        source=languages[0],
        target=languages[1],
        clean=False,
        given=sources.pairs,
        keep_breaks=True,
    )
    pairs = [pair for place, pair in enumerate(corpus.pairs) if all(pair) and place not in corpus.flawed]
    if not pairs:
        raise InputError(f"{flag}: {corpus.name} has no text with a translation beside it.")
    for note in corpus.notes:
        say(note)
    return pairs, [*corpus.paths]


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", narrowed(text)).split())


def _plain(text: str) -> str:
    """With each character in its place."""
    plain = (text if text.isascii() else fold(text)).lower()
    return plain if len(plain) == len(text) else "".join(character.lower()[0] for character in text)
