"""`whygrad translate` translates its arguments, a file, or standard input.

It must start faster than any other command, so it imports each part of the library only when it is needed.

A *document* is a file with a structure to keep, such as HTML or subtitles; any other input is translated by lines.
Each translation comes with a confidence and with `flags`, which are reasons for a person to check it (and are
unrelated to the command's flags).
"""

import gc
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from whygrad.cli import options
from whygrad.cli.output import (
    print_json,
    quoted,
)
from whygrad.errors import InputError
from whygrad.flag_spec import FlagSpec, PositionalSpec
from whygrad.messages import Message
from whygrad.notices import current_language, say

if TYPE_CHECKING:
    from whygrad.localize.passages import Translation
    from whygrad.tasks.translation.translator import Translator

Inputs = list[str | Path | None]  # the files that the job reads, which its output must not overwrite


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    text: Annotated[
        list[str] | None,
        PositionalSpec(Message("The text to translate. [default: {--input}, or standard input]")),
    ] = None
    model: options.Translator = None
    source: options.From = None
    target: options.To = None
    beam: options.Beam = None
    n_best: Annotated[
        int | None,
        FlagSpec(
            Message("Print this many candidates: line number, score, log-probability and text."),
            min=1,
        ),
    ] = None
    length_penalty: options.LengthPenalty = None
    batch: Annotated[int | None, FlagSpec(Message("The most sentences in a batch."), min=1)] = None
    input: Annotated[
        Path | None,
        FlagSpec(
            Message("A PO, XLIFF, SRT, WebVTT, Markdown or HTML document; or else lines."),
            metavar="FILE",
        ),
    ] = None
    output: Annotated[Path | None, FlagSpec(Message("Write the result here."), metavar="FILE")] = None
    memory: options.Memory = None
    glossary: options.Glossary = None
    review: Annotated[
        Path | None,
        FlagSpec(
            Message("List what to distrust, worst first, in a .xlsx, .csv, .tsv or .html file."),
            metavar="FILE",
        ),
    ] = None
    protect: options.Protect = True
    encoding: options.Encoding = None
    int8: options.Int8 = False
    threads: options.Threads = None
    device: options.Device = "cpu"
    ops: options.OpsFile = None
    json: options.Json = False


def run(arguments: Arguments) -> None:
    gc.set_threshold(100_000)  # Collect garbage seldom: starting up makes many objects, and no garbage.
    _check_arguments(arguments)
    translator = _load_translator(arguments)
    inputs = _files_read(arguments, translator)
    if arguments.review:
        from whygrad.localize.review import check_review

        check_review(arguments.review, [*inputs, arguments.output])  # A bad path fails before any work.
    if _is_interactive(arguments):
        say(Message("Type a sentence and press Enter. Ctrl-C ends."))
    if arguments.n_best:
        _write_candidates(arguments, arguments.n_best, translator, inputs)
    else:
        _write_translations(arguments, translator, inputs)


def _check_arguments(arguments: Arguments) -> None:
    """Refuse flags that do not go together, and point out a file's name that was given as text."""
    if arguments.text and arguments.input:
        raise InputError(Message("Give text or {--input}, not both."))
    if arguments.n_best and (arguments.json or arguments.review or _reads_document(arguments)):
        raise InputError(
            Message(
                "{--n-best} lists candidates for lines, so it goes with no document, {--json} or {--review}."
            )
        )
    for text in arguments.text or ():
        # The dot is required so that an ordinary word is not mistaken for a file that happens to have its name.
        if "." in text[1:] and os.path.isfile(text):  # noqa: PTH113 (Path raises an error for a long text)
            say(
                Message(
                    "{text} is taken as text. To translate that file, give {--input} {path}.",
                    text=text,
                    path=quoted(text),
                )
            )


def _reads_document(arguments: Arguments) -> bool:
    from whygrad.localize.documents import is_document

    return arguments.input is not None and is_document(arguments.input)


def _is_interactive(arguments: Arguments) -> bool:
    return not arguments.text and not arguments.input and sys.stdin.isatty()


def _load_translator(arguments: Arguments) -> "Translator":
    """Open the model in the direction that the flags ask for, or else the one that the input file declares."""
    from whygrad.backends import open_device
    from whygrad.localize.files import other_target_asked_for
    from whygrad.tasks.translation.translator import Translator

    # The "reference" device is plain NumPy, which finishes a short job before Numba's compiled kernels have
    # loaded. So start on NumPy, and let the decoder switch to the kernels if the job proves long. That switch
    # opens the default device, which would lose --int8 and --ops, so those start on the device asked for.
    starts_on_numpy = arguments.device == "cpu" and not (arguments.int8 or arguments.ops)
    load = partial(
        Translator.load,
        arguments.model,
        device="reference" if starts_on_numpy else arguments.device,
        threads=arguments.threads,
        ops=arguments.ops,
        memory=arguments.memory,
        glossary=arguments.glossary,
        protect=arguments.protect,
        int8=arguments.int8,
    )
    translator = load(source=arguments.source, target=arguments.target)
    if arguments.input and not (arguments.source or arguments.target):
        # This finds a language only if the file declares the opposite direction of a two-way model.
        declared_target = other_target_asked_for(arguments.input, translator.config, arguments.encoding)
        if declared_target:
            translator = load(target=declared_target)
    if starts_on_numpy:
        for leg in translator.legs:  # A leg is one model. There are two if a pivot language is used.
            leg.decoder.open_faster_device = open_device
    return translator


def _files_read(arguments: Arguments, translator: "Translator") -> Inputs:
    """List the files that this job or the model's training has read, none of which may be written over."""
    from whygrad.tasks.translation.storage import list_training_files

    # The approved files are the translation memory and the glossary.
    inputs: Inputs = [arguments.ops, *translator.approved_files, *list_training_files(translator.description)]
    if not arguments.text:
        inputs.append(arguments.input or "/dev/stdin")  # Standard input may be redirected from a file.
    return inputs


def _read_chunks(arguments: Arguments) -> Iterator[list[str]]:
    """Return the lines to translate, in chunks. At a terminal, a chunk is one line, so that it is answered at once."""
    from whygrad.localize import files

    lines: Iterable[str]
    if arguments.text:
        lines = arguments.text
    elif arguments.input:
        from whygrad.files.text import read_lines

        lines = read_lines(arguments.input, arguments.encoding, say)
    else:
        lines = _read_standard_input(arguments.encoding)
    return files.chunk_lines(lines, 1 if _is_interactive(arguments) else files.CHUNK_LINES)


def _read_standard_input(encoding: str | None) -> Iterator[str]:
    try:
        sys.stdin.reconfigure(encoding=encoding or "utf-8-sig", errors="strict", newline="\n")  # type: ignore[union-attr]
        for line in sys.stdin:
            yield line.rstrip("\r\n")
    except (UnicodeError, LookupError) as error:
        raise InputError(
            Message(
                "Standard input is not {encoding} text. Name its encoding with {--encoding}, or use {--input} FILE.",
                encoding=encoding or "UTF-8",
            )
        ) from error


def _write_candidates(arguments: Arguments, n_best: int, translator: "Translator", inputs: Inputs) -> None:
    """Write the n-best list: for each candidate, its line's number, its score, its log-probability and its text."""
    from whygrad.tasks.translation.translator import BEAM

    beam = arguments.beam or max(BEAM, n_best)
    chunks = _read_chunks(arguments)
    line_number = 0
    with _open_output(arguments.output, inputs) as output:
        for chunk in chunks:
            n_best_lists = translator.n_best(
                chunk, n_best, beam, length_penalty=arguments.length_penalty, batch=arguments.batch
            )
            for candidates in n_best_lists:
                line_number += 1
                for text, log_probability, score in candidates:
                    row = f"{line_number}\t{score:.4f}\t{log_probability:.4f}\t{text}\n"
                    output.write(row.encode(errors="replace"))
            output.flush()


def _write_translations(arguments: Arguments, translator: "Translator", inputs: Inputs) -> None:
    """Write the translations as they come, and then the review file and the JSON or the summary."""
    from whygrad.cli.confidence_summary import ConfidenceSummary

    parts = _translate_in_parts(arguments, translator)
    summary = ConfidenceSummary()
    kept: list[Translation] = []  # A long input is not held in memory unless it is needed at the end.
    with _open_output(arguments.output, inputs) as output:
        for content, translations in parts:
            if arguments.output or not arguments.json:  # With --json, standard output holds only the JSON.
                output.write(content)
                output.flush()
            if arguments.json or arguments.review:
                kept += translations
            summary.add(translations)
    if arguments.review:
        from whygrad.localize.review import write_review

        write_review(arguments.review, kept, inputs, current_language())
    if arguments.json:
        print_json({"translations": [_as_json(translation) for translation in kept]})
    elif summary.count:
        say(summary.describe(arguments.review, translator))


def _translate_in_parts(
    arguments: Arguments, translator: "Translator"
) -> Iterator[tuple[bytes, "list[Translation]"]]:
    """Return the output a part at a time: its bytes, and the translations that they hold."""
    from whygrad.localize import files
    from whygrad.tasks.translation.translator import BEAM

    # `assess` translates, and gives each result its confidence and its flags.
    assess = partial(
        translator.assess,
        beam=arguments.beam or BEAM,
        length_penalty=arguments.length_penalty,
        batch=arguments.batch,
    )
    if arguments.input:
        return files.translate_file(arguments.input, assess, translator.config, arguments.encoding, say)
    return files.translate_lines(_read_chunks(arguments), assess)


def _as_json(translation: "Translation") -> dict[str, object]:
    return {"text": translation.text, "confidence": translation.confidence, "flags": translation.flags}


def _open_output(path: Path | None, inputs: Inputs) -> AbstractContextManager[IO[bytes]]:
    """Open standard output or the file. An older file is replaced only once every line has been translated."""
    if path is None:
        return nullcontext(sys.stdout.buffer)
    from whygrad.files.writing import replacing

    return replacing(path, inputs)
