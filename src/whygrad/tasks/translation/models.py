"""This module opens what a translator's name stands for: the bundled model, a model folder, or a published model."""

import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from whygrad.backends.user_ops import UserOps
from whygrad.errors import InputError
from whygrad.files.folder import describe
from whygrad.pretrained import opus_mt
from whygrad.pretrained.files import Published, is_published
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.directions import directed
from whygrad.tasks.translation.storage import TranslationModel
from whygrad.text.languages import language_code

BUNDLED = Path(__file__).parent / "zh-en"
BUNDLED_LANGUAGES = ("zh", "en")
Name = str | os.PathLike[str] | None


def open_model(name: Name = None, user_ops: UserOps | None = None) -> TranslationModel:
    """Open one model, in its own direction."""
    name = os.fspath(name or BUNDLED)
    folder = BUNDLED if _is_alias(name, "bundled") else Path(name).expanduser()
    if not is_published(name):
        return storage.load(folder, user_ops or UserOps(), is_trusted=folder == BUNDLED)
    from whygrad.pretrained.families.marian import read_marian
    from whygrad.pretrained.families.t5 import read_t5

    files = Published(name)
    with files.damage_reported("model"):
        is_t5 = json.loads(files.read("config.json")).get("model_type") == "t5"
    return read_t5(files) if is_t5 else read_marian(files)


def open_route(
    name: Name, user_ops: UserOps | None, source: str | None, target: str | None, strict: bool = True
) -> list[TranslationModel]:
    """Open the model for these languages, or the two that go through English.

    Unless `strict`, a named model that lacks the languages stays as it is.
    """
    if not means_opus_mt(name, source, target):
        return [directed(open_model(name, user_ops), source, target, strict)]
    *earlier, last = opus_mt.find_route(source, target)
    # The user's own word for the target may name a script or a region too.
    return [*(_open_leg(leg, leg.target) for leg in earlier), _open_leg(last, target or last.target)]


def open_single(
    name: Name, user_ops: UserOps | None, source: str | None, target: str | None, strict: bool = True
) -> TranslationModel:
    """Do as `open_route` does, for a job that needs one model. Two are refused before they are downloaded."""
    if means_opus_mt(name, source, target) and len(route := opus_mt.find_route(source, target)) > 1:
        first, second = route
        raise InputError(
            f"OPUS-MT goes from {first.source} to {second.target} through English, with two models, and this needs "
            f"one. Name {first.model} or {second.model}, with its own languages.",
            f"OPUS-MT 从 {first.source} 到 {second.target} 要经英语中转，用到两个模型，而这里只能用一个。"
            f"请指定 {first.model} 或 {second.model}，以及它自己的语言。",
        )
    (trained,) = open_route(name, user_ops, source, target, strict)
    return trained


def means_opus_mt(name: Name, source: str | None, target: str | None) -> bool:
    """Tell whether the user has asked for OPUS-MT: by name, or by a language that the bundled model lacks."""
    if name:
        return _is_alias(os.fspath(name), opus_mt.NAME)
    codes = [language_code(language) for language in (source, target) if language]
    return any(code and code not in BUNDLED_LANGUAGES for code in codes)


def is_bundled(description: dict[str, Any]) -> bool:
    return description.get("training") == describe(BUNDLED)["training"]


def origin_record(trained: TranslationModel) -> dict[str, str]:
    """Describe the model that a fine-tuning starts from. Its name may come to stand for other weights."""
    published = {
        key: trained.description[key] for key in ("published", "revision") if key in trained.description
    }
    return published | {"sha256": hashlib.sha256(trained.model.parameters.flat.data).hexdigest()}


def open_origin(tuned: TranslationModel, user_ops: UserOps) -> TranslationModel | None:
    """Open the model that this one was fine-tuned from, unless that is gone, or another has taken its name."""
    training = tuned.description["training"]
    name = training["settings"].get("init_from")
    if not name:
        return None
    try:
        origin = open_single(
            name, user_ops, tuned.usage.source_language, tuned.usage.target_language, strict=False
        )
    except InputError:
        return None
    if recorded := training.get("origin"):
        is_same = recorded["sha256"] == origin_record(origin)["sha256"]
    else:  # A folder of format 3 or earlier has no record, but fine-tuning keeps the vocabulary.
        is_same = origin.target_tokenizer.pieces == tuned.target_tokenizer.pieces
    return origin if is_same else None


def _is_alias(name: str, alias: str) -> bool:
    """A folder of the user's that has this name comes first."""
    return name == alias and not Path(name).is_dir()


def _open_leg(leg: opus_mt.Leg, target: str) -> TranslationModel:
    """A model of a whole family does not know which of its languages it has been chosen for."""
    trained = open_model(leg.model)
    target_language = leg.target if leg.model.endswith(f"-{leg.target}") else None
    usage = replace(trained.usage, source_language=leg.source, target_language=target_language)
    return directed(trained._replace(usage=usage), leg.source, target)
