"""This module says what an operation is, and defines `Operations`, the set of them that a model is handed.

An *operation* is a plain function. It takes its inputs, then its parameters, then its settings. The inputs and the
parameters, which have gradients, are its *operands*. A differentiable operation leaves its arguments unchanged, and
returns its output and a function `backward`. `backward` takes ∂loss/∂output and, for each parameter, an array to add
that parameter's gradient into. It returns ∂loss/∂input, or a tuple of them for several inputs. For example:

    y, backward = layer_norm(x, gain, bias, 1e-5)  # an input, two parameters and a setting
    dx = backward(dy, dgain, dbias)

A *chain* is an operation that is made of others: its first argument, `ops`, supplies them. A *back end* is a subclass
of `Operations` that implements them for some hardware, and a *kernel* is its fast version of one operation.

The functions after the class inspect any operation, a user's included. They serve the gradient checker, and the
*tracer*, which records a *trace*: every value and gradient of one pass, for `whygrad explain` to show.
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
# A name for each axis of a value, such as "head", or "" for no name. An array in place of a name means "the same name
# as this array's first axis".
Axes = Sequence[str | Array]


class Operations:
    """A set of operations, each of which is an attribute. A back end or a user may replace some of them.

    The methods here are hooks for the tracer and for the back ends. By default they do nothing special.
    """

    # A fused kernel does the work of several operations without calling them. This maps its name to their names, so
    # that it can be bypassed when a user replaces one of them.
    fuses: ClassVar[Mapping[str, Sequence[str]]] = {}

    overridden: frozenset[str] = frozenset()  # the names of the operations that `override` has supplied

    def override(self, methods: Mapping[str, Operation]) -> Self:
        """Return a copy in which these functions are bound as methods, hiding the class's operations of those names."""
        ops = copy.copy(self)
        ops.overridden = frozenset(methods)
        for name, method in methods.items():
            # `setdefault` spares the instance's existing attributes, which hold the back end's own state.
            vars(ops).setdefault(name, MethodType(method, ops))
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
        """Name the next call's output and its axes, as in `ops.at("scores").compare(q, k)`. Only a tracer uses this."""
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

    def wrap_batch_step(self, step: Callable[..., Any], longest: int) -> Callable[..., Any]:
        """Return a function that does what `step` does: decode one more token of each text in a batch.

        No text has more than `longest` tokens. The step is repeated for every token, so a back end may record its
        calls once and then replay them faster.
        """
        return step

    def wrap_single_step(self, step: Callable[..., Any], longest: int, threads: int) -> Callable[..., Any]:
        """Wrap the decoding step of a single text, so that it returns the last token's logits as a NumPy array.

        `step` itself returns the hidden states, and the output layer's weight and bias. `longest`, the text's limit in
        tokens, and `threads` matter only to a back end that overrides this method.
        """

        def last_logits(*arguments: Any) -> np.ndarray:
            x, weight, bias = step(*arguments)
            logits, _ = self.linear(x[-1:], weight, bias)
            return self.to_host(logits)[0]

        return last_logits

    def to_host(self, argument: Any) -> Any:
        """Convert an argument from this back end's form, such as a GPU tensor, to the form that NumPy code takes."""
        return argument

    def from_host(self, array: np.ndarray) -> Array:
        """Convert a NumPy array to this back end's form, such as a GPU tensor."""
        return array

    if TYPE_CHECKING:  # The operations themselves are added to subclasses when the program runs.

        def __getattr__(self, name: str) -> Any: ...


def described(en: str, zh: str = "") -> Callable[[Function], Function]:
    """Give an operation the caption that a trace shows for it. Without this, its docstring's first line serves.

    Give the caption in English and, if you like, in Chinese. whygrad's own operations pass a `Message` as `en`, which
    is a string that has its translation in the message catalogue.
    """
    caption = en if isinstance(en, Message) else bilingual(en, zh or en)

    def attach(operation: Function) -> Function:
        vars(operation)["caption"] = caption
        return operation

    return attach


def caption_of(operation: Operation) -> Message:
    """Return the caption that a trace shows for an operation."""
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
    """Tell whether the function can be called with `count` positional arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True


def is_chain(operation: Operation) -> bool:
    """Tell whether an operation's first argument is the set of operations: `ops`, or `self` in a method."""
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

    `parameters` is the number of operands, at the end, that are parameters. If it is 0, or `backward` cannot take that
    number of arrays, it is inferred from the signature of `backward`.

    The parameters' gradients are added into arrays that are filled with `start`, which is then subtracted. A `start`
    other than 0 thus exposes a `backward` that assigns with `=` where it should add with `+=`.
    """
    parameter_count = parameters
    if not parameter_count or not accepts_arguments(backward, 1 + parameter_count):
        arguments_after_dy = max(0, len(argument_names(backward, required=True)) - 1)
        parameter_count = min(len(operands), arguments_after_dy)
    input_count = len(operands) - parameter_count
    dparameters = [np.full(np.shape(parameter), start) for parameter in operands[input_count:]]
    returned = backward(dy, *dparameters)
    # With only one input, a list such as [0.5, 1.0] is taken for that input's gradient, and not for two gradients.
    if isinstance(returned, list) and input_count == 1:
        returned = np.array(returned)
    dinputs = list(as_tuple(returned)[:input_count])
    dinputs += [None] * (input_count - len(dinputs))
    return dinputs + [dparameter - start for dparameter in dparameters]


def accumulating(backward: Backward) -> Backward:
    """Return a `backward` that adds its parameters' gradients into the arrays that it is given, like a built-in one.

    This adapts a user's `backward` that takes `dy` alone, and returns the parameters' gradients after the inputs'.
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
