"""This module holds the glossary: a user's terms, each of which must be translated in one way.

A term that is found in a text becomes a protected item, as numbers and URLs do: the translation model sees a
placeholder for it, and the term's translation is put in afterwards. Terms match in upper or lower case (except
short acronyms), and in simplified or traditional Chinese.
"""

from collections.abc import Callable, Iterable, Iterator

from whygrad.localize.items import FoundItem, ProtectedItem, is_boundary
from whygrad.localize.translation_memory import normalise
from whygrad.text.folding import fold

MAX_TERM_CHARACTERS = 200
# A term in capitals with at most this number of letters matches only as it is written: IT and US are not "it" and "us".
MAX_ACRONYM_LETTERS = 4
ENGLISH_ENDINGS = ("es", "s", "")  # An English term matches its plural too.

# This finds the protected items other than terms, each with its start and stop in the text.
FindItems = Callable[[str], list[FoundItem]]


class Glossary:
    """This finds a user's terms in a text, each with its translation."""

    def __init__(self, pairs: Iterable[tuple[str, str]] = (), source_language: str | None = None) -> None:
        """Take (term, translation) pairs. Of several translations of one term, the first wins."""
        # search key (see `_search_key`) → the term as it is written → its translation
        self._terms: dict[str, dict[str, str]] = {}
        self._lengths: dict[str, set[int]] = {}  # character → the lengths of the keys that start with it
        self._endings = ENGLISH_ENDINGS if source_language == "en" else ("",)
        for source, target in pairs:
            term = normalise(source)
            if len(term) > MAX_TERM_CHARACTERS:
                continue
            key = _search_key(term)
            self._terms.setdefault(key, {}).setdefault(term, target.replace("\n", " "))
            self._lengths.setdefault(key[0], set()).add(len(key))

    def find_terms_and_items(self, text: str, find_items: FindItems) -> list[FoundItem]:
        """Return the terms in a text and the other protected items between them, in order.

        A term is never a part of another item, such as a URL, unless that item is just words in a foreign script.
        """
        items = find_items(text)
        if not self._terms:
            return items
        inside_items: set[int] = set()
        for start, stop, item in items:
            if item.kind != "foreign":
                inside_items.update(range(start + 1, stop))

        found = []
        end = 0
        for term in self._find_terms(text, inside_items):
            found += _find_between(text, end, term.start, find_items)
            found.append(term)
            end = term.stop
        if not found:
            return items
        return found + _find_between(text, end, len(text), find_items)

    def _find_terms(self, text: str, inside_items: set[int]) -> Iterator[FoundItem]:
        """Yield the terms from left to right. None starts or stops at one of the offsets `inside_items`."""

        def can_cut_at(offset: int) -> bool:
            return offset not in inside_items and is_boundary(text, offset)

        keyed_text = _search_key(text)
        end = 0
        for start, character in enumerate(keyed_text):
            if start >= end and character in self._lengths and can_cut_at(start):
                term = self._longest_term_at(start, text, keyed_text, can_cut_at)
                if term:
                    yield term
                    end = term.stop

    def _longest_term_at(
        self, start: int, text: str, keyed_text: str, can_cut_at: Callable[[int], bool]
    ) -> FoundItem | None:
        """Return the longest term that starts at this offset, with any plural ending, or None."""
        for length in sorted(self._lengths[keyed_text[start]], reverse=True):
            stop = start + length
            if stop > len(text):
                continue
            translation = self._translation_of(text[start:stop], keyed_text[start:stop])
            if not translation:
                continue
            for ending in self._endings:
                end = stop + len(ending)
                if keyed_text.startswith(ending, stop) and can_cut_at(end):
                    return FoundItem(start, end, _term_item(text[start:end], translation))
        return None

    def _translation_of(self, spelling: str, key: str) -> str | None:
        """Return the translation of the term that has this spelling, or else of the first non-acronym with this key."""
        translations = self._terms.get(key, {})
        if translations.get(spelling):
            return translations[spelling]
        for term, translation in translations.items():
            is_acronym = term.isupper() and len(key) <= MAX_ACRONYM_LETTERS
            if not is_acronym:
                return translation
        return None


def _term_item(term: str, translation: str) -> ProtectedItem:
    """Make a term's item. Its role is the sort of placeholder that it gets.

    It is "familiar": the model first sees the term itself, and a placeholder only if it then writes something else.
    """
    # Chinese has no case, so the test is that the term does not start with a small letter.
    is_name = translation.istitle() and not term[0].islower()
    role = "name" if is_name else "term"
    return ProtectedItem(kind="term", text=term, written=translation, role=role, familiar=True)


def _find_between(text: str, start: int, stop: int, find_items: FindItems) -> list[FoundItem]:
    """Return the items in one part of a text, with their offsets in the whole."""
    found = find_items(text[start:stop])
    return [FoundItem(start + entry.start, start + entry.stop, entry.item) for entry in found]


def _search_key(text: str) -> str:
    """Return a text in lower case and simplified Chinese, with every character at the same offset as before."""
    simplified = text if text.isascii() else fold(text)
    key = simplified.lower()
    if len(key) == len(text):
        return key
    # Some character changed its length, as İ does in lower case. Keeping the offsets comes before simplifying.
    return "".join(character.lower()[0] for character in text)
