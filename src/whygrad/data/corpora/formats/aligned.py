"""This module reads two line-aligned files, in which line n of one translates line n of the other."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from whygrad.data.corpora.grid import Grid
from whygrad.data.rows import Row
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import iter_lines
from whygrad.messages import Message
from whygrad.text.languages import language_code

NEUTRAL_SUFFIXES = re.compile(r"(?i)(\.txt|\.tok|\.bpe)+$")  # These say nothing of a file's language.
# This matches a name that ends in a language's code with a region or a script. The listed ones match in upper or
# lower case, as in zh-tw. Any other region must be in capitals, as in fr_CA.
ENDS_IN_REGION = re.compile(r"(?i:(\b|_)[a-z]{2,3}[-_](cn|tw|hk|us|gb|br|han[st]))$|[a-z][-_][A-Z]{2}$")


def read_aligned(first: File, second: File) -> Grid:
    """Read two files as two columns, whose headings are the ends of the files' names."""
    header = [side_label(first), side_label(second)]
    if header[0] == header[1]:  # The names do not tell the files apart.
        header = ["", ""]
    return Grid(header, _iter_rows(first, second))


def side_label(file: File) -> str:
    """Return the end of a file's name, which may tell its language, or whether it is the source or the target.

    That is "de" for train.de, "zh-CN" for corpus_zh-CN.txt, and "src" for src.txt.
    """
    ending = NEUTRAL_SUFFIXES.sub("", file.filename).rpartition(".")[2]
    words = re.split(r"[-_ ]", ending)
    if ENDS_IN_REGION.search(ending) and language_code(words[-2]):
        return "-".join(words[-2:])
    return words[-1]


def _iter_rows(first: File, second: File) -> Iterator[Row]:
    """Yield the files' lines side by side, and at the end refuse the files if one has more than the other."""
    first_count = second_count = 0
    for number, (left, right) in enumerate(zip_longest(iter_lines(first), iter_lines(second)), 1):
        if left is not None and right is not None:
            first_count = second_count = number
            yield number, [left, right]
        # One file has ended. The other's remaining lines count only up to the last that is not blank.
        elif left and left.strip():
            first_count = number
        elif right and right.strip():
            second_count = number
    if first_count != second_count:
        raise InputError(
            Message(
                "{first} has {first_count:,} lines and {second} has {second_count:,}. "
                "Line-aligned files need one line each for every pair; find where they fall out of step.",
                first=first.name,
                first_count=first_count,
                second=second.name,
                second_count=second_count,
            )
        )
