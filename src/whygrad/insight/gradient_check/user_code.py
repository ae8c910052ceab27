"""This module checks the code in a user's `--ops` file, which `whygrad doctor` does before it diagnoses their run.

That file may hold a model class, and *operations*: functions that return their output and a `backward`. This module
looks for two things: a derivative that disagrees with finite differences ("nudges", in the messages), and an
operation that takes the place of one of whygrad's but computes something else. A `Call` is one use of an operation,
with its arguments, as recorded in a forward pass.
"""

import copy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from whygrad.backends.user_ops import UserOps, can_replace
from whygrad.core.arrays import to_numpy
from whygrad.core.operation import Operation, source_location
from whygrad.core.run import Batch, Model
from whygrad.core.trace import Call, Cell
from whygrad.core.tracer import reshaped
from whygrad.insight.gradient_check.finite_differences import Mismatch
from whygrad.insight.gradient_check.models import check_calls, check_chaining
from whygrad.messages import Message
from whygrad.models.user_class import as_logits
from whygrad.ops import WITH_BACKWARD, Ops

DROPOUT_RATE = 0.1  # It is above 0, so that a user's own dropout is called.
MAX_CHECKED_WEIGHT = 1e3  # A model with a larger weight has diverged, so only a fresh copy is checked.


class CodeFault(NamedTuple):
    """A wrong derivative in a user's code."""

    place: str  # a message that says where it is
    mismatch: Mismatch
    operation: str  # the name of the operation, or of the model class


@dataclass
class UserCodeCheck:
    """What a check of a user's code found."""

    fault: CodeFault | None = None
    # By the name of a user's operation: a sentence on where its output differs most from the built-in one's.
    differences: dict[str, Message] = field(default_factory=dict)
    checked: list[str] = field(default_factory=list)  # the names of the operations and the class that passed

    @property
    def remarks(self) -> list[Message]:
        """The sentences that follow the doctor's verdict, if the derivatives are right."""
        if self.fault or not self.checked:
            return []
        agreement = Message(
            "The derivatives of your {names} agree with nudges.", names=", ".join(self.checked)
        )
        return [agreement, *self.differences.values()]


@np.errstate(all="ignore")
def check_user_code(trained_model: Model, batch: Batch, user_ops: UserOps) -> UserCodeCheck:
    """Check the user's code in a newly initialised model, and then in the trained one.

    Trained weights alone would not do. Dead units make every gradient 0, which hides a mistake, and huge weights make
    the outputs overflow or jump about, so that no finite difference can be taken.
    """
    ops = user_ops.put_over(Ops())  # whygrad's operations, with the user's overriding them
    fresh_model = _with_fresh_weights(trained_model)
    models = [fresh_model]
    largest_weight = np.abs(to_numpy(trained_model.parameters.flat)).max()
    if largest_weight < MAX_CHECKED_WEIGHT:
        models.append(trained_model)

    found = UserCodeCheck()
    for model in models:
        for call, result in check_calls(model, batch, ops, DROPOUT_RATE, select=_select_user_calls):
            # Failing to take a finite difference counts as a fault at fresh weights, but not at trained ones.
            if result.mismatch and (model is fresh_model or not result.mismatch.is_unmeasurable):
                return UserCodeCheck(CodeFault(_locate_operation(call), result.mismatch, call.name))
            if call.name not in found.checked:
                found.checked.append(call.name)
            if difference := _compare_with_built_in(call, user_ops):
                found.differences.setdefault(call.name, difference)

    # A user's own model is stored as `body` in a wrapper that adds the loss. Built-in models have no `body`.
    if user_model := getattr(fresh_model, "body", None):
        class_name = type(user_model).__name__
        place, result = check_chaining(fresh_model, batch, ops)
        if result.mismatch:
            return UserCodeCheck(CodeFault(place, result.mismatch, class_name))
        found.checked.append(class_name)
    return found


def _with_fresh_weights(trained_model: Model) -> Model:
    """Copy a model and initialise it again, with some noise, so that no parameter is exactly 0 or 1."""
    model = copy.deepcopy(trained_model)
    model.parameters.initialise(seed=0, dtype=np.float64)
    model.parameters.flat += np.random.default_rng(0).normal(0, 0.02, model.parameters.size)
    return model


def _select_user_calls(calls: list[Call]) -> list[Call]:
    """Keep the first and the last call of each operation that is not whygrad's own."""
    user_calls = [call for call in calls if not _is_built_in(call)]
    first: dict[Operation, Call] = {}
    last: dict[Operation, Call] = {}
    for call in user_calls:
        first.setdefault(call.definition, call)
        last[call.definition] = call
    return [call for call in user_calls if call is first[call.definition] or call is last[call.definition]]


def _is_built_in(call: Call) -> bool:
    """Tell whether a call is of one of whygrad's operations, or of a step that only reshapes or renames a value."""
    return call.definition in (WITH_BACKWARD.get(call.name), reshaped, as_logits)


def _locate_operation(call: Call) -> Message:
    return Message(
        "your {operation} ({location})", operation=call.name, location=source_location(call.definition)
    )


def _compute_output(operation: Operation, call: Call) -> np.ndarray:
    """Return an operation's output for a copy of the call's arguments."""
    return np.asarray(operation(*copy.deepcopy(call.arguments))[0])


def _compare_with_built_in(call: Call, user_ops: UserOps) -> Message | None:
    """If the called operation replaces one of whygrad's, and the two give different outputs, say where."""
    operation = user_ops.operations.get(call.name)
    if operation is None or not can_replace(call.name, operation):  # No built-in has its name and signature.
        return None
    built_in = getattr(Ops(), call.name)
    actual = _compute_output(call.recompute, call)
    expected = _compute_output(built_in, call)
    if call.name == "dropout":  # Any random mask is a right one, so only the scaling is compared.
        x, noise = call.arguments[:2]  # `noise` holds dropout's settings, such as its rate.
        expected = x * (actual != 0) / (1 - noise.rate)
    if np.allclose(actual, expected, rtol=1e-3, atol=1e-3):
        return None

    worst = np.unravel_index(np.nan_to_num(np.abs(actual - expected)).argmax(), expected.shape)
    return Message(
        "Your {operation} is not the same as whygrad's: for {cell} it gives {actual:.4g}, and not {expected:.4g}.",
        operation=call.name,
        cell=str(Cell(call.site, tuple(map(int, worst)))),
        actual=actual[worst],
        expected=expected[worst],
    )
