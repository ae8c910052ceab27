"""This module holds the contestants of `speed.py`: whygrad, PyTorch, and the limit that the processor sets.

Each takes a training step whenever it is asked, and yields the target tokens in it (see `race.py`). Each imports its
own libraries when it starts, so that no process's memory includes another contestant's.
"""

import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from race import Steps
from torch_modes import TorchMode

from whygrad.layers.architecture import Architecture
from whygrad.tasks.translation.batches import TokenizedCorpus
from whygrad.training.recipe import OptimizerName, Recipe

DROPOUT = 0.1
LABEL_SMOOTHING = 0.1


@dataclass(frozen=True)
class TrainingJob:
    """This is what every contestant is to train, and on what."""

    corpus_path: Path  # a pickled TokenizedCorpus
    shape: Architecture
    threads: int
    batch_tokens: int
    device: str

    def load_corpus(self) -> TokenizedCorpus:
        return pickle.loads(self.corpus_path.read_bytes())


def train_with_whygrad(job: TrainingJob, optimizer: OptimizerName = "adam", float32: bool = False) -> Steps:
    """Train as `whygrad train` does, with the hyperparameters of `torch_training.py`."""
    from whygrad.backends import open_device
    from whygrad.models.transformer import Transformer
    from whygrad.training.data_parallel import DataParallel
    from whygrad.training.recipe import Budget
    from whygrad.training.trainer import Trainer

    device = open_device(job.device, job.threads)
    model = Transformer(job.shape, LABEL_SMOOTHING)
    model.parameters.initialise(0)
    device.place(model.parameters)
    recipe = Recipe(optimizer, lr=1e-4, weight_decay=0.1, clip=1.0, dropout=DROPOUT, betas=(0.9, 0.98))
    parallel = DataParallel(
        threads=job.threads if device.threaded else 1,
        max_rows=device.max_rows_per_pass(job.shape.width),
        place=lambda micro_batch: micro_batch.moved(device.move),
    )
    trainer = Trainer(model, recipe, device.training_ops(float32), parallel)
    batches = job.load_corpus().batches(job.batch_tokens, seed=0)
    for step in trainer.train(batches, Budget()):
        yield step.size


def train_with_pytorch(job: TrainingJob, mode: TorchMode) -> Steps:
    from torch_training import train_baseline
    from torch_transformer import build_baseline

    device = job.device.removeprefix("torch-")
    return train_baseline(partial(build_baseline, job), job.threads, mode, device)


def train_at_the_limit(job: TrainingJob, bfloat16: bool) -> Steps:
    """Yield the tokens that a model would learn if a step were only its matrix products, at the peak rate."""
    from peak_flops import run_at_peak

    from whygrad.tasks.translation.sizing import flops_per_token

    for flops in run_at_peak(job.threads, bfloat16):
        yield flops / flops_per_token(job.shape)
