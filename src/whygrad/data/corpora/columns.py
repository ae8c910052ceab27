"""Which two columns hold the pairs, and which way round."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import permutations

from whygrad.data.corpora.formats.grid import NoPairs
from whygrad.data.corpora.headings import Heading, is_identifier, read_heading
from whygrad.errors import InputError
from whygrad.text.languages import guess_language, language_code, script_of_language, script_of_text


class OtherLanguages(InputError):
    """A file's columns are plainly not in the languages asked for."""


@dataclass
class Column:
    index: int
    title: str
    cells: list[str]  # a sample, without the empty ones

    def __post_init__(self) -> None:
        heading = read_heading(self.title) or Heading()
        self.role, self.language, self.variety = heading.role, heading.language, heading.variety
        if self.title == "id" and self.mostly(sum(" " in cell for cell in self.cells)):
            self.role, self.language = None, "id"  # Indonesian
        text = " ".join(self.cells)
        self.script, self.guess = script_of_text(text), guess_language(text)

    def __str__(self) -> str:
        title = f" ({self.title})" if self.title else ""
        return f"{self.index + 1}{title}" + (f": {self.cells[0][:40]}" if self.cells else "")

    def mostly(self, count: int) -> bool:
        return count > 0.8 * len(self.cells)

    def tag(self) -> str | None:
        """The language, if the column only repeats the tag of one."""
        for cell, count in Counter(self.cells).most_common(1):
            if self.mostly(count) and (count > 1 or self.role == "other"):
                return language_code(cell)
        return None

    def is_text(self) -> bool:
        credits = sum(bool(re.match(r"CC[- ]BY|Attribution:", cell)) for cell in self.cells)
        repetitive = len(self.cells) > 4 and len(set(self.cells)) <= max(1, len(self.cells) // 20)
        keys = self.mostly(sum(map(is_identifier, self.cells)))
        return not (self.role == "other" or keys or repetitive or self.mostly(credits) or self.tag())

    def fit(self, wanted: str | None) -> int:
        """How well the column answers to --from or --to. Below zero, it is plainly something else."""
        if wanted is None:
            return 0
        code, heading = language_code(wanted), read_heading(wanted) or Heading()
        if wanted.casefold() == self.title.casefold():
            return 5
        if code is None:  # a rare language's code cannot be checked; anything else is a slip
            return 0 if re.fullmatch("[a-z]{2,3}", wanted) and not self.language else -99
        if self.language:
            return -99 if code != self.language else 5 if heading.variety == self.variety else 4
        if self.belies(code):
            return -99
        return 3 if code == self.guess else 1 if self.guess else 2

    def belies(self, language: str) -> bool:
        """Whether the column is written in another script than the language's."""
        return self.script is not None and script_of_language(language) not in (None, self.script)


def describe_columns(header: list[str], sample: list[list[str]]) -> list[Column]:
    columns = [
        Column(i, title, [row[i].strip() for row in sample if i < len(row) and row[i].strip()])
        for i, title in enumerate(header)
    ]
    # Columns of tags (sourceLang, targetLang) name the languages of the text columns, in order.
    tags, texts = [column for column in columns if column.tag()], [c for c in columns if c.is_text()]
    sided = [column for column in texts if column.role]
    if len(tags) == len(texts := sided if len(sided) == 2 else texts) == 2:
        for tag, text in zip(tags, texts, strict=True):
            text.language = text.language or tag.tag()
    return columns


def choose_columns(
    columns: list[Column], name: str, source: str | None, target: str | None
) -> tuple[Column, Column]:
    """The pair that best fits --from and --to, then the headings; else in the file's order."""
    filled = [column for column in columns if column.cells or column.role or column.language]
    if len(filled) < 2 <= len(columns):
        filled = columns[:2]
    filled = [c for c in filled if not (c.role == "other" and c.cells and all(map(is_identifier, c.cells)))]
    if len(filled) < 2:
        raise NoPairs(
            f"{name} has only one column of text. Put a tab between each sentence and its translation, "
            "or name a second file with the translations."
        )
    texts = [column for column in filled if column.is_text() or (column.language and not column.cells)]
    candidates = texts if len(texts) > 1 else filled

    def merit(pair: tuple[Column, Column]) -> tuple[int, int]:
        first, second = pair
        sides = (first.role == "source") + (second.role == "target")
        return first.fit(source) + second.fit(target), sides + 2 * sum(bool(c.language) for c in pair)

    merits = [(pair, merit(pair)) for pair in permutations(candidates[:100], 2)]
    best, most = max(merits, key=lambda entry: entry[1])
    if most[0] < 0:
        wanted = " and ".join(filter(None, [source, target]))
        raise OtherLanguages(f"{name} does not seem to hold {wanted}. {_choices(filled)}")
    if any(earned == most and not all(c in best for c in pair) for pair, earned in merits):
        raise InputError(f"{name} has more than two columns that could hold the pairs. {_choices(filled)}")
    return best


def named_columns(columns: list[Column], name: str, wanted: str) -> tuple[Column, Column]:
    """The two columns that --columns gives by number, heading or language."""
    chosen = []
    for word in column_names(wanted):
        found = [c for c in columns if word.casefold() in (str(c.index + 1), c.title.casefold())]
        chosen += found[:1] or [c for c in columns if c.language and c.language == language_code(word)]
    if len(column_names(wanted)) != 2 or len(chosen) != 2 or chosen[0] is chosen[1]:
        raise InputError(f"--columns {wanted} does not name two columns of {name}. {_choices(columns)}")
    return chosen[0], chosen[1]


def borrowed_columns(
    columns: list[Column], wanted: str, source: str | None, target: str | None
) -> tuple[Column, Column] | None:
    """What --columns, given for another corpus, names in this one; None if this one is laid out otherwise."""
    try:
        first, second = named_columns(columns, "", wanted)
    except InputError:
        return None
    is_text = (first.is_text() and second.is_text()) or sum(column.is_text() for column in columns) < 2
    fit, swapped = first.fit(source) + second.fit(target), second.fit(source) + first.fit(target)
    return (first, second) if is_text and fit >= max(0, swapped) else None


def direction(flag: str | None, found: str | None) -> str | None:
    """What to ask of further files. The flag says more when it tells zh-TW from zh-CN, or is a rare code."""
    return flag if language_code(flag or "") else found or flag


def column_names(wanted: str) -> list[str]:
    return [word.strip() for word in re.split("[,，]", wanted)]


def _choices(columns: list[Column]) -> str:
    listed = "".join(f"\n  {column}" for column in columns[:30])
    return f"Choose with --from and --to, or with --columns SOURCE,TARGET:{listed}"
