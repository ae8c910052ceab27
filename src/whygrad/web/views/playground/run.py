"""This module trains one network for the Playground, the browser page on which it learns while the user watches.

The training is that of `whygrad fit`, within the limits of a shared server. It goes a *frame* at a time: the epochs of
one request, after which the page redraws. The request's *pace* says how many: none ("still"), one ("step"), enough for
an animation ("frame"), or more ("end"). *Work* is a rough measure of their cost: rows × parameters. The *settings* are
what the user gave, and the *recipe* is the same with every default filled in.
"""

import math
from itertools import pairwise
from threading import Lock
from typing import cast

from whygrad.backends.user_ops import UserOps
from whygrad.data.tables.table import Table
from whygrad.errors import InputError
from whygrad.messages import Message, Option
from whygrad.models.mlp import MLP
from whygrad.tasks.tables.dataset import Dataset, prepare_dataset
from whygrad.tasks.tables.defaults import complete_settings
from whygrad.tasks.tables.doctor.patient import TablePatient
from whygrad.tasks.tables.epoch_loops import STEP_OVERHEAD_WORK, FusedLoop
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.settings import TableSettings
from whygrad.tasks.tables.training import TableTraining
from whygrad.web.server.replies import Json
from whygrad.web.views.playground.decision_plot import DecisionPlot
from whygrad.web.views.training import Pace, check_limit

MAX_HIDDEN_LAYERS = 8
MAX_LAYER_WIDTH = 512
MAX_PARAMETERS = 100_000
MAX_EPOCHS = 1_000_000
MAX_STEPS = 10_000_000

MAX_FRAME_WORK = 10_000_000  # A frame still trains one epoch if that alone is more work.
ROW_OVERHEAD_WORK = 100  # the work that a row costs besides that of the parameters
MIN_FRAMES_IN_RUN = 100
FRAMES_AT_ONCE_TO_END = 10  # At the pace "end", a request does this many frames' work.
# A frame adds at most an eighth to the epochs so far. So frames are short at first, when the network changes fastest.
EARLY_FRAME_DIVISOR = 8

# These are for a rough estimate of a run's memory.
BASE_BYTES_PER_RUN = 200_000
BYTES_PER_NUMBER = 8
ARRAYS_PER_PARAMETER = 6  # the optimiser's buffers included


class PlaygroundRun:
    """One network with its data. Hold `lock` while using it.

    A run with no `training` is a saved model, whose training is over.
    """

    def __init__(
        self, dataset: Dataset, predictor: Predictor, device: str, training: TableTraining | None = None
    ) -> None:
        self.dataset = dataset
        self.predictor = predictor
        self.mlp = cast(MLP, predictor.mlp)  # The Playground never opens a model of a user's own class.
        self.device = device
        self.training = training
        self.lock = Lock()
        self._plot: DecisionPlot | None = None
        self._plot_axes: tuple[int | None, int | None] = (None, None)

    @classmethod
    def start(cls, table: Table, settings: TableSettings, user_ops: UserOps, device: str) -> "PlaygroundRun":
        """Make a run that waits at epoch 0."""
        dataset = prepare_dataset(table, settings)
        _check_size(dataset, settings)
        training = TableTraining(dataset, settings, user_ops, device)
        return cls(dataset, training.update_predictor(), device, training)

    @property
    def estimated_bytes(self) -> int:
        """Estimate its memory: a fixed part, its rows twice over, and its parameters with the optimiser's buffers."""
        numbers_in_rows = self.dataset.row_count * (self.mlp.widths[0] + self.mlp.widths[-1])
        numbers_in_parameters = ARRAYS_PER_PARAMETER * self.mlp.parameters.size
        return BASE_BYTES_PER_RUN + BYTES_PER_NUMBER * (2 * numbers_in_rows + numbers_in_parameters)

    @property
    def is_done(self) -> bool:
        return self.training is None or self.training.done

    def advance(self, pace: Pace) -> None:
        """Train for as many epochs as the pace asks, and bring the predictor's scores up to date."""
        if self.training is None or pace == "still":
            return
        self.training.advance(max(1, self._choose_epochs(self.training, pace)))
        self.training.update_predictor()

    def describe_progress(self) -> Json:
        """Return whether the run has ended, its loss and scores so far ("result"), and its learning curve."""
        return {"done": self.is_done, "result": self.predictor.result, "curve": self.predictor.curve}

    def as_patient(self) -> TablePatient:
        """Return the trained model with its data, in the form that `whygrad doctor` diagnoses."""
        if not self.is_done:
            raise InputError(Message("The doctor waits until the run has ended."))
        return TablePatient(self.predictor, self.dataset, device=self.device)

    def decision_plot(self, x_input: int | None, y_input: int | None) -> DecisionPlot:
        """Return the plot along these two inputs. It is cached until they change, since every frame needs it."""
        if self._plot is None or self._plot_axes != (x_input, y_input):
            self._plot = DecisionPlot(self.dataset, x_input, y_input)
            self._plot_axes = (x_input, y_input)
        return self._plot

    def _choose_epochs(self, training: TableTraining, pace: Pace) -> int:
        """Return how many epochs to train for one request. This may be 0, which the caller raises to 1."""
        if pace == "step":
            return 1
        epoch_work = self.dataset.training.size * (self.mlp.parameters.size + ROW_OVERHEAD_WORK)
        # The fused loop runs whole epochs in one compiled kernel.
        is_fused = self.device == "cpu" and FusedLoop.suits(
            self.mlp, training.recipe.batch, self.predictor.user_ops
        )
        if not is_fused:  # Python then runs each step, at a fixed cost for each.
            epoch_work += STEP_OVERHEAD_WORK * training.steps_per_epoch
        affordable_epochs = MAX_FRAME_WORK // epoch_work
        if pace == "end":
            return FRAMES_AT_ONCE_TO_END * affordable_epochs
        return min(
            affordable_epochs,
            training.epoch // EARLY_FRAME_DIVISOR,
            training.recipe.epochs // MIN_FRAMES_IN_RUN,
        )


def _check_size(dataset: Dataset, settings: TableSettings) -> None:
    """Refuse a network or a run that is too large, before anything is allocated for it."""
    recipe = complete_settings(settings, dataset)
    rows = dataset.training
    widths = [rows.inputs.shape[1], *recipe.hidden, rows.targets.shape[1]]
    parameter_count = sum((inputs + 1) * neurons for inputs, neurons in pairwise(widths))
    step_count = recipe.epochs * math.ceil(rows.size / recipe.batch)

    check_limit(Message("The number of hidden layers"), len(recipe.hidden), MAX_HIDDEN_LAYERS)
    check_limit(Message("The number of neurons in a layer"), max(widths[1:]), MAX_LAYER_WIDTH)
    check_limit(Message("The number of parameters"), parameter_count, MAX_PARAMETERS)
    check_limit(Option("--epochs"), recipe.epochs, MAX_EPOCHS)
    check_limit(Message("The number of steps"), step_count, MAX_STEPS)
