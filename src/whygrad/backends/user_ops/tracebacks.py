"""This module turns an exception from a user's own Python file (`--ops`) into a message naming the file and line.

`loading` runs every such file as a module named `USER_MODULE_NAME`, which is how its frames are recognised.
"""

import traceback

from whygrad.errors import InputError, message_of
from whygrad.messages import Message

USER_MODULE_NAME = "whygrad_ops"


def blame_user_file(error: BaseException) -> InputError | None:
    """Return an error that points at the traceback's last line in the user's file, or None if it has no such line."""
    user_frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == USER_MODULE_NAME
    ]
    if not user_frames:
        return None
    frame, line = user_frames[-1]
    return InputError(
        Message(
            "{path}, line {line}, in {function}: {error_type}: {error}",
            path=frame.f_code.co_filename,
            line=line,
            function=frame.f_code.co_qualname,
            error_type=type(error).__name__,
            error=message_of(error),
        )
    )
