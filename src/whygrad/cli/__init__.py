"""This package is the `whygrad` command.

`main.py` lists the subcommands. Each is a module here with a dataclass `Arguments`, whose fields are its flags, and a
function `run`, which calls the library and prints the result. `parser.py` makes the command line from those fields.
Most import the library's heavy parts inside `run`, so that `--help` and a mistyped flag are answered at once.

Results go to standard output, through `output.py`. Remarks go to standard error, through `notices.say`.
"""
