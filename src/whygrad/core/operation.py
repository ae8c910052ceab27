"""This module says what an operation is, and defines `Operations`, the set of them that a model is handed.

An *operation* is a plain function. It takes its inputs, then its parameters, then its settings, and returns its
output and a function `backward`. That takes ∂loss/∂output and one array to add into for each parameter, and
returns ∂loss/∂input, or a tuple for several inputs. No operation changes an array that it is given, other
than those. Its inputs and parameters, which have gradients, are its *operands*.

A *chain* is an operation that is made of others: its first argument, `ops`, supplies them.

The functions after the class look into any operation, a user's included, for the gradient checker and the *tracer*.
That records a *trace*: every value and gradient of one pass, which `whygrad explain` shows.
"""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import MethodType, ModuleType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.parameters import Parameter, Parameters
from whygrad.errors import InputError
from whygrad.messages import Message, bilingual

Operation = Callable[..., Any]
Function = TypeVar("Function", bound=Operation)
# What each axis of a value runs along: a name such as "head", "" for none, or an array, to share the name of
# that array's first axis.
Axes = Sequence[str | Array]


class Operations:
    """Each operation is an attribute. A back end overrides some with kernels, and a user with their own.

    The methods here are hooks for the tracer and for the back ends. Each does the plainest thing by default.
    """

    # For each kernel, the operations whose work it does without calling them.
    fuses: ClassVar[Mapping[str, Sequence[str]]] = {}

    overridden: frozenset[str] = frozenset()  # the names of the operations that `override` has supplied

    def override(self, methods: Mapping[str, Operation]) -> Self:
        """Return a copy with these operations in the place of its class's. Each is passed the copy, as a method is."""
        ops = copy.copy(self)
        ops.overridden = frozenset(methods)
        for name, method in methods.items():
            vars(ops).setdefault(name, MethodType(method, ops))  # A back end's own state is never replaced.
        return ops

    def __copy__(self) -> Self:
        """Return a shallow copy, whose overriding methods are bound to the copy and not to this object."""
        ops = object.__new__(type(self))
        for name, value in vars(self).items():
            if isinstance(value, MethodType) and value.__self__ is self:
                value = MethodType(value.__func__, ops)
            setattr(ops, name, value)
        return ops

    def at(self, name: str, axes: Axes = ()) -> Self:
        """Return the same operations, with a name for what they make and for its axes. Only a trace keeps those."""
        return self

    def apply(self, operation: Operation, *arguments: Any) -> tuple[Array, Backward]:
        """Call an operation that is not in this set, in a way that a trace can see."""
        return operation(*arguments)

    def prepare(self, parameters: Parameters) -> None:
        """Take note that the weights have changed. A back end may store a converted copy in `Parameter.prepared`."""

    def weights(self, parameter: Parameter) -> Array:
        """Return a dense layer's parameter, in the form that this back end's matrix products take."""
        return parameter.value

    def with_fixed_weights(self) -> Self:
        """Return operations to use while no weight changes. A back end may then cache converted weights."""
        return self

    def many_streams(self, step: Callable[..., Any], longest: int) -> Callable[..., Any]:
        """Return a stand-in for a beam search's decoding step, for texts of up to `longest` tokens.

        The step is called once for each token, so a back end may record it and replay it faster.
        """
        return step

    def one_stream(self, step: Callable[..., Any], longest: int, threads: int) -> Callable[..., Any]:
        """Return a stand-in for the decoding step of a single text of up to `longest` tokens, on so many threads.

        `step` gives the hidden states, and the output layer's weight and bias.
        The function that is returned gives the logits after the last token, as a NumPy array.
        """

        def last_logits(*arguments: Any) -> np.ndarray:
            x, weight, bias = step(*arguments)
            logits, _ = self.linear(x[-1:], weight, bias)
            return self.to_host(logits)[0]

        return last_logits

    def to_host(self, argument: Any) -> Any:
        """Return an operation's argument as NumPy code takes it."""
        return argument

    def from_host(self, array: np.ndarray) -> Array:
        """Return a NumPy array as this back end takes it."""
        return array

    if TYPE_CHECKING:  # The operations themselves are added to subclasses when the program runs.

        def __getattr__(self, name: str) -> Any: ...


def described(en: str, zh: str = "") -> Callable[[Function], Function]:
    """Give an operation the line that a trace shows for it. Without this, its docstring's first line serves.

    Give the line in English and, if you like, in Chinese. whygrad's own operations give one `Message`.
    """
    caption = en if isinstance(en, Message) else bilingual(en, zh or en)

    def attach(operation: Function) -> Function:
        vars(operation)["caption"] = caption
        return operation

    return attach


def caption_of(operation: Operation) -> Message:
    """Return the line that a trace shows for an operation."""
    caption = getattr(operation, "caption", None)
    if isinstance(caption, Message):
        return caption
    docstring = inspect.getdoc(operation) or name_of(operation)
    first_line = docstring.splitlines()[0].rstrip(".。")
    return bilingual(first_line, first_line)


def name_of(operation: Operation) -> str:
    """Return the name of a function, of the one inside a `partial`, or of a callable object's class."""
    function = getattr(operation, "func", operation)
    name = getattr(function, "__name__", type(operation).__name__)
    return name if name.isidentifier() else "f"  # A lambda has no name.


def source_location(function: Operation) -> str:
    """Return a function's file and line, for a message, or failing that its name."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return name_of(function)
    return Message("{file}, line {line}", file=code.co_filename, line=code.co_firstlineno)


def defined_in(*modules: ModuleType) -> dict[str, Any]:
    """Return the functions and classes that these files define, other than those whose names start with `_`."""
    found = {}
    for module in modules:
        for name, member in vars(module).items():
            is_imported = getattr(member, "__module__", "") != module.__name__
            if callable(member) and not is_imported and not name.startswith("_"):
                found[name] = member
    return found


def argument_names(function: Operation, required: bool = False) -> list[str]:
    """Return the names of the arguments that can be given by position. With `required`, skip those with defaults."""
    names = []
    for argument in inspect.signature(function).parameters.values():
        is_positional = argument.kind in (argument.POSITIONAL_ONLY, argument.POSITIONAL_OR_KEYWORD)
        has_default = argument.default is not argument.empty
        if is_positional and not (required and has_default):
            names.append(argument.name)
    return names


def accepts_arguments(function: Operation, count: int) -> bool:
    """Tell whether the function can be called with so many positional arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def is_chain(operation: Operation) -> bool:
    """Tell whether an operation takes the other operations as its first argument."""
    names = argument_names(operation)
    return bool(names) and names[0] in ("ops", "self")


def is_operand(argument: object) -> bool:
    """Tell whether an argument has a gradient. Only arrays of real numbers do, and anything else is a setting."""
    return isinstance(argument, np.ndarray | np.floating) and argument.dtype.kind == "f"


def named_operands(operation: Operation, arguments: Sequence[Any]) -> list[tuple[str, Array]]:
    """Return the operands among these arguments, each with its name in the signature, or else one such as x3."""
    names = argument_names(operation)
    names += [f"x{index + 1}" for index in range(len(names), len(arguments))]
    return [(name, value) for name, value in zip(names, arguments, strict=False) if is_operand(value)]


def as_tuple(gradients: Any) -> tuple[Array, ...]:
    """Turn what a `backward` returned into a tuple with a gradient for each input."""
    if gradients is None:
        return ()
    if isinstance(gradients, tuple | list):
        return tuple(gradients)
    return (gradients,)


def every_gradient(
    backward: Backward, dy: Array, operands: Sequence[Array], parameters: int = 0, start: float = 0.0
) -> list[Array]:
    """Call `backward`, and return its gradient for each operand, with None where it gives none.

    The last `parameters` operands are parameters. If that count is 0 or does not fit, it is read from the signature of
    `backward`. Their gradients are added into arrays that are filled with `start`, which is then subtracted. So with a
    `start` other than 0, a `backward` that assigns where it should add gives a wrong result, and can be caught.
    """
    if not parameters or not accepts_arguments(backward, 1 + parameters):
        arguments_after_dy = max(0, len(argument_names(backward, required=True)) - 1)
        parameters = min(len(operands), arguments_after_dy)
    input_count = len(operands) - parameters
    dparameters = [np.full(np.shape(parameter), start) for parameter in operands[input_count:]]
    returned = backward(dy, *dparameters)
    if isinstance(returned, list) and input_count == 1:  # With one input, a list is that gradient's numbers.
        returned = np.array(returned)
    dinputs = list(as_tuple(returned)[:input_count])
    dinputs += [None] * (input_count - len(dinputs))
    return dinputs + [dparameter - start for dparameter in dparameters]


def accumulating(backward: Backward) -> Backward:
    """Return a `backward` that adds its parameters' gradients into the arrays that it is given, as ours do.

    A user's may instead take `dy` alone, and return those gradients after its inputs'.
    """

    def accumulating_backward(dy: Array, *dparameters: Array) -> Any:
        if not dparameters or accepts_arguments(backward, 1 + len(dparameters)):
            return backward(dy, *dparameters)
        gradients = as_tuple(backward(dy))
        dinputs = gradients[: -len(dparameters)]
        parameter_gradients = gradients[-len(dparameters) :]
        if [np.shape(gradient) for gradient in parameter_gradients] != [array.shape for array in dparameters]:
            raise _missing_parameter_gradient(backward)
        for dparameter, gradient in zip(dparameters, parameter_gradients, strict=True):
            dparameter += gradient
        if not dinputs:
            return None
        return dinputs[0] if len(dinputs) == 1 else dinputs

    return accumulating_backward


def _missing_parameter_gradient(backward: Backward) -> InputError:
    return InputError(
        Message(
            "{location}: this backward gives no gradient for a parameter, or one of another shape. "
            "Let it take an array for each parameter, and add into that.",
            location=source_location(backward),
        )
    )
