"""The one exception that means "the input is wrong", as opposed to "whygrad is wrong"."""


class InputError(ValueError):
    """A mistake that the user can mend. The message names the file, the line and the mend.

    The command prints it without a traceback and exits with 2.
    """
