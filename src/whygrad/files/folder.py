"""Saving, opening and claiming a model folder, whatever kind of model it holds."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.errors import InputError
from whygrad.files.arrays import pack_arrays, read_arrays
from whygrad.files.quantized import dequantize
from whygrad.files.writing import DESCRIPTION, PARTIAL, remove, write_atomically

FORMAT = 4
WEIGHTS, CHECKPOINT, LOCK = "model.safetensors", "checkpoint.safetensors", ".lock"
COMMANDS = {"translator": "`whygrad translate`", "mlp": "`whygrad predict`", "language": "`whygrad generate`"}


@dataclass
class Stored:
    kind: str  # one of COMMANDS
    description: dict[str, Any]  # anything that JSON can hold
    weights: Mapping[str, np.ndarray]
    files: Mapping[str, bytes] = field(default_factory=dict)  # such as tokenizers, by file name
    needs: Sequence[str] = ()  # the user's own operations and model class that it was trained with


def save(folder: Path, model: Stored, same_run: bool = False) -> None:
    """Another run's model is removed first, but only once the disk has taken all of this one.

    The description goes last: a folder that has one has everything that it names.
    """
    if not same_run:
        check_kind(folder, model.kind)
    folder.mkdir(parents=True, exist_ok=True)
    files = {name: hashlib.sha256(content).hexdigest() for name, content in model.files.items()}
    description = {
        "format": FORMAT,
        "kind": model.kind,
        "needs": [*model.needs],
        **model.description,
        "files": files,
    }
    contents = {
        WEIGHTS: pack_arrays(model.weights),
        **model.files,
        # A path that is not valid in the locale holds lone surrogates, which JSON can spell and UTF-8 cannot.
        DESCRIPTION: json.dumps(description, ensure_ascii=False, indent=1).encode(errors="backslashreplace"),
    }
    write_atomically(folder, contents, lambda: None if same_run else _clear(folder))


def describe(folder: Path) -> dict[str, Any]:
    """The folder's description, with its "kind"."""
    if not folder.is_dir():
        raise InputError(
            f"There is no model folder {folder}. Give the folder that `train` or `fit` wrote.",
            f"没有 {folder} 这个模型文件夹。请给出 `train` 或 `fit` 写出的文件夹。",
        )
    if not (folder / DESCRIPTION).exists():
        raise InputError(
            f"{folder} has no {DESCRIPTION}. Give the folder that `train` or `fit` wrote, whole.",
            f"{folder} 里没有 {DESCRIPTION}。请给出 `train` 或 `fit` 写出的完整文件夹。",
        )
    with damage_reported(folder):
        try:
            description = json.loads((folder / DESCRIPTION).read_bytes())
        except ValueError as error:
            raise ValueError(f"{DESCRIPTION} is not valid JSON") from error
        if description["format"] > FORMAT:
            raise InputError(
                f"{folder} was saved by a newer whygrad, in format {description['format']}; "
                f"this one reads up to format {FORMAT}. Upgrade whygrad.",
                f"{folder} 是更新版本的 whygrad 保存的，这个版本读不了。请升级 whygrad。",
            )
        if description["kind"] not in COMMANDS:
            raise ValueError(f"{DESCRIPTION} names an unknown kind of model")
    return description


def load(folder: Path, kind: str) -> Stored:
    description = describe(folder)
    if description["kind"] != kind:
        raise InputError(
            f"{folder} holds another kind of model, which is for {COMMANDS[description['kind']]}."
        )
    with damage_reported(folder):
        files = {name: (folder / Path(name).name).read_bytes() for name in description["files"]}
        for name, content in files.items():
            if hashlib.sha256(content).hexdigest() != description["files"][name]:
                raise ValueError(f"{name} does not match its checksum")
        arrays, _ = read_arrays(folder / WEIGHTS)
        weights = dequantize(arrays)
        needs = [str(name) for name in description["needs"]] if description["format"] > 1 else []
    own = {
        key: value for key, value in description.items() if key not in ("format", "kind", "needs", "files")
    }
    return Stored(kind, own, weights, files, needs)


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    """Whatever goes wrong in making sense of a folder's contents becomes one clear message."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        from pydantic import ValidationError

        if isinstance(error, FileNotFoundError):
            cause = f"{Path(error.filename).name} is missing"
        elif isinstance(error, KeyError):
            cause = f"{DESCRIPTION} lacks {error}"
        elif isinstance(error, ValidationError):
            fault = error.errors()[0]
            cause = f"in {DESCRIPTION}, {'.'.join(map(str, fault['loc']))}: {fault['msg']}"
        else:
            cause = str(error).rstrip(".")
        raise InputError(
            f"The model in {folder} is damaged: {cause}. Copy it again, or train again.",
            f"{folder} 里的模型已损坏（{cause}）。请重新复制，或者重新训练。",
        ) from error


def check_kind(folder: Path, kind: str) -> None:
    """A model of another kind is never replaced: that is a slip in the folder's name. A damaged one may be."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the name of a folder.")
    found = "foreign" if (folder / "config.json").exists() and (folder / WEIGHTS).exists() else kind
    with suppress(OSError, ValueError):
        description = json.loads((folder / DESCRIPTION).read_bytes())
        is_ours = isinstance(description, dict) and {"format", "kind"} & description.keys()
        found = description.get("kind") if is_ours else "foreign"
    if found == "foreign":
        raise InputError(
            f"{folder} holds another tool's model, or a {DESCRIPTION} of yours. Choose another folder."
        )
    if found != kind and found in tuple(COMMANDS):
        raise InputError(
            f"{folder} holds another kind of model, which is for {COMMANDS[found]}. Choose another folder, or "
            "delete that one."
        )


def holds_model(folder: Path) -> bool:
    """Weights whose description was still on its way are what a first save left when it was killed."""
    parts = [DESCRIPTION, CHECKPOINT] + [WEIGHTS] * (not (folder / (DESCRIPTION + PARTIAL)).exists())
    return any((folder / name).exists() for name in parts)


def _clear(folder: Path) -> None:
    """Remove the model's own files, and nothing else that the folder holds."""
    names = [CHECKPOINT, DESCRIPTION, WEIGHTS]
    with suppress(InputError, KeyError, TypeError):
        names += [Path(name).name for name in describe(folder)["files"]]
    for name in names:
        remove(folder / name)


@contextmanager
def claim(
    folder: Path, may_hold_model: bool, mend: str = "--overwrite to replace it", flag: str = "-o"
) -> Iterator[None]:
    """Be the only run that writes to this folder. The system frees the lock if the process is killed."""
    from filelock import FileLock, Timeout

    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give {flag} the name of a folder.")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or give {flag} another folder."
        ) from None
    try:
        if holds_model(folder) and not may_hold_model:
            raise InputError(f"{folder} already holds a model. Give {flag} another folder, or add {mend}.")
        yield
    finally:
        with suppress(OSError):  # Windows cannot remove a file that is open, and filelock does it there.
            (folder / LOCK).unlink()
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
