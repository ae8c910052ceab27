"""A network that was built elsewhere as the engine's MLP, and an MLP as plain neurons.

An activation is known by what it does to some numbers, whatever it is called and wherever it is applied.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from whygrad.core.run import Run
from whygrad.data.tables.table import Table
from whygrad.errors import InputError
from whygrad.models.mlp import MLP, RowModel
from whygrad.neuron import ACTIVATIONS, Layer, Network, Neuron
from whygrad.ops import Ops
from whygrad.tasks.tables.dataset import Dataset, explained, prepare
from whygrad.tasks.tables.settings import Settings

OURS = ("linear", "relu", "leaky-relu", "sigmoid", "tanh", "gelu", "swish", "softmax")
PROBES = np.array([-200, -9, -3, -1.5, -0.7, -0.1, 0, 0.1, 0.7, 1.5, 3, 9, 200])  # e²ᶻ must not overflow
SPREADS = (0, 0.1, 1, 1, 1, 1, 3, 10, 100)  # of the rows on which a copy is compared with its original
Forward = Callable[[np.ndarray], np.ndarray]  # [T, D] → [T, N]


class Weights(NamedTuple):
    weight: np.ndarray  # [N, D]
    bias: np.ndarray  # [N]
    activation: str = "linear"


def to_mlp(model: Any) -> MLP:
    """A copy that is seen to give the same outputs, with the squared loss. `model` is left as it is."""
    kind = type(model).__name__
    try:
        with np.errstate(all="ignore"):
            layers, forward = (_read_torch if is_torch(model) else _read_plain)(model)
            mlp = _assemble(layers)
            _confirm(mlp, forward, f"{kind}.forward does more than run its layers in turn")
    except InputError:
        raise
    except Exception as error:  # It is a user's code, which may raise anything.
        raise InputError(f"A copy of this {kind} could not be run: {error!r}.") from error
    return mlp


def to_network(mlp: RowModel, replaced: Sequence[str] = ()) -> Network:
    """`replaced` names the operations that a user has their own of."""
    if not isinstance(mlp, MLP):
        raise InputError("This model is of your own class, which is not made of plain neurons.")
    layers = []
    for n, dense in enumerate(mlp.layers):
        if dense.activation == "softmax":
            raise InputError(
                f"The softmax of {_named(n)} mixes a whole layer, which no Neuron can do. Use a sigmoid there."
            )
        own = [name for name in replaced if name in ("dense", "linear", dense.activation.replace("-", "_"))]
        if own or dense.activation not in ACTIVATIONS:
            raise InputError(
                f"A Neuron cannot do {f'your own {own[0]}' if own else dense.activation}, as {_named(n)} does. "
                f"It has only its own {', '.join(ACTIVATIONS)}."
            )
        rows = zip(dense.weight.value.tolist(), dense.bias.value.tolist(), strict=True)
        layers.append(Layer([Neuron(weights, bias, dense.activation) for weights, bias in rows]))
    return Network(layers)


def is_torch(model: Any) -> bool:
    return any(kind.__module__ == "torch.nn.modules.module" for kind in type(model).__mro__)


def _assemble(layers: Sequence[Weights], loss: str = "squared") -> MLP:
    widths = [layers[0].weight.shape[1], *(len(layer.bias) for layer in layers)]
    mlp = MLP(widths, [layer.activation for layer in layers], loss)
    arrays: dict[str, np.ndarray] = {}
    for n, layer in enumerate(layers):
        if (taken := layer.weight.shape[1]) != widths[n]:
            raise InputError(f"In {_named(n)}, every neuron needs {widths[n]} weights, and has {taken}.")
        arrays |= {f"layer.{n}.weight": layer.weight, f"layer.{n}.bias": layer.bias}
    mlp.parameters.load(arrays, np.float64)
    return mlp


@np.errstate(all="ignore")
def from_logits(mlp: MLP, table: Table) -> tuple[MLP, Dataset] | None:
    """If its outputs are the logits of the table's classes, it with the sigmoid or softmax that its loss applied."""
    output = "softmax" if mlp.widths[-1] > 1 else "sigmoid"
    count = len(set(table.columns[-1]))
    if mlp.activations[-1] != "linear" or table.targets > 1 or count != max(2, mlp.widths[-1]):
        return None
    dataset = prepare(table, Settings(output_activation=output, loss="cross-entropy", scale=False, holdout=0))
    x, y = dataset.training.inputs, dataset.training.targets
    if (x.shape[1], y.shape[1]) != (mlp.widths[0], mlp.widths[-1]):
        return None
    *hidden, last = (Weights(d.weight.value, d.bias.value, d.activation) for d in mlp.layers)
    squeezed = _assemble([*hidden, last._replace(activation=output)], "cross-entropy")
    if output == "sigmoid":  # A lone output may have been trained towards the labels themselves.
        labels = np.array(dataset.targets[0].labels)
        wanted = labels[y.astype(int)] if labels.dtype.kind in "if" else y
        if explained(mlp(x, Run(Ops()))[0], wanted) > explained(squeezed(x, Run(Ops()))[0], y):
            return None
    return squeezed, dataset


def _read_plain(model: Any) -> tuple[list[Weights], Forward]:
    """From a network, a layer or a neuron: ours, or any class of that shape."""
    kind = type(model).__name__
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class. Give a network that is made from it.")
    if not hasattr(model, "forward") or not any(hasattr(model, n) for n in ("layers", "neurons", "weights")):
        raise InputError(
            f"This {kind} is not a network. Give one that has `forward`, and `layers` of `neurons` with "
            "`weights` and a `bias`; or a torch.nn.Sequential."
        )
    model = copy.deepcopy(model)
    layers = [_read_layer(layer, _named(n)) for n, layer in enumerate(getattr(model, "layers", [model]))]
    if not layers:
        raise InputError("A network needs a layer, and each layer needs a neuron.")
    return layers, _row_by_row(model, len(layers[-1].bias))


def _read_layer(layer: Any, place: str) -> Weights:
    neurons, kind = list(getattr(layer, "neurons", [layer])), type(layer).__name__
    if not neurons:
        raise InputError(f"There is no neuron in {place}.")
    if not all(hasattr(n, "bias") and np.ndim(getattr(n, "weights", 0)) == 1 for n in neurons):
        raise InputError(f"In {place}, a {kind} needs `neurons`, each with a list of `weights` and a `bias`.")
    if len({len(neuron.weights) for neuron in neurons}) > 1:
        raise InputError(f"In {place}, every neuron needs equally many weights.")
    if len(set(map(id, neurons))) < len(neurons):
        raise InputError(f"In {place}, one neuron stands twice, as in [neuron] * 2. Make each one anew.")
    weight = np.array([neuron.weights for neuron in neurons], float)
    bias = np.array([neuron.bias for neuron in neurons], float).reshape(len(neurons))
    z, probed = _probes(len(neurons)), copy.deepcopy(layer)
    y = np.array([_activated(probed, row) for row in z])
    if y.shape != z.shape:
        raise InputError(f"In {place}, {kind}.forward must give one number for each neuron.")
    if not (activation := _recognised(z, y)):
        each = [_recognised(z[:, [j]], y[:, [j]]) for j in range(len(neurons))]
        if all(each):
            mixed = " and ".join(dict.fromkeys(map(str, each)))
            raise InputError(f"In {place}, the neurons mix {mixed}. whygrad gives a layer one activation.")
        j = each.index(None)
        raise InputError(f"In {place}, neuron {j + 1} {_strangeness(z[:, j], y[:, j])}")
    weights = Weights(weight, bias, activation)
    beyond = f"In {place}, `forward` works out something other than {activation}(Σ wᵢxᵢ + b)"
    _confirm(_assemble([weights]), _row_by_row(layer, len(neurons)), beyond)
    return weights


def _activated(layer: Any, z: np.ndarray) -> np.ndarray:
    """With no weights, each neuron's z is its bias. This changes the layer."""
    for neuron, bias in zip(getattr(layer, "neurons", [layer]), z.tolist(), strict=True):
        zeros = [0.0] * len(neuron.weights)
        neuron.weights = np.array(zeros) if isinstance(neuron.weights, np.ndarray) else zeros
        neuron.bias = np.full(np.shape(neuron.bias), bias) if np.ndim(neuron.bias) else bias
    return np.ravel(layer.forward(list(zeros))).astype(float)


def _row_by_row(part: Any, width: int) -> Forward:
    def forward(row: list[float]) -> np.ndarray:
        try:
            return np.ravel(part.forward(row))
        except OverflowError:  # as in a sigmoid that is written as the textbook writes it
            return np.full(width, np.nan)

    return lambda x: np.array([forward(row) for row in x.tolist()], float)


def _read_torch(model: Any) -> tuple[list[Weights], Forward]:
    import torch

    def running(module: Any) -> Forward:
        return lambda x: module(torch.tensor(x)).detach().numpy().reshape(len(x), -1)

    def flattened(module: Any, path: str) -> Iterator[tuple[str, Any]]:
        if isinstance(module, torch.nn.Sequential):
            for n, child in enumerate(module):
                yield from flattened(child, f"{path}[{n}]")
        else:
            yield path, module

    if not isinstance(model, torch.nn.Sequential | torch.nn.Linear):
        raise InputError(
            f"{type(model).__name__} has a `forward` of its own, which cannot be read. "
            "Put its Linear layers and activations in a torch.nn.Sequential."
        )
    model = copy.deepcopy(model).cpu().double().eval()
    layers: list[Weights] = []
    linears: list[Any] = []
    for path, module in flattened(model, "model"):
        what = f"`{path}`, a {type(module).__name__}({module.extra_repr()}),"
        if isinstance(module, torch.nn.Linear):
            if any(module.weight is other.weight for other in linears):
                raise InputError(f"{what} shares its weights with another. Each of whygrad's has its own.")
            weight = module.weight.detach().numpy()
            bias = np.zeros(len(weight)) if module.bias is None else module.bias.detach().numpy()
            layers, linears = [*layers, Weights(weight, bias)], [*linears, module]
            continue
        what += f" after {_named(len(layers) - 1)}," if layers else ""
        z = _probes(len(layers[-1].bias) if layers else 2)
        try:
            y = None if module.state_dict() else running(module)(z)
        except (RuntimeError, ValueError, IndexError):  # It wants images or sequences.
            y = None
        if y is None or y.shape != z.shape:
            raise InputError(
                f"{what} cannot be converted. whygrad's MLP has only Linear layers and activations."
            )
        if not (activation := _recognised(z, y)):
            raise InputError(f"{what} {_strangeness(z[:, 0], y[:, 0])}")
        if activation != "linear":
            if not layers or layers[-1].activation != "linear":
                raise InputError(f"{what} follows no Linear. whygrad has one activation after each Linear.")
            layers[-1] = layers[-1]._replace(activation=activation)
    if not layers:
        raise InputError("This Sequential has no Linear layer.")
    return layers, running(model)


def _probes(width: int) -> np.ndarray:
    """[probes, N] They differ along a row too, or a softmax would have nothing to show."""
    return PROBES[:, None] * np.linspace(1, 0.5, width)


def _recognised(z: np.ndarray, y: np.ndarray) -> str | None:
    for name in OURS if z.shape[1] > 1 else OURS[:-1]:
        ours = z if name == "linear" else getattr(Ops(), name.replace("-", "_"))(z)[0]
        if np.allclose(y, ours, rtol=1e-6, atol=1e-6):
            return name
    return None


def _strangeness(z: np.ndarray, y: np.ndarray) -> str:
    """What one neuron's activation is, as the end of a sentence."""
    if np.allclose(y, np.where(z > 0, z, (leak := y[0] / z[0]) * z)):
        return f"has a leak of {leak:.6g}, and whygrad's leaky-relu has 0.01."
    if np.ptp(y) == 0:
        return f"gives {y[0]:.6g} whatever its bias is, and whygrad's neurons give f(Σ wᵢxᵢ + b)."
    seen = ", ".join(f"f({z[n]:.3g}) = {y[n]:.6g}" for n in (3, 6, 9))
    return f"has an activation with {seen}. That is none of whygrad's: {', '.join(OURS)}."


def _confirm(mlp: MLP, forward: Forward, otherwise: str) -> None:
    """Numbers that have overflowed are not compared: a network that has blown up is still worth a diagnosis."""
    spreads = np.array(SPREADS)[:, None]
    x = np.random.default_rng(0).normal(size=(len(spreads), mlp.widths[0])) * spreads
    ours, theirs = mlp(x, Run(Ops()))[0], forward(x)
    if ours.shape != theirs.shape:
        raise InputError(f"{otherwise}: it gives {theirs.shape[1]} outputs, and not {ours.shape[1]}.")
    scale = (1 + np.abs(ours).max(axis=1, keepdims=True)) * (1 + spreads)  # Theirs may be in float32.
    if (wrong := np.argwhere(np.abs(ours - theirs) > 1e-5 * scale)).size:
        at = tuple(wrong[0])
        raise InputError(
            f"{otherwise}: it gives {theirs[at]:.6g} where whygrad's copy gives {ours[at]:.6g}. "
            "whygrad's MLP has nothing but weighted sums and activations."
        )


def _named(layer: int) -> str:
    return f"layer {layer + 1} (`layer.{layer}`)"
