"""This module opens what a translator's name stands for: the bundled model, a model folder, or a published model.

The *bundled* model is the Chinese ⇄ English one that comes with whygrad, and a *published* one is from the Hugging Face
Hub. The name "opus-mt" stands for a *route*: the OPUS-MT model for a pair of languages, or the two models that pivot
through English, such as opus-mt-ko-en and then opus-mt-en-de. Each model of a route is a *leg*. A model's config names
its languages, and its `description` says where it came from and how it was trained.
"""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from whygrad.backends.user_ops import UserOps
from whygrad.errors import InputError
from whygrad.files.folder import describe
from whygrad.messages import Message
from whygrad.pretrained import opus_mt
from whygrad.pretrained.files import is_published
from whygrad.pretrained.loader import load_translator
from whygrad.tasks.translation import storage
from whygrad.tasks.translation.directions import select_direction
from whygrad.tasks.translation.storage import TranslationModel, TranslatorConfig
from whygrad.text.languages import language_code

BUNDLED = Path(__file__).parent / "zh-en"
BUNDLED_LANGUAGES = ("zh", "en")
ModelName = str | os.PathLike[str] | None  # None means the bundled model.


def open_model(name: ModelName = None, user_ops: UserOps | None = None) -> TranslationModel:
    """Open one model, set to the languages that it was saved with. The bundled one is then Chinese to English.

    `user_ops` are operations that the user has written, which a model folder may need in order to run.
    """
    name = os.fspath(name or BUNDLED)
    if is_published(name):
        return _open_published(name)
    folder = BUNDLED if _is_alias(name, "bundled") else Path(name).expanduser()
    # The bundled model's model.json is trusted and not validated, which saves time.
    return storage.load(folder, user_ops or UserOps(), is_trusted=folder == BUNDLED)


def _open_published(name: str) -> TranslationModel:
    network, tokenizers, description = load_translator(name)
    config = TranslatorConfig(tokenizers.source_language, tokenizers.target_language)
    return TranslationModel(network, tokenizers.source, tokenizers.target, config, description)


def open_route(
    name: ModelName, user_ops: UserOps | None, source: str | None, target: str | None, strict: bool = True
) -> list[TranslationModel]:
    """Open the model for these languages, or the two that go through English.

    A model that lacks the languages is refused if `strict`, and is otherwise returned as it was saved.
    """
    if not means_opus_mt(name, source, target):
        return [select_direction(open_model(name, user_ops), source, target, strict)]
    *earlier_legs, last_leg = opus_mt.find_route(source, target)
    models = [_open_leg(leg, leg.target) for leg in earlier_legs]
    # The user's `target` is preferred to the leg's bare code, as it may say more: "zh-Hant" where the leg has "zh".
    models.append(_open_leg(last_leg, target or last_leg.target))
    return models


def open_single(
    name: ModelName, user_ops: UserOps | None, source: str | None, target: str | None, strict: bool = True
) -> TranslationModel:
    """Open the one model for these languages. A route of two models is refused, before they are downloaded."""
    if means_opus_mt(name, source, target):
        route = opus_mt.find_route(source, target)
        if len(route) > 1:
            raise _refuse_two_models(*route)
    (model,) = open_route(name, user_ops, source, target, strict)
    return model


def _refuse_two_models(first: opus_mt.Leg, second: opus_mt.Leg) -> InputError:
    return InputError(
        Message(
            "OPUS-MT goes from {source} to {target} through English, with two models, and this needs one. "
            "Name {first} or {second}, with its own languages.",
            source=first.source,
            target=second.target,
            first=first.model,
            second=second.model,
        )
    )


def means_opus_mt(name: ModelName, source: str | None, target: str | None) -> bool:
    """Tell whether the user has asked for OPUS-MT: by name, or by a language that the bundled model lacks."""
    if name:
        return _is_alias(os.fspath(name), opus_mt.NAME)
    codes = [language_code(language) for language in (source, target) if language]
    return any(code and code not in BUNDLED_LANGUAGES for code in codes)


def is_bundled(description: dict[str, Any]) -> bool:
    """Tell whether a model's description is the bundled model's, wherever its folder lies."""
    return description.get("training") == describe(BUNDLED)["training"]


def origin_record(model: TranslationModel) -> dict[str, str]:
    """Describe the model that a fine-tuning starts from.

    Its name may later come to stand for other weights, so the record also has their hash.
    """
    description = model.description
    record: dict[str, str] = {
        key: description[key] for key in ("published", "revision") if key in description
    }
    network = model.model
    record["sha256"] = hashlib.sha256(network.parameters.flat.data).hexdigest()
    return record


def open_origin(tuned_model: TranslationModel, user_ops: UserOps) -> TranslationModel | None:
    """Open the model that this one was fine-tuned from, or return None if it is gone or its weights have changed."""
    training = tuned_model.description["training"]
    name = training["settings"].get("init_from")
    if not name:
        return None
    try:
        origin = open_single(
            name,
            user_ops,
            tuned_model.config.source_language,
            tuned_model.config.target_language,
            strict=False,
        )
    except InputError:
        return None
    if recorded := training.get("origin"):
        is_same = recorded["sha256"] == origin_record(origin)["sha256"]
    else:  # An old model folder has no hash. Fine-tuning keeps the vocabulary, so that is compared.
        is_same = origin.target_tokenizer.pieces == tuned_model.target_tokenizer.pieces
    return origin if is_same else None


def _is_alias(name: str, alias: str) -> bool:
    """Tell whether the name means this alias. It does not if the user has a folder of that name."""
    return name == alias and not Path(name).is_dir()


def _open_leg(leg: opus_mt.Leg, target: str) -> TranslationModel:
    """Open one model of a route, set to translate into `target`."""
    model = open_model(leg.model)
    # A model of one target language has a name that ends in its code, as opus-mt-en-fr does. Any other, such as
    # opus-mt-en-mul, writes several languages. It has no target of its own, and `select_direction` gives it one by a
    # language tag, such as >>fra<<.
    target_language = leg.target if leg.model.endswith(f"-{leg.target}") else None
    config = replace(model.config, source_language=leg.source, target_language=target_language)
    return select_direction(model._replace(config=config), leg.source, target)
