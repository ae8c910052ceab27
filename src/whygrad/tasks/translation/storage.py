"""A translator in a model folder."""

import copy
import glob
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from whygrad.backends.user_ops import UserOps, check_known
from whygrad.core.arrays import Array
from whygrad.files import folder
from whygrad.layers.architecture import Architecture
from whygrad.models.transformer import Transformer
from whygrad.text import published_tokenizers, tokenizers
from whygrad.text.tokenizers import Tokenizer

FILES = {"lexicon": "lexicon.json", "seen": "seen.bin"}  # the parts of a `Usage` that are stored apart
REVERSE = "reverse."  # before their names, for the other direction


@dataclass(frozen=True)
class TranslatorConfig:
    """What translating needs to know about the text that a model learned from."""

    source_language: str | None = None
    target_language: str | None = None
    longest_source: int = 256  # in tokens; a longer sentence is translated in parts
    length_ratio: float = 3.0  # target tokens for each source token that a translation may well need
    length_penalty: float = 1.0  # candidates are ranked by log-probability / length ** this
    carries: tuple[str, ...] | None = None  # the kinds of item to protect, if the corpus was surveyed
    scripts: tuple[str, ...] = ()  # that the source is written in
    slots: tuple[str, ...] = ()  # the roles for which it has learned tokens
    calibration: tuple[float, float] = (1.0, 0.0)  # the scale and the offset of a confidence's logit
    confidence_weights: tuple[
        float, ...
    ] = ()  # one for each of the `Signs`, if they were fitted to this model
    unsure_below: float = 0.0  # the confidence under which a translation is flagged
    consensus: bool = False  # whether a sentence that it is unsure of is chosen by agreement among many draws
    script: str | None = None  # of Chinese, that its translations are put into
    reverse: "TranslatorConfig | None" = None  # the other direction, if it has that too
    lexicon: bytes = field(default=b"", repr=False)  # its words, with their counts and translations
    seen: bytes = field(default=b"", repr=False)  # a fingerprint of each sentence

    def cap(self, source_length: int) -> int:
        return math.ceil(self.length_ratio * source_length) + 10


class TranslationModel(NamedTuple):
    """All that a `Translator` is made from."""

    model: Transformer
    source_tokenizer: Tokenizer
    target_tokenizer: Tokenizer
    usage: TranslatorConfig
    description: dict[str, Any]  # how it was trained, and under "needs", with which operations of a user's

    def with_weights(self, flat: Array) -> "TranslationModel":
        """The same, with a model of its own that is bound to these."""
        model = Transformer(self.model.shape)
        model.parameters.bind(flat)
        return self._replace(model=model)


def pack(trained: TranslationModel) -> folder.Stored:
    sides = {"source": trained.source_tokenizer, "target": trained.target_tokenizer}
    description: dict[str, Any] = {
        "architecture": asdict(trained.model.shape),
        "tokenizers": {
            side: {"kind": t.kind, "file": side + t.suffix, "folds": t.folds, "start": t.start}
            for side, t in sides.items()
        },
        "usage": asdict(trained.usage),
        **trained.description,
    }
    files = {side + tokenizer.suffix: tokenizer.to_bytes() for side, tokenizer in sides.items()}
    for prefix, usage in _ways(description["usage"]):
        files |= {prefix + name: content for part, name in FILES.items() if (content := usage.pop(part))}
    if files.get(REVERSE + FILES["seen"]) == trained.usage.seen:
        del files[REVERSE + FILES["seen"]]
    needs = description.pop("needs", ())
    return folder.Stored("translator", description, trained.model.parameters.arrays(), files, needs)


def save(path: Path, trained: TranslationModel) -> None:
    folder.save(path, pack(trained))


def load(path: Path, user_ops: UserOps, is_trusted: bool = False) -> TranslationModel:
    return unpack(folder.load(path, "translator"), path, user_ops, is_trusted)


def unpack(
    stored: folder.Stored, path: Path, user_ops: UserOps, is_trusted: bool = False
) -> TranslationModel:
    """Checking a description takes longer than translating a sentence, so the bundled model's is left to the tests."""
    user_ops.require(stored.needs, path)
    description: dict[str, Any] = stored.description | ({"needs": stored.needs} if stored.needs else {})
    with folder.damage_reported(path):
        build = _as_it_is if is_trusted else _checker(stored.description)
        model = Transformer(build(Architecture, description.pop("architecture")))
        model.parameters.load(stored.weights)
        check_known([model.shape.activation, model.shape.norm_operation], user_ops)
        entries = description.pop("tokenizers")
        source, target = (_tokenizer(entries[side], stored) for side in ("source", "target"))
        if (len(source), len(target)) != (model.shape.source_vocabulary, model.shape.target_vocabulary):
            raise ValueError("its tokenizers do not fit its weights")
        usage = copy.deepcopy(description.pop("usage"))
        for prefix, way in _ways(usage):
            way |= {part: stored.files.get(prefix + name, b"") for part, name in FILES.items()}
            way["seen"] = way["seen"] or usage["seen"]
        return TranslationModel(model, source, target, build(TranslatorConfig, usage), description)


def _checker(description: dict[str, Any]) -> Callable[[type, dict[str, Any]], Any]:
    from pydantic import TypeAdapter

    from whygrad.tasks.translation import schema

    schema.check(description)
    return lambda kind, fields: TypeAdapter(kind).validate_python(fields)


def _as_it_is(kind: type, fields: dict[str, Any]) -> Any:
    kinds: dict[type, Any] = {list: tuple, dict: partial(_as_it_is, kind)}
    return kind(**{name: kinds.get(type(value), lambda same: same)(value) for name, value in fields.items()})


def _ways(usage: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Each direction, with what the names of its files start with."""
    return [(prefix, way) for prefix, way in (("", usage), (REVERSE, usage.get("reverse"))) if way]


def _tokenizer(entry: dict[str, Any], stored: folder.Stored) -> Tokenizer:
    kinds = published_tokenizers if entry["kind"] in ("marian", "t5") else tokenizers
    tokenizer = kinds.from_bytes(entry["kind"], stored.files[entry["file"]])
    tokenizer.folds, tokenizer.start = entry["folds"], entry.get("start", tokenizer.start)
    if tokenizer.start not in range(len(tokenizer)):
        raise ValueError("a tokenizer's start is not one of its tokens")
    return tokenizer


def recorded_files(description: dict[str, Any]) -> list[Path]:
    """Those that the model was trained on. A location may also be a folder of them, or their common prefix."""
    record = description.get("training", {}).get("data", {})
    found: list[Path] = []
    for location in record.get("corpus"), record.get("valid"), record.get("mono"), *record.get("also", ()):
        for path in map(Path, location or ()):
            if path.is_absolute() and path.name:
                found += (
                    path.rglob("*")
                    if path.is_dir()
                    else path.parent.glob(glob.escape(path.name) + "*" * (not path.is_file()))
                )
    return found
