"""This module checks a model class that a user wrote, so that a slip in it gets a plain message.

Such a class is made with `parameters`, the collection that it adds its weights to, and some sizes. Calling it gives a
row of scores (logits) for each row of its input, and a backward function. The models of tabular data and the language
models each wrap one, and add their loss.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import accepts_arguments, described, source_location
from whygrad.core.parameters import Parameters
from whygrad.errors import InputError
from whygrad.messages import Message


def build_user_class(
    model_class: type, parameters: Parameters, sizes: Mapping[str, int], call_arguments: str
) -> Any:
    """Make an instance with these sizes. `call_arguments` names what it will be called with, such as "x, run"."""
    # `hasattr(model_class, "__call__")` is true of every class, so look for the method in the class and its bases.
    defines_call = any("__call__" in vars(base) for base in model_class.__mro__)
    # The constructor takes `parameters`, and then the sizes.
    if not defines_call or not accepts_arguments(model_class, 1 + len(sizes)):
        raise _wrong_signature(model_class, sizes, call_arguments)
    instance = model_class(parameters, *sizes.values())
    if not accepts_arguments(instance, len(call_arguments.split(","))):
        raise _wrong_signature(model_class, sizes, call_arguments)
    if not parameters.size:
        raise InputError(
            Message(
                "{name} has nothing to learn. Give `parameters` to its layers, or `add` some to it.",
                name=model_class.__name__,
            )
        )
    return instance


def _wrong_signature(model_class: type, sizes: Mapping[str, int], call_arguments: str) -> InputError:
    return InputError(
        Message(
            "{name} needs `__init__(self, parameters, {sizes})` and `__call__(self, {arguments})`.",
            name=model_class.__name__,
            sizes=", ".join(sizes),
            arguments=call_arguments,
        )
    )


def check_scores(
    instance: object, result: object, expected_shape: tuple[int, int], input_name: str
) -> tuple[Array, Backward]:
    """Return the result of calling a user's model, if it is scores of the right shape and a backward function."""
    if isinstance(result, tuple) and len(result) == 2:
        scores, backward = result
        if callable(backward) and np.shape(scores) == expected_shape:
            return scores, backward
    model_class = type(instance)
    raise InputError(
        Message(
            "{location}: {name} must return an array of shape {shape}, with a row of scores for each row of "
            "{input}, and its backward function.",
            location=source_location(model_class.__call__),
            name=model_class.__name__,
            shape=list(expected_shape),
            input=input_name,
        )
    )


def check_class_is_unchanged(
    parameters: Parameters, class_name: str, weights: Mapping[str, np.ndarray], folder: Path
) -> None:
    """Refuse a user's class whose parameters no longer have the names and shapes of a folder's stored weights."""
    stored_shapes = {(name, array.shape) for name, array in weights.items()}
    present_shapes = {(parameter.name, parameter.shape) for parameter in parameters}
    differences = stored_shapes ^ present_shapes
    if differences:
        parameter_name, _ = min(differences)
        raise InputError(
            Message(
                "{name} has changed since {folder} was trained with it: they disagree about {parameter}.",
                name=class_name,
                folder=folder,
                parameter=parameter_name,
            )
        )


@described(Message("the model's scores, unchanged"))
def as_logits(scores: Array) -> tuple[Array, Backward]:
    """Pass the scores on. This step gives them the name "logits" in a trace, whatever the user called them."""
    return scores, lambda dlogits: dlogits
