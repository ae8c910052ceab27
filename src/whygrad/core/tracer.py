"""This module records a *trace*: every value and gradient of one forward and backward pass, each as a named `Record`.

`whygrad explain`, the gradient checker and the browser interface read traces. The model is not changed. It is handed a
copy of its operations in which each one is wrapped, so as to record its output on the way forward and its gradients on
the way back.

An *operation* is a function that returns its output and a `backward`, and a *chain* is one that is made of others. Its
*operands* are its arguments that are arrays of floats: inputs first, then parameters. An operand is recognised as an
earlier output by where its numbers lie in memory. A *site* is the dotted name that the model has given to a call
through `ops.at`, such as "encoder.0.attention".

For example, `ops.at("layer.0").dense(x, w, b, "relu")` calls a chain of `linear` and `relu`, and so leaves two records.
On the way back, each gets its gradient, and the record of w gets the *contribution* that `linear` sends to it.
"""

import copy
import inspect
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import (
    Axes,
    Operation,
    Operations,
    accumulating,
    as_tuple,
    caption_of,
    described,
    is_chain,
    is_operand,
    name_of,
)
from whygrad.core.parameters import Parameters
from whygrad.core.run import Batch, Model, Run
from whygrad.core.trace import Call, Deferred, Record, Trace
from whygrad.messages import Message, bilingual, join

PARAMETER_NOTE = Message("learned in training")
ABSENT_BIAS_NOTE = Message("always 0: this layer has no bias")
INPUT_NOTE = Message("given, or worked out outside any operation")
TITLE_SEPARATOR = bilingual(": ", "：")

MemoryKey = tuple[int, int]  # an array's address, and its size or a hash of its layout


def trace(model: Model, batch: Batch, ops: Operations, dropout: float = 0.0) -> Trace:
    """Run a batch forward and backward, keeping every value and gradient."""
    tracer = Tracer(model.parameters, ops)
    run_backward = tracer.forward(model, batch, dropout)
    run_backward()
    return tracer.trace


class Tracer:
    """A tracer builds one `trace` of a model with these parameters. `plain_ops` does the actual arithmetic.

    The parameters' gradients would fill most of a large model's trace. A `frugal` tracer does not store them, but
    recomputes each one when it is read. That is right only if the model adds nothing to those gradients by itself,
    outside an operation's `backward`.
    """

    def __init__(self, parameters: Parameters, plain_ops: Operations, frugal: bool = False) -> None:
        self.parameters = parameters
        self.plain_ops = plain_ops
        self.frugal = frugal
        self.trace = Trace()
        self._operations = _list_operations(plain_ops)
        self._records_by_memory: dict[MemoryKey, Record] = {}
        for parameter in parameters:
            self._add_record(
                parameter.name, "parameter", parameter.value, PARAMETER_NOTE, axes=(parameter.rows,)
            )
        for bias in parameters.absent_biases:  # These zeros stand in where a layer has no bias.
            self._add_record(bias.name, "parameter", bias.value, ABSENT_BIAS_NOTE, axes=())

    def add_input(self, name: str, value: np.ndarray, note: Message = INPUT_NOTE, axes: Axes = ()) -> Record:
        """Give a name to an array that no operation makes, such as one of the batch's."""
        return self._add_record(name, "input", value, note, axes)

    def forward(self, model: Model, batch: Batch, dropout: float = 0.0) -> Callable[[], None]:
        """Record the forward pass, and return a function that runs the backward pass and fills in the gradients."""
        flat = self.parameters.flat
        # A frugal tracer never writes to this buffer, so a view of a single zero will do, which takes no memory.
        gradients = np.broadcast_to(flat.dtype.type(0), flat.shape) if self.frugal else np.zeros_like(flat)
        run = Run(self.ops(), gradients, total=batch.size, dropout=dropout)
        loss, backward = model.loss(batch, run)
        loss_record = self._name_loss(loss)

        def run_backward() -> None:
            backward(1.0)  # ∂loss/∂loss is 1.
            loss_record.gradient = np.ones_like(loss_record.value)
            if not self.frugal:
                for parameter in self.parameters:
                    self.trace[parameter.name].gradient = run.gradient(parameter)

        return run_backward

    def _name_loss(self, loss: Array) -> Record:
        """Return the loss's record, renamed to "loss" unless some record has that name already."""
        # A loss that the model has worked out by itself, outside any operation, has no record yet.
        record = self._find_record(loss) or self.add_input("loss", np.array(loss))
        if "loss" not in self.trace:
            del self.trace[record.name]
            record.name = "loss"
            self.trace["loss"] = record
        return record

    def ops(self, site: str = "", axes: Axes = ()) -> Operations:
        """Return a copy of the operations that records each call at this site, with these names for its axes."""
        ops = copy.copy(self.plain_ops)

        def at(name: str, axes: Axes = ()) -> Operations:
            return self.ops(f"{site}.{name}".strip("."), axes)

        def apply(function: Operation, *arguments: Any) -> tuple[Array, Backward]:
            call = Call(
                site,
                name_of(function),
                definition=function,
                recompute=function,
                arguments=arguments,
                parameters=self._count_parameters(arguments),
            )
            return self._record_call(call, partial(self.plain_ops.apply, function), axes)

        # These instance attributes hide the class's methods, so every call on the copy comes to the tracer.
        attributes = vars(ops)
        for name in self._operations:
            attributes[name] = partial(self._call_operation, ops, site, axes, name)
        attributes["at"] = at
        attributes["apply"] = apply
        return ops

    def _call_operation(
        self, ops: Operations, site: str, axes: Axes, name: str, *arguments: Any
    ) -> tuple[Array, Backward]:
        """Call and record the operation of this name. A chain is recorded as the operations that it is made of."""
        function = self._operations[name]
        # This is the function as it was written: not bound to an object, and without any decorator's wrapper.
        definition = inspect.unwrap(getattr(function, "__func__", function))
        parameter_count = self._count_parameters(arguments)
        if not _may_call_other_operations(function, definition):
            call = Call(
                site, name, definition, recompute=definition, arguments=arguments, parameters=parameter_count
            )
            return self._record_call(call, function, axes)

        call = Call(
            site, name, definition, recompute=function, arguments=arguments, parameters=parameter_count
        )
        earlier_names = set(self.trace)
        # The method is handed the recording copy as its `self`, so the operations that it calls are recorded.
        y, backward = function.__func__(ops, *arguments)  # type: ignore[attr-defined]
        output = self._find_record(y)
        if output and output.name not in earlier_names:
            self.trace.calls.append(call)
            return y, backward
        # No inner call made the output, so the chain did arithmetic of its own, which the trace would miss.
        # Drop the inner records, and call the chain again, to record it as a single step.
        for inner_name in set(self.trace) - earlier_names:
            record = self.trace.pop(inner_name)
            del self._records_by_memory[_memory_key(record.value)]
        return self._record_call(call, function, axes)

    def _record_call(self, call: Call, function: Operation, axes: Axes) -> tuple[Array, Backward]:
        """Call a function as one step, record its output, and return that with a `backward` that records too."""
        site = call.site or call.name  # A call that the model has not named takes the operation's name.
        operands = [
            self._record_operand(site, argument) for argument in call.arguments if is_operand(argument)
        ]
        y, backward = function(*call.arguments)
        # Records are found by address, so y is copied, in case the operation handed back its own input.
        y = np.array(y, order="C")
        name = self._unused_name(site, call.name)
        axes = axes or _inherit_axes(operands, y)
        record = self._add_record(name, call.name, y, caption_of(call.definition), axes)
        record.call = call
        record.operands = tuple(operand.name for operand in operands)
        self.trace.calls.append(call)
        return y, self._recording_backward(record, operands, backward)

    def _recording_backward(self, record: Record, operands: list[Record], backward: Backward) -> Backward:
        """Wrap a step's `backward`, so that it records its output's gradient and what it sends to each operand."""

        def compute_gradients(parameters: list[Record]) -> tuple[Any, list[Array]]:
            """Return the inputs' gradients, and this step's own contribution to each parameter's."""
            contributions = [
                np.zeros(parameter.value.shape, parameter.value.dtype) for parameter in parameters
            ]
            # `accumulating` also fills `contributions` if a user's `backward` returns those gradients instead.
            dinputs = accumulating(backward)(record.gradient.copy(), *contributions)
            return dinputs, contributions

        def recompute_contribution(parameters: list[Record], index: int) -> np.ndarray:
            _, contributions = compute_gradients(parameters)
            return contributions[index]

        def recorded_backward(dy: Array, *dparameters: Array) -> Any:
            record.gradient = np.array(dy)
            input_count = len(operands) - len(dparameters)
            parameters = operands[input_count:]
            dinputs, contributions = compute_gradients(parameters)
            # The zip is not strict, because a loss's targets, the last of its inputs, get no gradient.
            for operand, dx in zip(operands[:input_count], as_tuple(dinputs), strict=False):
                self._add_contribution(operand, record, dx)
            for index, (parameter, dparameter) in enumerate(zip(parameters, dparameters, strict=True)):
                if self.frugal:
                    _defer_contribution(parameter, record, partial(recompute_contribution, parameters, index))
                else:
                    dparameter += contributions[index]
                    self._add_contribution(parameter, record, contributions[index])
            return dinputs

        return recorded_backward

    def _count_parameters(self, arguments: tuple[Any, ...]) -> int:
        records = [self._find_record(argument) for argument in arguments]
        return sum(record.operation == "parameter" for record in records if record)

    def _add_contribution(self, operand: Record, reader: Record, dx: Array) -> None:
        """Record the gradient that an operation, the `reader`, sends back to one of its operands."""
        # A user's faulty `backward` may give no gradient, or one of a wrong shape, which cannot be added up.
        if dx is None or np.shape(dx) != operand.value.shape:
            return
        operand.contributions[reader.name] = operand.contributions.get(reader.name, 0) + dx
        is_reshaped = operand.call is not None and operand.call.definition is reshaped
        # An operation's output gets its gradient when its `backward` is called. An input, a parameter and a reshaped
        # array have no `backward` that the model calls, so their gradients are summed here.
        if operand.call is None or is_reshaped:
            operand.gradient = sum(operand.contributions.values())
        if is_reshaped:
            original = self.trace[operand.operands[0]]
            self._add_contribution(original, operand, np.reshape(dx, original.value.shape))

    def _record_operand(self, site: str, value: Array) -> Record:
        """Return an operand's record. An array with no record yet gets one, named after the site that reads it."""
        known = self._find_record(value)
        if known and known.value.shape == value.shape:
            return known
        name = self._unused_name(f"{site}.input", "array")
        if not known:
            return self.add_input(name, np.asarray(value))
        # The model has reshaped a known array outside any operation, so the trace gets a step for that.
        record = self._add_record(name, "reshaped", value, caption_of(reshaped), axes=())
        record.call = Call(
            site=name,
            name="reshaped",
            definition=reshaped,
            recompute=reshaped,
            arguments=(known.value, value.shape),
        )
        record.operands = (known.name,)
        # Both arrays have the same address, which `_add_record` has just reassigned. Give it back to the original.
        self._records_by_memory[_memory_key(value)] = known
        return record

    def _add_record(self, name: str, operation: str, value: Array, note: Message, axes: Axes) -> Record:
        """Put a value into the trace. `note` is its caption, unless the model supplies one for this name."""
        part_title, part_prefix = self._find_part(name)
        axis_names = [self._name_axis(axis) for axis in axes[: value.ndim]]
        axis_names += [""] * (value.ndim - len(axis_names))
        note = self.parameters.notes.get(name, note)
        record = Record(name, operation, value, note, part_title, part_prefix, tuple(axis_names))
        self.trace[name] = record
        self._records_by_memory[_memory_key(value)] = record
        return record

    def _find_part(self, name: str) -> tuple[Message, str]:
        """Return the title of the part of the model that a name belongs to, and that part's dotted prefix.

        For "layer.0.attention.scores", they are "Layer 1 (layer.0): self-attention" and "layer.0.attention".
        """
        words = name.split(".")
        prefixes = [".".join(words[:count]) for count in range(1, len(words) + 1)]
        titled = [prefix for prefix in prefixes if prefix in self.parameters.parts]
        if not titled:  # The first word then serves as the title, in English and in Chinese alike.
            return bilingual(words[0], words[0]), words[0]
        titles = [self.parameters.parts[prefix] for prefix in titled]
        return join(titles, TITLE_SEPARATOR), titled[-1]

    def _name_axis(self, axis: str | Array) -> str:
        """Return an axis's name. An axis that is given as an array takes the name of that array's first axis."""
        if isinstance(axis, str):
            return axis
        record = self._find_record(axis)
        return record.axes[0] if record else ""

    def _unused_name(self, site: str, kind: str) -> str:
        """Return the site's name, or if that is taken, `site.kind`, `site.kind_2` and so on.

        A layer may be called twice, and a model need not name all that it makes.
        """
        if site not in self.trace:
            return site
        name = f"{site}.{kind}"
        number = 2
        while name in self.trace:
            name = f"{site}.{kind}_{number}"
            number += 1
        return name

    def _find_record(self, value: object) -> Record | None:
        if not isinstance(value, np.ndarray):
            return None
        return self._records_by_memory.get(_memory_key(value))


def _list_operations(ops: Operations) -> dict[str, Operation]:
    """Return a set's operations by name: its public functions, other than the hooks of the base class."""
    operations = {}
    for name in dir(ops):
        if name.startswith("_") or hasattr(Operations, name):
            continue
        member = getattr(ops, name)
        if callable(member):
            operations[name] = member
    return operations


def _may_call_other_operations(function: Operation, definition: Operation) -> bool:
    """Tell whether an operation is a bound method whose code sees `self`, the set of operations."""
    if not inspect.ismethod(function):
        return False
    # A user's operation is wrapped to make it a method, and the wrapper passes `self` on only to a chain.
    is_wrapped = definition is not function.__func__
    return is_chain(definition) or not is_wrapped


def _inherit_axes(operands: list[Record], y: np.ndarray) -> Axes:
    """Give an output its first input's axis names: all if the shapes match, or the first if the row counts do."""
    inputs = [operand for operand in operands if operand.operation != "parameter"]
    if not inputs:
        return ()
    first = inputs[0]
    if first.value.shape == y.shape:
        return first.axes
    if first.value.shape[:1] == y.shape[:1]:
        return first.axes[:1]
    return ()


def _defer_contribution(parameter: Record, reader: Record, compute: Callable[[], np.ndarray]) -> None:
    """Store, as lazy arrays, the gradient that the `reader` sends to a parameter and the parameter's total gradient."""

    def sum_contributions() -> np.ndarray:
        return reduce(np.add, map(np.asarray, parameter.contributions.values()))

    parameter.contributions[reader.name] = Deferred(compute)
    parameter.gradient = Deferred(sum_contributions)


def _memory_key(array: np.ndarray) -> MemoryKey:
    """Identify an array by where its numbers lie, so that it is still known after a model has reshaped it."""
    if array.flags.c_contiguous:
        return array.ctypes.data, array.size
    # A view such as a transpose starts at the same address but has its numbers in another order, so it is told apart.
    return array.ctypes.data, hash((array.shape, array.strides))


@described(Message("the same numbers, in another shape"))
def reshaped(x: Array, shape: tuple[int, ...]) -> tuple[Array, Backward]:
    """The operation that a trace shows where a model has reshaped an array by itself."""
    return x.reshape(shape), lambda dy: dy.reshape(x.shape)
