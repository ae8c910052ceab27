"""The model that a run starts from, new or another run's, and the corpus in its tokens."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whygrad.backends.user_ops import UserOps, norm_parameters
from whygrad.data.corpora.columns import direction
from whygrad.data.corpora.split import fingerprints
from whygrad.errors import InputError
from whygrad.localize.lexicon import Lexicon
from whygrad.localize.marks import SLOTS
from whygrad.localize.survey import finder_of, surveyed
from whygrad.localize.teaching import Lessons
from whygrad.models.transformer import Transformer
from whygrad.tasks.translation.batches import Tokenized
from whygrad.tasks.translation.dataset import FEW_PAIRS, Dataset, Pairs
from whygrad.tasks.translation.defaults import SMALL_CORPUS_PAIRS
from whygrad.tasks.translation.directions import directed, turned
from whygrad.tasks.translation.models import means_opus_mt, open_model, open_single
from whygrad.tasks.translation.presets import learn_tokenizers, preset_of
from whygrad.tasks.translation.settings import Settings
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.text import tags
from whygrad.text.folding import fold, script_named, scripts_among

MAX_LENGTH, ROOM_FOR_SLOTS = 256, 1000
Say = Callable[[str], None]
Taught = list[Lessons | None]  # for each direction that is trained


def from_nothing(
    dataset: Dataset, settings: Settings, user_ops: UserOps, say: Say
) -> tuple[TranslationModel, Taught]:
    if len(dataset.training) < FEW_PAIRS:
        say(
            f"So few pairs ({len(dataset.training):,}) cannot teach a language: expect it to learn little beyond "
            "these sentences. To adapt a model that knows the language already, use --init-from."
        )
    if settings.both_ways and dataset.source_language == dataset.target_language:
        raise InputError("--both-ways needs to know two different languages. Name them with --from and --to.")
    ways = [dataset, dataset.turned()] if settings.turns else [dataset]
    folds = _is_from_chinese(dataset, settings) if settings.fold is None else settings.fold
    scripts = [
        _script(way, settings, dataset.record[flag], say)
        for way, flag in zip(ways, ("target", "source"), strict=False)
    ]
    if settings.turns:  # Each side is a source too, and folding is for the one that is Chinese.
        is_chinese = [_is_from_chinese(way, settings.changed(preset=None)) for way in ways]
        sides = [
            one and (settings.preset != "classic" if settings.fold is None else settings.fold)
            for one in is_chinese
        ]
    else:
        sides = [folds, bool(scripts[0])]
    has_room = (
        preset_of(settings).tokens == "subword" and (settings.vocab or ROOM_FOR_SLOTS) >= ROOM_FOR_SLOTS
    )
    usages, taught = [], []
    for way, script, is_folded in zip(ways, scripts, sides, strict=False):
        usage = surveyed(
            TranslatorConfig(way.source_language, way.target_language, script=script), way.training
        )
        lessons = Lessons(_as_learned(way, script), finder_of(usage), is_folded) if usage.carries else None
        if lessons:
            usage = replace(
                usage, slots=lessons.roles if has_room else (), lexicon=lessons.lexicon.to_bytes()
            )
        usages.append(
            replace(
                usage,
                consensus=bool(lessons) and len(way.training) < SMALL_CORPUS_PAIRS and not settings.mono,
            )
        )
        taught.append(lessons)
    slots = [slot for role in SLOTS if any(role in usage.slots for usage in usages) for slot in SLOTS[role]]
    source, target, shape = learn_tokenizers(dataset.training, settings, sides[0], slots, sides[1])
    model = Transformer(replace(shape, norm_parameters=norm_parameters(shape.norm_operation, user_ops)))
    model.parameters.initialise(settings.seed or 0)
    trained = TranslationModel(
        model, source, target, replace(usages[0], reverse=usages[1] if settings.turns else None), {}
    )
    if source.kind != "subword":
        _report_unspelled(trained, dataset, say, " Lower --min-count to keep more.")
    return trained, taught


def _is_from_chinese(dataset: Dataset, settings: Settings) -> bool:
    source, target = (
        (code or "").split("-")[0] for code in (dataset.source_language, dataset.target_language)
    )
    return source == "zh" and target not in ("zh", "yue") and settings.preset != "classic"


def _script(way: Dataset, settings: Settings, flag: str | None, say: Say) -> str | None:
    """Chinese targets in a mixture of scripts are all learned as simplified, as they are where they are sources too.
    This is then the script that translations are put into."""
    other = replace(way, source_language=way.target_language, target_language=way.source_language)
    if settings.fold is False or not _is_from_chinese(
        other, settings.changed(preset=None) if settings.fold else settings
    ):
        return None
    found, named = scripts_among([target for _, target in way.training]), script_named(flag)
    if len(found) < 2 and not settings.turns:
        return None
    script = named or ("Hant" if found == {"Hant"} else "Hans")
    if len(found) == 2:
        kind, code = ("simplified", "zh-Hant") if script == "Hans" else ("traditional", "zh-Hans")
        say(
            f"The Chinese is in both scripts. The model will write {kind} characters, or the others with --to {code}."
        )
    return script


def _as_learned(way: Dataset, is_folded: object) -> Pairs:
    return [(source, fold(target)) for source, target in way.training] if is_folded else way.training


def from_model(
    dataset: Dataset, settings: Settings, user_ops: UserOps, say: Say
) -> tuple[TranslationModel, Taught]:
    """It takes the direction of the pairs, if it has that."""
    name, wanted = str(settings.init_from), (dataset.source_language, dataset.target_language)
    target = direction(dataset.record["target"], wanted[1])
    is_chosen_by_languages = means_opus_mt(name, *wanted)
    trained = (
        open_single(name, user_ops, wanted[0], target)
        if is_chosen_by_languages
        else open_model(name, user_ops)
    )
    known = trained.usage.source_language, trained.usage.target_language
    if trained.usage.reverse:
        trained = directed(trained, wanted[0], target, strict=False)
    elif settings.turns:
        raise InputError(
            f"{name} translates one way only, and {'--mono' if settings.mono else '--both-ways'} needs both. "
            "Leave the flag out, or start from a model that was trained with --both-ways."
        )
    elif known[0] != known[1] and known == wanted[::-1]:
        raise InputError(
            f"{name} translates {known[0]} to {known[1]}, and the corpus runs the other way. "
            f"Add --from {known[0]} --to {known[1]}."
        )
    if trained.source_tokenizer.tags:
        trained = _with_tag(trained, dataset, name, say)
    _report_unspelled(trained, dataset, say, "")
    taught = lessons_for(trained, dataset, settings)
    if is_own_corpus(trained, dataset):  # Its words have been counted.
        return trained, taught

    def with_words(usage: TranslatorConfig, lessons: Lessons | None) -> TranslatorConfig:
        return (
            replace(usage, lexicon=Lexicon.from_bytes(usage.lexicon).plus(lessons.lexicon).to_bytes())
            if lessons
            else usage
        )

    return _changed(trained, with_words, taught), taught


def is_own_corpus(trained: TranslationModel, dataset: Dataset) -> bool:
    return bool(
        trained.description.get("training", {}).get("data", {}).get("sha256") == dataset.record["sha256"]
    )


def _ways(
    trained: TranslationModel, dataset: Dataset, settings: Settings
) -> list[tuple[TranslationModel, Dataset]]:
    return [(trained, dataset), *([(turned(trained), dataset.turned())] if settings.turns else [])]


def _changed(
    trained: TranslationModel, change: Callable[[TranslatorConfig, Any], TranslatorConfig], by: Sequence[Any]
) -> TranslationModel:
    """`by` has something for each direction that is being trained."""
    usage = change(trained.usage, by[0])
    return trained._replace(
        usage=replace(usage, reverse=change(usage.reverse, by[1])) if usage.reverse and by[1:] else usage
    )


def lessons_for(trained: TranslationModel, dataset: Dataset, settings: Settings) -> Taught:
    """A model that came with no lexicon gets none, which would call most of the words that it knows unseen."""
    return [
        Lessons(_as_learned(pairs, writer.folds), finder_of(usage, reader), reader.folds)
        if usage.lexicon
        else None
        for (_, reader, writer, usage, _), pairs in _ways(trained, dataset, settings)
    ]


def _with_tag(trained: TranslationModel, dataset: Dataset, name: str, say: Say) -> TranslationModel:
    """The tokenizer keeps the tag of the corpus's language, so that translating adds it as training did."""
    reader = trained.source_tokenizer
    if all(tags.TAG.match(source) for source, _ in dataset.training):
        return trained
    # The flag comes first, as it may name the script too.
    languages = [language for language in (dataset.record["target"], dataset.target_language) if language]
    found = (tags.tag_for(language, reader.tags) for language in languages)
    reader.usual_tag = next(filter(None, found), "") if languages else reader.usual_tag
    if reader.usual_tag:
        say(f"{name} writes several languages, so a source that has no tag gets {reader.usual_tag}.")
    else:
        cause = f"has no tag for {languages[0]}" if languages else "the corpus names none"
        say(
            f"{name} writes several languages, and {cause}, so no tag is added. "
            f"To add one, give --to with its language: {tags.listed(reader.tags)}."
        )
    if not dataset.target_language:
        return trained
    return trained._replace(usage=replace(trained.usage, target_language=dataset.target_language))


def _report_unspelled(trained: TranslationModel, dataset: Dataset, say: Say, mend: str) -> None:
    for side, tokenizer in enumerate((trained.source_tokenizer, trained.target_tokenizer)):
        texts = (fold(pair[side]) if tokenizer.folds else pair[side] for pair in dataset.training[:20_000])
        if missing := Counter(piece for text in texts for piece in tokenizer.unspelled(text)):
            fate = "are spelled in bytes" if tokenizer.kind == "subword" else "become <unk>"
            examples = " ".join(piece for piece, _ in missing.most_common(10))
            say(
                f"The {('source', 'target')[side]} vocabulary lacks {len(missing):,} words or characters, "
                f"used {missing.total():,} times, which {fate}: {examples}.{mend}"
            )


def tokenize(
    dataset: Dataset, trained: TranslationModel, taught: Taught, settings: Settings, say: Say
) -> list[Tokenized]:
    """For each direction that is trained."""
    most, ways = settings.max_length or MAX_LENGTH, []
    limits = f"--max-length {most}" + f" or --batch-tokens {settings.batch_tokens}" * bool(
        settings.batch_tokens
    )
    for ((_, reader, writer, usage, _), pairs), lessons in zip(
        _ways(trained, dataset, settings), taught, strict=True
    ):
        data = Tokenized(
            pairs.training, reader, writer, most, lessons.versions(usage.slots) if lessons else ()
        )
        if settings.batch_tokens:
            data.usable = data.usable[data.target.lengths[data.usable] <= settings.batch_tokens]
        if not len(data.usable):
            raise InputError(f"Every pair has more tokens than {limits} allows. Raise that.")
        ways.append(data)
    if left_out := len(dataset.training) - len(ways[0].usable):
        say(f"Skipped {left_out:,} pairs with more tokens than {limits} allows.")
    return ways


def measured(
    trained: TranslationModel, dataset: Dataset, ways: list[Tokenized], fine_tuned: bool
) -> TranslationModel:
    """With the lengths that it is about to see, and its sentences' fingerprints."""
    seen = fingerprints(dataset.training, trained.usage.seen)

    def with_lengths(usage: TranslatorConfig, data: Tokenized) -> TranslatorConfig:
        sources, targets = data.source.lengths[data.usable], data.target.lengths[data.usable]
        longest = max(32, int(1.25 * np.quantile(sources, 0.999)))
        ratio = round(max(2.0, float(np.quantile(targets / sources, 0.995))), 2)
        if fine_tuned:
            longest, ratio = max(longest, usage.longest_source), max(ratio, usage.length_ratio)
        return replace(usage, longest_source=longest, length_ratio=ratio, seen=seen)

    return _changed(trained, with_lengths, ways)
