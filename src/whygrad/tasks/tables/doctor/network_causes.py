"""This module detects faults in what an MLP's layers can express and in its neurons, for `whygrad doctor` to report.

A *cause* is one known way for training to fail. Each function under `@cause` looks at a run's `Measurements`, and if
its cause fits, returns a `Suspicion`: the evidence, an explanation, and *remedies*, which are changes of settings for
the doctor to retrain with. A `decisive` suspicion accounts for the failure by itself, and a `weak` one is dropped
unless retraining confirms it. For example, `not_separable` finds that one neuron was fitted to XOR, and offers the
remedy `{"hidden": (8,)}`, which adds a hidden layer of 8 neurons.

`run.recipe` holds the run's settings, with every default filled in. The *baseline* is what the data is known to allow.
A *relative error* is a squared error as a share of the targets' variance.
"""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from whygrad.insight.doctor import Remedy, Suspicion, cause
from whygrad.messages import Message, in_context
from whygrad.models.mlp import MLP
from whygrad.tasks.tables.defaults import SCALED_INITS, choose_init
from whygrad.tasks.tables.doctor import baseline, probes
from whygrad.tasks.tables.doctor.measurements import Measurements
from whygrad.tasks.tables.settings import TableSettings
from whygrad.tasks.tables.wording import mention_layer

LINEAR_FIT = TableSettings(hidden=(), lr=0.02)  # the settings that fit a single layer, for comparison
SAFE_WIDTH = 8  # Among this many neurons, some are nearly sure to start well.

# A ReLU is dead if it gives 0 on every row. These shares of a layer raise a suspicion, and make it decisive:
SUSPECT_DEAD_SHARE = 1 / 3
DECISIVE_DEAD_SHARE = 0.5
# A value is saturated if it lies where its activation is flat. This share of a layer's values raises a suspicion:
SUSPECT_SATURATED_SHARE = 0.5
INITIALLY_SATURATED_SHARE = 0.4  # With more before training, the initial weights are blamed.

# A layer merges two rows if their outputs are closer than this share of the extent of all its outputs.
MERGE_TOLERANCE = 0.05
MIN_MERGE_ERROR = 0.01  # the relative error that merging must add, for it to be blamed
MAX_ROWS_COMPARED = 500  # since each is compared with every other
MAX_OUTPUTS_QUOTED = 4


# What the layers can express


@cause("not-separable", in_context("cause", "not-separable"))
def not_separable(run: Measurements) -> Suspicion | None:
    """Detect a classifier with no hidden layer, whose classes are not linearly separable."""
    if run.recipe.hidden or not run.dataset.has_classes or not _needs_nonlinearity(run):
        return None
    evidence = Message(
        "There is no hidden layer, and no straight boundary parts the classes of these {rows:,} rows: "
        "the inequalities that it would have to meet have no solution.",
        rows=run.rows.size,
    )
    explanation = Message(
        "A neuron only asks which side of a line its inputs lie on. A hidden layer draws several lines, "
        "and the output combines them."
    )
    return Suspicion(evidence, explanation, _list_nonlinear_remedies(run), decisive=True)


@cause("no-nonlinearity", in_context("cause", "no-nonlinearity"))
def no_nonlinearity(run: Measurements) -> Suspicion | None:
    """Detect a network that is linear throughout, on data that is not."""
    hidden_activations = run.mlp.activations[:-1]
    if any(activation != "linear" for activation in hidden_activations):
        return None
    if not hidden_activations and run.dataset.has_classes:  # `not_separable` reports this case.
        return None
    if not _needs_nonlinearity(run):
        return None
    evidence = Message(
        "No hidden layer has a non-linear activation. A linear fit of this data reaches {linear_score}, "
        "where {baseline_score} is possible.",
        linear_score=run.name_score(run.dataset.score(_fit_linear(run), run.rows)),
        baseline_score=run.name_score(run.dataset.score(run.baseline_outputs, run.rows)),
    )
    explanation = Message(
        "Linear layers in a chain are one linear layer: W₂(W₁x) = (W₂W₁)x. Only an activation between "
        "them lets the network bend."
    )
    return Suspicion(evidence, explanation, _list_nonlinear_remedies(run), decisive=True)


def _fit_linear(run: Measurements) -> np.ndarray:
    """Return the outputs of a well-trained single layer on the run's rows."""
    return baseline.fit_and_predict(run.dataset, run.rows, run.rows.inputs, LINEAR_FIT, run.device)


def _needs_nonlinearity(run: Measurements) -> bool:
    """Return whether even a well-trained single layer fails on this data."""
    rows = run.rows
    if not baseline.falls_short(run.dataset, rows, _fit_linear(run), run.baseline_outputs):
        return False
    if not run.dataset.has_classes:
        return True
    # For classes there is an exact test, which rules out that the single layer was only badly trained.
    classes = run.dataset.targets[0].classify(rows.targets)
    return not probes.is_linearly_separable(rows.inputs, classes)


def _list_nonlinear_remedies(run: Measurements) -> list[Remedy]:
    """Return the remedies that add a hidden layer, a non-linear activation, or both: whichever the network lacks."""
    layer_changes: list[Remedy] = [{}]  # An empty remedy changes nothing.
    if not run.recipe.hidden:
        layer_changes = [{"hidden": (SAFE_WIDTH,)}, {"hidden": (4 * SAFE_WIDTH,)}]
    activation_changes: list[Remedy] = [{}]
    if run.recipe.activation == "linear":
        activation_changes = [{"activation": "tanh"}, {"activation": "relu"}]
    return [layers | activation for layers, activation in product(layer_changes, activation_changes)]


# The state of the neurons


@cause("identical-neurons", in_context("cause", "identical-neurons"))
def identical_neurons(run: Measurements) -> Suspicion | None:
    """Detect a hidden layer whose symmetry was never broken, so that half of its neurons or more are copies."""
    mlp = run.initial_model if run.diverged else run.mlp  # Diverged weights cannot be compared.
    assert isinstance(mlp, MLP)
    for index, (layer, next_layer) in enumerate(pairwise(mlp.layers)):
        # A neuron is known by its incoming weights, its bias and its outgoing weights. float32 hides rounding errors.
        neurons = np.column_stack([layer.weight.value, layer.bias.value, next_layer.weight.value.T])
        first_copy_of_each = probes.find_equal_rows(neurons.astype(np.float32))
        distinct_count = len(set(first_copy_of_each))
        is_mostly_distinct = 2 * distinct_count > len(neurons)
        if is_mostly_distinct:
            continue
        evidence = Message(
            "The {count} neurons of {layer} have the same weights coming in and "
            "going out, so they act as {distinct}. Their first weight is {weight:.4g}.",
            count=len(neurons),
            layer=mention_layer(index),
            distinct=distinct_count,
            weight=neurons[0, 0],
        )
        explanation = Message(
            "Neurons that start equal get equal gradients, and so stay equal for ever. Random first "
            "weights let each find its own job."
        )
        return Suspicion(evidence, explanation, [{"init": choose_init(layer.activation)}], decisive=True)
    return None


class ReluLayer(NamedTuple):
    """This says where a layer of ReLUs gives 0."""

    position: int  # among the layers, from 0
    is_dead: np.ndarray  # for each neuron, whether it gives 0 on every row
    is_silent: np.ndarray  # for each row, whether every neuron gives 0 on it
    # Whether the silent rows hold over a third of the error. No gradient passes on them, so that error will stay.
    is_stuck: bool


@cause("dead-units", in_context("cause", "dead-units"))
def dead_units(run: Measurements) -> Suspicion | None:
    """Detect a layer of ReLUs of which many are dead, or that is switched off on the rows that it gets wrong."""
    if run.diverged:
        return None
    layer = _find_dead_layer(run)
    if layer is None:
        return None
    explanation = Message(
        "Where z ≤ 0 a ReLU's slope is 0, so no gradient gets through and its weights never recover. "
        "A leaky ReLU keeps a small slope there."
    )
    remedy: Remedy = {}
    if run.recipe.activation == "relu":  # the hidden layers' activation
        remedy["activation"] = "leaky-relu"
    if run.recipe.output_activation == "relu":
        remedy["output_activation"] = "leaky-relu"
    return Suspicion(
        _describe_dead_layer(run, layer),
        explanation,
        [remedy],
        decisive=layer.is_stuck or layer.is_dead.mean() >= DECISIVE_DEAD_SHARE,
        weak=not layer.is_stuck,
    )


def _find_dead_layer(run: Measurements) -> ReluLayer | None:
    """Return the first layer of ReLUs that is stuck, or else the first with many dead neurons, or else None."""
    layers_with_many_dead = []
    for position, outputs in enumerate(run.layer_outputs):
        if run.mlp.activations[position] != "relu":
            continue
        # `outputs` is [rows, neurons], and `run.errors` holds each row's relative error.
        is_dead = (outputs == 0).all(axis=0)
        is_silent = (outputs == 0).all(axis=1)
        is_stuck = bool(run.errors[is_silent].sum() > run.errors.sum() / 3)
        layer = ReluLayer(position, is_dead, is_silent, is_stuck)
        if is_stuck:
            return layer
        if is_dead.mean() >= SUSPECT_DEAD_SHARE:
            layers_with_many_dead.append(layer)
    return layers_with_many_dead[0] if layers_with_many_dead else None


def _describe_dead_layer(run: Measurements, layer: ReluLayer) -> Message:
    """Say how many of the layer's neurons are dead, or on how many rows it is silent, or both."""
    fields = {
        "layer": mention_layer(layer.position),
        "dead": layer.is_dead.sum(),
        "neurons": layer.is_dead.size,
        "silent": layer.is_silent.sum(),
        "rows": layer.is_silent.size,
        "share": run.errors[layer.is_silent].sum() / run.errors.sum(),
    }
    if not layer.is_stuck:
        return Message("In {layer}, {dead} of {neurons} ReLUs give 0 on every row.", **fields)
    if not layer.is_dead.any():
        return Message(
            "In {layer}, every ReLU gives 0 on {silent:,} of {rows:,} rows, which hold {share:.0%} of the error.",
            **fields,
        )
    return Message(
        "In {layer}, {dead} of {neurons} ReLUs give 0 on every row; "
        "and every ReLU gives 0 on {silent:,} of {rows:,} rows, which hold {share:.0%} of the error.",
        **fields,
    )


@cause("saturated", in_context("cause", "saturated"))
def saturated(run: Measurements) -> Suspicion | None:
    """Detect a layer of sigmoids or tanhs that mostly lie where the curve is flat, so that gradients vanish."""
    if run.diverged:
        return None
    shares = _measure_saturation(run, run.layer_outputs)
    worst = int(np.argmax(shares))
    if shares[worst] < SUSPECT_SATURATED_SHARE:
        return None
    initial_outputs = probes.compute_layer_outputs(run.initial_model, run.rows.inputs, run.ops)
    initial_share = _measure_saturation(run, initial_outputs)[worst]

    evidence = Message(
        "In {layer}, {share:.0%} of the values that matter lie where {activation} is flat, "
        "with under a twentieth of its steepest slope. Before training, {initial_share:.0%} did.",
        layer=mention_layer(worst),
        share=shares[worst],
        activation=run.mlp.activations[worst],
        initial_share=initial_share,
    )
    explanation = Message(
        "The chain rule multiplies by that slope, so almost no gradient passes. Smaller weights keep z "
        "near 0, where the curve is steep."
    )
    if initial_share > INITIALLY_SATURATED_SHARE:
        # He's and Xavier's initialisations already scale the weights to the layer, so they may not be to blame.
        has_unscaled_init = run.recipe.init not in SCALED_INITS
        return Suspicion(evidence, explanation, [{"init": "xavier"}], decisive=has_unscaled_init)
    # Training itself saturated the layer, so its steps may have been too long.
    return Suspicion(evidence, explanation, [{"lr": run.recipe.lr / 10}], weak=True)


def _measure_saturation(run: Measurements, layer_outputs: list[np.ndarray]) -> list[float]:
    """Return the share of each layer's values that are saturated.

    An output may well be saturated where it is right. So for the last layer, this is the share of the squared error
    that lies at saturated outputs. Under cross-entropy the last layer's share is 0, since that loss cancels the
    activation's derivative.
    """
    masks = [
        probes.is_saturated(activation, outputs)
        for activation, outputs in zip(run.mlp.activations, layer_outputs, strict=True)
    ]
    hidden_shares = [float(mask.mean()) for mask in masks[:-1]]
    output_share = 0.0
    if run.mlp.loss_name == "squared":
        errors = (layer_outputs[-1] - run.rows.targets) ** 2
        total_error = errors.sum() or 1.0  # A perfect fit would give 0 / 0.
        output_share = errors[masks[-1]].sum() / total_error
    return [*hidden_shares, output_share]


class Bottleneck(NamedTuple):
    """This says how a layer maps different rows to nearly the same outputs."""

    position: int  # among the layers, from 0
    # For each row, the first row that it is merged with: [0, 1, 0] says that rows 0 and 2 are merged.
    groups: np.ndarray
    error: float  # the least relative error that the later layers can then reach


@cause("merged-rows", in_context("cause", "merged-rows"))
def merged_rows(run: Measurements) -> Suspicion | None:
    """Detect a bottleneck: a layer that gives nearly the same outputs for rows with different targets."""
    if run.diverged or not run.recipe.hidden:
        return None
    stride = 1 + run.rows.size // MAX_ROWS_COMPARED
    sample = slice(None, None, stride)
    bottleneck = _find_bottleneck(run, sample)
    if bottleneck is None:
        return None

    targets = run.rows.targets[sample]
    lines = run.lines[sample]  # each row's line in the file
    outputs = run.layer_outputs[bottleneck.position][sample]
    # The example is the row whose target differs most from that of its group's first row, together with that row.
    target_gaps = np.abs(targets - targets[bottleneck.groups]).sum(axis=1)
    second_row = int(target_gaps.argmax())
    first_row = bottleneck.groups[second_row]
    evidence = Message(
        "Lines {first_line} and {second_line} have different targets, yet {layer} turns them "
        "into ({first_outputs}) and ({second_outputs}). Rows that merge there lose {share:.0%} of the targets' "
        "variance.",
        first_line=lines[first_row],
        second_line=lines[second_row],
        layer=mention_layer(bottleneck.position),
        first_outputs=_quote_outputs(outputs[first_row]),
        second_outputs=_quote_outputs(outputs[second_row]),
        share=bottleneck.error,
    )
    explanation = Message(
        "Nothing after that layer can tell those rows apart, so they get the mean of their targets. "
        "Wider layers give them more ways to stay apart."
    )
    wider = tuple(max(SAFE_WIDTH, 2 * width) for width in run.recipe.hidden)
    much_wider = tuple(4 * width for width in wider)
    # Rows may merge in the output layer, or in an unfinished run, without any layer being too narrow.
    is_decisive = bottleneck.position < len(run.recipe.hidden) and run.has_converged
    remedies = [{"hidden": wider}, {"hidden": much_wider}]
    return Suspicion(evidence, explanation, remedies, decisive=is_decisive, weak=not is_decisive)


def _find_bottleneck(run: Measurements, sample: slice) -> Bottleneck | None:
    """Return the first layer whose merging of the sampled rows accounts for over half of the run's excess error.

    The excess error is the relative error that the model makes beyond the baseline's.
    """
    inputs = run.rows.inputs[sample]
    targets = run.rows.targets[sample]

    def measure_error(groups: np.ndarray) -> float:
        """Return the least relative error that is possible if all the rows of a group get the same answer."""
        return baseline.relative_errors(probes.group_means(groups, targets), targets).mean()

    # Rows that are close to begin with are no layer's fault. The tiny number keeps a constant input from giving 0 / 0.
    scaled_inputs = inputs / np.maximum(inputs.std(axis=0), 1e-300)
    unavoidable_error = measure_error(probes.find_close_rows(scaled_inputs, MERGE_TOLERANCE))
    for position, outputs in enumerate(run.layer_outputs):
        groups = probes.find_close_rows(outputs[sample], MERGE_TOLERANCE)
        error = measure_error(groups)
        if error - unavoidable_error > max(MIN_MERGE_ERROR, run.excess_error / 2):
            return Bottleneck(position, groups, error)
    return None


def _quote_outputs(outputs: np.ndarray) -> str:
    quoted = [f"{value:.3g}" for value in outputs[:MAX_OUTPUTS_QUOTED]]
    if len(outputs) > MAX_OUTPUTS_QUOTED:
        quoted.append("…")
    return ", ".join(quoted)
