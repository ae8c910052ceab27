"""This module declares the failures that `whygrad doctor` can detect in a translator's training run.

A *cause* is one known way to fail. Its detector looks at the run's measurements, and returns None or a `Suspicion`: the
evidence, an explanation, and any *remedy*, which is a dict of the settings to retrain with (None means the default). A
*decisive* suspicion needs no retraining to confirm it, and a *data* suspicion has advice in the place of a remedy. The
*baseline* copies the translation of the most similar training sentence. Scores are chrF, from 0 to 100. The decorator
`@cause` makes a `Cause` of a detector. Each `@as_...` is the same decorator for a cause whose name a language model's
doctor shares.
"""

import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from whygrad.insight.doctor import Cause, Remedy, Suspicion, cause
from whygrad.messages import SENTENCE_SPACE, Message, in_context, join
from whygrad.tasks.sequence.defaults import round_rate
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
from whygrad.tasks.translation.dataset import FEW_PAIRS
from whygrad.tasks.translation.doctor.alignment import AlignedSpan, realign
from whygrad.tasks.translation.doctor.measurements import TranslatorMeasurements, WordProbe
from whygrad.tasks.translation.evaluate import loss_per_token
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.text.tokenizers import Tokenizer

# A corpus is misaligned if this share of its lines is shifted against their translations.
ALARMING_SHIFTED_SHARE = 0.05
# It is also misaligned if this share of its lines is either shifted or has no translation nearby.
ALARMING_UNMATCHED_SHARE = 0.3
# Retraining is worthwhile only if more than this share of the pairs can be realigned.
MIN_RECOVERABLE_SHARE = 0.2
# A model with at least this validation score shows that its sources do have their translations beside them.
CONVINCING_CHRF = 60
MIN_DISTINCT_SOURCE_SHARE = 0.1  # If a smaller share of its sources is distinct, a corpus is mostly repeats.

# These shares of <unk> tokens are too high: the first for a model that misses its baseline, the second for any model.
ALARMING_UNKNOWN_SHARE_IF_FAILING = 0.08
ALARMING_UNKNOWN_SHARE = 0.2

# The *probe* words are common words that a fine-tuned model's new pairs lack. It has forgotten its language if its
# translations of them score under `FORGOTTEN_CHRF` against the original model's. If that model is gone, the test is
# whether the share of different translations is under `FORGOTTEN_VARIETY`.
FORGOTTEN_CHRF = 20
FORGOTTEN_VARIETY = 0.3
MIN_PROBE_WORDS = 20
FORGOTTEN_LR_DIVISOR = 10  # The remedy divides the learning rate by this.
QUOTED_CHARACTERS = 60  # of a translation, in the evidence

# A model has memorised its pairs if its chrF on them beats that on the validation pairs by this gap and by this ratio.
MEMORISED_CHRF_GAP = 25
MEMORISED_CHRF_RATIO = 1.8
# The validation loss has turned upward if it ends above its own lowest value, and above the training loss, by these
# margins.
UPTURN_ABOVE_BEST_NATS = 0.3
UPTURN_ABOVE_TRAINING_NATS = 1
POOR_BASELINE_RATIO = 1.2  # A model is poor if its score is under this multiple of the baseline's.
OVERFIT_DROPOUT = 0.3  # The remedy sets this dropout, if the run had less than `AMPLE_DROPOUT`.
AMPLE_DROPOUT = 0.25

LEARNED_LOSS_RATIO = 0.7  # A model has learned something if its last loss is under this share of its first.

MEND_THE_PAIRS = Message("# mend or add to the pairs (`whygrad corpus` shows them), and train again")


def detect_causes(run: TranslatorMeasurements) -> dict[Cause, Suspicion]:
    """Return the causes that fit a run. A cause comes before any others that it can bring about."""
    found = {}
    for candidate in (
        future_leak,
        misaligned_corpus,
        lr_too_high,
        forgotten,
        unknown_words,
        overfit,
        source_ignored,
    ):
        if suspicion := candidate(run):
            found[candidate] = suspicion

    # Any cause that was found explains slow learning, so `too_slow` is not tried. The exception is `source_ignored`,
    # which is also a symptom of too little training. For a run that has hardly trained, `too_slow` then comes first.
    is_slowness_explained = any(other is not source_ignored for other in found)
    if is_slowness_explained:
        return found
    slowness = too_slow(run)
    if not slowness:
        return found
    if has_hardly_trained(run):
        return {too_slow: slowness, **found}
    return {**found, too_slow: slowness}


@as_future_leak
def future_leak(run: TranslatorMeasurements) -> Suspicion | None:
    """Detect a decoder whose causal mask does nothing, or that does better without it."""
    unmasked = copy.copy(run.translator)
    unmasked.device = without_causal_mask(run.device)
    masked_loss = loss_per_token(run.translator, run.training_sample)
    unmasked_loss = loss_per_token(unmasked, run.training_sample)
    # A sound model's loss changes when the mask is removed. One that has taken a single step is too new to judge.
    if unmasked_loss == masked_loss and run.misses_baseline and run.steps > 1:
        evidence = Message(
            "The loss is {loss:.2f} with the decoder's mask and without it, so the mask does nothing.",
            loss=masked_loss,
        )
    elif gains_without_mask(masked_loss, unmasked_loss):
        evidence = Message(
            "The loss is {masked:.2f}, but {unmasked:.2f} if the decoder may see later target tokens.",
            masked=masked_loss,
            unmasked=unmasked_loss,
        )
    else:
        return None
    explanation = Message(
        "In training, the decoder could see the token that it had to predict, so it learned to copy. When "
        "translating there is nothing to copy. Train with the lower-triangular mask that whygrad's own attention has."
    )
    # "again" is not a setting. It asks for the same run once more, with attention that has the mask.
    return decisive_suspicion(evidence, explanation, remedy={"again": True})


@cause("misaligned-corpus", in_context("cause", "misaligned-corpus"))
def misaligned_corpus(run: TranslatorMeasurements) -> Suspicion | None:
    """Detect sources that do not stand beside their own translations."""
    pairs = run.raw_pairs
    # A span is a run of lines whose translations are all `offset` lines away, or nowhere near if that is None.
    shifted = [span for span in run.aligned_spans if span.offset not in (0, None)]
    unmatched = list(shifted)
    # Finding no translation nearby is weak evidence, so it counts only if the model scores badly too.
    if run.validation_chrf < CONVINCING_CHRF:
        unmatched += [span for span in run.aligned_spans if span.offset is None]
    are_many_shifted = _count_lines(shifted) >= ALARMING_SHIFTED_SHARE * len(pairs)
    are_many_unmatched = _count_lines(unmatched) >= ALARMING_UNMATCHED_SHARE * len(pairs)
    # The alignment compares sources with each other, so it tells nothing of a corpus whose sources are mostly the same.
    if not (are_many_shifted or are_many_unmatched) or _are_mostly_repeats([source for source, _ in pairs]):
        return None

    longest = max(unmatched, key=lambda span: len(span.lines))
    evidence = Message(
        "{count:,} of {total:,} pairs do not match. From pair {first:,} to {last:,}, {offset}.",
        count=_count_lines(unmatched),
        total=len(pairs),
        first=longest.lines.start + 1,
        last=longest.lines.stop,
        offset=_describe_offset(longest.offset),
    )
    explanation = Message(
        "A line is missing from one side, or one side was sorted or shuffled alone. A source then says nothing about "
        "the target beside it. Mend the file; {--fix} trains on the pairs that can be matched up again."
    )
    if len(realign(pairs, run.aligned_spans)) > MIN_RECOVERABLE_SHARE * len(pairs):
        # "realigned" is not a setting. It asks for a run on the pairs that can be matched up again.
        return decisive_suspicion(evidence, explanation, {"realigned": True})
    # `alone` hides the other causes, whose evidence means nothing on such a corpus.
    return replace(data_suspicion(evidence, explanation, MEND_THE_PAIRS), alone=True)


def _count_lines(spans: Iterable[AlignedSpan]) -> int:
    return sum(len(span.lines) for span in spans)


def _are_mostly_repeats(sources: Sequence[str]) -> bool:
    """Return whether there are so few different sources that they cannot say what each target is."""
    return len(set(sources)) < MIN_DISTINCT_SOURCE_SHARE * len(sources)


def _describe_offset(offset: int | None) -> Message:
    if not offset:  # It is None. A span with an offset of 0 is aligned, and is never described.
        return Message("no nearby target is like a translation of its source")
    if offset > 0:
        return Message("each source's translation is {lines} further down", lines=offset)
    return Message("each source's translation is {lines} further up", lines=-offset)


@as_unknown_words
def unknown_words(run: TranslatorMeasurements) -> Suspicion | None:
    """Detect a vocabulary of words that leaves out much of either side."""
    pairs = run.training_sample + run.validation_sample
    source_share = _unknown_share(run.translator.source_tokenizer, [source for source, _ in pairs])
    target_share = _unknown_share(run.translator.target_tokenizer, [target for _, target in pairs])
    threshold = ALARMING_UNKNOWN_SHARE_IF_FAILING if run.misses_baseline else ALARMING_UNKNOWN_SHARE
    if max(source_share, target_share) < threshold:
        return None
    evidence = Message(
        "{source:.0%} of the source tokens and {target:.0%} of the target tokens are <unk>.",
        source=source_share,
        target=target_share,
    )
    explanation = Message(
        "Every word outside the vocabulary becomes the same token, so the model can neither read nor write it. "
        "Subwords can spell any word."
    )
    # Fine-tuning would keep the old vocabulary, so the remedy trains a new model.
    remedy = {"tokens": "subword", "vocab": None, "min_count": None, "init_from": None}
    return decisive_suspicion(evidence, explanation, remedy)


def _unknown_share(tokenizer: Tokenizer, texts: list[str]) -> float:
    ids = []
    for text in texts:
        ids += tokenizer.encode(text)[:-1]  # without the end token
    return ids.count(tokenizer.unknown) / max(1, len(ids))


@cause("forgotten", in_context("cause", "forgotten"))
def forgotten(run: TranslatorMeasurements) -> Suspicion | None:
    """Detect catastrophic forgetting: a fine-tuned model that can no longer translate common words."""
    if not run.settings.init_from or run.diverged:
        return None
    probe = run.word_probe
    if len(probe.words) < MIN_PROBE_WORDS:
        return None
    if probe.original_translations:  # The model from before fine-tuning is still available.
        chrf = TranslationScorer(probe.original_translations)(probe.tuned_translations).chrf
        if chrf >= FORGOTTEN_CHRF:
            return None
        comparison = Message("Its answers agree with its old ones by chrF {chrf:.0f}.", chrf=chrf)
        evidence = join([_describe_probe(probe), comparison], SENTENCE_SPACE)
    elif len(set(probe.tuned_translations)) / len(probe.tuned_translations) < FORGOTTEN_VARIETY:
        evidence = _describe_probe(probe)
    else:
        return None
    explanation = Message(
        "It has forgotten its language. Every step pulled it towards the new pairs, and nothing held it to what it "
        "knew. Take smaller steps, or mix in pairs like those that it first learned from ({--also})."
    )
    return decisive_suspicion(evidence, explanation, {"lr": round_rate(run.lr / FORGOTTEN_LR_DIVISOR)})


def _describe_probe(probe: WordProbe) -> Message:
    """Say how few different answers the probe words get, with an example of the commonest."""
    answer, count = Counter(probe.tuned_translations).most_common(1)[0]
    index = probe.tuned_translations.index(answer)
    example: str = repr(probe.words[index])
    if probe.original_translations:
        example = Message(
            "{word}, where it used to give {before!r}",
            word=example,
            before=probe.original_translations[index],
        )
    return Message(
        "To {total} common words that are not in the new pairs, it gives {distinct} different answers. "
        "{count} get {answer!r}, such as {example}.",
        total=len(probe.words),
        distinct=len(set(probe.tuned_translations)),
        count=count,
        answer=answer[:QUOTED_CHARACTERS],
        example=example,
    )


@as_overfit
def overfit(run: TranslatorMeasurements) -> Suspicion | None:
    """Detect a model that is far better on its training pairs, or a poor one whose validation loss turned upward."""
    if run.diverged or not run.validation_losses or not run.training_losses:
        return None
    best_validation = min(run.validation_losses)
    last_validation = run.validation_losses[-1]
    last_training = run.training_losses[-1]
    turned_upward = (
        last_validation > best_validation + UPTURN_ABOVE_BEST_NATS
        and last_validation > last_training + UPTURN_ABOVE_TRAINING_NATS
    )
    has_memorised = run.training_chrf > max(
        MEMORISED_CHRF_RATIO * run.validation_chrf, run.validation_chrf + MEMORISED_CHRF_GAP
    )
    if not (has_memorised or (turned_upward and _is_poor(run))):
        return None

    evidence = Message(
        "It has {scores}. The training loss ended at {training:.2f}; the validation loss at "
        "{validation:.2f}, after a low of {best:.2f}.",
        scores=run.describe_scores(),
        training=last_training,
        validation=last_validation,
        best=best_validation,
    )
    explanation = _explain_overfitting(run)
    if remedy := _choose_overfitting_remedy(run):
        return decisive_suspicion(evidence, explanation, remedy)
    return data_suspicion(evidence, explanation, MEND_THE_PAIRS)


def _is_poor(run: TranslatorMeasurements) -> bool:
    return run.validation_chrf < POOR_BASELINE_RATIO * run.baseline_chrf


def _is_from_scratch_on_few_pairs(run: TranslatorMeasurements) -> bool:
    """Return whether a model was trained from scratch on too few pairs."""
    return len(run.dataset.training) < FEW_PAIRS and not run.settings.init_from


def _explain_overfitting(run: TranslatorMeasurements) -> Message:
    explanation = Message(
        "It has learned its {count:,} pairs by heart, and not the language. Dropout helps a little, and more pairs "
        "({--also}) help most.",
        count=len(run.dataset.training),
    )
    if not _is_from_scratch_on_few_pairs(run):
        return explanation
    advice = Message("With so few, start from a trained model with {--init-from}.")
    return join([explanation, advice], SENTENCE_SPACE)


def _choose_overfitting_remedy(run: TranslatorMeasurements) -> Remedy | None:
    """Fine-tune whygrad's own ("bundled") Chinese→English model if it suits, or else add dropout if there is little."""
    config = run.translator.config
    languages = (config.source_language, config.target_language)
    if _is_from_scratch_on_few_pairs(run) and languages == ("zh", "en"):
        back_to_defaults = dict.fromkeys(
            [*TranslationSettings.fixed_by_model(), "optimizer", "lr", "dropout", "weight_decay"]
        )
        return {**back_to_defaults, "init_from": "bundled"}
    if run.dropout < AMPLE_DROPOUT:
        return {"dropout": OVERFIT_DROPOUT}
    return None


@cause("source-ignored", in_context("cause", "source-ignored"))
def source_ignored(run: TranslatorMeasurements) -> Suspicion | None:
    """Detect a model that has learned the target language, and does as well with any source as with the right one."""
    losses = run.training_losses
    has_learned_something = len(losses) >= 2 and losses[-1] < LEARNED_LOSS_RATIO * losses[0]
    if run.diverged or not has_learned_something:
        return None
    sources, targets = zip(*run.validation_sample, strict=True)
    # Each target gets the next pair's source. A sample of a single pair has no other, and stays as it is.
    mismatched = list(zip(sources[1:], targets, strict=False)) or run.validation_sample
    matched_loss = loss_per_token(run.translator, run.validation_sample)
    mismatched_loss = loss_per_token(run.translator, mismatched)
    # The model is indifferent if the wrong source raises its loss by less than 3% plus 0.02 nats.
    is_indifferent = mismatched_loss < 1.03 * matched_loss + 0.02
    if not is_indifferent:
        return None

    evidence = Message(
        "The validation loss is {matched:.2f} with each pair's own source, and {mismatched:.2f} with another pair's.",
        matched=matched_loss,
        mismatched=mismatched_loss,
    )
    explanation = Message(
        "It writes the target language without reading the source. Either the source column says nothing about "
        "the target (check it with `whygrad corpus`), or attention has not yet found the source, which it learns last."
    )
    if _are_mostly_repeats(sources):  # Then no amount of training could tell the targets from the sources.
        return data_suspicion(evidence, explanation, MEND_THE_PAIRS)
    return decisive_suspicion(evidence, explanation, train_longer(run))


@as_too_slow
def too_slow(run: TranslatorMeasurements) -> Suspicion | None:
    """Detect a model that misses the baseline, and has not memorised its training pairs either."""
    if not run.misses_baseline or run.diverged:
        return None
    if run.training_chrf > run.validation_chrf + MEMORISED_CHRF_GAP:
        return None
    return suspect_too_slow(run)
