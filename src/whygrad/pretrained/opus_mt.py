"""This module finds the OPUS-MT models that Helsinki-NLP has published for a pair of languages.

The Hugging Face hub is asked for each name that such a model could have, so no list of models has to be kept up to
date. A *route* is the one model, or the two that pivot through English, that lead from the source to the target.
From German to Korean, for example, it might be Helsinki-NLP/opus-mt-de-en and then Helsinki-NLP/opus-mt-tc-big-en-ko.
"""

from typing import NamedTuple

from whygrad.errors import InputError
from whygrad.messages import Message, Option
from whygrad.pretrained import hub
from whygrad.text.languages import language_code

NAME = "opus-mt"  # A user gives this as the model (-m), to have one chosen for their languages.
PIVOT = "en"  # the language to go through when no model joins a pair directly
# The first series is the smallest and quickest. The others came later, and have pairs that it lacks.
SERIES = ("opus-mt", "opus-mt-tc-big", "opus-mt-tc-base", "opus-tatoeba")
# Some languages are paired with English only in a model for a whole language family. This lists the members of each
# family, by the ISO 639-5 code that is in the model's name.
LANGUAGE_FAMILIES = {
    "roa": "ca es fr gl it oc pt ro",
    "gmq": "da fo is nb nn no sv",
    "zlw": "cs pl",
    "zls": "bg bs hr mk sl sr",
    "zle": "be ru uk",
    "bat": "lt lv",
    "grk": "el",
    "cel": "br cy ga gd",
    "sem": "am ar he mt ti",
    "trk": "az kk ky tr tt uz",
    "dra": "kn ml ta te",
    "inc": "bn gu hi mr ne pa si ur",
    "iir": "fa ps tg",
}


class Leg(NamedTuple):
    """One model of a route, with the codes of the languages that it is used for."""

    model: str  # its name on the hub
    source: str
    target: str


def find_route(source: str | None, target: str | None) -> list[Leg]:
    """Find the pair's own model, or else the two that go through English. The target defaults to English."""
    source, target = _language_codes(source, target or PIVOT)
    try:
        direct = _find_leg(source, target)
    except hub.DownloadError:
        # The hub cannot say whether there is a direct model, but a route that was downloaded before still works.
        if cached_route := _find_pivot_route(source, target, cached_only=True):
            return cached_route
        raise
    if direct:
        return [direct]
    if pivot_route := _find_pivot_route(source, target, cached_only=False):
        return pivot_route
    raise InputError(
        Message(
            "No OPUS-MT model from {source} to {target} could be found, directly or through English. If HF_ENDPOINT "
            "or HF_HUB_OFFLINE is set, the hub itself may have one. Or name a model with -m.",
            source=source,
            target=target,
        )
    )


def _language_codes(source: str | None, target: str) -> tuple[str, str]:
    """Turn the user's words for two different languages into their codes."""
    if not source:
        raise InputError(
            Message("To choose a published model, name both languages, as in {--from de} {--to en}.")
        )
    source_code = _require_code(source, Option("--from"))
    target_code = _require_code(target, Option("--to"))
    if source_code == target_code:
        raise InputError(
            Message(
                "The source and the target are both {code}. Name two languages, with {--from} and {--to}.",
                code=source_code,
            )
        )
    return source_code, target_code


def _require_code(language: str, option: Option) -> str:
    code = language_code(language)
    if not code:
        raise InputError(
            Message(
                "{option} cannot be {language!r}, which names no language. Give a code such as de, or a name.",
                option=option,
                language=language,
            )
        )
    return code


def _find_pivot_route(source: str, target: str, cached_only: bool) -> list[Leg]:
    """Return a model into English and one out of it, or an empty list if either is lacking."""
    if PIVOT in (source, target):
        return []
    first = _find_leg(source, PIVOT, cached_only)
    if not first:
        return []
    second = _find_leg(PIVOT, target, cached_only)
    return [first, second] if second else []


def _find_leg(source: str, target: str, cached_only: bool = False) -> Leg | None:
    """Find a model for a pair. One in the cache comes first, so that the hub is asked only once for a pair."""
    names = _possible_names(source, target)
    for name in names:
        if hub.find_cached(name, hub.CONFIG):
            return Leg(name, source, target)
    if cached_only:
        return None
    for name in names:
        if _is_on_hub(name):
            return Leg(name, source, target)
    return None


def _possible_names(source: str, target: str) -> list[str]:
    """Return every name that a model for this pair could have on the hub, in order of preference."""
    names = [f"{series}-{source}-{target}" for series in SERIES]
    for family, members in LANGUAGE_FAMILIES.items():
        if target == PIVOT and source in members.split():
            names.append(f"opus-mt-{family}-{PIVOT}")
        if source == PIVOT and target in members.split():
            names.append(f"opus-mt-{PIVOT}-{family}")
    return [f"Helsinki-NLP/{name}" for name in names]


def _is_on_hub(name: str) -> bool:
    try:
        return bool(hub.fetch(name, hub.CONFIG))
    except hub.NoSuchModelError:
        return False
