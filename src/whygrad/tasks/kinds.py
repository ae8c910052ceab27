"""Which task a model's name, or a request to train, belongs to. Nothing heavy is imported to find out."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from whygrad.errors import InputError
from whygrad.files import folder as store
from whygrad.pretrained.files import Published, is_published
from whygrad.settings import flag
from whygrad.tasks.language.settings import PRESETS

LANGUAGE_ONLY = ("context", "kv_heads", "positions", "gated")
PAIRS_ONLY: tuple[str, ...] = (
    "source",
    "target",
    "columns",
    "sheet",
    "also",
    "min_count",
    "max_length",
    "fold",
    "both_ways",
    "mono",
    "forget",
)
PAIRS_ONLY += ("beam", "length_penalty", "tokenize")


def kind_of(model: Any) -> str:
    """ "language", "translator" or "mlp". What cannot be told is left for the translator to refuse."""
    if not model or not isinstance(model, str | os.PathLike):
        return "translator"
    if not is_published(model):
        folder = Path(model).expanduser()
        return store.describe(folder)["kind"] if (folder / store.DESCRIPTION).exists() else "translator"
    content = Published(model).read("config.json")
    with suppress(ValueError, TypeError, AttributeError):
        config = json.loads(content)
        writes = any(name.endswith(("CausalLM", "LMHeadModel")) for name in config.get("architectures") or ())
        if config.get("model_type") in ("gpt2", "llama") or (writes and not config.get("is_encoder_decoder")):
            return "language"
    return "translator"


def trains_language_model(flags: dict[str, Any], folder: Any, resume: bool) -> bool:
    """By the preset, the model to start from or the run to resume. The other task's flags are refused."""
    if preset := flags.get("preset"):
        if preset not in (presets := ("tiny", "small", "base", "classic", *PRESETS)):
            raise InputError(f"--preset cannot be {preset!r}. Choose from {', '.join(presets)}.")
        is_language = preset in PRESETS
    elif resume and folder and (Path(folder).expanduser() / store.DESCRIPTION).exists():
        is_language = kind_of(folder) == "language"
    else:
        is_language = kind_of(flags.get("init_from")) == "language"
    _refuse_others(flags, is_language, "Add --preset llama or --preset gpt")
    return is_language


def is_scored_on_text(model: Any, flags: dict[str, Any]) -> bool:
    is_language = kind_of(model) == "language"
    _refuse_others(flags, is_language, "Name one with -m")
    return is_language


def _refuse_others(flags: dict[str, Any], is_language: bool, mend: str) -> None:
    for name in PAIRS_ONLY if is_language else LANGUAGE_ONLY:
        if flags.get(name) not in (None, (), []):
            whose = "a translator. Leave it out" if is_language else f"a language model. {mend}"
            raise InputError(f"{flag({'source': 'from', 'target': 'to'}.get(name, name))} is for {whose}.")
