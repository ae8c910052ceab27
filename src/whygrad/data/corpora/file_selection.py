"""This module decides which of the many files in a folder or an archive belong to a corpus.

It sets aside the *paperwork* (READMEs, licences and the like), files that are not text, and catalogues in other
languages, and it groups line-aligned files. It refuses a folder that mixes training data with held-out data.

A *catalogue* is a gettext PO or MO file. *Line-aligned* files, such as news.de and news.en, each hold one *side* of
the pairs: the source or the target. `side_label` gives the end of such a name ("de"), and `parse_heading` tells
whether that names a language or a role, such as "src". `source` and `target` are the user's --from and --to.
"""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from whygrad.data.corpora.formats import PAIR_FILE_SUFFIXES
from whygrad.data.corpora.formats.aligned import side_label
from whygrad.data.corpora.headings import parse_heading
from whygrad.data.po_syntax import MO_SUFFIXES, PO_SUFFIXES, catalogue_language
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.text.languages import language_code, normalize_tag

# This matches README.txt, LICENSE, notes.md and the OPUS corpora's a.ids, but not authorship.csv.
PAPERWORK = re.compile(
    r"""
      (_about|readme|licen[cs]e|copying|citation|changelog|authors|linguas)(?![a-z])
      (?!.*\.(po|mo|tmx|xlf|xliff|tsv)$)     # but readme.po holds a README's translation
    | .*\.(ids|md|scores)$
    """,
    re.VERBOSE | re.IGNORECASE,
)
NON_CORPUS_SUFFIX = re.compile(
    r"\.(png|jpe?g|gif|svg|ico|pdf|docx?|pptx?|html?|css|js|py|pyc|sh|c|h|in|ini|cfg|log|bak|tmp|old|exe|dll|bin|"
    r"db|tar|tgz|bz2|xz|7z|rar|mp[34]|wav|yml|pot)$"
)
# The words in a file's path that tell which split of a data set it is.
SPLIT_WORDS = {
    "train": "train|training",
    "valid": "val|valid|validation|dev|devtest|eval",
    "test": "test|testing|newstest",
}
# Where one of those words may start: after anything but a letter, or only at the start of a file's or folder's name.
WORD_START = r"(?<![a-z])"  # finds "dev" in news-dev.tsv
NAME_START = r"(?:^|[/\\])"  # finds "dev" only in the likes of dev.tsv and news/dev.tsv

SAMPLE_LINES = 100
# If a file's suffix does not tell, it holds pairs if more than this share of its lines have a tab or "|||".
MIN_SEPARATED_SHARE = 0.8
MAX_NAMES_SHOWN = 12
MAX_LANGUAGES_SHOWN = 40


class _GroupKey(NamedTuple):
    """What the files of one group have in common."""

    name: str  # a file's whole name; for line-aligned files, without the language: "news."
    holds_pairs: bool  # False for line-aligned files


def is_paperwork(filename: str) -> bool:
    return bool(PAPERWORK.match(filename))


def is_not_corpus(filename: str) -> bool:
    """Tell whether a file's name shows it to be paperwork, a picture, a program or the like."""
    return is_paperwork(filename) or bool(NON_CORPUS_SUFFIX.match(unpacked_suffix(filename)))


def unpacked_suffix(filename: str) -> str:
    """Return a file's suffix in lower case, disregarding any ".gz"."""
    return PurePath(filename.lower().removesuffix(".gz")).suffix


def may_be_corpus(filename: str) -> bool:
    """Tell whether a file's suffix is a corpus format's, is absent, or could name a language or a side.

    Any suffix of two or three letters passes, which includes .txt and .zip.
    """
    if is_not_corpus(filename):
        return False
    suffix = unpacked_suffix(filename)
    is_short_or_absent = re.fullmatch(r"(\.[a-z]{2,3})?", suffix)  # ".de", ".txt" or ""
    if suffix in PAIR_FILE_SUFFIXES or is_short_or_absent:
        return True
    return parse_heading(suffix[1:]) is not None  # such as ".source" or ".zh-cn"


def holds_pairs(file: File) -> bool:
    """Tell whether a file holds both sides of its pairs, and is not one of two line-aligned files."""
    if file.suffix in PAIR_FILE_SUFFIXES:
        return True
    if language_code(file.suffix[1:]):  # A file such as news.de holds one side.
        return False
    # The bytes are not decoded. In UTF-16, a blank line holds zero bytes, so those are stripped too.
    lines = [line for line in file.read_head().split(b"\n")[:SAMPLE_LINES] if line.strip(b"\0\r\t ")]
    separated_count = sum(b"\t" in line or b"|||" in line for line in lines)
    return separated_count > MIN_SEPARATED_SHARE * len(lines)


def group_files(
    files: list[File], source: str | None, target: str | None
) -> tuple[list[list[File]], list[File]]:
    """Return the groups of files that belong to the corpus, and the files that are left over.

    A group is one file of pairs, or several line-aligned files whose names differ only in the language.
    """
    groups: dict[_GroupKey, list[File]] = {}
    left_over = []
    for file in files:
        if is_not_corpus(file.filename):
            left_over.append(file)
        elif holds_pairs(file):
            groups[_GroupKey(file.name, holds_pairs=True)] = [file]
        else:
            # Cut the side out of the name, so that news.de and news.en both get the key "news.".
            before, _, after = file.name.rpartition(side_label(file) or file.filename)
            groups.setdefault(_GroupKey(before + after, holds_pairs=False), []).append(file)

    kept = []
    for key, group in groups.items():
        if _original_of(key.name, group[0].suffix) in groups:
            continue  # This file only repeats another group's pairs.
        is_aligned = len(group) > 1 and any(_is_named_as_side(file, source, target) for file in group)
        if key.holds_pairs or is_aligned:
            kept.append(group)
        else:
            left_over += group
    return kept, left_over


def _original_of(name: str, suffix: str) -> _GroupKey | None:
    """Return the key of the group that a file would be derived from, as a.mo is from a.po. Most files have none."""
    stem = name.removesuffix(suffix)
    if suffix in MO_SUFFIXES:
        return _GroupKey(stem + ".po", holds_pairs=True)
    if suffix == ".xml":  # The OPUS corpora ship a.xml, which records how a.de and a.en were aligned.
        return _GroupKey(stem + ".", holds_pairs=False)
    return None


def _is_named_as_side(file: File, source: str | None, target: str | None) -> bool:
    """Tell whether a file's name ends in a language, in a role such as "src", or in what the user asked for."""
    label = side_label(file)
    heading = parse_heading(label)
    return label in (source, target) or bool(heading and (heading.language or heading.role))


def refuse_mixed_splits(groups: list[list[File]], root: Path) -> None:
    """Refuse a folder or an archive that holds a validation or test set beside other data, lest it be trained on."""
    names = [group[0].name.removeprefix(str(root)).lstrip("/\\") for group in groups]
    examples = _find_example_of_each_split(names, WORD_START)
    if "train" not in examples:
        # With no training set in sight, be stricter: a name must start with the split's word, so that
        # dpkg-dev.mo is not taken for a validation set.
        examples = _find_example_of_each_split(names, NAME_START)
    has_held_out_set = "valid" in examples or "test" in examples
    if not has_held_out_set or len(examples) < 2:  # A test set alone is mixed with nothing.
        return
    shown = list_names(sorted(examples.values()))
    if root.is_file():  # It is an archive.
        raise InputError(
            Message(
                "{root} holds data that is meant to be kept apart: {names}. Name the files "
                "or the folder to read, once it is unpacked, and give validation pairs with {--valid}.",
                root=root,
                names=shown,
            )
        )
    raise InputError(
        Message(
            "{root} holds data that is meant to be kept apart: {names}. Name the files "
            "or the folder to read, and give validation pairs with {--valid}.",
            root=root,
            names=shown,
        )
    )


def _find_example_of_each_split(names: list[str], boundary: str) -> dict[str, str]:
    """Map each split to the first name that has one of its words after `boundary`. Other names go under "".

    For dev.tsv and news.tsv, the result is {"valid": "dev.tsv", "": "news.tsv"}.
    """
    patterns = {split: re.compile(rf"{boundary}({words})(?![a-z])") for split, words in SPLIT_WORDS.items()}
    examples: dict[str, str] = {}
    for name in names:
        splits = [split for split, pattern in patterns.items() if pattern.search(name.lower())]
        examples.setdefault(splits[0] if splits else "", name)
    return examples


def find_unwanted_catalogues(
    files: list[File], name: str, source: str | None, target: str | None
) -> tuple[set[int], Message]:
    """Return the positions of the PO and MO files that are not in the language asked for, and a note that says so."""
    tags = {}
    for position, file in enumerate(files):
        if file.suffix in (*PO_SUFFIXES, *MO_SUFFIXES) and (tag := catalogue_language(file)):
            tags[position] = normalize_tag(tag)
    present = set(tags.values())
    chosen = _match_languages(present, source, target)
    if len(chosen) > 1:
        raise InputError(
            Message(
                "{name} holds catalogues in several languages: {languages}. Choose one with {--to}.",
                name=name,
                languages=list_names(sorted(chosen), MAX_LANGUAGES_SHOWN),
            )
        )
    note = Message(
        "Read the catalogues for {chosen} in {name}, and not those for {others}.",
        chosen=list_names(list(chosen)),
        name=name,
        others=list_names(sorted(present - chosen)),
    )
    return {position for position, tag in tags.items() if tag not in chosen}, note


def _match_languages(present: set[str], source: str | None, target: str | None) -> set[str]:
    """Choose among the catalogues' language tags, which are `present`.

    Return the tag that the user asked for, or else its language's varieties (pt_BR for pt), or else all the tags.
    """
    # Catalogues are nearly always from English, so it is the other language that chooses among them.
    not_english = [tag for tag in (target, source) if tag and language_code(tag) != "en"]
    wanted_tags = not_english or [target or ""]  # --to en may mean an English catalogue, such as en_GB.
    for wanted in map(normalize_tag, wanted_tags):
        if wanted in present:
            return {wanted}
        if varieties := {tag for tag in present if (language_code(tag) or tag) == language_code(wanted)}:
            return varieties
    return present


def list_names(names: Sequence[object], limit: int = MAX_NAMES_SHOWN) -> Message:
    """List some names for a message, and count those that are over the limit."""
    shown = join(names[:limit], LIST_COMMA)
    if len(names) <= limit:
        return shown
    return Message("{names} and {count:,} more", names=shown, count=len(names) - limit)
