"""Which way a model translates, and into which language and script, where it has a choice."""

import copy
from dataclasses import replace

from whygrad.errors import InputError
from whygrad.tasks.translation.storage import TranslationModel
from whygrad.text import tags
from whygrad.text.folding import script_named
from whygrad.text.languages import language_code


def turned(trained: TranslationModel) -> TranslationModel:
    """The other direction of a model that has both. It is the same weights, started with another token."""
    model, source, target, usage, description = trained
    assert usage.reverse
    return TranslationModel(
        model, target, source, replace(usage.reverse, reverse=replace(usage, reverse=None)), description
    )


def directed(
    trained: TranslationModel, source: str | None, target: str | None, strict: bool = True
) -> TranslationModel:
    """The model for these languages. Unless `strict`, one that lacks them stays as it is."""
    if not (source or target):
        return trained
    ways = [trained, turned(trained)] if trained.usage.reverse else [trained]
    best = max(ways, key=lambda way: _fit(way, source, target))
    if strict and target and _is_untaught_t5(trained):
        raise InputError(
            f"This T5 names no prompt for translating, so it cannot take --to {target}. Leave the flag out, and start "
            "the text with the prompt that it was taught.",
            f"这个 T5 没有给出用于翻译的提示词，所以不能用 --to {target}。请去掉它，并在文本开头写上模型学过的提示词。",
        )
    if _fit(best, source, target) < 0:
        if not strict:
            return trained
        asked = " ".join(f"{flag} {code}" for flag, code in (("--from", source), ("--to", target)) if code)
        known = [(way.usage.source_language or "?", ", ".join(targets_of(way)) or "?") for way in ways]
        raise InputError(
            f"This model cannot take {asked}. It translates {' and '.join(map(' to '.join, known))}.",
            f"这个模型不能用 {asked}。它能翻译的是：{'；'.join(map(' → '.join, known))}。",
        )
    if target and (tag := tags.tag_for(target, best.source_tokenizer.tags)):
        reader, usage = (
            copy.copy(best.source_tokenizer),
            replace(best.usage, target_language=language_code(target)),
        )
        reader.usual_tag = tag
        best = best._replace(source_tokenizer=reader, usage=usage)
    if script := script_named(target):
        best = best._replace(usage=replace(best.usage, script=script))
    return best


def translates(trained: TranslationModel, source: str | None, target: str | None) -> bool:
    return _fit(trained, source, target) >= 0


def targets_of(trained: TranslationModel) -> list[str]:
    own, marks = trained.usage.target_language, trained.source_tokenizer.tags
    return tags.languages_of(marks) + ([own] if own and not tags.tag_for(own, marks) else [])


def _is_untaught_t5(trained: TranslationModel) -> bool:
    reader = trained.source_tokenizer
    return reader.kind == "t5" and not reader.tags and "training" not in trained.description


def _fit(trained: TranslationModel, source: str | None, target: str | None) -> int:
    """Below 0 if the model's languages are others. Where it does not know one, any will do."""
    usage, marks = trained.usage, trained.source_tokenizer.tags
    is_tagged = bool(target and tags.tag_for(target, marks))
    by_target = 1 if is_tagged else _same(target, usage.target_language or ("?" if marks else None))
    return _same(source, usage.source_language) + by_target


def _same(given: str | None, known: str | None) -> int:
    if not (given and known):
        return 0
    return 1 if (language_code(given) or given.lower()).partition("-")[0] == known.partition("-")[0] else -9
