"""This package copies a network that was built elsewhere into whygrad's `MLP`, and an `MLP` into plain neurons.

That lets `whygrad.explain` and `whygrad.doctor` work on a learner's own network. `neurons` reads plain neurons, which
are Python objects with `weights` and a `bias`, like those of `whygrad.neuron`. `pytorch` reads a torch.nn.Sequential.
Both identify each activation by what it does to some numbers (`activations`), and the copy is compared with its
original before it is used (`layers`).
"""

from typing import Any

import numpy as np

from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.models.mlp import MLP
from whygrad.tasks.tables.conversion.layers import assemble_mlp, check_same_outputs
from whygrad.tasks.tables.conversion.logits import complete_classifier
from whygrad.tasks.tables.conversion.neurons import read_plain_network, to_network
from whygrad.tasks.tables.conversion.pytorch import is_torch, read_torch_network

__all__ = ["complete_classifier", "is_torch", "to_mlp", "to_network"]


@np.errstate(all="ignore")
def to_mlp(network: Any) -> MLP:
    """Return a copy of the network as an MLP with the squared loss, after checking that both give the same outputs."""
    class_name = type(network).__name__
    try:
        layers, forward = read_torch_network(network) if is_torch(network) else read_plain_network(network)
        mlp = assemble_mlp(layers)
        # The error starts with these words, if the outputs turn out to differ.
        problem = Message("{name}.forward does more than run its layers in turn", name=class_name)
        check_same_outputs(mlp, forward, problem)
    except InputError:
        raise
    except Exception as error:  # It is a user's code, which may raise anything.
        raise InputError(
            Message("A copy of this {name} could not be run: {error}.", name=class_name, error=repr(error))
        ) from error
    return mlp
