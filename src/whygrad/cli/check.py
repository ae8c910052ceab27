"""`whygrad check` grades the exercises of the course, and exits with 1 if any is wrong.

The learner's file defines *operations*: functions such as softmax, each with a hand-written backward pass.
"""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from whygrad.cli import options
from whygrad.cli.output import print_report
from whygrad.flag_spec import PositionalSpec
from whygrad.messages import Message
from whygrad.notices import current_language


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The command's flags."""

    file: Annotated[
        Path,
        PositionalSpec(
            Message("Your operations, such as the course's my_ops.py."),
            metavar="FILE.py",
        ),
    ]
    json: options.Json = False


def run(arguments: Arguments) -> None:
    from whygrad.course.grades import grade_file

    with redirect_stdout(sys.stderr):  # The learner's file may print.
        grades = grade_file(arguments.file.expanduser(), current_language())
    print_report(grades, arguments.json)
    if grades.named("wrong"):  # the names of the functions whose grade is "wrong"
        sys.exit(1)
