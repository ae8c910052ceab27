"""This module holds the default hyperparameters that a translator and a language model have in common.

Each task's own `defaults.py` uses these for whatever the user has left open. A run is *by the clock* if it is limited
by minutes, and not by steps or epochs. docs/results.md has the experiments behind the numbers.
"""

import math

from whygrad.tasks.sequence.settings import DEFAULT_MINUTES, SequenceSettings
from whygrad.training.recipe import OptimizerName

# The peak learning rate of each optimiser, for a new pre-norm model whose width is `REFERENCE_WIDTH`.
RATES = {"muon": 0.005, "adam": 0.003, "sgd": 0.5}
REFERENCE_WIDTH = 128
COOLDOWN_SHARE = 0.7  # The learning rate falls to zero over this last share of the run.
MAX_GRADIENT_NORM = 1.0
AVERAGED_SHARE = 0.03  # The weights are averaged over about this share of the steps so far.
ADAM_BETAS = (0.9, 0.98)
MAX_DROPOUT = 0.3
PATIENCE = 4  # validations in a row with no gain, after which a run by the clock stops
# The parameters, without embeddings, of a model that a laptop can train well in `DEFAULT_MINUTES`.
PARAMETERS_FOR_DEFAULT_TIME = 1e6


def is_by_clock(settings: SequenceSettings) -> bool:
    """Return whether time limits the run. If not, its result must be reproducible whatever the machine's speed."""
    return not (settings.steps or settings.epochs)


def allowed_seconds(settings: SequenceSettings) -> float:
    """Return how long a run by the clock may take."""
    return 60 * (settings.minutes or DEFAULT_MINUTES)


def choose_patience(settings: SequenceSettings) -> int | None:
    """Return the patience for early stopping, or None if the user gave steps or epochs, which are all run."""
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
    """Return the number of parameters that suits a run of this length on a laptop. It doubles in four times as long."""
    return PARAMETERS_FOR_DEFAULT_TIME * math.sqrt(minutes / DEFAULT_MINUTES)
