"""Which of many files belong to a corpus: not the paperwork, the held-out data, or another language's catalogues."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from whygrad.data.corpora.formats import MO, PO, WHOLE_CORPORA
from whygrad.data.corpora.formats.aligned import label
from whygrad.data.corpora.formats.catalogues import language_of
from whygrad.data.corpora.formats.declared import head_of
from whygrad.data.corpora.headings import read_heading
from whygrad.errors import InputError
from whygrad.files.archives import File
from whygrad.text.languages import language_code, variety

PAPERWORK = re.compile(
    r"(?i)(_about|readme|licen[cs]e|copying|citation|changelog|authors|linguas)(?![a-z])"
    r"(?!.*\.(po|mo|tmx|xlf|xliff|tsv)$)|.*\.(ids|md|scores)$"
)
NOT_TEXT = re.compile(
    r"\.(png|jpe?g|gif|svg|ico|pdf|docx?|pptx?|html?|css|js|py|pyc|sh|c|h|in|ini|cfg|log|bak|tmp|old|exe|dll|bin|"
    r"db|tar|tgz|bz2|xz|7z|rar|mp[34]|wav|yml|pot)$"
)
SPLITS = {
    "train": "train|training",
    "valid": "val|valid|validation|dev|devtest|eval",
    "test": "test|testing|newstest",
}


def is_paperwork(filename: str) -> bool:
    return bool(PAPERWORK.match(filename))


def is_something_else(filename: str) -> bool:
    return is_paperwork(filename) or bool(NOT_TEXT.match(suffix_of(filename)))


def suffix_of(filename: str) -> str:
    return PurePath(filename.lower().removesuffix(".gz")).suffix


def may_hold_text(filename: str) -> bool:
    """By its name, which ends in a format's suffix or in what could be a language's code."""
    suffix = suffix_of(filename)
    if is_something_else(filename):
        return False
    return suffix in WHOLE_CORPORA or bool(
        re.fullmatch(r"(\.[a-z]{2,3})?", suffix) or read_heading(suffix[1:])
    )


def stands_alone(file: File) -> bool:
    """Whether a file holds pairs, and is not one side of them."""
    if file.suffix in WHOLE_CORPORA:
        return True
    lines = [line for line in head_of(file).split(b"\n")[:100] if line.strip(b"\0\r\t ")]
    is_side = language_code(file.suffix[1:]) is not None
    return not is_side and sum(b"\t" in line or b"|||" in line for line in lines) > 0.8 * len(lines)


def sort_out(
    files: list[File], source: str | None, target: str | None
) -> tuple[list[list[File]], list[File]]:
    """Files of pairs, each alone, and plain files whose names differ only in the language; then all the rest."""
    groups: dict[tuple[str, bool], list[File]] = {}
    strays = []
    for file in files:
        if is_something_else(file.filename):
            strays.append(file)
        elif stands_alone(file):
            groups[file.name, True] = [file]
        else:
            before, _, after = file.name.rpartition(label(file) or file.filename)
            groups.setdefault((before + after, False), []).append(file)

    def is_side(file: File) -> bool:
        heading = read_heading(label(file))
        return label(file) in (source, target) or bool(heading and (heading.language or heading.role))

    kept = []
    for (name, is_alone), group in groups.items():
        stem, suffix = name.removesuffix(group[0].suffix), group[0].suffix
        is_compiled = suffix in MO and (stem + ".po", True) in groups
        if is_compiled or (suffix == ".xml" and (stem + ".", False) in groups):
            continue  # the same pairs compiled, or OPUS's record of how it aligned them
        if is_alone or (len(group) > 1 and any(map(is_side, group))):
            kept.append(group)
        else:
            strays += group
    return kept, strays


def refuse_mixed_splits(groups: list[list[File]], root: Path) -> None:
    """Training on the test set, or testing on the training set, would flatter the model in silence."""
    names = [group[0].name.removeprefix(str(root)).lstrip("/\\") for group in groups]
    # With no "train" about, only a name that starts with the word counts: dpkg-dev.mo is no validation set.
    for before in (r"(?<![a-z])", r"(?:^|[/\\])"):
        kinds = {
            next(
                (k for k, words in SPLITS.items() if re.search(rf"{before}({words})(?![a-z])", n.lower())), ""
            ): n
            for n in reversed(names)
        }
        if "train" in kinds:
            break
    if len(kinds) > 1 and kinds.keys() & {"valid", "test"}:
        raise InputError(
            f"{root} holds data that is meant to be kept apart: {listed(sorted(kinds.values()))}. Name the files "
            f"or the folder to read{', once it is unpacked' * root.is_file()}, and give validation pairs with --valid."
        )


def in_one_language(
    files: list[File], name: str, source: str | None, target: str | None
) -> tuple[set[int], str]:
    """The places of the catalogues that are not in the language asked for, and a note that says so."""
    tags = {
        place: variety(tag)
        for place, file in enumerate(files)
        if file.suffix in PO | MO and (tag := language_of(file))
    }
    present = chosen = set(tags.values())
    # Catalogues are nearly always from English, so it is the other language that chooses among them.
    asked = [tag for tag in (target, source) if tag and language_code(tag) != "en"] or [target or ""]
    for wanted in map(variety, asked):
        kindred = {tag for tag in present if (language_code(tag) or tag) == language_code(wanted)}
        if near := present & {wanted} or kindred:
            chosen = near
            break
    if len(chosen) > 1:
        raise InputError(
            f"{name} holds catalogues in several languages: {listed(sorted(chosen), 40)}. Choose one with --to."
        )
    unwanted = {place for place, tag in tags.items() if tag not in chosen}
    others = listed(sorted(present - chosen))
    return unwanted, f"Read the catalogues for {listed([*chosen])} in {name}, and not those for {others}."


def listed(names: Sequence[object], most: int = 12) -> str:
    return ", ".join(map(str, names[:most])) + f" and {len(names) - most:,} more" * (len(names) > most)
