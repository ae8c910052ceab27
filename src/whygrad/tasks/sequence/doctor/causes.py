"""This module has the failures that `whygrad doctor` detects in both translators and language models, and helpers.

A *cause* is one known way for a run to fail. Its detector returns None, or a `Suspicion`: the evidence, an explanation,
and any *remedy*, which is a dict of the settings to change. Retraining to confirm a cause is seldom cheap for these
models, so every suspicion here is *decisive*: its evidence is enough by itself. A run's *baseline* is the score of a
method with no network, and its *usual* learning rate is the default for its model.
"""

import copy
from dataclasses import replace
from itertools import accumulate
from typing import Any

from whygrad.backends.devices import Device
from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import Operation
from whygrad.insight.doctor import Remedy, Suspicion, cause
from whygrad.messages import Message, in_context
from whygrad.tasks.sequence.defaults import round_rate
from whygrad.tasks.sequence.doctor.measurements import RunMeasurements

# A run that misses its baseline has too high a learning rate if its loss once rose by more than this, or if its rate is
# above this multiple of the usual one.
ALARMING_RISE_NATS = 1.5
ALARMING_LR_FACTOR = 4
LOW_LR_FACTOR = 3  # The learning rate is too low if it is under the usual one divided by this.
BRIEF_RUN_STEPS = 150  # A run with fewer steps has hardly begun.
# The remedy of training longer takes `LONGER_FACTOR` times as long. If it is in steps, it has at least this number.
MIN_LONGER_STEPS = 400
LONGER_FACTOR = 4
LOWER_LR_DIVISOR = 4  # The remedy for too high a learning rate divides it by at least this.
NOTABLE_PEAK_NATS = 0.5  # A report mentions the highest loss if it exceeds the first loss by this margin.

# Both tasks have these causes, and each looks for them in its own way. A task decorates its detector with one of these.
# A future leak is attention that could see the very tokens that it had to predict.
as_future_leak = cause("future-leak", in_context("cause", "future-leak"))
as_unknown_words = cause("unknown-words", in_context("cause", "unknown-words"))
as_overfit = cause("overfit", in_context("cause", "overfit"))
as_too_slow = cause("too-slow", in_context("cause", "too-slow"))


def decisive_suspicion(evidence: Message, explanation: Message, remedy: Remedy) -> Suspicion:
    """Make the suspicion of a cause that training again with `remedy` should remove."""
    return Suspicion(evidence, explanation, remedies=[remedy], decisive=True)


def data_suspicion(evidence: Message, explanation: Message, advice: Message) -> Suspicion:
    """Make the suspicion of a cause that no setting removes, with advice on what to do about the data."""
    return Suspicion(evidence, explanation, remedies=[], decisive=True, advice=advice)


@cause("lr-too-high", in_context("cause", "lr-too-high"))
def lr_too_high(run: RunMeasurements) -> Suspicion | None:
    """Detect a run that diverged, or that did badly with a loss that shot up or a rate far above the usual one."""
    is_unstable = _largest_rise(run.training_losses) > ALARMING_RISE_NATS
    is_rate_high = run.lr > ALARMING_LR_FACTOR * run.usual_lr
    if not (run.diverged or (run.misses_baseline and (is_unstable or is_rate_high))):
        return None
    evidence = Message(
        "The rate is {lr:g}, where {usual_lr:g} suits this model, and {outcome}.",
        lr=run.lr,
        usual_lr=run.usual_lr,
        outcome=run.describe_state() if run.diverged else _describe_loss_curve(run),
    )
    explanation = Message("Each step overshoots, and undoes what the last one learned. Take smaller steps.")
    lower_lr = min(run.usual_lr, round_rate(run.lr / LOWER_LR_DIVISOR))
    return decisive_suspicion(evidence, explanation, {"lr": lower_lr})


def _largest_rise(losses: list[float]) -> float:
    """Return how far the loss ever stood above its lowest value so far."""
    lows = accumulate(losses, min)
    return max((loss - low for loss, low in zip(losses, lows, strict=True)), default=0.0)


def suspect_too_slow(run: RunMeasurements) -> Suspicion:
    """Make the suspicion of a run that has barely learned even its training data. The caller has detected that."""
    evidence = Message(
        "In {steps:,} steps at a rate of {lr:g} ({usual_lr:g} is usual), {outcome}.",
        steps=run.steps,
        lr=run.lr,
        usual_lr=run.usual_lr,
        outcome=_describe_loss_curve(run),
    )
    explanation = Message(
        "It has not gone far enough: it cannot yet manage even its training data. Take longer steps, or more."
    )
    remedy = {"lr": run.usual_lr} if _is_rate_low(run) else train_longer(run)
    return decisive_suspicion(evidence, explanation, remedy)


def has_hardly_trained(run: RunMeasurements) -> bool:
    """Return whether a run had very few steps, or very small ones."""
    return run.steps < BRIEF_RUN_STEPS or _is_rate_low(run)


def _is_rate_low(run: RunMeasurements) -> bool:
    return run.lr < run.usual_lr / LOW_LR_FACTOR


def train_longer(run: RunMeasurements) -> Remedy:
    """Return the remedy that trains several times as long: in minutes if the user gave those, or else in steps."""
    if run.settings.minutes:
        return {"minutes": LONGER_FACTOR * run.settings.minutes}
    return {"steps": max(MIN_LONGER_STEPS, LONGER_FACTOR * run.steps), "epochs": None}


def _describe_loss_curve(run: RunMeasurements) -> Message:
    """Give the first and the last training loss, and the peak if it is well above the first."""
    losses = run.training_losses or [0.0]
    if max(losses) > losses[0] + NOTABLE_PEAK_NATS:
        return Message(
            "the loss went from {first:.2f} to {last:.2f}, by way of {peak:.2f}",
            first=losses[0],
            last=losses[-1],
            peak=max(losses),
        )
    return Message("the loss went from {first:.2f} to {last:.2f}", first=losses[0], last=losses[-1])


def without_causal_mask(device: Device) -> Device:
    """Copy a device (a back end), with attention that also sees later tokens. This is the test for a future leak."""
    ops = copy.copy(device.ops)
    # These instance attributes hide the two attention methods, in the copy only.
    vars(ops)["attend"] = _never_causal(device.ops.attend)
    vars(ops)["attend_in_groups"] = _never_causal(device.ops.attend_in_groups)
    return replace(device, ops=ops)


def _never_causal(attend: Operation) -> Operation:
    """Wrap an attention operation, so that its last argument, `causal`, is always False."""

    def attend_to_all(*arguments: Any) -> tuple[Array, Backward]:
        *others, _ = arguments
        causal = False
        return attend(*others, causal)

    return attend_to_all


def gains_without_mask(masked_loss: float, unmasked_loss: float) -> bool:
    """Return whether the loss falls by more than a tenth, plus 0.05 nats, when the causal mask is taken away.

    A model that was trained with the mask does worse without it.
    """
    return unmasked_loss < 0.9 * masked_loss - 0.05
