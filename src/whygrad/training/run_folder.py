"""This module manages the folder that a training run writes to, and the checkpoint that it resumes from.

With `--overwrite`, the folder may already hold another run's model. A new run into runs/de-en is then saved in
runs/de-en/unproven, until the training loop says that its model is *usable*, usually because its validation loss is low
enough. Only then is the old model replaced, so a failed run destroys nothing.

The imported module `folder` does the locking and the atomic writes. A model's *description* is its model.json, and its
*kind* says what it is for, such as translation.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from whygrad.errors import InputError, message_of
from whygrad.files import folder
from whygrad.files.folder import CHECKPOINT, StoredModel
from whygrad.files.tensors import pack_arrays, read_arrays
from whygrad.files.writing import PARTIAL, remove, retry_while_locked, write_atomically
from whygrad.messages import Message
from whygrad.training.history import FINAL_ENDINGS
from whygrad.training.process_group import ProcessGroup

UNPROVEN = "unproven"  # the subfolder's name


class Checkpoint(NamedTuple):
    """This is the state of an unfinished run."""

    # The current weights, the optimiser's state, and any other arrays that resuming needs.
    arrays: dict[str, np.ndarray]
    note: dict[str, Any]  # the run's "history", and anything else that JSON can hold


class RunFolder:
    """This is a folder that one run has the sole right to write to. Get one from `claim`."""

    def __init__(self, path: Path, process_group: ProcessGroup) -> None:
        self.path = path
        self.process_group = process_group
        self.model_path = path  # where this run's model is: here, or in the subfolder for an unproven one
        self.stored: StoredModel | None = None  # that model, if the run is being resumed
        self.checkpoint: Checkpoint | None = None  # if the run is being resumed, and has one
        self.saved_step = 0  # the step of this run's last save, or 0 if there has been none

    @classmethod
    @contextmanager
    def claim(
        cls,
        path: Path,
        kind: str,
        resume: bool,
        overwrite: bool,
        process_group: ProcessGroup,
        can_fine_tune: bool,
    ) -> Iterator["RunFolder"]:
        """Lock the folder for a model of this kind, and with `resume`, read the run that is in it.

        Only the main process touches the disk. It sends what it has read to the others. `can_fine_tune` says
        whether this kind of model supports `--init-from`, which the error for a damaged checkpoint then suggests.
        """
        if resume and overwrite:
            raise InputError(Message("Give {--resume} or {--overwrite}, not both."))
        # This advice goes into the error for a folder that already holds a model.
        advice = Message("{--resume} to go on training it, or {--overwrite} to replace it")
        run_folder = cls(path, process_group)
        with ExitStack() as lock:
            if process_group.is_main:
                may_hold_model = resume or overwrite
                lock.enter_context(folder.claim(path, may_hold_model, advice))
                if folder.holds_model(path):
                    run_folder._find_earlier_run(kind, resume, overwrite, can_fine_tune)
            earlier_run = (run_folder.stored, run_folder.checkpoint)
            run_folder.stored, run_folder.checkpoint = process_group.broadcast(earlier_run)
            yield run_folder

    @property
    def training(self) -> dict[str, Any]:
        """The "training" entry of the resumed model's description. It is empty for a new run."""
        return self.stored.description["training"] if self.stored else {}

    @property
    def has_ended(self) -> bool:
        """Whether the run that was to be resumed has nothing left to do."""
        return self.stored is not None and self.training["ended"] in FINAL_ENDINGS

    def save(self, model: StoredModel, checkpoint: Checkpoint | None, is_usable: bool) -> None:
        """Write the model, and the checkpoint if there is one.

        `is_usable` says that the model has proved itself. It then goes to the folder itself, replacing any other run's
        model. Otherwise it goes where this run's model already is, which under `--overwrite` is the subfolder.
        """
        destination = self.path if is_usable else self.model_path
        try:
            self._write(destination, model, checkpoint)
        except OSError as error:
            raise InputError(self._describe_failed_save(error)) from error
        self.model_path = destination
        self.saved_step = model.description["training"]["steps"]

    def _write(self, destination: Path, model: StoredModel, checkpoint: Checkpoint | None) -> None:
        """Write the model before the checkpoint. If the process dies in between, the older checkpoint still serves."""
        unproven = self.path / UNPROVEN
        has_saved_here_before = self.saved_step > 0 and destination == self.model_path
        folder.save(destination, model, same_run=has_saved_here_before)
        # Once a run is over, there is no new checkpoint. The old one is removed if the run finished or stopped early
        # (`FINAL_ENDINGS`). If it diverged, the old one stays, to resume from. In the subfolder even that one goes,
        # because it would make `--resume` choose the failed run over the folder's own model.
        if checkpoint:
            write_atomically(destination, {CHECKPOINT: pack_arrays(checkpoint.arrays, checkpoint.note)})
        elif model.description["training"]["ended"] in FINAL_ENDINGS or destination == unproven:
            _remove_checkpoint(destination)
        # Once a model has been saved in the folder itself, any model in the subfolder is out of date.
        if destination == self.path and folder.holds_model(unproven):
            retry_while_locked(lambda: shutil.rmtree(unproven))

    def _describe_failed_save(self, error: OSError) -> Message:
        if self.saved_step:
            return Message(
                "Could not save {path}: {reason}. Mend that, then go on from the checkpoint of step {step:,} "
                "with {--resume}.",
                path=error.filename,
                reason=error.strerror,
                step=self.saved_step,
            )
        return Message(
            "Could not save {path}: {reason}. Mend that, then train again.",
            path=error.filename,
            reason=error.strerror,
        )

    def _find_earlier_run(self, kind: str, resume: bool, overwrite: bool, can_fine_tune: bool) -> None:
        """In a folder that holds a model, decide where this run's model goes, and read it if the run is resumed."""
        folder.check_kind(self.path, kind)
        # A checkpoint in the subfolder means that a run with `--overwrite` was interrupted, and it goes on there.
        if overwrite or (self.path / UNPROVEN / CHECKPOINT).exists():
            self.model_path = self.path / UNPROVEN
        if resume:
            self._read_model(kind)
            self._read_checkpoint(can_fine_tune)

    def _read_model(self, kind: str) -> None:
        self.stored = folder.load(self.model_path, kind)
        if "training" not in self.stored.description:
            raise InputError(
                Message(
                    "The model in {folder} has no run to resume. Start a new one in another folder.",
                    folder=self.model_path,
                )
            )
        with folder.damage_reported(self.model_path):  # A malformed description is reported as damage.
            if self.has_ended:  # A run that was killed during its last save may have left a checkpoint.
                _remove_checkpoint(self.model_path)

    def _read_checkpoint(self, can_fine_tune: bool) -> None:
        try:
            self.checkpoint = Checkpoint(*read_arrays(self.model_path / CHECKPOINT))
            self.saved_step = self.checkpoint.note["history"]["steps"]
        except FileNotFoundError:
            pass  # With no checkpoint, a run that has not ended starts again from step 0.
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(self._describe_damaged_checkpoint(error, can_fine_tune)) from error

    def _describe_damaged_checkpoint(self, error: Exception, can_fine_tune: bool) -> Message:
        cause = message_of(error)
        if can_fine_tune:
            return Message(
                "The checkpoint in {folder} is damaged: {cause}. Copy it again, or start a new run "
                "from the model beside it with {--init-from}.",
                folder=self.model_path,
                cause=cause,
            )
        return Message(
            "The checkpoint in {folder} is damaged: {cause}. Copy it again, or start a new run.",
            folder=self.model_path,
            cause=cause,
        )


def _remove_checkpoint(path: Path) -> None:
    """Remove the checkpoint, and any half-written one."""
    remove(path / CHECKPOINT)
    remove(path / (CHECKPOINT + PARTIAL))
