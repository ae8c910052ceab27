"""This module sets a translation model up for a pair of languages, where it has a choice.

A model may have a reverse direction, which uses the same weights. A multilingual one chooses its target language by a
tag at the start of the source, such as >>fra<<. And Chinese may be written in simplified or traditional script.

A `TranslationModel` is a network with its two tokenizers and its config, which names its languages and holds
the config of any `reverse` direction. Its `description` says how it was trained.
"""

import copy
from dataclasses import replace

from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, Option, bilingual, in_context, join
from whygrad.pretrained.families import traits_of
from whygrad.tasks.translation.storage import TranslationModel
from whygrad.text import tags
from whygrad.text.folding import chinese_script_of
from whygrad.text.languages import language_code

UNKNOWN_LANGUAGE = "?"
# These are the scores for comparing a requested language with the model's own, on the source or the target side.
# The two sides' scores are added, and the size of `MISMATCH` only has to outweigh a `MATCH` on the other side.
MATCH = 1
NOT_KNOWN = 0
MISMATCH = -9

_BETWEEN_DIRECTIONS = bilingual(" and ", "；")


def reverse_direction(model: TranslationModel) -> TranslationModel:
    """Return the other direction of a model that has both. It is the same weights, started with another token."""
    forward = model.config
    assert forward.reverse
    # The two configs change places. Only the outer one has a `reverse`.
    forward_alone = replace(forward, reverse=None)
    return model._replace(
        source_tokenizer=model.target_tokenizer,
        target_tokenizer=model.source_tokenizer,
        config=replace(forward.reverse, reverse=forward_alone),
    )


def select_direction(
    model: TranslationModel, source: str | None, target: str | None, strict: bool = True
) -> TranslationModel:
    """Return the model, set up for these languages.

    If it lacks them, raise an error; or if not `strict`, return the model unchanged.
    """
    if not (source or target):
        return model
    if strict and target and _lacks_prompts(model):
        raise InputError(
            Message(
                "This T5 names no prompt for translating, so it cannot take {option}. Leave the flag out, and start "
                "the text with the prompt that it was taught.",
                option=Option("--to", target),
            )
        )
    directions = [model]
    if model.config.reverse:
        directions.append(reverse_direction(model))
    best = max(directions, key=lambda direction: _score_direction(direction, source, target))
    if translates(best, source, target):
        return _set_target(best, target)
    if strict:
        raise InputError(_explain_mismatch(directions, source, target))
    return model


def translates(model: TranslationModel, source: str | None, target: str | None) -> bool:
    """Tell whether the model, in its present direction, suits these languages. An unknown language is no mismatch."""
    return _score_direction(model, source, target) >= 0


def target_languages(model: TranslationModel) -> list[str]:
    """Return the languages that the model can write: those of its tags, and its own."""
    known_tags = model.source_tokenizer.tags
    languages = list(tags.languages_of(known_tags))
    own = model.config.target_language
    if own and not tags.tag_for(own, known_tags):
        languages.append(own)
    return languages


def _set_target(model: TranslationModel, target: str | None) -> TranslationModel:
    """Return the model with the tag and the script that this target language calls for, if it calls for any."""
    tag = tags.tag_for(target, model.source_tokenizer.tags) if target else None
    if target and tag:
        tokenizer = copy.copy(model.source_tokenizer)
        tokenizer.usual_tag = tag  # It is put before any source that has no tag.
        config = replace(model.config, target_language=language_code(target))
        model = model._replace(source_tokenizer=tokenizer, config=config)
    script = chinese_script_of(target)
    if script:
        model = model._replace(config=replace(model.config, script=script))
    return model


def _explain_mismatch(directions: list[TranslationModel], source: str | None, target: str | None) -> Message:
    """Say which languages were asked for, and which the model has."""
    asked = [Option(flag, code) for flag, code in (("--from", source), ("--to", target)) if code]
    known = [
        in_context(
            "direction of translation",
            "{source} to {targets}",
            source=direction.config.source_language or UNKNOWN_LANGUAGE,
            targets=join(target_languages(direction) or [UNKNOWN_LANGUAGE], LIST_COMMA),
        )
        for direction in directions
    ]
    return Message(
        "This model cannot take {asked}. It translates {known}.",
        asked=join(asked, " "),
        known=join(known, _BETWEEN_DIRECTIONS),
    )


def _lacks_prompts(model: TranslationModel) -> bool:
    """Tell whether this model needs a prompt to translate, as T5 does, but has none to offer.

    Such a model's prompts are kept as its tokenizer's tags. If whygrad has fine-tuned it, it needs no prompt.
    """
    tokenizer = model.source_tokenizer
    return traits_of(tokenizer).needs_prompt and not tokenizer.tags and "training" not in model.description


def _score_direction(model: TranslationModel, source: str | None, target: str | None) -> int:
    """Score how well a direction suits these languages. The score is below 0 if either is a mismatch."""
    known_tags = model.source_tokenizer.tags
    own_target = model.config.target_language
    if target and tags.tag_for(target, known_tags):
        target_score = MATCH
    elif target and known_tags and not own_target:  # It writes only the languages of its tags.
        target_score = MISMATCH
    else:
        target_score = _score_language(target, own_target)
    return _score_language(source, model.config.source_language) + target_score


def _score_language(given: str | None, own: str | None) -> int:
    """Compare a user's name or code for a language with the model's own code. Scripts and regions do not count."""
    if not (given and own):
        return NOT_KNOWN
    code = language_code(given) or given.lower()
    # Only the part before a hyphen is compared, such as the "zh" of "zh-Hant".
    return MATCH if code.partition("-")[0] == own.partition("-")[0] else MISMATCH
