"""This module detects why a language model failed to learn, for `whygrad doctor` to report.

A *cause* is one known way for training to fail. The decorators `@cause` and `@as_…` turn a function into a named
`Cause`. The function looks at a run's `TextMeasurements`, and if its cause fits, returns a `Suspicion`: the evidence,
an explanation, and *remedies*. A remedy is a change of settings to retrain with, in which None asks for the default. A
*decisive* suspicion accounts for the failure by itself, and one that stands `alone` silences the others.

The *baselines* are the losses of a unigram and a bigram model. The causes and helpers that translators have too come
from `tasks.sequence.doctor.causes`.
"""

from dataclasses import replace

import numpy as np

from whygrad.backends.devices import FUSED_CHAINS
from whygrad.insight.doctor import Cause, Remedy, Suspicion, cause
from whygrad.messages import SENTENCE_SPACE, Message, in_context, join
from whygrad.tasks.language.measurements import TextMeasurements, measure_future_leak
from whygrad.tasks.language.model import LanguageModel
from whygrad.tasks.language.train import SHORT_TEXT_CHARACTERS
from whygrad.tasks.sequence.doctor.causes import (
    as_future_leak,
    as_overfit,
    as_too_slow,
    as_unknown_words,
    data_suspicion,
    decisive_suspicion,
    gains_without_mask,
    has_hardly_trained,
    lr_too_high,
    suspect_too_slow,
    train_longer,
    without_causal_mask,
)

ATTENTION_OPERATIONS = ("attend", "attend_in_groups", *FUSED_CHAINS["attend"])
MAX_HARMLESS_LEAK = 1e-4  # Logits may move by this much through rounding alone.
ALARMING_UNKNOWN_SHARE = 0.08
OVERFIT_DROPOUT = 0.2  # the least dropout rate that the remedy for overfitting sets

CHECK_THE_TEXT = Message("# check the text, add to it, and train again")
LEAK_EXPLANATION = Message(
    "It can see the token that it has to predict, so it learns to copy, and a low loss means nothing. When it writes, "
    "there is nothing to copy. Train with the lower-triangular mask that whygrad's own attention has."
)


def detect_causes(run: TextMeasurements) -> dict[Cause, Suspicion]:
    """Return the causes that fit a run. A cause comes before any other that it can bring about."""
    found = {}
    for candidate in (future_leak, lr_too_high, unknown_words, overfit, too_slow, no_better_than_counting):
        if suspicion := candidate(run):
            found[candidate] = suspicion
    if lr_too_high in found:  # The remedy for slowness would not help a run whose rate is too high.
        found.pop(too_slow, None)
    if no_better_than_counting in found:
        likeliest = next(iter(found.values()))
        # Missing the baseline is then only a result of the likeliest cause, so it takes that cause's remedies.
        if likeliest.remedies:
            outcome = found[no_better_than_counting]
            found[no_better_than_counting] = replace(outcome, remedies=likeliest.remedies, advice="")
    return found


@as_future_leak
def future_leak(run: TextMeasurements) -> Suspicion | None:
    """Detect a model that sees later tokens now, or that did in training and so does better without its mask."""
    remedy: Remedy
    if evidence := find_leak(run.model):
        if not run.is_transformer:  # The leak is in a user's own class, which no setting can mend.
            advice = Message("# in your class, let each token read only itself and those before it")
            return Suspicion(
                evidence, LEAK_EXPLANATION, remedies=[], decisive=True, alone=True, advice=advice
            )
        user_operations = list(run.device.user_ops.operations)
        attention_operations = [name for name in user_operations if name in ATTENTION_OPERATIONS]
        # Only an operation that the user wrote can leak. The remedy retrains without the user's attention operations,
        # or if there are none, without any of the user's operations.
        remedy = {"without": attention_operations or user_operations}
    elif run.is_transformer and (evidence := _find_past_leak(run)):
        remedy = {"again": True}  # This retrains with the same settings, and so with the mask.
    else:
        return None
    return replace(decisive_suspicion(evidence, LEAK_EXPLANATION, remedy), alone=True)


def find_leak(model: LanguageModel) -> Message | None:
    """Return the evidence that a model's predictions depend on later tokens, if they do."""
    logit_change = measure_future_leak(model)
    if logit_change > MAX_HARMLESS_LEAK:
        return Message(
            "When only later tokens change, the scores of earlier ones move by up to {moved:.2g}. They must not move.",
            moved=logit_change,
        )
    return None


def _find_past_leak(run: TextMeasurements) -> Message | None:
    """Return the evidence that a Transformer was trained without its causal mask, if it was."""
    model = run.model
    device = without_causal_mask(model.device)
    unmasked = LanguageModel(model.model, model.vocabulary, device=device, threads=model.threads)
    unmasked_loss = unmasked.loss(run.training_sample, run.window)
    if not gains_without_mask(run.training_loss, unmasked_loss):
        return None
    return Message(
        "The loss is {masked:.2f}, but {unmasked:.2f} if each token may see those after it.",
        masked=run.training_loss,
        unmasked=unmasked_loss,
    )


@as_unknown_words
def unknown_words(run: TextMeasurements) -> Suspicion | None:
    """Detect a vocabulary of characters that leaves out much of the text."""
    unknown = run.model.vocabulary.unknown  # the id of <unk>
    share = max(float(np.mean(ids == unknown)) for ids in (run.training_sample, run.validation_sample))
    if share < ALARMING_UNKNOWN_SHARE:
        return None
    evidence = Message("{share:.0%} of the characters are <unk>.", share=share)
    explanation = Message(
        "Every character outside the vocabulary becomes the same token, which is easy to predict and cannot be "
        "written. Subwords can spell any text."
    )
    remedy: Remedy = {"tokens": "subword", "vocab": None, "init_from": None}
    # The remedy trains a new model, which needs a preset architecture. A run that fine-tuned a model has named none.
    if run.is_transformer:
        remedy = {"preset": run.settings.preset or "llama", **remedy}
    return decisive_suspicion(evidence, explanation, remedy)


@as_overfit
def overfit(run: TextMeasurements) -> Suspicion | None:
    """Detect a validation loss that turned upward, or a model that is far better on its training text."""
    if run.diverged or not run.validation_losses or not run.training_losses:
        return None
    best_validation = min(run.validation_losses)
    last_validation = run.validation_losses[-1]
    last_training = run.training_losses[-1]
    # The validation loss ended over 10% and 0.05 nats above its best, and the training loss ended 20% below it.
    turned_upward = last_validation > 1.1 * best_validation + 0.05 and last_training < 0.8 * last_validation
    # The model has memorised its text if the training loss is far below the validation loss. A validation text that
    # the user gave (`sources.valid`) may just be harder, so the gap counts only for text that was held out.
    has_memorised = run.training_loss < 0.6 * run.validation_loss - 0.1 and not run.sources.valid
    if not (turned_upward or has_memorised):
        return None

    evidence = Message(
        "The training loss ended at {training:.2f}; the validation loss at {validation:.2f}, after a low of "
        "{best:.2f}, whose model was kept.",
        training=last_training,
        validation=last_validation,
        best=best_validation,
    )
    remedy = {
        # Stop where the validation loss was lowest, and at half of the steps at the latest.
        "steps": max(1, min(run.best_step, run.steps // 2)),
        "epochs": None,
        "minutes": None,
        "batch_tokens": run.batch_tokens,  # so that each step stays the same size
        "dropout": max(OVERFIT_DROPOUT, run.dropout),
    }
    return decisive_suspicion(evidence, _explain_overfitting(run), remedy)


def _explain_overfitting(run: TextMeasurements) -> Message:
    characters = len(run.dataset.training)
    explanation = Message(
        "In {passes:,.0f} passes over its {count:,} characters, it has learned the text by heart, and not "
        "the language. Fewer steps and dropout help a little, and more text helps most.",
        passes=run.steps * run.batch_tokens / len(run.training_ids),
        count=characters,
    )
    # Fine-tuning is advised only for a short text, and only to a user who trained our Transformer from scratch.
    if characters >= SHORT_TEXT_CHARACTERS or run.settings.init_from or not run.is_transformer:
        return explanation
    advice = Message("With so little, start from a trained model with {--init-from}.")
    return join([explanation, advice], SENTENCE_SPACE)


@as_too_slow
def too_slow(run: TextMeasurements) -> Suspicion | None:
    """Detect a run that stopped before it had learned a text in which there is something to learn."""
    if has_hardly_trained(run) and _underfits(run) and _text_has_pattern(run):
        return suspect_too_slow(run)
    return None


@cause(
    "no-better-than-counting",
    in_context("cause", "no-better-than-counting"),
)
def no_better_than_counting(run: TextMeasurements) -> Suspicion | None:
    """Detect a model that does not beat the unigram and bigram baselines."""
    if not run.misses_baseline or run.diverged:
        return None
    evidence = Message(
        "Its validation loss is {loss:.2f}. Counting how common each {token} is gives {unigram:.2f}, and counting "
        "which {token} follows which gives {bigram:.2f}.",
        loss=run.validation_loss,
        token=run.token_noun,
        unigram=run.baselines.unigram,
        bigram=run.baselines.bigram,
    )
    if not _text_has_pattern(run):
        explanation = Message(
            "No {token} says anything about the next, so there is little for any model to learn. The text may be "
            "random, encoded or read in the wrong {--encoding}, or the validation text may be of another kind.",
            token=run.token_noun,
        )
        # A data suspicion has advice in the place of a remedy, since no setting would help.
        return data_suspicion(evidence, explanation, CHECK_THE_TEXT)
    explanation = _explain_unused_context(run)
    if not _underfits(run):  # It does much better on its training text, so more training would not help.
        return data_suspicion(evidence, explanation, CHECK_THE_TEXT)
    return decisive_suspicion(evidence, explanation, _reset_extreme_settings(run) or train_longer(run))


def _explain_unused_context(run: TextMeasurements) -> Message:
    if run.is_transformer:
        return Message(
            "A table of counts does as well, so attention has not yet learned to use anything before the last {token}. "
            "That comes last, and needs more steps, room in the model, and enough text.",
            token=run.token_noun,
        )
    return Message(
        "A table of counts does as well, so the model makes no use of anything before the last {token}. If it can see "
        "further back, it needs more steps, room, and enough text.",
        token=run.token_noun,
    )


def _text_has_pattern(run: TextMeasurements) -> bool:
    """Return whether a token says something about the next one: the bigram loss is 3% under the unigram loss."""
    return run.baselines.bigram < 0.97 * run.baselines.unigram


def _underfits(run: TextMeasurements) -> bool:
    """Return whether a model misses the baseline, and its loss is less than 20% lower on its own training text."""
    return run.misses_baseline and not run.diverged and run.training_loss > 0.8 * run.validation_loss


def _reset_extreme_settings(run: TextMeasurements) -> Remedy:
    """Return a remedy that puts back to its default each setting that is too extreme to learn with."""
    settings = run.settings
    extreme = []
    if settings.context and settings.context < 8:
        extreme.append("context")
    if settings.dropout and settings.dropout > 0.4:
        extreme.append("dropout")
    if settings.weight_decay and settings.weight_decay > 2:
        extreme.append("weight_decay")
    if settings.batch_tokens and settings.batch_tokens < 64:
        extreme.append("batch_tokens")
    if run.is_transformer and settings.width and settings.width < 16:
        extreme += ["width", "heads", "kv_heads", "ffn"]  # The last three must suit the width.
    return dict.fromkeys(extreme, None)  # None asks for the default.
