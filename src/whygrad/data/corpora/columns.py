"""This module chooses which two columns of a corpus's file hold the sentence pairs, and which of them is the source.

The user may name the columns (--columns) or their languages (--from and --to). Otherwise the headings decide, then
the columns' order. A column's language is read from its heading, or else guessed from its cells and their script
(Latin, Chinese and so on). For example, of the columns id, en and zh, the source is en and the target is zh, unless
--from zh reverses them.

Below, `source` and `target` are the values of --from and --to, and `name` is what messages call the file. A column's
*role* is what its heading says it is: the source, the target, or something "other", such as ids or notes.
"""

import re
from collections import Counter
from enum import IntEnum
from itertools import permutations

from whygrad.data.corpora.grid import NotACorpus
from whygrad.data.corpora.headings import Heading, is_identifier, parse_heading
from whygrad.errors import InputError
from whygrad.messages import SENTENCE_SPACE, Message, Option, bilingual, join
from whygrad.text.languages import guess_language, language_code, script_of_language, script_of_text

MOST_CELLS_SHARE = 0.8  # "Most" of a column's cells are more than this share of them.
LICENCE_NOTICE = re.compile(r"CC[- ]BY|Attribution:")  # Tatoeba's exports have a column of these.
MAX_CANDIDATE_COLUMNS = 100
MAX_COLUMNS_SHOWN = 30
MAX_CELL_CHARACTERS_SHOWN = 40
AND = bilingual(" and ", "、")  # a separator for `join`


class OtherLanguages(InputError):
    """A file's columns are plainly not in the languages asked for."""


class Fit(IntEnum):
    """How well a column matches the value of --from or --to. The two sides' fits are added."""

    WRONG = -99  # This outweighs any fit of the other side.
    NOT_CHECKED = 0  # No language was asked for, or one too rare to be recognised.
    LOOKS_LIKE_ANOTHER = 1  # The cells seem to be in another language of the same script.
    POSSIBLE = 2  # Nothing tells the column's language.
    LOOKS_LIKE_IT = 3  # The cells seem to be in that language.
    OTHER_VARIETY = 4  # as zh-TW is for zh-CN
    EXACT = 5


class Column:
    """A column of a corpus, with what its heading and a sample of its cells say about it."""

    def __init__(self, index: int, title: str, cells: list[str]) -> None:
        self.index = index
        self.title = title  # its heading as written, or ""
        self.cells = cells  # a sample, without the empty ones
        heading = parse_heading(title) or Heading()
        self.role = heading.role  # "source", "target", "other" or None
        self.language = heading.language  # as the file states it
        self.variety = heading.variety  # what tells varieties of one language apart, as in zh-CN and zh-TW
        # The heading "id" usually means identifiers, but above sentences it is the code of Indonesian.
        if title == "id" and self._is_most(sum(" " in cell for cell in cells)):
            self.role = None
            self.language = "id"
        text = " ".join(cells)
        self.script = script_of_text(text)
        self.guessed_language = guess_language(text)

    def __str__(self) -> str:
        """Show the column's number, its heading and its first cell: `2 (en): Good morning.`"""
        title = f" ({self.title})" if self.title else ""
        example = f": {self.cells[0][:MAX_CELL_CHARACTERS_SHOWN]}" if self.cells else ""
        return f"{self.index + 1}{title}{example}"

    def repeated_language(self) -> str | None:
        """If most of the cells hold the same language tag, such as "en", return that language's code."""
        if not self.cells:
            return None
        [(cell, count)] = Counter(self.cells).most_common(1)
        # A single cell could be an ordinary word, so it counts only under a heading such as "lang".
        if self._is_most(count) and (count > 1 or self.role == "other"):
            return language_code(cell)
        return None

    def is_text(self) -> bool:
        """Tell whether the column holds sentences, and not ids, categories, licences or language tags."""
        if self.role == "other" or self.repeated_language():
            return False
        # A column of five cells or more holds categories if all its cells are equal, or if it has at most one
        # distinct value for every twenty cells.
        holds_categories = len(self.cells) > 4 and len(set(self.cells)) <= max(1, len(self.cells) // 20)
        holds_identifiers = self._is_most(sum(map(is_identifier, self.cells)))
        holds_licences = self._is_most(sum(bool(LICENCE_NOTICE.match(cell)) for cell in self.cells))
        return not (holds_categories or holds_identifiers or holds_licences)

    def fit(self, wanted: str | None) -> Fit:
        """Rate how well the column matches a language or a heading that the user gave."""
        if wanted is None:
            return Fit.NOT_CHECKED
        if wanted.casefold() == self.title.casefold():
            return Fit.EXACT
        code = language_code(wanted)
        # Two or three unknown letters may be a rare language's code, which cannot be checked. Any other unknown
        # word was meant as a heading, and is not this column's.
        if code is None:
            may_be_rare_code = re.fullmatch("[a-z]{2,3}", wanted) and not self.language
            return Fit.NOT_CHECKED if may_be_rare_code else Fit.WRONG
        if self.language:
            if code != self.language:
                return Fit.WRONG
            wanted_variety = (parse_heading(wanted) or Heading()).variety
            return Fit.EXACT if wanted_variety == self.variety else Fit.OTHER_VARIETY
        if self.has_wrong_script(code):
            return Fit.WRONG
        if self.guessed_language:
            return Fit.LOOKS_LIKE_IT if code == self.guessed_language else Fit.LOOKS_LIKE_ANOTHER
        return Fit.POSSIBLE

    def has_wrong_script(self, language: str) -> bool:
        """Tell whether the column is written in another script than this language is."""
        return self.script is not None and script_of_language(language) not in (None, self.script)

    def _is_most(self, count: int) -> bool:
        return count > MOST_CELLS_SHARE * len(self.cells)


ColumnPair = tuple[Column, Column]  # the source's column and the target's


def describe_columns(header: list[str], sample: list[list[str]]) -> list[Column]:
    """Make a `Column` for each heading, from a sample of the rows."""
    columns = []
    for index, title in enumerate(header):
        cells = [row[index].strip() for row in sample if index < len(row)]
        columns.append(Column(index, title, [cell for cell in cells if cell]))

    # If two columns repeat language tags, as sourceLang and targetLang do, they give the languages of the two
    # columns of text, in order.
    tagged_languages = list(filter(None, (column.repeated_language() for column in columns)))
    text_columns = [column for column in columns if column.is_text()]
    # A column of text can have only the roles "source" and "target". Two such columns outrank any others.
    columns_with_role = [column for column in text_columns if column.role]
    if len(columns_with_role) == 2:
        text_columns = columns_with_role
    if len(tagged_languages) == len(text_columns) == 2:
        for language, column in zip(tagged_languages, text_columns, strict=True):
            column.language = column.language or language
    return columns


def pair_fit(first: Column, second: Column, source: str | None, target: str | None) -> int:
    """Rate two columns as the source and the target. Below zero, one of them is plainly something else."""
    return first.fit(source) + second.fit(target)


def choose_columns(columns: list[Column], name: str, source: str | None, target: str | None) -> ColumnPair:
    """Return the two columns that best fit the languages asked for, and then the headings.

    If only the direction is tied, the left column is the source. A tie between different columns is an error.
    """
    usable = _find_usable_columns(columns, name)
    # An empty column whose heading names a language counts too, as it may be waiting for its translations.
    text_columns = [column for column in usable if column.is_text() or (column.language and not column.cells)]
    candidates = text_columns if len(text_columns) > 1 else usable

    def score(first: Column, second: Column) -> tuple[int, int]:
        """Rank by the fit, and then by the headings, in which a language counts twice as much as a role."""
        right_roles = (first.role == "source") + (second.role == "target")
        stated_languages = bool(first.language) + bool(second.language)
        return pair_fit(first, second, source, target), right_roles + 2 * stated_languages

    pairs = permutations(candidates[:MAX_CANDIDATE_COLUMNS], 2)
    scores = {(first, second): score(first, second) for first, second in pairs}
    best = max(scores, key=scores.__getitem__)  # Of equals, this is the first, whose source is on the left.
    best_fit, _ = scores[best]
    if best_fit < 0:
        problem = Message(
            "{name} does not seem to hold {languages}.",
            name=name,
            languages=join(filter(None, [source, target]), AND),
        )
        raise OtherLanguages(_with_choices(problem, usable))
    tied_pairs = [pair for pair, pair_score in scores.items() if pair_score == scores[best]]
    if any(set(pair) != set(best) for pair in tied_pairs):
        problem = Message("{name} has more than two columns that could hold the pairs.", name=name)
        raise InputError(_with_choices(problem, usable))
    return best


def _find_usable_columns(columns: list[Column], name: str) -> list[Column]:
    """Return the columns that have cells or a meaningful heading, except those that are plainly ids."""

    def holds_only_ids(column: Column) -> bool:
        return column.role == "other" and bool(column.cells) and all(map(is_identifier, column.cells))

    in_use = [column for column in columns if column.cells or column.role or column.language]
    # If fewer than two columns are in use, take the first two anyway. Their pairs are later skipped as blank.
    if len(in_use) < 2 <= len(columns):
        in_use = columns[:2]
    usable = [column for column in in_use if not holds_only_ids(column)]
    if len(usable) < 2:
        raise NotACorpus(
            Message(
                "{name} has only one column of text. Put a tab between each sentence and its translation, "
                "or name a second file with the translations.",
                name=name,
            )
        )
    return usable


def split_column_names(columns_option: str) -> list[str]:
    """Split the value of --columns, such as "2,3" or "zh,en", at its comma."""
    return [word.strip() for word in re.split("[,，]", columns_option)]


def find_named_columns(columns: list[Column], name: str, columns_option: str) -> ColumnPair:
    """Return the two columns that --columns gives by number, by heading or by language."""
    words = split_column_names(columns_option)
    chosen = []
    for word in words:
        chosen += _columns_named(columns, word)
    if len(words) != 2 or len(chosen) != 2 or chosen[0] is chosen[1]:
        problem = Message(
            "{option} does not name two columns of {name}.",
            option=Option("--columns", columns_option),
            name=name,
        )
        raise InputError(_with_choices(problem, columns))
    return chosen[0], chosen[1]


def _columns_named(columns: list[Column], word: str) -> list[Column]:
    """Return the first column with this number or heading, or else every column in this language."""
    for column in columns:
        if word.casefold() in (str(column.index + 1), column.title.casefold()):
            return [column]
    return [column for column in columns if column.language and column.language == language_code(word)]


def reuse_named_columns(
    columns: list[Column], columns_option: str, source: str | None, target: str | None
) -> ColumnPair | None:
    """Apply a value of --columns that was given for another file. Return None if it does not suit this file.

    It does not if it names no two columns, passes over the file's text, or gets the languages wrong or reversed.
    """
    try:
        first, second = find_named_columns(columns, name="", columns_option=columns_option)
    except InputError:
        return None
    has_text_pair = sum(column.is_text() for column in columns) >= 2
    if has_text_pair and not (first.is_text() and second.is_text()):
        return None
    fit = pair_fit(first, second, source, target)
    if fit < 0 or fit < pair_fit(second, first, source, target):
        return None
    return first, second


def language_to_expect(given: str | None, found: str | None) -> str | None:
    """Return the language that a corpus's later files must have on one side.

    `given` is the user's --from or --to, and `found` is the language of the first file. `given` is preferred, as it
    may tell zh-TW from zh-CN. But if it is not a known language, it is used only where `found` is None.
    """
    if given and language_code(given):
        return given
    return found or given


def _with_choices(problem: Message, columns: list[Column]) -> Message:
    """Add to a message the ways to choose columns, and a list of those that there are."""
    choices = Message(
        "Choose with {--from} and {--to}, or with {--columns SOURCE,TARGET}:{columns}",
        columns="".join(f"\n  {column}" for column in columns[:MAX_COLUMNS_SHOWN]),
    )
    return join([problem, choices], SENTENCE_SPACE)
