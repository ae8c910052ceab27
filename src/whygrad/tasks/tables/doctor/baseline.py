"""What the data allows. A run is judged against that, and never against a fixed score."""

from dataclasses import replace

import numpy as np

from whygrad.models.mlp import RowBatch
from whygrad.tasks.tables.dataset import Dataset, explained
from whygrad.tasks.tables.doctor.probes import equal_rows, group_means
from whygrad.tasks.tables.fitting import Fitting
from whygrad.tasks.tables.settings import Settings

FOLDS = 3
CLOSE_ENOUGH = 0.3  # how far an output for a truth table may be from 0 or 1 before the run has failed


def is_truth_table(rows: RowBatch) -> bool:
    """Whether the rows list a function's cases, rather than sample it. No case can be told from the others."""
    cases = len(set(equal_rows(rows.inputs)))
    possible = np.prod([float(len(set(column))) for column in rows.inputs.T[:64]])
    return cases <= 8 or (cases >= possible / 2 and possible <= 3.0 ** rows.inputs.shape[1])


def attainable(dataset: Dataset, rows: RowBatch, device: str) -> np.ndarray:
    """Outputs that are known to be within reach: a truth table's own, or else what `fit`'s default network
    answers for rows that it has not seen. That includes none of the noise, which only memorising could fit."""
    if is_truth_table(rows):
        return group_means(equal_rows(rows.inputs), rows.targets)
    outputs, fold = np.empty_like(rows.targets), np.random.default_rng(0).permutation(rows.size) % FOLDS
    for n in range(FOLDS):
        outputs[fold == n] = answers(
            dataset, rows.take(fold != n), rows.inputs[fold == n], Settings(), device
        )
    return outputs


def answers(
    dataset: Dataset, rows: RowBatch, inputs: np.ndarray, settings: Settings, device: str
) -> np.ndarray:
    """What a network that is trained on these rows, standardised, answers for those inputs."""
    centre, spread = _moments(rows.inputs)
    mean, scale = _moments(rows.targets) if dataset.targets[0].form == "number" else (0.0, 1.0)
    scaled = RowBatch((rows.inputs - centre) / spread, (rows.targets - mean) / scale)
    fitting = Fitting(replace(dataset, training=scaled), settings, device=device)
    fitting.advance(fitting.used.epochs)
    return fitting.predictor.forward((inputs - centre) / spread) * scale + mean


@np.errstate(all="ignore")
def falls_short(dataset: Dataset, rows: RowBatch, outputs: np.ndarray, best: np.ndarray) -> bool:
    """Whether `outputs` are worse than `best` by a margin that matters, and that is not chance."""
    targets, target = rows.targets, dataset.targets[0]
    if not np.isfinite(outputs).all():
        return True
    if np.allclose(best, targets) and (target.categories or not targets.var(axis=0).any()):
        step = np.ptp(target.codes) if target.categories else 1.0
        return bool(np.abs(outputs - targets).max() > CLOSE_ENOUGH * step)
    if not target.categories:
        return clearly_over(relative_errors(outputs, targets) - relative_errors(best, targets), 0.15)
    # Accuracy alone would pass a network that always names the common class, or that is right by a hair.
    vague = explained(outputs, targets) < min(explained(best, targets) / 2, explained(best, targets) - 0.15)
    return vague or clearly_over(1.0 * dataset.right(best, rows) - dataset.right(outputs, rows), 0.08)


def relative_errors(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each row's squared error, where 1 is the average for always answering the mean."""
    return ((outputs - targets) ** 2).sum(axis=1) / (targets.var(axis=0).sum() or 1.0)


def clearly_over(values: np.ndarray, margin: float) -> bool:
    """Whether their mean is over the margin, and two standard errors over zero."""
    values = np.clip(values, -10, 10)  # or a few wild rows would swell the standard error, and hide the rest
    return bool(values.mean() > max(margin, 2 * values.std() / len(values) ** 0.5 * (len(values) > 8)))


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values.mean(axis=0), np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
