"""This module reads the files of a model in Hugging Face's layout, from a folder or by its name on the hub.

Only data is ever read, and never code. What the weights mean is left to the reader of each architecture, in
`families/`. A folder that whygrad has saved itself is told apart by its model.json (`DESCRIPTION`).
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from whygrad.errors import InputError, as_clause, message_of
from whygrad.files.writing import DESCRIPTION
from whygrad.messages import Message
from whygrad.pretrained import hub

# A model's weights are in one of these, or in the shards that one of these lists.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
# Old files hold buffers among the weights: causal masks, positions and RoPE's frequencies. Our networks compute these,
# so they are skipped.
BUFFER_SUFFIXES = (
    ".attn.bias",
    ".attn.masked_bias",
    ".inv_freq",
    ".embed_positions.weight",
    ".position_ids",
)
# The first four are safetensors' names, and the rest are NumPy's.
FLOAT_TYPES = ("F64", "F32", "F16", "BF16", "float64", "float32", "float16", "bfloat16")
HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)  # for example Helsinki-NLP/opus-mt-de-en
# What the readers of configs, tokenizers and weights raise when a file is not as it should be.
DAMAGE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RuntimeError,
    safetensors.SafetensorError,
)


def is_published(name: str | os.PathLike[str]) -> bool:
    """Tell whether this is a folder in Hugging Face's layout, or could be a name on its hub."""
    folder = Path(name).expanduser()
    if folder.exists():
        return (folder / hub.CONFIG).exists() and not (folder / DESCRIPTION).exists()
    if not HUB_NAME.fullmatch(folder.as_posix()):
        return False
    # A missing folder such as runs/zh-en looks like a name on the hub. If runs/ holds other models that whygrad has
    # saved, the name is taken for a mistyped folder, and is not sent to the hub.
    return not any(folder.parent.glob(f"*/{DESCRIPTION}"))


class PublishedFiles:
    """The files of one published model. If it is on the hub, each is fetched when it is first asked for."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        folder = Path(name).expanduser()
        self.folder = folder if folder.is_dir() else None
        self.name = os.fspath(name) if self.folder else folder.as_posix()

    @property
    def record(self) -> dict[str, str]:
        """The model's name, and its revision (the commit on the hub), for a fine-tuned copy to save as its origin."""
        config = None if self.folder else self.find(hub.CONFIG)  # A local folder has no revision.
        if not config:
            return {"published": self.name}
        # The hub's cache keeps each revision's files in a folder that is named after it.
        return {"published": self.name, "revision": config.parent.name}

    def find(self, file: str) -> Path | None:
        """Return the file's path, or None if the model has no such file."""
        return self._find_offline(file) if self.folder else hub.fetch(self.name, file)

    def read(self, file: str) -> bytes:
        """Return the content of a file that the model must have."""
        path = self.find(file)
        if not path:
            raise InputError(
                Message("{name} has no {file}, which a model of its kind needs.", name=self.name, file=file)
            )
        return path.read_bytes()

    def read_optional_json(self, file: str) -> dict[str, Any]:
        """Return the settings in a JSON file, or none if the model has no such file."""
        path = self.find(file)
        return json.loads(path.read_bytes()) if path else {}

    def weights(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the learned arrays with their names, one at a time, so that the caller can copy and drop each."""
        for path in self._weight_paths():
            read = self._read_safetensors if path.suffix == ".safetensors" else self._read_pickled
            yield from read(path)

    @contextmanager
    def damage_reported(self, kind: Message) -> Iterator[None]:
        """Turn any error that a damaged file causes into advice. `kind` is what the model should have been."""
        try:
            yield
        except InputError:
            raise
        except DAMAGE_ERRORS as error:
            raise InputError(
                Message(
                    "{name} is not a whole {kind}: {cause}. Download it again.",
                    name=self.name,
                    kind=kind,
                    cause=_describe_damage(error),
                )
            ) from error

    def _find_offline(self, file: str) -> Path | None:
        """Look in the folder or in the cache, and never on the network."""
        if not self.folder:
            return hub.find_cached(self.name, file)
        path = self.folder / file
        return path if path.exists() else None

    def _find_announcing_download(self, file: str) -> Path | None:
        """Find a file of weights as `find` does, but tell the user before a large download."""
        if self.folder or file.endswith(".json"):  # An index of shards is small.
            return self.find(file)
        return hub.fetch_announced(self.name, file)

    def _find_first_weight_file(self) -> Path:
        """Take whichever form of the weights is at hand already, and ask the hub only if none is."""
        for find in (self._find_offline, self._find_announcing_download):
            for file in WEIGHT_FILES:
                if path := find(file):
                    return path
        raise InputError(
            Message("{name} has no weights: neither model.safetensors nor pytorch_model.bin.", name=self.name)
        )

    def _weight_paths(self) -> Iterator[Path]:
        """Yield the one file of weights, or each shard that an index lists."""
        path = self._find_first_weight_file()
        if path.suffix != ".json":
            yield path
            return
        listed = json.loads(path.read_bytes())["weight_map"].values()
        # Only the last part of a listed name is used, so that an index cannot point outside the model's folder.
        for shard in sorted({Path(file).name for file in listed}):
            shard_path = self._find_announcing_download(shard)
            if not shard_path:
                raise ValueError(Message("{shard} is missing", shard=shard))
            yield shard_path

    def _read_safetensors(self, path: Path) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the learned arrays of a safetensors file."""
        import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16.)

        with safetensors.safe_open(path, "numpy") as file:
            for key in file.keys():  # noqa: SIM118 (It is no dictionary.)
                if not key.endswith(BUFFER_SUFFIXES):
                    self._require_floats(file.get_slice(key).get_dtype())
                    yield key, file.get_tensor(key)

    def _read_pickled(self, path: Path) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the learned arrays of a pytorch_model.bin, and refuse one that holds anything but tensors."""
        from whygrad.pretrained.pickled import NotOnlyTensorsError, read_tensors

        try:
            for key, array in read_tensors(path):
                if not key.endswith(BUFFER_SUFFIXES):
                    self._require_floats(array.dtype.name)
                    yield key, array
        except NotOnlyTensorsError as error:
            raise InputError(
                Message(
                    "{file} of {name} holds more than weights ({found}), so it is refused. Nothing in it has been run.",
                    file=path.name,
                    name=self.name,
                    found=str(error),
                )
            ) from None

    def _require_floats(self, dtype: str) -> None:
        if dtype not in FLOAT_TYPES:
            raise InputError(
                Message(
                    "{name} has quantised weights ({dtype}). Give the model that they were made from.",
                    name=self.name,
                    dtype=dtype,
                )
            )


def _describe_damage(error: Exception) -> str:
    """Put an error into a clause with no full stop. A `Message` stays bilingual, and a library's text is cut short."""
    if isinstance(error, KeyError):
        return Message("it lacks {key}", key=str(error))
    cause = message_of(error)
    if isinstance(cause, Message):
        return as_clause(cause)
    # The first three lines of an error of pydantic's describe the first invalid field, and end with details to drop:
    # "1 validation error for Sizes", "width", and "Input should be a valid integer [type=int_type, …]".
    first_fault = " ".join(str(error).splitlines()[:3])
    return first_fault.split(" [type=")[0].rstrip(".")
