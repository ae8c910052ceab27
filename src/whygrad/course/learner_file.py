"""This module runs a learner's file to get its functions. If it cannot be run, it says why in a beginner's terms."""

import linecache
import re
from pathlib import Path

from whygrad.backends.user_ops import run_file
from whygrad.core.operation import Operation, defined_in
from whygrad.errors import InputError
from whygrad.messages import Language, Message, join

MAX_QUOTED_CHARACTERS = 200  # of a line that has a syntax error

# Each key is a regular expression that is looked for in Python's own message, in lower case.
HINTS_FOR_SYNTAX_ERRORS = {
    "invalid character|invalid non-printable": Message(
        "Code needs ASCII marks: , : ( ) and plain spaces. Switch the keyboard's input method to English."
    ),
    "indent|tabs": Message("Indent each level by four spaces."),
    "utf|null bytes|unicode": Message("Save the file as UTF-8."),
}


class LearnerError(InputError):
    """This error is worded in the learner's language, and Jupyter shows it without a traceback."""

    def __init__(self, message: Message, language: Language = "en") -> None:
        super().__init__(message)
        self.args = (message.to(language),)

    def _render_traceback_(self) -> list[str]:
        """IPython shows these lines in the place of the traceback."""
        return [str(self)]


def read_functions(path: Path, language: Language) -> dict[str, Operation]:
    """Run a file just as `whygrad train --ops FILE` would, and return the functions that it defines, by name."""
    if not path.is_file():
        missing = Message(
            "There is no file {path}. `whygrad course FOLDER` writes a my_ops.py beside the notebooks.",
            path=path.absolute(),
        )
        raise LearnerError(missing, language)
    linecache.checkcache(str(path))  # The file may have been edited since a traceback last quoted it.
    try:
        definitions = defined_in(run_file(path))
    except SystemExit:
        exited = Message("{path} calls exit().", path=path)
        raise LearnerError(exited, language) from None
    except InputError as error:
        if isinstance(error.__cause__, SyntaxError):
            raise LearnerError(_describe_syntax_error(path, error.__cause__), language) from None
        raise LearnerError(error.message, language) from None
    return {name: definition for name, definition in definitions.items() if not isinstance(definition, type)}


def _describe_syntax_error(path: Path, error: SyntaxError) -> Message:
    """Say where the error is and what to try, and quote its line."""
    description = Message(
        "{path}, line {line}: {reason}. {hint}",
        path=path,
        line=error.lineno or 1,
        reason=error.msg,
        hint=_find_syntax_hint(error),
    )
    quoted = (error.text or "").strip()[:MAX_QUOTED_CHARACTERS].rstrip()
    return join([description, quoted], "\n    ") if quoted else description


def _find_syntax_hint(error: SyntaxError) -> Message:
    for pattern, hint in HINTS_FOR_SYNTAX_ERRORS.items():
        if re.search(pattern, error.msg.lower()):
            return hint
    return Message("Look at that line, and the one before it.")
