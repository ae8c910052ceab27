"""This module finds the protected items in a source text: numbers, URLs, code and the like.

A protected item is hidden from the translation model, and put into the translation afterwards. It has a `kind`; its
`text` in the source; the way it is to be `written` in the translation; and a `role`, which is the sort of word that may
stand in for it. A `familiar` item, such as 3, is first shown to the model as it is, and hidden only if that fails.
Among the kinds, "placeholder" is a format placeholder such as %s, and "foreign" is a word in another script. The
patterns are in `item_patterns`. From Chinese into English, 给Bob付3万 ("pay Bob 30,000") has two items:

    kind="foreign"   text="Bob"   written="Bob"      role="name"
    kind="number"    text="3万"   written="30,000"   role="number"

The module also decides which kinds to protect for a given model, by surveying a sample of its corpus, and stores
those kinds in the config's field `carries`. A model that spells numbers out, or maps words to their sounds, must see
its input as it is.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import regex

from whygrad.localize import item_patterns, numerals
from whygrad.localize.items import KINDS, FoundItem, ProtectedItem, find_word
from whygrad.localize.protocols import TextConfig
from whygrad.text.languages import guess_language, script_of_language, script_of_text
from whygrad.text.tokenizers import SPACE, UNSPACED, Tokenizer

Config = TypeVar("Config", bound=TextConfig)

# A model has met the whole numbers up to this, and may know a word or a plural for them.
MAX_FAMILIAR_NUMBER = 100
# A survey samples at most this number of a corpus's pairs, or of a vocabulary's word-like pieces (tokens).
MAX_SURVEYED_PAIRS = 3000
MAX_SURVEYED_PIECES = 200
# A script belongs to the source language if at least this share of the source texts are mainly in that script.
MIN_OWN_SCRIPT_SHARE = 0.15
MIN_WORD_LIST_SHARE = 0.9  # Texts are a word list if more than this share of them are single words.
# A vocabulary with fewer word-like pieces than this is taken to be of letters, digits or sounds, and not of prose. The
# second, lower limit applies if the config names the source language.
MIN_WORD_PIECES = 100
MIN_WORD_PIECES_OF_KNOWN_LANGUAGE = 20

POSITIONAL_PLACEHOLDER = regex.compile(item_patterns.POSITIONAL_PLACEHOLDER)
_COUNTING_PLACEHOLDER = regex.compile(item_patterns.COUNTING_PLACEHOLDER)
_DAY_IN_DIGITS = regex.compile(r"\d+([/-]\d+){2}")  # 2025-03-14
_CLOCK_TIME = regex.compile(r"\d\d?:\d\d")
_CONNECTOR = regex.compile(r"[/:.=_+*x@#|\\-]{0,3}| ")  # between two parts of one item: %s/%s, %s::%s
# This matches two letters, or one character of Korean or of a script with no spaces (UNSPACED), such as Chinese.
_WORD_LIKE = re.compile(rf"[^\W\d_]{{2}}|[{UNSPACED}\uac00-\ud7af]")


@dataclass(frozen=True)
class ItemFinder:
    """This finds protected items of some kinds, for one pair of languages."""

    kinds: Collection[str]
    scripts: Collection[str]  # the Unicode names of the scripts that the source language is written in
    source: str | None  # a language code
    target: str | None

    @property
    def is_protection_on(self) -> bool:
        """This is false if the user turned protection off, or if the model's text is not prose."""
        return bool(self.kinds)

    def find(self, text: str) -> list[FoundItem]:
        """Return the text's items, in order. Close neighbours become one: %s/%s, New York, iPhone 15."""
        if not (self.is_protection_on and self._prefilter.search(text)):
            return []
        found: list[FoundItem] = []
        for current in self._find_unmerged(text):
            if found and _belong_together(found[-1].item, text[found[-1].stop : current.start], current.item):
                found[-1] = _merge(found[-1], current)
            else:
                found.append(current)
        return [_with_whole_text(entry, text) for entry in found]

    @cached_property
    def source_letter(self) -> regex.Pattern[str]:
        """This matches a letter that the model is to translate, as opposed to one of a foreign word."""
        if "foreign" not in self.kinds:
            return regex.compile(r"\p{L}")
        return regex.compile(rf"(?V1)[\p{{L}}&&[{item_patterns.script_class(self.scripts)}]]")

    @cached_property
    def _prefilter(self) -> regex.Pattern[str]:
        """This quick pattern rules out the sentences that hold nothing to protect, which are most."""
        return regex.compile(item_patterns.hint_of_item(self.scripts))

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        return regex.compile(item_patterns.any_item(self.kinds, self.scripts, self.source))

    def _find_unmerged(self, text: str) -> Iterator[FoundItem]:
        """Yield an item for each match of the pattern, unless a closer look shows that it is not one."""
        for match in self._pattern.finditer(text):
            kind = str(match.lastgroup)
            if kind == "date":
                yield from self._read_date(match)
            elif kind == "number":
                item = self._read_number(match[0], match["amount"])
                if item:
                    yield FoundItem(match.start(), match.end(), item)
            elif kind != "foreign" or match[0].strip("ー"):  # The Japanese long-vowel mark alone is no word.
                yield FoundItem(match.start(), match.end(), _copied_item(kind, match[0]))

    def _read_number(self, text: str, amount: str) -> ProtectedItem | None:
        """Make the item for a number such as $1,500, whose `amount` is 1,500. 三四十, "thirty or forty", gets None."""
        value = numerals.parse_number(amount, self.source)
        is_in_chinese_numerals = amount[0] in numerals.HAN
        if value is None and is_in_chinese_numerals:
            return None
        written = text.replace(amount, numerals.localize_number(amount, self.source, self.target), 1)
        has_leading_zero = amount.startswith("0") and len(amount) > 1
        # The item's `value` is used to find it in a translation. $5, 8:30 and 007 are more than a value, so they get
        # none, and are sought by their text.
        if text != amount or value is None or has_leading_zero:
            role = "day" if _DAY_IN_DIGITS.fullmatch(text) else "number"
            is_time = bool(_CLOCK_TIME.fullmatch(text))
            return ProtectedItem(kind="number", text=text, written=written, role=role, familiar=is_time)
        # 3万 and 1.5 million are round: they end in a word, and have at most two significant digits.
        is_round = not amount[-1].isdecimal() and len(value.normalize().as_tuple().digits) <= 2
        is_small = value <= MAX_FAMILIAR_NUMBER and amount.isalnum()  # It has no point or comma.
        return ProtectedItem(
            kind="number",
            text=text,
            written=written,
            role="number",
            familiar=is_round or is_small,
            value=value,
        )

    def _read_date(self, match: regex.Match[str]) -> Iterator[FoundItem]:
        """Yield a Chinese date as one item. If it cannot be rewritten, yield each part in digits as a number.

        2025年3月14日 is written as "March 14, 2025" in English. 13月5日 is no date, so it gives the numbers 13 and 5.
        """
        parts = [name for name in ("year", "month", "day") if match[name]]
        values = {name: int(numerals.parse_number(match[name], self.source) or 0) for name in parts}
        date = numerals.Date(values.get("year"), values["month"], values.get("day"))
        written = numerals.localize_date(date, self.target)
        if written:
            role = "day" if date.day else "month"
            is_month_alone = len(parts) == 1
            item = ProtectedItem(
                kind="date", text=match[0], written=written, role=role, familiar=is_month_alone, date=date
            )
            yield FoundItem(match.start(), match.end(), item)
            return
        for name in parts:
            is_in_digits = match[name][0] not in numerals.HAN
            number = self._read_number(match[name], amount=match[name]) if is_in_digits else None
            if number:
                yield FoundItem(match.start(name), match.end(name), number)


def _copied_item(kind: str, text: str) -> ProtectedItem:
    """Make an item that goes into the translation exactly as it is."""
    is_count = kind == "placeholder" and _COUNTING_PLACEHOLDER.fullmatch(text)
    # Some items must keep their order: a tag opens before it closes, and %s is filled from left to right.
    is_tag = text.startswith("<")
    in_order = is_tag or bool(POSITIONAL_PLACEHOLDER.search(text))
    role = "number" if is_count else "name"
    return ProtectedItem(kind, text, written=text, role=role, in_order=in_order)


def _belong_together(first: ProtectedItem, between: str, second: ProtectedItem) -> bool:
    """Tell whether two neighbouring items, with this text between them, are best carried as one."""
    for item in first, second:
        is_rewritten = item.date or (item.kind == "number" and item.written != item.text)
        if is_rewritten:  # A merged item is copied as it is, which would lose the rewriting.
            return False
    kinds = {first.kind, second.kind}
    if between == " " and "number" in kinds:  # iPhone 15, 5 GB and 3 + 4 merge, but not %s 3 or 3 %s.
        is_arithmetic = not {first.text, second.text}.isdisjoint("+*=<×÷")
        follows_product_name = first.kind == "code" and first.text.isalnum()
        return is_arithmetic or "foreign" in kinds or follows_product_name
    if kinds == {"number"}:  # Two numbers merge only as a formula: 3+4.
        return bool(regex.fullmatch(r" ?[+*=<>^] ?", between))
    follows_count = first.kind == "placeholder" and first.role == "number"
    # Across a space, a symbol merges only with a symbol, and a count such as %d does not merge with what it counts.
    if between == " " and ("symbol" in kinds or follows_count):
        return kinds == {"symbol"}
    if kinds == {"foreign"} and between in (", ", ". ", " & "):  # Austin, Texas; St. Louis; Tom & Jerry
        return True
    return bool(_CONNECTOR.fullmatch(between))


def _merge(first: FoundItem, second: FoundItem) -> FoundItem:
    """Join two neighbouring items.

    The result spans both, but its `text` is only the second item's, which `_belong_together` compares with the next
    neighbour. `_with_whole_text` fills in the whole text once all merging is done.
    """
    left = first.item
    right = second.item
    # The whole takes the kind of its first part that is not a number, except that a format placeholder always wins.
    if "placeholder" in (left.kind, right.kind):
        kind = "placeholder"
    elif left.kind == "number":
        kind = right.kind
    else:
        kind = left.kind
    is_quantity = left.role == "number" and len(right.text) <= 2  # a number and a short unit: 5 GB
    role = "number" if is_quantity else "name"
    in_order = left.in_order or right.in_order
    item = ProtectedItem(kind, right.text, written=right.text, role=role, in_order=in_order)
    return FoundItem(first.start, second.stop, item)


def _with_whole_text(found: FoundItem, text: str) -> FoundItem:
    """Give a merged item all the text that it spans."""
    whole = text[found.start : found.stop]
    if len(whole) == len(found.item.text):
        return found
    return found._replace(item=replace(found.item, text=whole, written=whole))


def finder_for(config: TextConfig, tokenizer: Tokenizer | None = None) -> ItemFinder:
    """Return a model's item finder. If its corpus was never surveyed, survey the source vocabulary instead."""
    was_corpus_surveyed = config.carries is not None
    if not was_corpus_surveyed and tokenizer:
        words = _words_among(tokenizer.input_pieces)
        min_words = MIN_WORD_PIECES_OF_KNOWN_LANGUAGE if config.source_language else MIN_WORD_PIECES
        if len(words) >= min_words:
            stride = 1 + len(words) // MAX_SURVEYED_PIECES
            return _finder_for_prose(config, words[::stride])
    return ItemFinder(config.carries or (), config.scripts, config.source_language, config.target_language)


def _words_among(pieces: Sequence[str]) -> list[str]:
    """Return the pieces of a vocabulary that look like words. Special tokens, such as <unk>, do not count."""
    return [piece.strip(SPACE) for piece in pieces if not piece.startswith("<") and _WORD_LIKE.search(piece)]


def _finder_for_prose(config: TextConfig, texts: Sequence[str]) -> ItemFinder:
    """Return the finder of every kind of item, for a source language of which these texts are a sample."""
    scripts = _source_scripts(config.source_language, texts)
    if scripts and all(map(is_script, scripts)):
        return ItemFinder(KINDS, tuple(sorted(scripts)), config.source_language, config.target_language)
    kinds = tuple(kind for kind in KINDS if kind != "foreign")  # With no script known, no word is foreign.
    return ItemFinder(kinds, scripts=(), source=config.source_language, target=config.target_language)


def _source_scripts(language_code: str | None, texts: Sequence[str]) -> set[str]:
    """Return the script that the language is known for, and any that many of the texts are mainly in."""
    language = (language_code or "").partition("-")[0]  # zh-Hant → zh
    counts = Counter(filter(None, map(script_of_text, texts)))
    scripts = {name for name, count in counts.items() if count >= MIN_OWN_SCRIPT_SHARE * counts.total()}
    usual_script = script_of_language(language) if language else None
    if usual_script:
        scripts.add(usual_script)
    # The two functions above call the script of Chinese and Japanese "CJK", but Unicode has no script of that name.
    if "CJK" in scripts:
        scripts.remove("CJK")
        scripts.add("HAN")
        if "ja" in (language, guess_language("".join(texts))):
            scripts |= {"HIRAGANA", "KATAKANA"}
    return scripts


def is_script(name: str) -> bool:
    """Tell whether Unicode has a script of this name."""
    try:
        return name.isalpha() and bool(regex.compile(rf"\p{{Script={name}}}"))
    except regex.error:
        return False


def survey_corpus(config: Config, pairs: Sequence[tuple[str, str]]) -> Config:
    """Return the config with the kinds of item to protect, and the source's scripts, as this corpus shows them.

    This is called once, before a model is trained. A corpus that is not prose gets no protection. Otherwise each kind
    is protected unless the targets usually change it. For example, numbers are not if the targets spell them out.
    """
    pairs = pairs[:: 1 + len(pairs) // MAX_SURVEYED_PAIRS]
    sources = [source for source, _ in pairs]
    targets = [target for _, target in pairs]
    finder = _finder_for_prose(config, sources)
    found = [finder.find(source) for source in sources]
    sources_with_words = sum(map(_has_words_besides, sources, found))
    if sources_with_words < len(pairs) / 2 or is_word_list(sources) or is_word_list(targets):
        return replace(config, carries=(), scripts=())
    changed = _kinds_that_change(found, targets)
    kinds = tuple(kind for kind in finder.kinds if kind not in changed)
    return replace(config, carries=kinds, scripts=finder.scripts)


def _has_words_besides(text: str, found: list[FoundItem]) -> bool:
    """Tell whether a text has any word outside these items."""
    for start, stop, _ in reversed(found):
        text = text[:start] + text[stop:]
    return bool(_WORD_LIKE.search(text))


def _kinds_that_change(found: list[list[FoundItem]], targets: list[str]) -> set[str]:
    """Return the kinds of item that the sources often have, and that the targets seldom keep as they are."""
    seen = Counter[str]()
    kept = Counter[str]()
    for entries, target in zip(found, targets, strict=True):
        for _, _, item in entries:
            # A target in Chinese or the like may rightly spell a foreign word by its sound.
            may_be_transliterated = item.kind == "foreign" and re.search(f"[{UNSPACED}]", target)
            # A familiar item may rightly change too, as 3 does to "three".
            if item.familiar or may_be_transliterated:
                continue
            seen[item.kind] += 1
            if find_word(item.written, target):
                kept[item.kind] += 1
    # A kind must occur 20 times, and once for every 20 pairs. It counts as changing if the targets keep at most a third
    # of its occurrences.
    min_seen = max(20, len(targets) / 20)
    return {kind for kind, count in seen.items() if count >= min_seen and kept[kind] <= count / 3}


def is_word_list(texts: Sequence[str]) -> bool:
    """Tell whether nearly all the texts are single words, as in a dictionary of pronunciations."""
    single_words = sum(not re.search(f"[ {UNSPACED}]", text) for text in texts)
    return single_words > MIN_WORD_LIST_SHARE * len(texts)
