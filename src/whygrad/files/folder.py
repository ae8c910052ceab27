"""This module saves, loads and locks a model folder, whatever kind of model it holds.

A folder has the weights (`model.safetensors`), any further files such as tokenizers, and the *description*
(`model.json`), which names the kind of model and holds each further file's checksum. What else the description
holds is up to the *task* that saved it: the code for one kind of model, such as translators.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.errors import InputError, as_clause, message_of
from whygrad.files.tensors import checksum_error, dequantize, pack_arrays, read_arrays
from whygrad.files.writing import DESCRIPTION, PARTIAL, remove, write_atomically
from whygrad.messages import Message, Option

FORMAT = 4  # The version of the folder's layout that is written. Every earlier one can be read.
WEIGHTS = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"  # the state from which a training run can be resumed
LOCK = ".lock"
COMMON_KEYS = ("format", "kind", "needs", "files")  # This module writes these keys; the task writes the rest.

# The kinds of model that a folder may hold, and the command to which a message sends the user for each.
COMMAND_OF_KIND = {
    "translator": "whygrad translate",
    "mlp": "whygrad predict",
    "language": "whygrad generate",
}
FOREIGN = "foreign"  # This stands in for the kind when the folder is another tool's.

OVERWRITE_REMEDY = Message("{--overwrite} to replace it")


@dataclass
class StoredModel:
    """The contents of a model folder, in memory."""

    kind: str  # a key of COMMAND_OF_KIND
    description: dict[str, Any]  # the task's part of model.json: anything that JSON can hold
    weights: Mapping[str, np.ndarray]
    files: Mapping[str, bytes] = field(default_factory=dict)  # such as tokenizers, by file name
    # The names of any user-defined operations and model class that the model was trained with, and so needs.
    needs: Sequence[str] = ()


def save(folder: Path, model: StoredModel, same_run: bool = False) -> None:
    """Write a model to a folder. `same_run` says that any model there is an earlier save of this one.

    Another run's model is removed, but only after all the new files have been written under temporary names. The
    description is renamed last, so a folder that has a description also has every file that it lists.
    """
    if not same_run:
        check_kind(folder, model.kind)
    folder.mkdir(parents=True, exist_ok=True)
    description = {
        "format": FORMAT,
        "kind": model.kind,
        "needs": list(model.needs),
        **model.description,
        "files": {name: _sha256(content) for name, content in model.files.items()},
    }
    description_json = json.dumps(description, ensure_ascii=False, indent=1)
    contents = {
        WEIGHTS: pack_arrays(model.weights),
        **model.files,
        # A path that is not valid in the locale holds lone surrogates, which JSON can spell and UTF-8 cannot.
        DESCRIPTION: description_json.encode(errors="backslashreplace"),
    }
    if same_run:
        write_atomically(folder, contents)
    else:
        write_atomically(folder, contents, before_replacing=lambda: _remove_model(folder))


def load(folder: Path, kind: str) -> StoredModel:
    """Read the model in a folder, which must be of this kind, and check every file against its checksum."""
    description = describe(folder)
    if description["kind"] != kind:
        raise InputError(
            Message(
                "{folder} holds another kind of model, which is for `{command}`.",
                folder=folder,
                command=COMMAND_OF_KIND[description["kind"]],
            )
        )
    with damage_reported(folder):
        checksums = description["files"]
        # Only the last part of a name is used, so that a description cannot lead out of its folder.
        files = {name: (folder / Path(name).name).read_bytes() for name in checksums}
        for name, content in files.items():
            if _sha256(content) != checksums[name]:
                raise checksum_error(name)
        arrays, _ = read_arrays(folder / WEIGHTS)
        weights = dequantize(arrays)  # Any weights that were stored as int8 become floats again.
        # Format 1 did not record "needs".
        needs = [str(name) for name in description["needs"]] if description["format"] > 1 else []
    task_description = {key: value for key, value in description.items() if key not in COMMON_KEYS}
    return StoredModel(kind, task_description, weights, files, needs)


def describe(folder: Path) -> dict[str, Any]:
    """Return all of a folder's model.json, once its format and its kind are checked. No other file is read."""
    if not folder.is_dir():
        raise InputError(
            Message(
                "There is no model folder {folder}. Give the folder that `train` or `fit` wrote.",
                folder=folder,
            )
        )
    if not (folder / DESCRIPTION).exists():
        raise InputError(
            Message(
                "{folder} has no {name}. Give the folder that `train` or `fit` wrote, whole.",
                folder=folder,
                name=DESCRIPTION,
            )
        )
    with damage_reported(folder):
        try:
            description = json.loads((folder / DESCRIPTION).read_bytes())
        except ValueError as error:
            cause = Message("{name} is not valid JSON", name=DESCRIPTION)
            raise ValueError(cause) from error
        if description["format"] > FORMAT:
            raise InputError(
                Message(
                    "{folder} was saved by a newer whygrad, in format {found}; "
                    "this one reads up to format {newest}. Upgrade whygrad.",
                    folder=folder,
                    found=description["format"],
                    newest=FORMAT,
                )
            )
        if description["kind"] not in COMMAND_OF_KIND:
            raise ValueError(Message("{name} names an unknown kind of model", name=DESCRIPTION))
    return description


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    """Turn whatever goes wrong in making sense of a folder's contents into one `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(
            Message(
                "The model in {folder} is damaged: {cause}. Copy it again, or train again.",
                folder=folder,
                cause=_describe_damage(error),
            )
        ) from error


def _describe_damage(error: Exception) -> str:
    """Say in a clause what an error means for a model folder. A library's error keeps its own words."""
    from pydantic import ValidationError

    if isinstance(error, FileNotFoundError):
        return Message("{name} is missing", name=Path(error.filename).name)
    if isinstance(error, KeyError):
        return Message("{name} lacks {key}", name=DESCRIPTION, key=str(error))
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        return Message(
            "in {name}, {key}: {problem}",
            name=DESCRIPTION,
            key=".".join(map(str, fault["loc"])),
            problem=fault["msg"],
        )
    return as_clause(message_of(error))


def check_kind(folder: Path, kind: str) -> None:
    """Refuse to replace a model of another kind, as the user has probably mistaken the folder.

    A model that is too damaged to tell its kind may be replaced.
    """
    if folder.is_file():
        raise InputError(Message("{folder} is a file. Give the name of a folder.", folder=folder))
    found = _find_kind(folder)
    if found == FOREIGN:
        raise InputError(
            Message(
                "{folder} holds another tool's model, or a {name} of yours. Choose another folder.",
                folder=folder,
                name=DESCRIPTION,
            )
        )
    if found != kind and found in COMMAND_OF_KIND:
        raise InputError(
            Message(
                "{folder} holds another kind of model, which is for `{command}`. Choose another folder, or "
                "delete that one.",
                folder=folder,
                command=COMMAND_OF_KIND[found],
            )
        )


def _find_kind(folder: Path) -> str | None:
    """Return the kind of model that a folder holds, `FOREIGN` for another tool's, or None if nothing tells."""
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
    except (OSError, ValueError):
        # Hugging Face's models have weights of the same name as ours, beside a config.json.
        is_published_model = (folder / "config.json").exists() and (folder / WEIGHTS).exists()
        return FOREIGN if is_published_model else None
    is_ours = isinstance(description, dict) and ("format" in description or "kind" in description)
    if not is_ours:
        return FOREIGN
    kind = description.get("kind")
    return kind if isinstance(kind, str) else None


def holds_model(folder: Path) -> bool:
    """Tell whether a folder has a model or a checkpoint that saving there would destroy."""
    if (folder / DESCRIPTION).exists() or (folder / CHECKPOINT).exists():
        return True
    # A file is written as NAME.partial and then renamed. So weights beside a partial description are only
    # what a first save left behind when it was killed.
    return (folder / WEIGHTS).exists() and not (folder / (DESCRIPTION + PARTIAL)).exists()


@contextmanager
def claim(
    folder: Path, may_hold_model: bool, remedy: str = OVERWRITE_REMEDY, flag: str = "-o"
) -> Iterator[None]:
    """Lock a folder, so that no other run writes to it. The system frees the lock if the process is killed.

    A folder that does not exist is made, and is removed again if it stays empty. A folder that already holds a model
    is refused, unless `may_hold_model`. For the error messages, `flag` is the option that named the folder, and
    `remedy` says what to add to the command to get past that refusal, such as "--overwrite to replace it".
    """
    from filelock import FileLock, Timeout

    if folder.exists() and not folder.is_dir():
        raise InputError(
            Message(
                "{folder} is a file. Give {option} the name of a folder.", folder=folder, option=Option(flag)
            )
        )
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            Message(
                "Another run is writing to {folder}. Wait for it, or give {option} another folder.",
                folder=folder,
                option=Option(flag),
            )
        ) from None
    try:
        if holds_model(folder) and not may_hold_model:
            raise InputError(
                Message(
                    "{folder} already holds a model. Give {option} another folder, or add {remedy}.",
                    folder=folder,
                    option=Option(flag),
                    remedy=remedy,
                )
            )
        yield
    finally:
        # This fails on Windows, which cannot remove an open file. There, `release` removes the lock's file itself.
        with suppress(OSError):
            (folder / LOCK).unlink()
        lock.release()
        if is_new and not any(folder.iterdir()):
            folder.rmdir()


def _remove_model(folder: Path) -> None:
    """Remove the model's own files, and nothing else that the folder holds."""
    names = [CHECKPOINT, DESCRIPTION, WEIGHTS]
    with suppress(InputError, KeyError, TypeError):  # A missing or damaged description lists no more files.
        names += [Path(name).name for name in describe(folder)["files"]]
    for name in names:
        remove(folder / name)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
