"""What `whygrad translate` does. It needs no Typer, which takes longer to start than a sentence does to translate."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from os.path import isfile as is_file
from pathlib import Path
from typing import IO, TYPE_CHECKING

from whygrad.cli.output import print_json, quoted
from whygrad.errors import InputError
from whygrad.notices import say

if TYPE_CHECKING:
    from whygrad.localize.passages import Translation


def translate(
    text: list[str] | None, model: str | None = None, source: str | None = None, target: str | None = None,
    beam: int | None = None, n_best: int | None = None, length_penalty: float | None = None, batch: int | None = None,
    input_file: Path | None = None, output_file: Path | None = None, memory: str | None = None,
    glossary: str | None = None, review: Path | None = None, protect: bool = True, encoding: str | None = None,
    int8: bool = False, threads: int | None = None, device: str = "cpu", ops: Path | None = None,
    lang: str | None = None, json: bool = False,
) -> None:  # fmt: skip
    gc.set_threshold(100_000)  # Starting up makes many objects, and no garbage.
    from whygrad.backends import open_device
    from whygrad.cli.summary import Summary
    from whygrad.core.language import choose_language
    from whygrad.localize import files
    from whygrad.tasks.translation.storage import recorded_files
    from whygrad.tasks.translation.translator import BEAM, Translator

    language = choose_language(lang)
    if text and input_file:
        raise InputError("Give text or --input, not both.")
    if input_file:
        from whygrad.files.text import read_lines
        from whygrad.localize.documents import is_document
    if n_best and (json or review or (input_file and is_document(input_file))):
        raise InputError(
            "--n-best lists candidates for lines, so it goes with no document, --json or --review."
        )
    for name in text or ():
        if "." in name[1:] and is_file(name):  # noqa: PTH113 (Path raises an error for a long text)
            say(f"{name} is taken as text. To translate that file, give --input {quoted(name)}.")
    # NumPy alone is done with a short job before Numba has started.
    is_lazy = device == "cpu" and not (int8 or ops)
    load = partial(
        Translator.load, model, device="reference" if is_lazy else device, threads=threads, ops=ops, memory=memory,
        glossary=glossary, protect=protect, int8=int8,
    )  # fmt: skip
    translator = load(source=source, target=target)
    if input_file and not (source or target):
        declared = files.other_target_asked_for(input_file, translator.usage, encoding)
        if declared:
            translator = load(target=declared)
    for leg in translator.legs:
        leg.faster = open_device if is_lazy else None
    inputs = [None if text else input_file or "/dev/stdin", ops]
    inputs += [*translator.approved_files, *recorded_files(translator.description)]
    if review:
        from whygrad.localize.review import check_review, write_review

        check_review(review, [*inputs, output_file])
    if typing := not text and not input_file and sys.stdin.isatty():
        say("Type a sentence and press Enter. Ctrl-C ends.")
    lines = text or (
        read_lines(input_file, encoding, say) if input_file and n_best else _standard_input(encoding)
    )
    chunks = files.chunks(lines, 1 if typing else files.CHUNK_LINES)
    width = beam or max(BEAM, n_best or 1)

    if n_best:
        numbers = count(1)
        with _opened(output_file, inputs) as output:
            for chunk in chunks:
                lists = translator.n_best(chunk, n_best, width, length_penalty=length_penalty, batch=batch)
                for candidates, n in zip(lists, numbers, strict=False):
                    rows = (f"{n}\t{c.score:.4f}\t{c.log_probability:.4f}\t{c.text}\n" for c in candidates)
                    output.write("".join(rows).encode(errors="replace"))
                output.flush()
        return

    assess = partial(translator.assess, beam=width, length_penalty=length_penalty, batch=batch)
    parts = (
        files.translated(input_file, assess, translator.usage, encoding, say)
        if input_file
        else files.translated_lines(chunks, assess)
    )
    kept: list[Translation] = []
    summary = Summary()
    with _opened(output_file, inputs) as output:
        for content, translations in parts:
            if output_file or not json:
                output.write(content)
                output.flush()
            kept += translations if json or review else ()
            summary.add(translations)
    if review:
        write_review(review, kept, inputs, language)
    if json:
        print_json(
            {"translations": [{"text": t.text, "confidence": t.confidence, "flags": t.flags} for t in kept]}
        )
    elif summary.count:
        say(summary.line(review, translator))


def _standard_input(encoding: str | None) -> Iterator[str]:
    try:
        sys.stdin.reconfigure(encoding=encoding or "utf-8-sig", errors="strict", newline="\n")  # type: ignore[union-attr]
        for line in sys.stdin:
            yield line.rstrip("\r\n")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"Standard input is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, or use --input FILE."
        ) from error


@contextmanager
def _opened(path: Path | None, inputs: list[str | Path | None]) -> Iterator[IO[bytes]]:
    """An older file of that name is replaced only once every line has been translated."""
    if path is None:
        yield sys.stdout.buffer
        return
    from whygrad.files.writing import replacing

    with replacing(path, inputs) as stream:
        yield stream
