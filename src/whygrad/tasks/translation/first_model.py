"""This module makes the translator that a run starts from: a new one, or another model to fine-tune.

A *bundle* is the network with its tokenizers and its config. A run has one direction, or two if it learns both ways;
lists here have an item for each.

A translator *carries* numbers, names and the like through unchanged. To do so, it may read "⟦name1⟧ has ⟦number1⟧ cats"
for "Ann has 12 cats". Such a placeholder token is a *slot*, and "name" or "number" is its *role*. A `SlotAugmenter`
makes the pairs that teach slots, and builds the *lexicon*: the source words with their counts and usual translations.

To *fold* Chinese is to turn its traditional characters ("Hant", such as 貓) into simplified ones ("Hans", such as 猫).
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from whygrad.backends.user_ops import UserOps, count_norm_parameters
from whygrad.data.corpora.columns import language_to_expect
from whygrad.errors import InputError
from whygrad.layers.architecture import Architecture
from whygrad.localize.item_finder import finder_for, survey_corpus
from whygrad.localize.lexicon import Lexicon
from whygrad.localize.protect import SLOTS
from whygrad.localize.slot_training import SlotAugmenter
from whygrad.messages import SENTENCE_SPACE, Message, Option, in_context, join
from whygrad.models.transformer import Transformer
from whygrad.tasks.sequence.records import Say
from whygrad.tasks.translation.dataset import FEW_PAIRS, PairDataset, Pairs
from whygrad.tasks.translation.defaults import SMALL_CORPUS_PAIRS
from whygrad.tasks.translation.directions import select_direction
from whygrad.tasks.translation.models import means_opus_mt, open_model, open_single
from whygrad.tasks.translation.presets import choose_preset
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.tasks.translation.training_corpus import change_configs, fold_targets, make_slot_augmenters
from whygrad.tasks.translation.vocabulary import learn_tokenizers
from whygrad.text import tags
from whygrad.text.folding import chinese_script_of, detect_chinese_scripts, fold
from whygrad.text.tokenizers import Tokenizer

MIN_VOCABULARY_FOR_SLOTS = 1000  # A smaller one has no room for the placeholders' tokens.
PAIRS_CHECKED_FOR_UNKNOWNS = 20_000
UNKNOWN_EXAMPLES = 10  # how many missing words a notice quotes

SOURCE_SIDE = in_context("which vocabulary", "source")
TARGET_SIDE = in_context("which vocabulary", "target")


class FirstModel(NamedTuple):
    """This is the model before its first step."""

    bundle: TranslationModel
    augmenters: list[SlotAugmenter | None]  # for each direction; None where there is no lexicon


def create_model(
    dataset: PairDataset, settings: TranslationSettings, user_ops: UserOps, say: Say
) -> FirstModel:
    """Make a new translator for this corpus: its configs, its tokenizers, and random weights."""
    _check_corpus_suits_new_model(dataset, settings, say)
    directions = [dataset]
    # The dataset's record keeps what the user gave as --from ("source") and --to ("target").
    scripts = [_choose_output_script(dataset, settings, dataset.record["target"], say)]
    if settings.learns_reverse:
        directions.append(dataset.reverse_direction())
        scripts.append(_choose_output_script(directions[1], settings, dataset.record["source"], say))
    folds_source, folds_target = _choose_folding(dataset, settings, scripts[0])

    configs = []
    augmenters = []
    source_folding = [folds_source]
    if settings.learns_reverse:  # The second direction's source is the first one's target.
        source_folding.append(folds_target)
    for pairs, script, is_source_folded in zip(directions, scripts, source_folding, strict=True):
        config, augmenter = _configure_direction(pairs, settings, script, is_source_folded)
        configs.append(config)
        augmenters.append(augmenter)

    slots = _list_slot_tokens(configs)
    source, target, shape = learn_tokenizers(dataset.training, settings, folds_source, slots, folds_target)
    model = initialise_transformer(shape, settings, user_ops)
    config = replace(configs[0], reverse=configs[1] if settings.learns_reverse else None)
    bundle = TranslationModel(model, source, target, config=config, description={})
    if source.kind != "subword":  # Subwords can spell any text, but a rare word or character becomes <unk>.
        advice = Message("Lower {--min-count} to keep more.")
        for notice in _describe_unknown_tokens(bundle, dataset):
            say(join([notice, advice], SENTENCE_SPACE))
    return FirstModel(bundle, augmenters)


def initialise_transformer(
    shape: Architecture, settings: TranslationSettings, user_ops: UserOps
) -> Transformer:
    """Make a model with random weights. Its norm may be the user's own, which decides how many parameters that has."""
    model = Transformer(replace(shape, norm_parameters=count_norm_parameters(shape.norm_operation, user_ops)))
    model.parameters.initialise(settings.seed or 0)
    return model


def _check_corpus_suits_new_model(dataset: PairDataset, settings: TranslationSettings, say: Say) -> None:
    if len(dataset.training) < FEW_PAIRS:
        say(
            Message(
                "So few pairs ({count:,}) cannot teach a language: expect it to learn little beyond "
                "these sentences. To adapt a model that knows the language already, use {--init-from}.",
                count=len(dataset.training),
            )
        )
    if settings.both_ways and dataset.source_language == dataset.target_language:
        raise InputError(
            Message(
                "{--both-ways} needs to know two different languages. Name them with {--from} and {--to}."
            )
        )


def _is_from_chinese(source_language: str | None, target_language: str | None) -> bool:
    """Return whether the source is Chinese, and the target is a language other than Chinese or Cantonese ("yue")."""
    source = (source_language or "").split("-")[0]  # "zh-Hant" gives "zh".
    target = (target_language or "").split("-")[0]
    return source == "zh" and target not in ("zh", "yue")


def _may_fold(settings: TranslationSettings) -> bool:
    """Folding is on unless the user says otherwise, or chooses `--preset classic`, the tutorials' Transformer."""
    return settings.preset != "classic" if settings.fold is None else settings.fold


def _choose_folding(
    dataset: PairDataset, settings: TranslationSettings, output_script: str | None
) -> tuple[bool, bool]:
    """Return whether the source is folded, and whether the target is."""
    source = dataset.source_language
    target = dataset.target_language
    folds_source = _may_fold(settings) and _is_from_chinese(source, target)
    if settings.learns_reverse:  # Each side is a source too, and folding is for the one that is Chinese.
        return folds_source, _may_fold(settings) and _is_from_chinese(target, source)
    # With one direction, an explicit --fold applies to the source whatever its language. The target is folded only if
    # there is a script to convert the translations back into.
    return folds_source or bool(settings.fold), output_script is not None


def _choose_output_script(
    dataset: PairDataset, settings: TranslationSettings, to_flag: str | None, say: Say
) -> str | None:
    """Return the script of Chinese that translations are converted into, or None if they are left as they come.

    Chinese targets are folded for training if they mix the two scripts, or if the reverse direction reads them as
    sources. The model then writes only simplified characters, which have to be converted. `to_flag` is what the user
    gave as the language of these targets, such as "zh-Hant".
    """
    # The two languages are swapped, to test the target.
    is_into_chinese = _is_from_chinese(dataset.target_language, dataset.source_language)
    if not (is_into_chinese and _may_fold(settings)):
        return None
    found = detect_chinese_scripts([target for _, target in dataset.training])
    is_mixed = len(found) >= 2
    if not (is_mixed or settings.learns_reverse):
        return None
    script = chinese_script_of(to_flag) or ("Hant" if found == {"Hant"} else "Hans")
    if is_mixed:
        say(_describe_mixed_scripts(script))
    return script


def _describe_mixed_scripts(script: str) -> Message:
    if script == "Hans":
        return Message(
            "The Chinese is in both scripts. The model will write simplified characters, or the others with "
            "{--to zh-Hant}."
        )
    return Message(
        "The Chinese is in both scripts. The model will write traditional characters, or the others with "
        "{--to zh-Hans}."
    )


def _configure_direction(
    dataset: PairDataset, settings: TranslationSettings, script: str | None, is_source_folded: bool
) -> tuple[TranslatorConfig, SlotAugmenter | None]:
    """Make one direction's config, which lists the kinds of thing that it carries, and its augmenter if it has any."""
    config = TranslatorConfig(dataset.source_language, dataset.target_language, script=script)
    config = survey_corpus(config, dataset.training)  # This fills in `carries`.
    if not config.carries:  # The corpus is not prose, or its translations change every kind of thing.
        return config, None
    # With a script to convert its translations into, the model is trained to write simplified characters.
    pairs = fold_targets(dataset.training) if script else dataset.training
    augmenter = SlotAugmenter(pairs, finder_for(config), is_source_folded)
    config = replace(
        config,
        slots=augmenter.roles if _has_room_for_slots(settings) else (),
        lexicon=augmenter.lexicon.to_bytes(),
        # This stored name turns on minimum Bayes risk decoding, which helps a model that has seen little text. With
        # --mono, a model has seen more text than its pairs.
        consensus=len(dataset.training) < SMALL_CORPUS_PAIRS and not settings.mono,
    )
    return config, augmenter


def _has_room_for_slots(settings: TranslationSettings) -> bool:
    is_large_enough = settings.vocab is None or settings.vocab >= MIN_VOCABULARY_FOR_SLOTS
    return choose_preset(settings).tokens == "subword" and is_large_enough


def _list_slot_tokens(configs: list[TranslatorConfig]) -> list[str]:
    """List the placeholder tokens of every role that some direction will be taught."""
    tokens: list[str] = []
    for role, role_tokens in SLOTS.items():
        if any(role in config.slots for config in configs):
            tokens += role_tokens
    return tokens


def open_model_to_fine_tune(
    dataset: PairDataset, settings: TranslationSettings, user_ops: UserOps, say: Say
) -> FirstModel:
    """Open the model that --init-from names, in the direction of the pairs, and add their words to its lexicon."""
    name = str(settings.init_from)
    bundle = _open_in_direction(name, dataset, settings, user_ops)
    if bundle.source_tokenizer.tags:  # It is a multilingual model.
        bundle = _set_language_tag(bundle, dataset, name, say)
    for notice in _describe_unknown_tokens(bundle, dataset):
        say(notice)
    augmenters = make_slot_augmenters(bundle, dataset, settings)
    if not was_trained_on(bundle, dataset):  # Otherwise these words have been counted already.
        bundle = change_configs(bundle, _add_to_lexicon, augmenters)
    return FirstModel(bundle, augmenters)


def was_trained_on(bundle: TranslationModel, dataset: PairDataset) -> bool:
    """Return whether the model's last run had this very corpus."""
    record = bundle.description.get("training", {}).get("data", {})
    return bool(record.get("sha256") == dataset.record["sha256"])


def _open_in_direction(
    name: str, dataset: PairDataset, settings: TranslationSettings, user_ops: UserOps
) -> TranslationModel:
    """Open a model, turned to the pairs' direction if it has both. Refuse a model that cannot learn these pairs."""
    source = dataset.source_language
    # What the user gave as --to is preferred, as it may name a script too: "zh-Hant" where the corpus has "zh".
    target = language_to_expect(dataset.record["target"], dataset.target_language)
    if means_opus_mt(name, source, dataset.target_language):
        # OPUS-MT has a model for each pair of languages.
        bundle = open_single(name, user_ops, source, target)
    else:
        bundle = open_model(name, user_ops)
    if bundle.config.reverse:
        return select_direction(bundle, source, target, strict=False)

    if settings.learns_reverse:
        raise InputError(
            Message(
                "{name} translates one way only, and {option} needs both. "
                "Leave the flag out, or start from a model that was trained with {--both-ways}.",
                name=name,
                option=Option("--mono" if settings.mono else "--both-ways"),
            )
        )
    model_source = bundle.config.source_language
    model_target = bundle.config.target_language
    is_opposite = model_source == dataset.target_language and model_target == source
    if is_opposite and model_source != model_target:  # Two unknown or equal languages tell no direction.
        raise InputError(
            Message(
                "{name} translates {source} to {target}, and the corpus runs the other way. "
                "Add {from_option} {to_option}.",
                name=name,
                source=model_source,
                target=model_target,
                from_option=Option("--from", model_source),
                to_option=Option("--to", model_target),
            )
        )
    return bundle


def _add_to_lexicon(config: TranslatorConfig, augmenter: SlotAugmenter | None) -> TranslatorConfig:
    if not augmenter:
        return config
    lexicon = Lexicon.from_bytes(config.lexicon).plus(augmenter.lexicon)
    return replace(config, lexicon=lexicon.to_bytes())


def _set_language_tag(
    bundle: TranslationModel, dataset: PairDataset, name: str, say: Say
) -> TranslationModel:
    """For a multilingual model, choose the tag, such as >>fra<<, that is put before a source which has none.

    The tokenizer keeps the tag, so that translating adds it as training did. The config gets the target language too.
    """
    if all(tags.TAG.match(source) for source, _ in dataset.training):  # Each source has its own tag.
        return bundle
    tokenizer = bundle.source_tokenizer
    # What the user gave as --to is tried first, as it may name a script too, such as "zh-Hant".
    languages = [language for language in (dataset.record["target"], dataset.target_language) if language]
    if languages:
        candidates = (tags.tag_for(language, tokenizer.tags) for language in languages)
        tokenizer.usual_tag = next((tag for tag in candidates if tag), "")
    say(_describe_language_tag(name, tokenizer, languages))
    if not dataset.target_language:
        return bundle
    return bundle._replace(config=replace(bundle.config, target_language=dataset.target_language))


def _describe_language_tag(name: str, tokenizer: Tokenizer, languages: list[str]) -> Message:
    if tokenizer.usual_tag:
        return Message(
            "{name} writes several languages, so a source that has no tag gets {tag}.",
            name=name,
            tag=tokenizer.usual_tag,
        )
    if languages:
        return Message(
            "{name} writes several languages, and has no tag for {language}, so no tag is added. "
            "To add one, give {--to} with its language: {choices}.",
            name=name,
            language=languages[0],
            choices=tags.list_tags(tokenizer.tags),
        )
    return Message(
        "{name} writes several languages, and the corpus names none, so no tag is added. "
        "To add one, give {--to} with its language: {choices}.",
        name=name,
        choices=tags.list_tags(tokenizer.tags),
    )


def _describe_unknown_tokens(bundle: TranslationModel, dataset: PairDataset) -> list[Message]:
    """Return a notice for each side whose vocabulary lacks words or characters of the corpus."""
    pairs: Pairs = dataset.training[:PAIRS_CHECKED_FOR_UNKNOWNS]
    notices = [
        _describe_missing_pieces(SOURCE_SIDE, bundle.source_tokenizer, [source for source, _ in pairs]),
        _describe_missing_pieces(TARGET_SIDE, bundle.target_tokenizer, [target for _, target in pairs]),
    ]
    return [notice for notice in notices if notice]


def _describe_missing_pieces(side: Message, tokenizer: Tokenizer, texts: list[str]) -> Message | None:
    """Say what the tokenizer has no token for in these texts, if there is anything."""
    missing: Counter[str] = Counter()
    for text in texts:
        missing.update(tokenizer.out_of_vocabulary(fold(text) if tokenizer.folds else text))
    if not missing:
        return None
    if tokenizer.kind == "subword":
        fate = Message("are spelled in bytes")
    else:
        fate = Message("become <unk>")
    return Message(
        "The {side} vocabulary lacks {count:,} words or characters, used {uses:,} times, which {fate}: {examples}.",
        side=side,
        count=len(missing),
        uses=missing.total(),
        fate=fate,
        examples=" ".join(piece for piece, _ in missing.most_common(UNKNOWN_EXAMPLES)),
    )
