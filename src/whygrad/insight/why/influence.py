"""This module ranks training examples by their influence on an answer, much as TracIn does at one checkpoint.

TracIn scores an example by the dot product of its gradient with the answer's. Here that product is measured by a
finite difference: a copy of the model takes one small step that makes its own answer likelier. The examples whose loss
falls most by that step are those whose own gradients point the same way, so training on them pushed the model towards
that answer. It takes two forward passes over a shortlist, and no gradient for each example. Lam, Hasler and Hieber
(arXiv 2210.13281) also contrast the wrong translation with the right one.

`whygrad why` lists the result, and calls an example's influence its "blame". A `Case` is one input with the model's
answer, and `Examples` is the training data. Each task, such as translation, has its own subclass of both.
"""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whygrad.core.run import Run
from whygrad.insight.why.case import Attribution, Case, Examples

STEP_LENGTH = 0.02  # the Euclidean length of the step, over all the parameters


class Ranking(NamedTuple):
    """The shortlisted examples, the most influential first."""

    indices: np.ndarray
    influence: np.ndarray  # by how much the loss of each falls with the step


def rank_by_influence(case: Case, examples: Examples, inputs: Sequence[Attribution]) -> Ranking:
    """Rank the examples that resemble the case, which the task shortlists by the `inputs` that mattered most.

    An example that the task suspects of being wrong for other reasons comes first, if its influence is above 0.
    """
    indices = examples.shortlist(inputs)
    if not len(indices):
        return Ranking(indices, np.zeros(0))

    gradient = _contrast_gradient(case, examples)
    stepped = copy.deepcopy(case.model)
    stepped.parameters.flat -= gradient * (STEP_LENGTH / (np.linalg.norm(gradient) or 1.0))
    influence = examples.losses(case.model, indices) - examples.losses(stepped, indices)

    comes_first = examples.is_suspected(indices) & (influence > 0)
    order = np.lexsort((-influence, ~comes_first))  # The last key is the primary one.
    return Ranking(indices[order], influence[order])


def _contrast_gradient(case: Case, examples: Examples) -> np.ndarray:
    """Return the gradient of: the loss of the model's own answer, minus the loss of a rival answer if there is one."""
    gradient = np.zeros_like(case.model.parameters.flat)
    for batch, sign in zip(examples.contrast_batches(case), (1.0, -1.0), strict=True):
        if batch:
            _, backward = case.model.loss(batch, Run(case.ops, gradients=gradient))
            backward(sign)  # This adds into `gradient`.
    return gradient
