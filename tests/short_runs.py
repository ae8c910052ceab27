"""A training run that takes a fraction of a second, and ways to interrupt it."""

import os
import signal
import threading
from itertools import count
from pathlib import Path

from corpus_files import tsv

from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.train import train_translator
from whygrad.training.progress import ProgressReporter

SETTINGS = TranslationSettings(width=16, heads=2, ffn=16, layers=1, dropout=0.2, batch_tokens=100, steps=20)


def write_corpus(path):
    """A few batches' worth, so that a run crosses several epochs."""
    path.write_bytes(tsv(sorted(phrasebook(1000), key=lambda pair: len(pair[1]))[:30]).encode())
    return str(path)


def train(corpus, folder, *, reporter=None, resume=False, overwrite=False, device="cpu", **changes):
    settings = SETTINGS.changed(**changes)
    return train_translator(
        corpus,
        folder,
        settings,
        threads=1,
        device=device,
        reporter=reporter,
        resume=resume,
        overwrite=overwrite,
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class At(ProgressReporter):
    """Does something once a step has been taken, and keeps every step."""

    def __init__(self, number=None, action=None):
        self.number, self.action, self.steps = number, action, []

    def on_step(self, step):
        self.steps.append(step)
        if step.number == self.number:
            self.action()


def stop_at(number, how=signal.SIGINT):
    """The signal comes during step `number`."""
    return At(number - 1, lambda: signal.raise_signal(how))


def train_until_killed(corpus, folder, device, in_a_save, moment):
    """Kills this process at the `moment`th disk operation of its saves, or `moment` ms after its first step."""

    def kill():
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))  # On Windows, that cannot be caught.

    def fatal(operation):
        def wrapped(*arguments):
            if next(operations) == moment:
                kill()
            return operation(*arguments)

        return wrapped

    class Fuse(ProgressReporter):
        timer = threading.Timer(moment / 1000, kill)

        def on_step(self, step):
            if not in_a_save and self.timer.ident is None:
                self.timer.start()
            if step.number >= last:  # However fast the machine, some of the run is left.
                kill()

    operations, last = count(), 199
    if in_a_save:
        os.fsync, Path.replace = fatal(os.fsync), fatal(Path.replace)
    train(corpus, folder, reporter=Fuse(), resume=True, device=device, steps=last + 1)
