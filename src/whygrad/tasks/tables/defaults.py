"""This module chooses the hyperparameters that the user left open, to suit the dataset.

A gate is one of the built-in truth tables, such as XOR, whose four rows need other defaults than a real table does.
`benchmarks/mlp_defaults.py` measures how these defaults do on real tables.
"""

import math
from typing import TYPE_CHECKING, Literal, cast

from whygrad.errors import InputError
from whygrad.messages import Message, Option
from whygrad.tasks.tables.dataset import MIN_ROWS_FOR_HOLDOUT, Dataset
from whygrad.tasks.tables.settings import TableSettings
from whygrad.training.recipe import Recipe

PROBABILITY_ACTIVATIONS = ("sigmoid", "softmax")
# A column's `form` is how it is encoded: as one 0 or 1, as a one-hot vector, or as a number.
OUTPUT_ACTIVATION_BY_FORM = {"binary": "sigmoid", "one-hot": "softmax", "number": "linear"}
SCALED_INITS = ("he", "xavier")  # the initialisations that scale the weights to the width of their layer

TABLE_HIDDEN_WIDTHS = (64, 32)
GATE_HIDDEN_WIDTHS = (8,)

# The default number of epochs is chosen to give about this number of steps, but is at least MIN_EPOCHS.
TABLE_STEPS = 1500
GATE_STEPS = 600
MIN_EPOCHS = 10

# The default batch size is chosen to give about this number of steps in an epoch, within the two limits below.
STEPS_PER_EPOCH = 100
MIN_BATCH_ROWS = 32
MAX_BATCH_ROWS = 256

ADAM_TABLE_LR = 0.01
ADAM_GATE_LR = 0.05
SGD_SQUARED_ERROR_LR = 0.02
SGD_CROSS_ENTROPY_LR = 0.1
COOLDOWN_SHARE = 0.5  # A default learning rate falls to zero over this last share of the run.

# The default weight decay is WEIGHT_DECAY_TIMES_ROWS / training rows, and at most MAX_WEIGHT_DECAY.
WEIGHT_DECAY_TIMES_ROWS = 200
MAX_WEIGHT_DECAY = 0.5

if TYPE_CHECKING:

    class CompleteSettings(TableSettings, frozen=True):
        """This tells the type checker that these settings are not None. At run time they are `TableSettings`."""

        hidden: tuple[int, ...]
        activation: str
        output_activation: str
        loss: Literal["squared", "cross-entropy"]
        init: str
        lr: float
        batch: int
        epochs: int
        holdout: float

else:
    CompleteSettings = TableSettings


def complete_settings(given: TableSettings, dataset: Dataset) -> CompleteSettings:
    """Return the settings that the user has `given`, with a default for each one that was left as None.

    The default number of epochs is an upper limit, which early stopping may lower later.
    """
    output_activation = given.output_activation or _choose_output_activation(given, dataset)
    loss = given.loss or _choose_loss(output_activation, dataset)
    _check_loss_suits_output(loss, output_activation)
    _check_model_class_stands_alone(given)

    is_gate = dataset.table.is_gate
    activation = given.activation or ("tanh" if is_gate else "relu")
    batch = _choose_batch(given, dataset.training.size)
    defaults = {
        "target": dataset.targets[0].name if len(dataset.targets) == 1 else None,
        "hidden": _choose_hidden_widths(given, is_gate),
        "init": choose_init(activation),
        "lr": _choose_learning_rate(given.optimizer, loss, is_gate),
        "epochs": _choose_epochs(dataset.training.size, batch, is_gate),
        "holdout": dataset.holdout.size / dataset.row_count,
    }
    # The four settings that are passed by name below already hold the user's choice, if there was one.
    left_open = {name: value for name, value in defaults.items() if getattr(given, name) is None}
    settings = given.changed(
        **left_open, activation=activation, output_activation=output_activation, loss=loss, batch=batch
    )
    return cast(CompleteSettings, settings)


def choose_init(activation: str) -> str:
    """Return the weight initialisation that suits an activation: He's for any kind of ReLU, and otherwise Xavier's."""
    return "he" if "relu" in activation else "xavier"


def _choose_output_activation(given: TableSettings, dataset: Dataset) -> str:
    form = dataset.targets[0].form
    if given.loss == "cross-entropy" and form == "number":
        return "sigmoid"
    return OUTPUT_ACTIVATION_BY_FORM[form]


def _choose_loss(output_activation: str, dataset: Dataset) -> str:
    if dataset.targets[0].form != "number" and output_activation in PROBABILITY_ACTIVATIONS:
        return "cross-entropy"
    return "squared"


def _choose_batch(given: TableSettings, rows: int) -> int:
    default = min(MAX_BATCH_ROWS, max(MIN_BATCH_ROWS, rows // STEPS_PER_EPOCH))
    return min(rows, given.batch or default)


def _choose_hidden_widths(given: TableSettings, is_gate: bool) -> tuple[int, ...]:
    if given.model_class:  # The user's own model class makes its own layers.
        return ()
    return GATE_HIDDEN_WIDTHS if is_gate else TABLE_HIDDEN_WIDTHS


def _choose_learning_rate(optimizer: str, loss: str, is_gate: bool) -> float:
    if optimizer == "adam":
        return ADAM_GATE_LR if is_gate else ADAM_TABLE_LR
    return SGD_SQUARED_ERROR_LR if loss == "squared" else SGD_CROSS_ENTROPY_LR


def _choose_epochs(rows: int, batch: int, is_gate: bool) -> int:
    steps = GATE_STEPS if is_gate else TABLE_STEPS
    steps_per_epoch = math.ceil(rows / batch)
    return max(MIN_EPOCHS, steps // steps_per_epoch)


def _check_loss_suits_output(loss: str, output_activation: str) -> None:
    if loss == "cross-entropy" and output_activation not in PROBABILITY_ACTIVATIONS:
        raise InputError(
            Message(
                "Cross-entropy compares probabilities, and a {activation} output is not one. "
                "Use {--output-activation} sigmoid or softmax, or {--loss} squared.",
                activation=output_activation,
            )
        )


def _check_model_class_stands_alone(given: TableSettings) -> None:
    """Refuse the settings that shape our MLP, if the user's own model class takes its place."""
    if not given.model_class:
        return
    for name in ("hidden", "activation", "init"):
        if getattr(given, name) is not None:
            raise InputError(
                Message(
                    "{--model-class} makes its own layers, so leave out {option}.", option=Option.named(name)
                )
            )


def choose_optimizer_recipe(given: TableSettings, lr: float, rows: int) -> Recipe:
    """Return the optimiser's settings (a `Recipe`): its kind, learning rate schedule and weight decay.

    A user who chose the rate gets the textbook algorithm at that constant rate. Otherwise the rate falls to zero at the
    end. The default network is large enough to overfit, so it also gets weight decay: the fewer the rows, the more.
    """
    if given.lr is not None:
        return Recipe(given.optimizer, lr)
    weight_decay = 0.0
    # The decay suits only the default set-up: its layers, standardised inputs and Adam. A table that is too small
    # for a holdout is meant to be learned exactly, and so gets none.
    if given.hidden is None and given.scale and given.optimizer == "adam" and rows >= MIN_ROWS_FOR_HOLDOUT:
        weight_decay = min(MAX_WEIGHT_DECAY, WEIGHT_DECAY_TIMES_ROWS / rows)
    return Recipe(given.optimizer, lr, cooldown=COOLDOWN_SHARE, weight_decay=weight_decay)
