"""This module reads the files of a model in Hugging Face's layout, from a folder or by its name on the hub.

Only data is ever read, and never code. What the weights mean is left to the reader of each family.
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

from whygrad.errors import InputError
from whygrad.files.writing import DESCRIPTION
from whygrad.pretrained import hub

# A model's weights are in one of these, or in the shards that one of these lists.
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
# Old files hold masks, positions and angles among the weights. Every model works these out for itself.
UNLEARNED = (".attn.bias", ".attn.masked_bias", ".inv_freq", ".embed_positions.weight", ".position_ids")
FLOAT_TYPES = ("F64", "F32", "F16", "BF16", "float64", "float32", "float16", "bfloat16")


def is_published(name: str | os.PathLike[str]) -> bool:
    """Tell whether this is a folder in Hugging Face's layout, or could be a name on its hub."""
    folder = Path(name).expanduser()
    if folder.exists():
        return (folder / hub.CONFIG).exists() and not (folder / DESCRIPTION).exists()
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", folder.as_posix(), re.ASCII):
        return False
    # Where runs/ holds the user's own models, runs/zh-en is a slip, and its name is not sent to the hub.
    return not any(folder.parent.glob(f"*/{DESCRIPTION}"))


class Published:
    """Each file is fetched when it is first asked for."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        folder = Path(name).expanduser()
        self.folder = folder if folder.is_dir() else None
        self.name = os.fspath(name) if self.folder else folder.as_posix()

    @property
    def record(self) -> dict[str, str]:
        """Give the model's name and the hub's commit that its files are of, as a model folder keeps them."""
        config = None if self.folder else self.find(hub.CONFIG)
        if not config:
            return {"published": self.name}
        return {"published": self.name, "revision": config.parent.name}

    def find(self, file: str) -> Path | None:
        """Give the file's place, or None if the model has no such file."""
        return self._find_here(file) if self.folder else hub.fetch(self.name, file)

    def read(self, file: str) -> bytes:
        if not (path := self.find(file)):
            raise self._lacks(file)
        return path.read_bytes()

    def settings(self, file: str) -> dict[str, Any]:
        """Read a JSON file that the model need not have."""
        path = self.find(file)
        return json.loads(path.read_bytes()) if path else {}

    def weights(self) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the learned arrays with their names, one at a time, so that few are in memory twice."""
        for path in self._weight_paths():
            read = self._read_safetensors if path.suffix == ".safetensors" else self._read_pickled
            yield from read(path)

    @contextmanager
    def damage_reported(self, kind: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            ValueError, LookupError, TypeError, AttributeError, RuntimeError, safetensors.SafetensorError,
        ) as error:  # fmt: skip
            cause = " ".join(str(error).splitlines()[:3]).split(" [type=")[0].rstrip(".")
            if isinstance(error, KeyError):
                cause = f"it lacks {error}"
            raise InputError(
                f"{self.name} is not a whole {kind}: {cause}. Download it again.",
                f"{self.name} 不完整或已损坏（{cause}）。请重新下载。",
            ) from error

    def _find_here(self, file: str) -> Path | None:
        """Look in the folder or in the cache, and never on the network."""
        if not self.folder:
            return hub.find_cached(self.name, file)
        path = self.folder / file
        return path if path.exists() else None

    def _find_weights(self, file: str) -> Path | None:
        if self.folder or file.endswith(".json"):
            return self.find(file)
        return hub.fetch_announced(self.name, file)

    def _weight_paths(self) -> Iterator[Path]:
        """Take whichever form is at hand already, and ask the hub only if none is."""
        at_hand = filter(None, map(self._find_here, WEIGHT_FILES))
        fetched = filter(None, map(self._find_weights, WEIGHT_FILES))
        path = next(at_hand, None) or next(fetched, None)
        if not path:
            raise InputError(
                f"{self.name} has no weights: neither model.safetensors nor pytorch_model.bin.",
                f"{self.name} 没有权重：既没有 model.safetensors，也没有 pytorch_model.bin。",
            )
        if path.suffix != ".json":
            yield path
            return
        listed = json.loads(path.read_bytes())["weight_map"].values()
        for shard in sorted({Path(file).name for file in listed}):
            if not (shard_path := self._find_weights(shard)):
                raise ValueError(f"{shard} is missing")
            yield shard_path

    def _read_safetensors(self, path: Path) -> Iterator[tuple[str, np.ndarray]]:
        import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16.)

        with safetensors.safe_open(path, "numpy") as file:
            for key in file.keys():  # noqa: SIM118 (It is no dictionary.)
                if not key.endswith(UNLEARNED):
                    self._require_floats(file.get_slice(key).get_dtype())
                    yield key, file.get_tensor(key)

    def _read_pickled(self, path: Path) -> Iterator[tuple[str, np.ndarray]]:
        from whygrad.pretrained.pickled import NotOnlyTensorsError, read_tensors

        try:
            for key, array in read_tensors(path):
                if not key.endswith(UNLEARNED):
                    self._require_floats(array.dtype.name)
                    yield key, array
        except NotOnlyTensorsError as error:
            raise InputError(
                f"{path.name} of {self.name} holds more than weights ({error}), so it is refused. Nothing in it "
                "has been run.",
                f"{self.name} 的 {path.name} 里除了权重还有别的东西（{error}），所以拒绝读取。其中的内容都没有被运行。",
            ) from None

    def _require_floats(self, dtype: str) -> None:
        if dtype not in FLOAT_TYPES:
            raise InputError(
                f"{self.name} has quantised weights ({dtype}). Give the model that they were made from.",
                f"{self.name} 的权重是量化过的（{dtype}）。请给出量化之前的模型。",
            )

    def _lacks(self, file: str) -> InputError:
        return InputError(
            f"{self.name} has no {file}, which a model of its kind needs.",
            f"{self.name} 缺少 {file}，这类模型必须有这个文件。",
        )
