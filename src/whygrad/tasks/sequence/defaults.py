"""This module holds the defaults that a translator and a language model have in common.

Each task's own `defaults` builds its plan from these. docs/results.md has the comparisons behind them.
"""

import math

from whygrad.tasks.sequence.settings import DEFAULT_MINUTES, SequenceSettings
from whygrad.training.recipe import OptimizerName

# For a new model of `REFERENCE_WIDTH`, with the norm first.
RATES = {"muon": 0.005, "adam": 0.003, "sgd": 0.5}
REFERENCE_WIDTH = 128
COOLDOWN_SHARE = 0.7  # of the run, over which the learning rate falls to zero
MAX_GRADIENT_NORM = 1.0
AVERAGED_SHARE = 0.03  # of the steps so far, over which the weights are averaged
ADAM_BETAS = (0.9, 0.98)
MAX_DROPOUT = 0.3
PATIENCE = 4  # validations in a row with no gain, after which a run by the clock stops
PARAMETERS_FOR_DEFAULT_TIME = 1e6  # The layers of a model that suits a laptop's default time have so many.


def is_by_clock(settings: SequenceSettings) -> bool:
    """Return whether the clock ends the run. One of so many steps or epochs must give the same bytes at any speed."""
    return not (settings.steps or settings.epochs)


def allowed_seconds(settings: SequenceSettings) -> float:
    """Return how long a run by the clock may take."""
    return 60 * (settings.minutes or DEFAULT_MINUTES)


def choose_patience(settings: SequenceSettings) -> int | None:
    """Let only a run by the clock stop early. One of so many steps or epochs is run in full."""
    return PATIENCE if is_by_clock(settings) else None


def rate_for_width(optimizer: OptimizerName, width: int) -> float:
    """Return the learning rate for a new model. It falls with the square root of the width."""
    return RATES[optimizer] * math.sqrt(REFERENCE_WIDTH / width)


def round_rate(rate: float) -> float:
    """Round a learning rate to two significant digits, so that it can be read and typed."""
    return float(f"{rate:.2g}")


def clamp(value: float, lowest: float, highest: float) -> float:
    """Bring a hyperparameter within its bounds, and round it to two decimals."""
    return round(float(min(max(value, lowest), highest)), 2)


def suited_parameter_count(minutes: float) -> float:
    """Return how many parameters suit so many minutes on a laptop: twice as many for four times as long."""
    return PARAMETERS_FOR_DEFAULT_TIME * math.sqrt(minutes / DEFAULT_MINUTES)
