"""This module defines a translator's parts, and keeps them in a model folder.

The base class `ModelStore` stores the architecture, the weights and the *description*, which is what model.json says of
the training. `TranslatorStore` adds the two tokenizers and the `TranslatorConfig`. In model.json, the config's key is
"usage". This file is imported whenever a text is translated, so pydantic, which is slow to load, is imported only when
needed.
"""

import glob
import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from whygrad.backends.user_ops import UserOps, check_stored_operations
from whygrad.core.arrays import Array
from whygrad.layers.architecture import Architecture
from whygrad.messages import Message
from whygrad.models.transformer import Transformer
from whygrad.pretrained.families import tokenizer_from_bytes
from whygrad.tasks.sequence.store import ModelStore, PackedParts
from whygrad.text.tokenizers import Tokenizer

# These fields of a `TranslatorConfig` are stored as files of their own.
CONFIG_FILES = {"lexicon": "lexicon.json", "seen": "seen.bin"}
REVERSE_PREFIX = "reverse."  # of those files' names, for the other direction
SPARE_TARGET_TOKENS = 10  # the tokens that a translation may have beyond what the length ratio allows

Dataclass = TypeVar("Dataclass")


@dataclass(frozen=True)
class TranslatorConfig:
    """This holds what translating needs to know about the text that a model learned from.

    The fields' names are keys in model.json, and so cannot change.
    """

    source_language: str | None = None
    target_language: str | None = None
    longest_source: int = 256  # in tokens; a longer sentence is translated in parts
    length_ratio: float = 3.0  # the most target tokens that are allowed for each source token
    length_penalty: float = 1.0  # candidates are ranked by log-probability / length ** this
    # The kinds of thing, such as "number", that must come through a translation unchanged; None if not known.
    carries: tuple[str, ...] | None = None
    scripts: tuple[str, ...] = ()  # the writing systems of the source language
    slots: tuple[str, ...] = ()  # the kinds, such as "name", for which it has learned placeholder tokens
    # A translation's confidence, from 0 to 1, is an estimate of its quality.
    calibration: tuple[float, float] = (1.0, 0.0)  # the scale and the offset of a confidence's logit
    confidence_weights: tuple[float, ...] = ()  # of the confidence's regression, if fitted to this model
    unsure_below: float = 0.0  # the confidence under which a translation is flagged
    consensus: bool = False  # whether to use minimum Bayes risk decoding where the model is unsure
    script: str | None = None  # the script of Chinese that translations are put into, such as "Hans"
    reverse: "TranslatorConfig | None" = None  # the other direction, if it has that too
    lexicon: bytes = field(default=b"", repr=False)  # the source words, with their counts and translations
    seen: bytes = field(default=b"", repr=False)  # a hash of each sentence that it was trained on

    def cap(self, source_length: int) -> int:
        """Return the most tokens that a translation may have, for a source of `source_length` tokens."""
        return math.ceil(self.length_ratio * source_length) + SPARE_TARGET_TOKENS


class TranslationModel(NamedTuple):
    """This is a translator's *bundle*: the network, and all else that a `Translator` is made from."""

    model: Transformer
    source_tokenizer: Tokenizer
    target_tokenizer: Tokenizer
    config: TranslatorConfig
    description: dict[str, Any]  # how it was trained; "needs" lists any user-written operations

    def with_weights(self, flat: Array) -> "TranslationModel":
        """Return the same bundle with a model of its own, which is bound to these weights."""
        model = Transformer(self.model.shape)
        model.parameters.bind(flat)
        return self._replace(model=model)


class TranslatorStore(ModelStore[TranslationModel]):
    """This stores a translator.

    Checking a description takes longer than translating a sentence. So a store that `is_trusted` skips the check.
    That is for the model that comes with whygrad, whose description the tests check.
    """

    kind = "translator"

    def __init__(self, is_trusted: bool = False) -> None:
        self.is_trusted = is_trusted

    def pack_parts(self, bundle: TranslationModel) -> PackedParts:
        """Return the entries and the files of the two tokenizers and of the config."""
        tokenizer_entries = {}
        files = {}
        for side, tokenizer in ("source", bundle.source_tokenizer), ("target", bundle.target_tokenizer):
            name = side + tokenizer.suffix
            files[name] = tokenizer.to_bytes()
            tokenizer_entries[side] = {
                "kind": tokenizer.kind,
                "file": name,
                "folds": tokenizer.folds,  # whether it turns traditional Chinese into simplified
                "start": tokenizer.start,  # the token that the decoder starts from, to write this side
            }

        config = asdict(bundle.config)
        files |= _take_out_files(config, prefix="")
        if config["reverse"]:
            if config["reverse"]["seen"] == bundle.config.seen:  # One copy serves both directions.
                config["reverse"]["seen"] = b""
            files |= _take_out_files(config["reverse"], REVERSE_PREFIX)
        return PackedParts({"tokenizers": tokenizer_entries, "usage": config}, files)

    def check_description(self, description: dict[str, Any]) -> None:
        if not self.is_trusted:
            from whygrad.tasks.translation import schema

            schema.check_description(description)

    def build_model(self, architecture: dict[str, Any], user_ops: UserOps) -> Transformer:
        shape = self._from_json(Architecture, architecture)
        check_stored_operations([shape.activation, shape.norm_operation], user_ops)
        return Transformer(shape)

    def unpack_parts(
        self, model: Transformer, description: dict[str, Any], files: Mapping[str, bytes]
    ) -> TranslationModel:
        """Open the two tokenizers and the config."""
        entries = description.pop("tokenizers")
        source = _unpack_tokenizer(entries["source"], files)
        target = _unpack_tokenizer(entries["target"], files)
        if len(source) != model.shape.source_vocabulary or len(target) != model.shape.target_vocabulary:
            raise ValueError(Message("its tokenizers do not fit its weights"))

        config = _put_back_files(description.pop("usage"), files, prefix="")
        if config.get("reverse"):
            reverse = _put_back_files(config["reverse"], files, REVERSE_PREFIX)
            reverse["seen"] = reverse["seen"] or config["seen"]
            config["reverse"] = reverse
        return TranslationModel(model, source, target, self._from_json(TranslatorConfig, config), description)

    def _from_json(self, dataclass_type: type[Dataclass], fields: dict[str, Any]) -> Dataclass:
        if self.is_trusted:
            return _build_unchecked(dataclass_type, fields)
        from pydantic import TypeAdapter

        return TypeAdapter(dataclass_type).validate_python(fields)


STORE = TranslatorStore()
pack = STORE.pack
save = STORE.save


def load(path: Path, user_ops: UserOps, is_trusted: bool = False) -> TranslationModel:
    """Open the translator in this model folder."""
    return TranslatorStore(is_trusted).load(path, user_ops)


def _take_out_files(config: dict[str, Any], prefix: str) -> dict[str, bytes]:
    """Remove the fields that are stored as files from one direction's config, and return those that are not empty."""
    files = {}
    for name, file_name in CONFIG_FILES.items():
        content = config.pop(name)
        if content:
            files[prefix + file_name] = content
    return files


def _put_back_files(config: dict[str, Any], files: Mapping[str, bytes], prefix: str) -> dict[str, Any]:
    """Return a copy of one direction's config, with the fields that were stored as files."""
    return config | {name: files.get(prefix + file_name, b"") for name, file_name in CONFIG_FILES.items()}


def _build_unchecked(dataclass_type: type[Dataclass], fields: dict[str, Any]) -> Dataclass:
    """Make a dataclass from its JSON. A list stands for a tuple.

    A dict stands for another instance of the same class. That is only ever a config's `reverse`, which has none itself.
    """
    values = {}
    for name, value in fields.items():
        if isinstance(value, list):
            value = tuple(value)
        elif isinstance(value, dict):
            value = _build_unchecked(dataclass_type, value)
        values[name] = value
    return dataclass_type(**values)


def _unpack_tokenizer(entry: dict[str, Any], files: Mapping[str, bytes]) -> Tokenizer:
    tokenizer = tokenizer_from_bytes(entry["kind"], files[entry["file"]])
    tokenizer.folds = entry["folds"]
    tokenizer.start = entry.get("start", tokenizer.start)
    if tokenizer.start not in range(len(tokenizer)):
        raise ValueError(Message("a tokenizer's start is not one of its tokens"))
    return tokenizer


def list_training_files(description: dict[str, Any]) -> list[Path]:
    """Return the files that a model was trained on, as far as they still exist. Callers avoid overwriting them."""
    record = description.get("training", {}).get("data", {})
    locations = [record.get("corpus"), record.get("valid"), record.get("mono"), *record.get("also", ())]
    found: list[Path] = []
    for location in locations:
        for name in location or ():
            found += _files_at(Path(name))
    return found


def _files_at(path: Path) -> Iterable[Path]:
    """List the files at a recorded path, which may be a file, a folder, or the common prefix of some files.

    A prefix such as /data/news stands for news.de and news.en. The name of a corpus that whygrad downloads or generates
    is not a path, and has none.
    """
    if not (path.is_absolute() and path.name):
        return []
    if path.is_dir():
        return path.rglob("*")
    if path.is_file():
        return [path]
    return path.parent.glob(glob.escape(path.name) + "*")
