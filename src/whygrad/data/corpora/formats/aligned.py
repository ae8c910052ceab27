"""Two files in which line n of one translates line n of the other."""

import re
from collections.abc import Iterator
from itertools import zip_longest

from whygrad.data.corpora.formats.grid import Grid
from whygrad.data.rows import Row
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.files.text import lines
from whygrad.text.languages import language_code


def read_aligned(first: File, second: File) -> Grid:
    header = [label(first), label(second)]
    return Grid(header if header[0] != header[1] else ["", ""], _rows(first, second))


def label(file: File) -> str:
    """The end of a file's name, which may tell its language or side: train.de, corpus_zh-CN.txt, src.txt."""
    last = re.sub(r"(?i)(\.txt|\.tok|\.bpe)+$", "", file.filename).rpartition(".")[2]
    words = re.split(r"[-_ ]", last)
    regional = re.search(r"(?i:(\b|_)[a-z]{2,3}[-_](cn|tw|hk|us|gb|br|han[st]))$|[a-z][-_][A-Z]{2}$", last)
    return "-".join(words[-2:]) if regional and language_code(words[-2]) else words[-1]


def _rows(first: File, second: File) -> Iterator[Row]:
    counts, unmatched = [0, 0], False
    for number, (left, right) in enumerate(zip_longest(lines(first), lines(second)), 1):
        if left is not None and right is not None:
            counts = [number, number]
            yield number, [left, right]
        elif (left or right or "").strip():  # blank lines at the end of one file shift nothing
            counts[left is None], unmatched = number, True
    if unmatched:
        raise InputError(
            f"{first.name} has {counts[0]:,} lines and {second.name} has {counts[1]:,}. "
            "Line-aligned files need one line each for every pair; find where they fall out of step."
        )
