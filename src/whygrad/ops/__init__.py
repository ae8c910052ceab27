"""This package holds the *operations*: the formulas, each of which returns its output and its backward function.

A *chain* is an operation that is made of others, and takes the whole set of them as its first argument, `ops`.
`whygrad.core.operation` gives the full rules, and `whygrad.core.arrays` explains the letters in the shapes.

These files are read just as a user's `--ops` file is: each function in them is an operation, unless its name starts
with `_`. That is why the helpers that they share have such names.
"""

from whygrad.core.operation import Operations, defined_in, is_chain
from whygrad.ops import (
    activations,
    attention,
    choice,
    dense,
    distances,
    embedding,
    gating,
    losses,
    norm,
    residual,
    updates,
)

# The operations by name: those that return a `backward`, and then all of them.
WITH_BACKWARD = defined_in(
    activations, attention, dense, distances, embedding, gating, losses, norm, residual
)
BUILT_IN = WITH_BACKWARD | defined_in(choice, updates)


class Ops(Operations):
    """The reference back end: it runs these files and nothing else."""


# A chain becomes a method, so that its first argument, `ops`, is the set that it was called on.
for name, operation in BUILT_IN.items():
    setattr(Ops, name, operation if is_chain(operation) else staticmethod(operation))
