"""The folder that a run writes to, and the checkpoint that it goes on from."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from whygrad.errors import InputError
from whygrad.files import folder as store
from whygrad.files.arrays import pack_arrays, read_arrays
from whygrad.files.folder import CHECKPOINT, Stored
from whygrad.files.writing import PARTIAL, patiently, remove, write_atomically
from whygrad.training.process_group import Ranks

ASIDE = "unproven"  # within a folder that holds another run's model, until this run's is fit to replace it
OVER = ("finished", "no gain")


class Output:
    def __init__(self, folder: Path, ranks: Ranks) -> None:
        self.folder, self.ranks = folder, ranks
        self.place = folder  # where this run's model is
        self.stored: Stored | None = None  # that model, if the run is being resumed
        self.checkpoint: tuple[dict[str, np.ndarray], Any] | None = None
        self.saved_step = 0

    @classmethod
    @contextmanager
    def claimed(
        cls, folder: Path, kind: str, resume: bool, overwrite: bool, ranks: Ranks
    ) -> Iterator["Output"]:
        if resume and overwrite:
            raise InputError("Give --resume or --overwrite, not both.")
        output, mend = cls(folder, ranks), "--resume to go on training it, or --overwrite to replace it"
        with store.claim(folder, resume or overwrite, mend) if ranks.rank == 0 else nullcontext():
            if ranks.rank == 0 and store.holds_model(folder):
                store.check_kind(folder, kind)
                is_aside = overwrite or (folder / ASIDE / CHECKPOINT).exists()
                output.place = folder / ASIDE if is_aside else folder
                if resume:
                    output._read(kind)
            output.stored, output.checkpoint = ranks.share((output.stored, output.checkpoint))
            yield output

    @property
    def training(self) -> dict[str, Any]:
        """What the resumed run's folder says of it."""
        return self.stored.description["training"] if self.stored else {}

    def save(self, model: Stored, has_passed: bool, arrays: Mapping[str, np.ndarray], note: Any) -> None:
        training, aside = model.description["training"], self.folder / ASIDE
        place = self.folder if has_passed else self.place
        try:
            store.save(place, model, same_run=self.saved_step > 0 and place == self.place)
            if not training["ended"]:
                write_atomically(place, {CHECKPOINT: pack_arrays(arrays, note)})
            elif training["ended"] in OVER or place == aside:
                _remove_checkpoint(place)
            if place == self.folder and store.holds_model(aside):
                patiently(lambda: shutil.rmtree(aside))
        except OSError as error:
            mend = f"go on from the checkpoint of step {self.saved_step:,} with --resume"
            raise InputError(
                f"Could not save {error.filename}: {error.strerror}. "
                f"Mend that, then {mend if self.saved_step else 'train again'}."
            ) from error
        self.place, self.saved_step = place, training["steps"]

    def _read(self, kind: str) -> None:
        self.stored = store.load(self.place, kind)
        if "training" not in self.stored.description:
            raise InputError(
                f"The model in {self.place} has no run to resume. Start a new one in another folder."
            )
        with store.damage_reported(self.place):
            if self.training["ended"] in OVER:
                _remove_checkpoint(self.place)
        try:
            self.checkpoint = read_arrays(self.place / CHECKPOINT)
            self.saved_step = self.checkpoint[1]["history"]["steps"]
        except FileNotFoundError:
            pass
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"The checkpoint in {self.place} is damaged: {error}. Copy it again, or start a new run"
                f"{' from the model beside it with --init-from' * (kind != 'mlp')}."
            ) from error


def _remove_checkpoint(folder: Path) -> None:
    for name in (CHECKPOINT, CHECKPOINT + PARTIAL):
        remove(folder / name)
