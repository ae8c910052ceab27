"""This module runs a user's `--ops` file, and finds the functions and classes that it defines.

The functions are *operations*, such as an activation with its derivative, which add to whygrad's own or replace them.
The file may also be a learner's copy of the exercises in whygrad's course, with some still to be written.
"""

import ast
import inspect
import sys
import textwrap
import warnings
from pathlib import Path
from types import ModuleType

from whygrad.backends.user_ops.tracebacks import USER_MODULE_NAME, blame_user_file
from whygrad.core.operation import Operation, defined_in
from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.ops import BUILT_IN


def run_file(path: Path) -> ModuleType:
    """Run a file as Python runs a script: from its source, and with its own folder first on the import path."""
    if not path.is_file():
        raise InputError(
            Message("There is no file {path}. Give {--ops} a Python file that defines operations.", path=path)
        )
    module = ModuleType(USER_MODULE_NAME)
    module.__file__ = str(path)
    sys.modules[USER_MODULE_NAME] = module

    folder = str(path.parent.resolve())
    sys.path.insert(0, folder)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise blame_user_file(error) or _not_python_error(path, error) from error
    finally:
        sys.path.remove(folder)
    return module


def _not_python_error(path: Path, error: Exception) -> InputError:
    """Return the error for a file that failed before its first line ran."""
    if isinstance(error, SyntaxError):
        return InputError(
            Message(
                "{path}, line {line}: {reason}. It must be a Python file, saved as UTF-8.",
                path=path,
                line=error.lineno,
                reason=error.msg,
            )
        )
    return InputError(
        Message("{path}: {reason}. It must be a Python file, saved as UTF-8.", path=path, reason=str(error))
    )


def find_definitions(module: ModuleType) -> dict[str, Operation]:
    """Return a module's public functions and classes by name.

    The course's exercises that a learner has not yet written are left out, with a warning.
    """
    definitions = defined_in(module)
    if not definitions:
        raise InputError(
            Message(
                "{path} defines no operation and no class.", path=getattr(module, "__file__", str(module))
            )
        )
    # Each exercise is named after the built-in operation that it replaces.
    unwritten = [name for name in definitions if name in BUILT_IN and is_unwritten(definitions[name])]
    if unwritten:
        warning = Message(
            "Not written yet, so whygrad's are used: {names}.", names=join(unwritten, LIST_COMMA)
        )
        warnings.warn(warning, stacklevel=2)
    return {name: definition for name, definition in definitions.items() if name not in unwritten}


def is_unwritten(function: Operation) -> bool:
    """Return whether a function starts with `raise NotImplementedError`, as each exercise of the course does."""
    statement = _find_first_statement(function)
    if not isinstance(statement, ast.Raise):
        return False
    raised = statement.exc
    if isinstance(raised, ast.Call):
        raised = raised.func
    return isinstance(raised, ast.Name) and raised.id == "NotImplementedError"


def _find_first_statement(function: Operation) -> ast.stmt | None:
    """Return the first statement after a function's docstring, or None if its source cannot be read."""
    try:
        source = textwrap.dedent(inspect.getsource(function))
        definition = ast.parse(source).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    if not isinstance(definition, ast.FunctionDef):
        return None
    statements = definition.body
    if ast.get_docstring(definition) is not None:
        statements = statements[1:]
    return statements[0] if statements else None
