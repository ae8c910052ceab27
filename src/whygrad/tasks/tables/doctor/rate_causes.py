"""This module detects faults in the learning rate, the number of steps or a user's own loop, for `whygrad doctor`.

A *cause* is one known way for training to fail. Each function under `@cause` looks at a run's `Measurements`, and if
its cause fits, returns a `Suspicion`: the evidence, an explanation, and *remedies*, which are changes of settings. A
*trial* is a retraining with a remedy. A `decisive` suspicion accounts for the failure by itself, a `weak` one is
dropped unless a trial confirms it, and one that stands `alone` silences the others. For example, `lr_too_high` finds
that the loss rose at a rate of 50, and offers the remedies `{"lr": 5}`, `{"lr": 0.5}` and so on.

`run.recipe` holds the run's settings, with every default filled in.
"""

import math
from typing import NamedTuple

import numpy as np

from whygrad.insight.doctor import Remedy, Suspicion, cause
from whygrad.messages import SENTENCE_SPACE, Message, in_context, join
from whygrad.tasks.tables.defaults import ADAM_TABLE_LR
from whygrad.tasks.tables.doctor import probes
from whygrad.tasks.tables.doctor.measurements import Measurements
from whygrad.tasks.tables.doctor.network_causes import identical_neurons
from whygrad.tasks.tables.training import TableTraining
from whygrad.training.recipe import Recipe

# Work is counted in rows × epochs × parameters. The doctor runs a trial without being asked only if its work is
# under this limit, which takes a few seconds.
MAX_TRIAL_WORK = 3e9
ROW_OVERHEAD_WORK = 200  # what a row costs apart from its parameters

RANDOM_STARTS = 5  # the number of seeds with which whygrad's own loop retrains a user's network
MIN_SUCCESS_SHARE = 0.75  # The user's loop is suspected if this share of those retrainings learn.

REPLAYED_STEPS = 60  # This number of steps are taken from the initial weights, to see the loss after each.
MIN_LOSS_RISE = 0.15  # A rise counts if it is this share of the loss that it starts from.
LOWER_LR_POWERS = (1, 2, 3, 4, 6, 9)  # Too high a rate is divided by 10 to each of these powers in turn.
HIGHER_LR_POWERS = range(1, 9)  # Too low a rate is multiplied by 10 to these powers.
MAX_LR_BY_OPTIMIZER = {"adam": 0.3, "sgd": 3}  # the highest rate that is worth a trial
MAX_HIGHER_LRS_TRIED = 4


class Rise(NamedTuple):
    """This is a rise of the loss, from one value to a later and higher one."""

    low: float
    high: float

    @property
    def size(self) -> float:
        return self.high - self.low


@cause("training-loop", in_context("cause", "training-loop"))
def training_loop(run: Measurements) -> Suspicion | None:
    """Detect a network that failed in the user's own loop, and yet learns in ours with the same settings."""
    recipe = run.recipe
    hidden_activations = set(run.mlp.activations[:-1])
    # Our settings have one activation for all hidden layers, and the advice below assumes the squared error.
    can_be_rebuilt = recipe.loss == "squared" and len(hidden_activations) <= 1
    # Identical neurons would fail in any loop, and new random weights would hide that cause.
    if not run.was_trained_elsewhere or not can_be_rebuilt or identical_neurons(run):
        return None

    # With no hidden layer there is no symmetry to break, so one fixed start is enough.
    starts: list[Remedy] = [{"init": "constant:0.5"}]
    if recipe.hidden:
        starts = [{"seed": seed} for seed in range(RANDOM_STARTS)]
    work = run.dataset.training.size * recipe.epochs * (run.mlp.parameters.size + ROW_OVERHEAD_WORK)
    if work * len(starts) > MAX_TRIAL_WORK:
        return None
    successes = sum(_learns_in_our_loop(run, start) for start in starts)
    if successes < MIN_SUCCESS_SHARE * len(starts):
        return None

    explanation = Message(
        "So suspect your loop. `backward` wants the loss's gradient, 2 (ŷ − y), and not the label or y − ŷ; and "
        "`forward` must come just before it, on the same row. If those hold, your first weights were unlucky, or "
        "your rate and epochs were not these."
    )
    advice = Message(
        "# for each row: y_hat = net.forward(row), then net.backward with 2 * (y_hat - y) for each output"
    )
    # "again" is not a setting. It asks for a trial even if the settings are unchanged.
    remedies = [start | {"again": True} for start in starts]
    evidence = _describe_our_loop(run, successes)
    return Suspicion(evidence, explanation, remedies, decisive=True, alone=True, advice=advice)


def _learns_in_our_loop(run: Measurements, start: Remedy) -> bool:
    """Retrain from new initial weights, which `start` chooses, and return whether the model then fits its rows."""
    predictor = TableTraining(run.dataset, run.settings.changed(**start), run.user_ops, run.device).finish()
    return not Measurements(predictor, run.dataset, run.baseline_cache, run.device).underfits


def _describe_our_loop(run: Measurements, successes: int) -> Message:
    recipe = run.recipe
    if recipe.hidden:
        return Message(
            "The same network does learn this in whygrad's own loop, from {successes} of {starts} random starts: "
            "a row at a time, at rate {lr:g}, for {epochs:,} epochs.",
            successes=successes,
            starts=RANDOM_STARTS,
            lr=recipe.lr,
            epochs=recipe.epochs,
        )
    return Message(
        "The same network does learn this in whygrad's own loop, from weights of 0.5: "
        "a row at a time, at rate {lr:g}, for {epochs:,} epochs.",
        lr=recipe.lr,
        epochs=recipe.epochs,
    )


@cause("lr-too-high", in_context("cause", "lr-too-high"))
def lr_too_high(run: Measurements) -> Suspicion | None:
    """Detect a loss that training drove up, either in a replay of the first steps or over the whole run."""
    recipe = run.recipe
    batch_size = min(recipe.batch, run.rows.size)
    step_losses = probes.replay_losses(
        run.initial_model, run.rows, Recipe(recipe.optimizer, recipe.lr), run.ops, batch_size, REPLAYED_STEPS
    )
    initial_loss = step_losses[0]
    # The curve holds (epoch, loss) pairs. The measured initial loss takes the place of its first point.
    curve_losses = [loss for _, loss in run.predictor.curve[1:]]
    run_losses = np.array([initial_loss, *curve_losses, run.measure_loss(run.mlp)])
    rise = max(_find_largest_rise(step_losses), _find_largest_rise(run_losses), key=lambda rise: rise.size)
    # A loss near zero can double harmlessly, so a rise is also measured against the initial loss.
    reference_loss = max(abs(rise.low), initial_loss / 2)
    if not run.diverged and rise.size < MIN_LOSS_RISE * reference_loss:
        return None

    evidence = Message(
        "At rate {lr:g}, training drove the loss up, from {low:.3g} to {high}.",
        lr=recipe.lr,
        low=rise.low,
        high=f"{rise.high:.3g}" if math.isfinite(rise.high) else "∞",
    )
    explanation = Message(
        "A gradient is the slope at one point. A step that is too long jumps over the valley and lands "
        "higher up, and may kill or saturate neurons on the way."
    )
    remedies = [{"lr": _round_rate(recipe.lr / 10**power)} for power in LOWER_LR_POWERS]
    return Suspicion(evidence, explanation, remedies, decisive=run.diverged)


def _find_largest_rise(losses: np.ndarray) -> Rise:
    """Return the greatest rise from any loss to a later one. NaN counts as infinite."""
    losses = np.where(np.isnan(losses), np.inf, losses)
    lowest_so_far = np.minimum.accumulate(losses)
    peak = (losses - lowest_so_far).argmax()
    return Rise(float(lowest_so_far[peak]), float(losses[peak]))


@cause("too-slow", in_context("cause", "too-slow"))
def too_slow(run: Measurements) -> Suspicion | None:
    """Suspect that the steps were too short or too few. That fits any run that has not diverged, so it comes last."""
    if run.diverged:
        return None
    recipe = run.recipe
    if recipe.epochs == 0:
        evidence = Message("The number of epochs is 0, so no weight has ever moved.")
        return _suspect_zero_setting("epochs", evidence)
    if recipe.lr == 0:
        evidence = Message("The learning rate is 0, so no weight has ever moved.")
        return _suspect_zero_setting("lr", evidence)

    higher_rates = [_round_rate(recipe.lr * 10**power) for power in HIGHER_LR_POWERS]
    safe_rates = [rate for rate in higher_rates if 0 < rate <= MAX_LR_BY_OPTIMIZER[recipe.optimizer]]
    highest_safe_rates = safe_rates[-MAX_HIGHER_LRS_TRIED:]
    remedies: list[Remedy] = [{"lr": rate} for rate in highest_safe_rates]
    remedies.append({"epochs": 10 * recipe.epochs})
    remedies.append({"optimizer": "adam", "lr": ADAM_TABLE_LR})
    remedies.append({"epochs": 100 * recipe.epochs})

    explanation = Message("The steps are too short or too few to arrive.")
    # Slowness is less likely if the loss has stopped falling, and cannot be seen in a run with no learning curve.
    is_weak = run.has_converged or run.was_trained_elsewhere
    return Suspicion(_describe_progress(run), explanation, remedies, weak=is_weak)


def _suspect_zero_setting(name: str, evidence: Message) -> Suspicion:
    """Return the suspicion for a run that never learned, because the named setting was 0."""
    explanation = Message("A step is the rate times the gradient, and it takes steps to learn.")
    remedies: list[Remedy] = [{name: None}, {"lr": None, "epochs": None}]  # None asks for the default.
    return Suspicion(evidence, explanation, remedies, decisive=True)


def _describe_progress(run: Measurements) -> Message:
    """Say how far the loss has come, and whether it was still falling at the end."""
    last_loss = run.measure_loss(run.mlp)
    if run.was_trained_elsewhere:
        return Message("The loss is still {loss:.4g}.", loss=last_loss)

    recipe = run.recipe
    whole_run = Message(
        "{steps:,} steps at rate {lr:g} took the loss from {first:.4g} to {last:.4g}.",
        steps=recipe.epochs * math.ceil(run.dataset.training.size / recipe.batch),
        lr=recipe.lr,
        first=run.measure_loss(run.initial_model),
        last=last_loss,
    )
    change = abs(run.late_loss_fall)
    if run.late_loss_fall >= 0:
        last_quarter = Message("In the last quarter of the run it fell by {change:.2%}.", change=change)
    else:
        last_quarter = Message("In the last quarter of the run it rose by {change:.2%}.", change=change)
    return join([whole_run, last_quarter], SENTENCE_SPACE)


def _round_rate(rate: float) -> float:
    """Round to three significant digits, so that the suggested command is tidy."""
    return float(f"{rate:.3g}")
