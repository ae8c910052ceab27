"""This module checks the derivatives of a model (anything with `parameters` and a `loss`) by finite differences.

It records a forward pass in a *trace*, which keeps each value (a *record*) and each `Call` of an operation, and
checks each operation alone, at the arguments that it was called with. Then it checks the gradient of each parameter
through the whole model, which shows a mistake in how the operations are chained. `whygrad.check_gradient` and
`whygrad doctor` report the results.
"""

import copy
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from whygrad.core.arrays import Array, to_numpy
from whygrad.core.operation import Operations
from whygrad.core.run import Batch, Model, Run
from whygrad.core.trace import Call, Trace
from whygrad.core.tracer import Tracer
from whygrad.insight.gradient_check.finite_differences import (
    CheckResult,
    check_array,
    check_here_and_nearby,
    jittered_copy,
)
from whygrad.insight.gradient_check.operations import check_operation
from whygrad.insight.gradient_check.verdicts import PlacedResult
from whygrad.messages import Message
from whygrad.ops import Ops


class CheckedCall(NamedTuple):
    """One call of an operation in a forward pass, and the result of checking it."""

    call: Call
    result: CheckResult


def check_model(
    model: Model, batch: Batch, ops: Operations | None = None, dropout: float = 0.0
) -> Iterator[PlacedResult]:
    """Check each operation alone, from the last to the first, and then their chaining."""
    ops = ops or Ops()
    for call, result in check_calls(model, batch, ops, dropout):
        place = f"{call.site} ({call.name})" if call.site else call.name
        yield PlacedResult(place, result)
    yield check_chaining(model, batch, ops, dropout)


def check_calls(
    model: Model,
    batch: Batch,
    ops: Operations,
    dropout: float = 0.0,
    select: Callable[[list[Call]], list[Call]] = list,
) -> Iterator[CheckedCall]:
    """Check the calls of a forward pass that `select` keeps (by default, all), from the last to the first.

    A composite operation only calls others, as `dense` calls `linear` and an activation, and so has no record of its
    own in the trace. Composites are checked last, so that a mistake is blamed on the innermost operation that has it.
    """
    model = _copy_in_float64(model)
    tracer = Tracer(model.parameters, ops)
    with np.errstate(all="ignore"):
        tracer.forward(model, batch, dropout)
    trace = tracer.trace
    # A call's operands are the names of the arrays of floats that it read. A call holds arrays, and so cannot be
    # hashed: it is known by its `id`.
    operands_by_call = {id(record.call): record.operands for record in trace.values()}
    latest_first = select(trace.calls)[::-1]
    primitives = [call for call in latest_first if id(call) in operands_by_call]
    composites = [call for call in latest_first if id(call) not in operands_by_call]
    for call in primitives + composites:
        operands = operands_by_call.get(id(call), ())
        data_operands = [index for index, name in enumerate(operands) if _is_input_data(trace, name)]
        operation = call.recompute  # the same function, ready to be called with just `call.arguments`
        result = check_operation(operation, call.arguments, data_operands, parameter_count=call.parameters)
        yield CheckedCall(call, result)


def _is_input_data(trace: Trace, name: str) -> bool:
    """Return whether a value came straight from the batch, at most with another shape."""
    record = trace[name]
    if record.operation == "reshaped":
        return _is_input_data(trace, record.operands[0])
    return record.operation == "input"


def check_chaining(model: Model, batch: Batch, ops: Operations, dropout: float = 0.0) -> PlacedResult:
    """Check the gradient of each parameter, from the last to the first, against the model's own loss."""

    def check_parameters(jitter: float) -> Iterator[CheckResult]:
        """Yield each parameter's result, in a copy of the model with noise of this size on its weights."""
        copied = _copy_in_float64(model, jitter)
        # A `Run` holds a pass's settings and its gradient buffer. The summed loss is divided by `total`.
        run = Run(ops, gradients=np.zeros(copied.parameters.size), total=batch.size, dropout=dropout)
        _, backward = copied.loss(batch, run)
        backward(1.0)

        def forward() -> Array:
            loss, _ = copied.loss(batch, run)
            return loss

        for parameter in reversed(list(copied.parameters)):
            yield check_array(parameter.name, parameter.value, run.gradient(parameter), forward)

    # A user's own model is stored as `body` in a wrapper that adds the loss. Name the user's class.
    class_name = type(getattr(model, "body", model)).__name__
    place = Message("the way that {model} chains its steps", model=class_name)
    return PlacedResult(place, check_here_and_nearby(check_parameters))


def _copy_in_float64(model: Model, jitter: float = 0.0) -> Model:
    model = copy.deepcopy(model)
    model.parameters.bind(jittered_copy(to_numpy(model.parameters.flat), jitter, seed=0))
    return model
