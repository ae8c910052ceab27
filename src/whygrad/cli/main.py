"""This module starts the `whygrad` command: it runs one subcommand, and turns a user's mistake into one message.

A `Message` is a string that can be shown in English or in Chinese, and `say` prints one to standard error.
"""

import atexit
import gc
import io
import sys
import warnings
from contextlib import suppress

from whygrad.errors import InputError, message_of
from whygrad.messages import Message
from whygrad.notices import say, set_language

EXIT_MISTAKE = 2
EXIT_INTERRUPTED = 130  # what a shell reports for Ctrl-C

# Each subcommand is the module of that name in this package.
COMMANDS = {
    "demo": Message("Watch XOR fail and be mended, and then train a small translator, in a minute or two."),
    "course": Message(
        "Write the course as Jupyter notebooks, with their data and my_ops.py, the operations that you will write."
    ),
    "check": Message(
        "Grade a file of operations: values, derivatives and edge cases. Exits with 1 if one is wrong."
    ),
    "fit": Message("Train an MLP, or a model of your own, on a gate, a shape, or a CSV or Excel table."),
    "predict": Message("Print a fitted MLP's prediction for each row of a table."),
    "explain": Message("Show the arithmetic, forward and backward, for one row, sentence or text."),
    "why": Message(
        "Say where an answer went wrong, and which inputs, parts of the model and training examples made it so."
    ),
    "doctor": Message("Say whether a run learned what its data allows, and if not, why."),
    "train": Message(
        "Train a translator on sentence pairs, or with {--preset gpt} or llama, a language model on a text.\n\n"
        "Settings that you leave out are chosen to suit the data."
    ),
    "translate": Message(
        "Translate sentences, paragraphs or a document, with its numbers, placeholders and markup intact."
    ),
    "generate": Message("Continue a text with a language model. Only the new text is printed, as it comes."),
    "evaluate": Message(
        "Score a translator on sentence pairs (BLEU, chrF, exact matches), or a language model on a text (loss)."
    ),
    "score": Message(
        "Print the model's log-probability of each pair's target, given its source, a line for each pair."
    ),
    "export": Message("Save a translator for CTranslate2, with its tokenizers."),
    "corpus": Message("Show what training would see in a corpus, and what it would skip."),
    "serve": Message(
        "Open the workbench, where any number can be clicked. Also serves LibreTranslate's API."
    ),
}


def main() -> None:
    """Run the command that `sys.argv` holds, and exit."""
    _prepare_process()
    try:
        exit_code = _run(sys.argv[1:])
    except KeyboardInterrupt:
        exit_code = EXIT_INTERRUPTED
    except Exception as error:
        mistake = _describe_mistake(error)
        if mistake is None:
            raise
        say(Message("Error: {mistake}", mistake=mistake))
        exit_code = EXIT_MISTAKE
    sys.exit(exit_code)


def _prepare_process() -> None:
    """Make the output UTF-8, warnings short, and the exit quick."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    warnings.showwarning = _show_warning
    # Freezing hides every object from the collector's last pass, which takes a third of a second with Numba loaded.
    atexit.register(gc.freeze)


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    """Print a warning without the line of our source that raised it."""
    if isinstance(message, Warning):
        message = message_of(message)
    say(Message("Warning: {warning}", warning=message))


def _run(words: list[str]) -> int:
    """Run the subcommand that the words name, and return the exit code."""
    _set_language_before_parsing(words)
    if _is_plain_translation(words):
        # Skip the parser, as its library, Typer, takes longer to import than a sentence takes to translate.
        from whygrad.cli import translate

        translate.run(translate.Arguments(text=words[1:]))
        return 0
    from whygrad.cli.parser import parse_and_run

    return parse_and_run(COMMANDS, words)


def _set_language_before_parsing(words: list[str]) -> None:
    """Obey --lang before the parser reads it, as the help and the parser's own errors need it too."""
    set_language(None)  # the system's language
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word == "--":  # Whatever follows is text, and not flags.
            return
        name, _, value = word.partition("=")
        if name == "--lang":
            with suppress(InputError):  # The parser will report a bad value.
                set_language(value or following)


def _is_plain_translation(words: list[str]) -> bool:
    """Tell whether the command is `whygrad translate TEXT`, with no flag."""
    return len(words) > 1 and words[0] == "translate" and not any(word.startswith("-") for word in words)


def _describe_mistake(error: Exception) -> str | None:
    """Return what to tell the user of an error that they can mend, or None if the fault is whygrad's."""
    if isinstance(error, InputError):
        return error.message
    if isinstance(error, OSError):
        return _describe_system_error(error)
    from whygrad.backends.user_ops.tracebacks import blame_user_file

    # An error that was raised in the user's own code, which --ops loads, is theirs to mend too.
    mistake = blame_user_file(error)
    return mistake.message if mistake else None


def _describe_system_error(error: OSError) -> str:
    if not error.filename:
        return str(error)
    return Message("{path}: {reason}.", path=error.filename, reason=error.strerror)
