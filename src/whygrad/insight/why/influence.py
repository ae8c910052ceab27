"""Which training examples taught an answer.

A copy of the model takes one small step towards liking its answer better. The examples whose loss falls most by that
step are those whose own gradients point the same way, so training on them pushed the model there. It takes two
forward passes over the shortlist, and no gradient for each example. Lam, Hasler and Hieber (arXiv 2210.13281) also
contrast the wrong translation with the right one.
"""

import copy
from collections.abc import Sequence

import numpy as np

from whygrad.core.run import Run
from whygrad.insight.why.case import Case, Examples, Push

STEP = 0.02  # its length, over all the parameters


def blamed(case: Case, examples: Examples, inputs: Sequence[Push]) -> tuple[np.ndarray, np.ndarray]:
    """The shortlist's places, the most to blame first, and by how much the loss of each falls."""
    places, gradient = examples.shortlist(inputs), np.zeros_like(case.model.parameters.flat)
    if not len(places):
        return places, np.zeros(0)
    for batch, sign in zip(examples.contrast(case), (1.0, -1.0), strict=True):
        if batch:
            case.model.loss(batch, Run(case.ops, gradient))[1](sign)
    moved = copy.deepcopy(case.model)
    moved.parameters.flat -= gradient * (STEP / (np.linalg.norm(gradient) or 1.0))
    blame = examples.losses(case.model, places) - examples.losses(moved, places)
    order = np.lexsort((-blame, ~(examples.suspected(places) & (blame > 0))))
    return places[order], blame[order]
