"""Any corpus → clean sentence pairs, with an account of what was left out."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from whygrad.data.cleaning import Pair, faults
from whygrad.data.columns import choose_columns, describe_columns, named_columns
from whygrad.data.files import File, one_file
from whygrad.data.formats.aligned import read_aligned
from whygrad.data.formats.grid import Grid
from whygrad.data.formats.tables import read_table
from whygrad.data.languages import language_code
from whygrad.data.phrasebook import phrasebook
from whygrad.errors import InputError


@dataclass
class Corpus:
    name: str
    location: list[str]  # absolute paths or a name: what `read_corpus` can take again
    pairs: list[Pair] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # each pair's line or row
    source_language: str | None = None
    target_language: str | None = None
    encoding: str | None = None
    skipped: dict[str, list[int]] = field(default_factory=dict)  # reason → lines
    notes: list[str] = field(default_factory=list)  # things to tell the user

    def digest(self) -> str:
        """The SHA-256 of the pairs, whatever file they came from."""
        digest = hashlib.sha256()
        for source, target in self.pairs:
            digest.update(f"{source}\n{target}\n".encode())
        return digest.hexdigest()


def read_corpus(
    corpus: Sequence[str],
    *,
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    clean: bool = True,
) -> Corpus:
    result = Corpus(" and ".join(corpus), [str(Path(path).resolve()) for path in corpus])
    files: list[File] = []
    if list(corpus) == ["phrasebook"]:
        result.location = ["phrasebook"]
        grid = Grid(["zh", "en"], enumerate(map(list, phrasebook()), 1))
    else:
        path = Path(corpus[0])
        paths = [*corpus] if path.is_file() else [str(p) for p in sorted(path.parent.glob(path.name + ".*"))]
        files = [one_file(path, encoding) for path in paths or corpus]
        grid = read_aligned(*files) if len(files) == 2 else read_table(files[0], [])
    rows = iter(grid.rows)
    top = list(islice(rows, 1000))
    described = describe_columns(grid.header, [cells for _, cells in top])
    first, second = (
        named_columns(described, result.name, columns)
        if columns
        else choose_columns(described, result.name, source, target)
    )
    result.source_language = language_code(source or "") or first.language or first.guess
    result.target_language = language_code(target or "") or second.language or second.guess
    for number, cells in chain(top, rows):
        cells += [""] * (len(grid.header) - len(cells))
        result.pairs.append((cells[first.index].strip(), cells[second.index].strip()))
        result.lines.append(number)
    result.encoding = files[0].encoding if files else None
    if clean:
        found = faults(result.pairs, lambda share: share < 0.25)
        for place in sorted(found):
            result.skipped.setdefault(found[place], []).append(result.lines[place])
        result.pairs = [pair for i, pair in enumerate(result.pairs) if i not in found]
        result.lines = [line for i, line in enumerate(result.lines) if i not in found]
    if not result.pairs:
        raise InputError(f"{result.name} has no pairs.")
    return result
