"""This package holds the *operations*: the formulas that models are built from and trained with.

A differentiable operation returns its output and its backward function. Those in `choice` (picking tokens) and in
`updates` (the optimisers' rules) are never differentiated, and have no backward function.

A *chain* is an operation that is made of others, and takes the whole set of them as its first argument, `ops`.
`whygrad.core.operation` gives the full rules, and `whygrad.core.arrays` explains the letters in the shapes.

Every function in the modules imported below is collected as an operation, unless its name starts with `_`. That is
why these modules import each other's helpers by such names. A user's `--ops` file is read by the same rule.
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
    """The reference implementation: every operation exactly as it is written here, with no faster replacement."""


# A chain becomes a method, so that its first argument, `ops`, is the `Ops` instance that it was called on.
for name, operation in BUILT_IN.items():
    setattr(Ops, name, operation if is_chain(operation) else staticmethod(operation))
