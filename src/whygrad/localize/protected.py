"""Finding what a translation must not change: numbers, placeholders, addresses, code, symbols, foreign words."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import regex

from whygrad.localize import numerals
from whygrad.localize.numerals import HAN, Span
from whygrad.localize.passages import Code

KINDS = ("address", "placeholder", "code", "date", "number", "symbol", "foreign")
ROLES = ("name", "number", "term", "day", "month")  # what a sentence may need in an item's place
FAMILIAR = 100  # A model has met the whole numbers up to this, and may know a word or a plural for them.

_WORD = r"[\p{Latin}\d_]"  # Chinese puts no space round these things, so \w would not do.
_START, _END = f"(?<!{_WORD})", f"(?!{_WORD})"
_IN_ADDRESS = r"[^\s<>\"`\p{Han}\p{Hira}\p{Kana}\u2018-\u201f\u3000-\u303f\uff00-\uffef«»()\[\]]"
_PRINTF = (
    r"[-+#0']*(?:\d+|\*(?:\d+\$)?)?(?:\.(?:\d+|\*(?:\d+\$)?)?)?(?:hh|ll|[hlLqjzt])?(?:[a-zA-Z@]|<PRI\w+>)"
)
BRACES = r"\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+\})*+\}"
PLACEHOLDER = (
    rf"%%|(?<![\d%])%(?:\([^()\s]{{1,80}}\)|\d+\$)?{_PRINTF}|%\([^()\s]{{1,80}}\){_PRINTF}|%(?:\d+\$)?[sd]{_END}"
    rf"|(?<!\d)%\d+|[$%#]?{BRACES}|\$[A-Za-z_][0-9A-Za-z_]*+|\$\(\w+\)|⟦\w+⟧|&#?\w{{1,30}};|\\[ntr]"
    r"|<(?:code|tt|kbd|samp)>[^<>]{0,1000}</\w+>|</?[A-Za-z][^<>\n]{0,1000}>"
)
_ASCII = "0-9A-Za-z_"
_W = f"[{_ASCII}]"
_PATTERNS = {
    "address": rf"{_START}(?:[a-zA-Z]{{2,10}}://|www\.|mailto:)(?:{_IN_ADDRESS}|\({_IN_ADDRESS}*+\))+(?<![.,;:!?'*])"
    rf"|(?<![{_ASCII}.+-])[{_ASCII}.+-]++@[{_ASCII}-]+(?:\.[{_ASCII}-]+)+",
    "placeholder": rf"(?:{PLACEHOLDER})(?:[._/][a-z]{_W}*)*",
    "code": r"``[^`\n]{1,500}``|(?:(?::[a-z]{1,20}){1,2}:)?`[^`\n]{1,500}`(?:(?<=>`)__?)?"  # with reST's role
    rf"|{_START}(?:(?:Ctrl|Alt|Shift|Cmd|Strg|Win|Meta|Option)(?:\+{_W}+)+"  # keys
    rf"|(?<![-/.])(?:(?:~|\.\.?)?(?:/[{_ASCII}.*-]++)+/?|[A-Z]:(?:\\[{_ASCII}.$-]*+)+)(?<!\.)"  # paths
    rf"|(?<!-)(?:--[a-zA-Z][{_ASCII}-]*+(?:=[{_ASCII},/-]+)?|(?<![^ (\['])-[a-zA-Z])"  # flags
    rf"|[@#](?=\d*+[a-zA-Z]){_W}++"  # handles and colours
    rf"|(?<![.-])[{_ASCII}-]{{2,}}+(?:\.[{_ASCII}-]+)*\.[a-z][a-z\d]+(?:/[{_ASCII}./-]*[{_ASCII}/])?(?:\(\))?"  # files
    rf"|{_W}++(?:::{_W}++)*\(\)|{_W}++(?:::{_W}++)+"
    rf"|(?={_W}*?(?:_{_W}|[a-z][A-Z]|[a-zA-Z]\d|\d[A-Z])){_W}++(?:[.-]\d{_W}*+)*"  # snake_case, camelCase, MP3, v1.2
    rf"){_END}",
    "date": rf"(?:(?P<year>\d{{4}}|[{HAN}]{{4}}) ?年 ?)?(?<![\d{HAN}])(?P<month>\d\d?|十[一二]|(?<=年)[{HAN}]) ?月份?"
    rf"(?: ?(?P<day>\d\d?|[{HAN}]{{1,3}}) ?[日号號])?"
    rf"|(?P<month>[{HAN}])月(?P<day>\d\d?|[{HAN}]{{1,3}})[日号號]",
    "symbol": r"[\d#*]\ufe0f?\u20e3|(?<=\S )[=+*<~^#@‹›]{1,3}(?= \S)"
    r"|(?:(?=[\p{ExtPict}\p{So}\p{No}\p{Co}\p{Sm}\p{Sc}])(?![\x00-\x7f\uff00-\uff5e])(?!\p{Sc} ?\d)\X)++",
}
_COUNT = numerals.DIGITS.pattern
_HAN_NUMBER = (
    rf"(?<![{HAN}几幾数數第])(?:[〇零一二三四五六七八九]{{4}}(?=年)"
    rf"|(?=[{HAN}]{{0,20}}?[十百千万萬亿億])[{HAN}]{{2,20}}+(?![几幾]))"
)
IN_ORDER = regex.compile(rf"(?<!%)(?:%%)*%(?!\d+\$){_PRINTF}|(?<!\{{)\{{(?:[:!][^{{}}]*)?\}}")
_COUNTS = regex.compile(
    r"%[^a-z(]*l*[diuf]|%\(.*\)[\d.]*[diuf]|\W*(?i:n_?|num\w*|\w*count\w*|total)\W*s?|.*, *number.*"
)
_DAY, _TIME = regex.compile(r"\d+([/-]\d+){2}"), regex.compile(r"\d\d?:\d\d")
_BETWEEN = regex.compile(r"[/:.=_+*x@#|\\-]{0,3}| ")


@dataclass(frozen=True)
class Item:
    kind: str  # one of KINDS; "name"; "term", of a glossary; or "markup", of a document
    text: str
    written: str  # in the translation
    role: str = "name"
    familiar: bool = False  # The model may well get it right by itself.
    value: Decimal | None = None
    date: tuple[int | None, int, int | None] | None = None
    in_order: bool = False  # A program fills %s and {} from left to right, so they cannot change places.
    code: Code | None = None  # that it stands for, if it is markup

    def found_in(self, translation: str, language: str | None) -> Span | None:
        if self.date:
            return numerals.find_date(*self.date, translation, language)
        if self.value is not None and (span := numerals.find(self.value, translation, language)):
            return span
        if self.value is not None and self.familiar:
            return None
        return find_word(self.written, translation, any_case=self.kind == "term")


Found = list[tuple[int, int, Item]]  # each with where it starts and stops


def find_word(word: str, text: str, any_case: bool = False) -> Span | None:
    """Where the text has it, and not as a part of a longer word or number."""
    if any_case and len(text.lower()) == len(text):
        word, text = word.lower(), text.lower()
    start = text.find(word)
    while start >= 0 and word:
        stop = start + len(word)
        if is_edge(text, start) and is_edge(text, stop):
            return start, stop
        start = text.find(word, start + 1)
    return None


def is_edge(text: str, place: int) -> bool:
    return not _JOINED.match(text, place)


_SPACED = r"[\p{L}\d--[\p{Han}\p{Hira}\p{Kana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]]"
_JOINED = regex.compile(rf"(?V1)(?<={_SPACED}){_SPACED}|(?<=\d)[.,]\d|(?<=\d[.,])\d")


def is_script(name: str) -> bool:
    try:
        return name.isalpha() and bool(regex.compile(rf"\p{{Script={name}}}"))
    except regex.error:
        return False


@dataclass(frozen=True)
class Finder:
    """For one pair of languages. `scripts` are those that the source is written in, by their Unicode names."""

    kinds: Collection[str]
    scripts: Collection[str]
    source: str | None
    target: str | None

    def items(self, text: str) -> Found:
        """In order. Neighbours with next to nothing between them are one item: %s/%s, New York, iPhone 15."""
        found: Found = []
        for start, stop, item in self._each(text) if self.kinds and self._trigger.search(text) else ():
            if found and _belong_together(found[-1][2], text[found[-1][1] : start], item):
                start, _, last = found.pop()
                kinds = last.kind, item.kind
                kind = (
                    "placeholder"
                    if "placeholder" in kinds
                    else last.kind
                    if last.kind != "number"
                    else item.kind
                )
                role = "number" if last.role == "number" and len(item.text) <= 2 else "name"
                item = Item(kind, item.text, item.text, role, in_order=last.in_order or item.in_order)
            found.append((start, stop, item))
        return [
            (a, b, item if len(item.text) == b - a else replace(item, text=text[a:b], written=text[a:b]))
            for a, b, item in found
        ]

    @cached_property
    def own_letter(self) -> regex.Pattern[str]:
        return regex.compile(rf"(?V1)[\p{{L}}&&[{self._own}]]" if "foreign" in self.kinds else r"\p{L}")

    @property
    def _own(self) -> str:
        return "".join(rf"\p{{Script={script}}}" for script in ("Common", "Inherited", *sorted(self.scripts)))

    @cached_property
    def _trigger(self) -> regex.Pattern[str]:
        """Most sentences hold nothing to protect, and this tells so much sooner than the whole pattern."""
        plain = rf"""[\p{{L}}&&[{self._own}]]\p{{M}} ,.;!?'"()\-，。！？、；：“”‘’"""
        return regex.compile(
            rf"(?V1)[^{plain}]|[十百千万萬亿億][{HAN}]|[{HAN}][十百千万萬亿億〇]|月十|十月|[一二三四五六七八九零]{2}年|月[一二三四五六七八九][日号號]|[a-z][A-Z]|\.[a-z]|(?<!\w)-[a-zA-Z-]|\(\)"
        )

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        foreign = rf"(?![{self._own}])\p{{L}}\p{{M}}*"
        patterns = (
            _PATTERNS
            | {
                "number": r"(?:(?<![\p{LC}\d.%)年月日点時时-])[-−+](?=\d))?(?:\p{Sc} ?)?"
                rf"(?P<count>{_COUNT}{numerals.scale_pattern(self.source)}?)"
                rf"(?:[:/-]{_COUNT})*(?:%(?![%(]|[sd]{_END})|[‰℃℉]|°[CF]?|\s?(?!\$)\p{{Sc}}(?! ?\d))?"
                rf"|(?P<count>{_HAN_NUMBER})",
                "foreign": rf"(?<!\*)\*{foreign}(?:{foreign}|[\d_])*+\*(?!\*)"  # as manuals stress an argument's name
                rf"|(?:{foreign}|ー)++(?:['’&](?:{foreign})++)*[+#]*",
            }
        )
        order = "address", "placeholder", "code", "date", "symbol", "number", "foreign"
        return regex.compile(
            "|".join(f"(?P<{kind}>{patterns[kind]})" for kind in order if kind in self.kinds)
        )

    def _each(self, text: str) -> Iterator[tuple[int, int, Item]]:
        for match in self._pattern.finditer(text):
            kind, found = str(match.lastgroup), match[0]
            if kind == "date":
                yield from self._date(match)
            elif kind == "number":
                if item := self._number(found, match["count"]):
                    yield match.start(), match.end(), item
            elif kind != "foreign" or found.strip("ー"):
                counts = kind == "placeholder" and _COUNTS.fullmatch(found)
                yield (
                    match.start(),
                    match.end(),
                    Item(kind, found, found, "number" if counts else "name", in_order=_is_in_order(found)),
                )

    def _number(self, text: str, count: str) -> Item | None:
        value = numerals.value_of(count, self.source)
        if value is None and count[0] in HAN:
            return None
        written = text.replace(count, numerals.written(count, self.source, self.target), 1)
        if text != count or value is None or (count.startswith("0") and len(count) > 1):
            role = "day" if _DAY.fullmatch(text) else "number"
            return Item("number", text, written, role, familiar=bool(_TIME.fullmatch(text)))
        is_round = not count[-1].isdecimal() and len(str(value.normalize().as_tuple().digits)) < 8
        return Item(
            "number", text, written, "number", is_round or (value <= FAMILIAR and count.isalnum()), value
        )

    def _date(self, match: regex.Match[str]) -> Iterator[tuple[int, int, Item]]:
        parts = [name for name in ("year", "month", "day") if match[name]]
        values = {name: int(numerals.value_of(match[name], self.source) or 0) for name in parts}
        when = values.get("year"), values["month"], values.get("day")
        if written := numerals.written_date(*when, self.target):
            yield (
                match.start(),
                match.end(),
                Item("date", match[0], written, "day" if when[2] else "month", len(parts) == 1, date=when),
            )
            return
        for name in parts:
            if match[name][0] not in HAN and (item := self._number(match[name], match[name])):
                yield match.start(name), match.end(name), item


def _is_in_order(text: str) -> bool:
    return bool(IN_ORDER.search(text)) or text.startswith("<")  # A tag must be opened before it is closed.


def _belong_together(first: Item, between: str, second: Item) -> bool:
    kinds = {first.kind, second.kind}
    if any(item.date or (item.kind == "number" and item.written != item.text) for item in (first, second)):
        return False
    if between == " " and "number" in kinds:  # iPhone 15, 5 GB and 3 + 4, but not %s 3 or 3 %s
        is_sum = not {first.text, second.text}.isdisjoint("+*=<×÷")
        return is_sum or "foreign" in kinds or (first.kind == "code" and first.text.isalnum())
    if kinds == {"number"}:
        return bool(regex.fullmatch(r" ?[+*=<>^] ?", between))
    if between == " " and ("symbol" in kinds or (first.role == "number" and first.kind == "placeholder")):
        return kinds == {"symbol"}
    return bool(_BETWEEN.fullmatch(between)) or (kinds == {"foreign"} and between in (", ", ". ", " & "))
