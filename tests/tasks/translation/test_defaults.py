"""With no flags, the recipe suits the corpus. These tests hold the direction of each rule, and not its constants."""

import copy
from itertools import islice

import numpy as np
import pytest

from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.translation.batches import Augmentation, TokenizedCorpus
from whygrad.tasks.translation.defaults import choose_plan
from whygrad.tasks.translation.presets import choose_preset
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.vocabulary import learn_tokenizers


@pytest.fixture(scope="module")
def plan():
    pairs = phrasebook(300)
    source, target, shape = learn_tokenizers(pairs, TranslationSettings(), folds=False)
    few = TokenizedCorpus(pairs, source, target)

    def plan(count, speed=10_000, rehearses=False, **flags):
        data = copy.deepcopy(few)  # A plan depends only on the sentences' lengths.
        for side in data.source, data.target:
            side.lengths = np.resize(side.lengths, count)
        data.usable = np.arange(count)
        return choose_plan(TranslationSettings(**flags), shape, data, lambda: speed, rehearses), data

    return plan


def test_a_small_corpus_gets_more_dropout_smaller_batches_and_a_warm_up_that_ends(plan):
    (few, _), (many, _) = plan(300), plan(300_000)
    assert few.recipe.dropout > many.recipe.dropout
    assert few.batch_tokens < many.batch_tokens
    assert 1 < few.recipe.warmup * few.budget.steps < few.budget.steps / 2
    assert 0 < many.recipe.warmup < 0.5
    assert max(few.budget.seconds, many.budget.seconds) <= 600


def test_a_slow_machine_sees_the_corpus_less_often_and_so_gets_less_dropout(plan):
    (slow, _), (fast, _) = (plan(50_000, speed, minutes=10) for speed in (3_000, 30_000))
    assert slow.recipe.dropout < fast.recipe.dropout
    assert slow.batch_tokens < fast.batch_tokens
    assert plan(300, 3_000, steps=50)[0] == plan(300, 30_000, steps=50)[0]


def test_a_longer_run_decays_its_weights_less_in_each_step_and_fine_tuning_not_at_all(plan):
    short, long = (plan(300, steps=steps)[0].recipe.weight_decay for steps in (1_000, 20_000))
    assert short > long > plan(300, steps=1_000, init_from="bundled")[0].recipe.weight_decay == 0


def test_a_handful_of_pairs_is_learned_gently_and_with_much_rehearsal(plan):
    few, more = (plan(count, rehearses=True, init_from="bundled")[0] for count in (10, 300))
    assert few.recipe.lr < more.recipe.lr
    assert few.made_tokens / few.batch_tokens > more.made_tokens / more.batch_tokens
    assert few.recipe.dropout == 0 < more.recipe.dropout


def test_pieces_are_split_only_over_many_epochs_and_never_without_dropout(plan):
    assert plan(300, steps=1000)[0].sampling > 0
    assert plan(300, steps=10)[0].sampling == plan(300, steps=1000, dropout=0.0)[0].sampling == 0


def test_only_few_pairs_are_joined_and_they_have_their_dropout_faded_most(plan):
    (few, _), (many, _) = (plan(count, 10**5, minutes=10) for count in (3_000, 30_000))
    assert few.joining > many.joining == 0
    assert few.recipe.dropout_at(1) < many.recipe.dropout_at(1)


def test_a_long_run_ends_with_the_dropout_of_a_short_one_unless_the_dropout_is_given(plan):
    short, long = (plan(50_000, speed, minutes=10)[0].recipe for speed in (15_000, 10**5))
    assert short.dropout_at(0) == short.dropout_at(1) < long.dropout_at(0.2)
    assert long.dropout_at(1) == pytest.approx(short.dropout_at(1), abs=0.04)
    assert plan(50_000, 10**5, minutes=10, dropout=0.3)[0].recipe.dropout_at(1) == 0.3


def test_sampled_epochs_are_run_in_full():
    pairs = phrasebook(100)
    source, target, shape = learn_tokenizers(pairs, TranslationSettings(), folds=False)
    data = TokenizedCorpus(pairs, source, target)
    made = choose_plan(TranslationSettings(epochs=60), shape, data, lambda: 1)
    batches = islice(
        data.batches(made.batch_tokens, 0, augmentation=Augmentation(made.sampling, made.splits_targets)),
        made.budget.steps,
    )
    assert made.sampling > 0
    assert sum(len(batch.target.lengths) for batch in batches) == 60 * 100


def test_more_text_gets_more_subwords():
    few, more = (learn_tokenizers(phrasebook(count), TranslationSettings(), False)[1] for count in (30, 1000))
    assert len(few) < len(more)


def test_flags_win_over_the_rule_even_when_they_are_zero(plan):
    made, _ = plan(300, steps=7, dropout=0.0, weight_decay=0.0, lr=0.123, optimizer="sgd", batch_tokens=99)
    recipe = made.recipe
    assert (recipe.dropout, recipe.weight_decay, recipe.lr, recipe.optimizer) == (0, 0, 0.123, "sgd")
    assert (made.budget.steps, made.budget.seconds, made.patience, made.batch_tokens) == (7, None, None, 99)


def test_two_epochs_show_every_pair_twice_within_the_limit_on_tokens(plan):
    made, data = plan(300, epochs=2, batch_tokens=100)
    batches = [chosen for number in range(2) for chosen in data.shuffle(number, 100, seed=0)]
    assert made.budget.steps == len(batches)
    assert np.bincount(np.concatenate(batches)).tolist() == [2] * 300
    assert max(data.batch(chosen).size for chosen in batches) <= 100


def test_base_is_the_papers_model():
    preset = choose_preset(TranslationSettings(preset="base"))
    shape = preset.shape
    assert (shape.width, shape.ffn, shape.heads, shape.norm, preset.smoothing) == (512, 2048, 8, "after", 0.1)
    assert shape.encoder_layers == shape.decoder_layers == 6
