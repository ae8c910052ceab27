"""From a text to a model folder."""

import math
import os
from collections.abc import Generator, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from whygrad.backends.devices import Device, memory_reported, require_memory
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.core.arrays import to_numpy
from whygrad.errors import InputError
from whygrad.files import folder as store
from whygrad.models.gpt import GPT, Shape, parameter_count
from whygrad.models.windows import WindowBatch
from whygrad.pretrained.families.gpt import open_model
from whygrad.tasks.language import defaults, storage
from whygrad.tasks.language.batches import windows
from whygrad.tasks.language.defaults import Hyperparameters
from whygrad.tasks.language.model import ROWS, LanguageModel, Writing
from whygrad.tasks.language.settings import Settings
from whygrad.tasks.language.storage import TextModel
from whygrad.tasks.language.texts import Dataset, Sources, read_dataset
from whygrad.tasks.language.vocabulary import Learned
from whygrad.training.context import Workplace, announced
from whygrad.training.output import Output
from whygrad.training.process_group import Ranks
from whygrad.training.progress import Watcher
from whygrad.training.recipe import Budget
from whygrad.training.run import Outcome, TrainerTask, Validation, already_over, run
from whygrad.training.step import Step, Trainer

LITTLE_TEXT = 50_000  # characters
# Of the weights, in training: themselves, the best so far, two moments, gradients, and a checkpoint on its way out.
COPIES = 12
GPU_WORTH = 30  # laptops
LAST_SAVE = 15e6  # parameters that are validated and saved in a second


class LanguageTask(TrainerTask):
    score = "loss"

    def __init__(
        self,
        trained: TextModel,
        plan: Hyperparameters,
        ids: np.ndarray,
        validation: str,
        workplace: Workplace,
    ) -> None:
        self.trained, self.plan, self.ids, self.device = trained, plan, ids, workplace.device
        self.patience, self.validations = plan.patience, plan.validations
        self.worst_loss = 2 * math.log(len(trained.vocabulary))  # twice a guess's
        self.held_out = spread(trained.vocabulary.encode_long(validation), plan.checked_tokens, plan.window)
        self.parameters, team = trained.model.parameters, workplace.team(trained.model.shape.width)
        if self.device.threaded:
            team.most_rows = ROWS
        self.device.place(self.parameters)
        self.trainer = Trainer(trained.model, plan.recipe, self.device.training_ops(plan.float32), team)
        self.keep()  # On resuming, the folder's model is the best so far.

    def steps(self) -> Generator[Step, None, None]:
        plan = self.plan
        batches = windows(self.ids, plan.window, plan.batch_tokens, plan.recipe.seed, self.trainer.steps)
        return self.trainer.train(batches, plan.budget)

    def validate(self) -> Validation | None:
        model = GPT(self.trained.model.shape)
        model.parameters.bind(self.trainer.result)
        writer = LanguageModel(
            model, self.trained.vocabulary, device=self.device, threads=self.trainer.team.threads
        )
        if not math.isfinite(loss := writer.loss(self.held_out, self.plan.window)):
            return None
        prompt, decode = self.held_out[: min(12, self.plan.window)].tolist(), writer.vocabulary.decode
        count = 70 if writer.vocabulary.kind == "character" else 20
        written = list(writer.following(prompt, Writing(max_tokens=count, seed=0)))
        shown = tuple(decode(ids).replace("\n", "↵") for ids in (prompt, written))
        return Validation({"loss": loss}, f"validation loss {loss:.3f}", [(shown[0], shown[1])])

    def keep(self) -> None:
        model = GPT(self.trained.model.shape)
        model.parameters.bind(to_numpy(self.trainer.result).copy())
        self.best = self.trained._replace(model=model)

    def packed(self) -> store.Stored:
        return storage.pack(self.best)


@memory_reported("choose a smaller --width, --layers, --context or --batch-tokens")
def train_language_model(
    text: str | Sources,
    folder: str | os.PathLike[str],
    settings: Settings,
    *,
    device: str | Device = "cpu",
    threads: int | None = None,
    ops: OpsSource | UserOps = None,
    resume: bool = False,
    overwrite: bool = False,
    watcher: Watcher | None = None,
    ranks: Ranks | None = None,
) -> Outcome:
    """Train on a text, and leave the best model in `folder`."""
    workplace = Workplace.of(device, threads, ops, watcher, ranks)
    user_ops, watcher = workplace.device.user_ops, workplace.watcher
    # A shape that cannot be is refused before the text is read.
    defaults.choose_shape(settings, user_ops, 1, 10**6)

    with Output.claimed(Path(folder), storage.KIND, resume, overwrite, workplace.ranks) as output:
        if trained := output.stored and storage.unpack(output.stored, output.place, user_ops):
            settings = _same_settings(settings, trained.model.shape, trained.vocabulary.kind, output)
        dataset = read_dataset(text if isinstance(text, Sources) else Sources.of(text), watcher.say)
        if trained:
            _check_same_text(dataset, output)
            if outcome := already_over(output, trained.model.parameters, watcher):
                return outcome
        if trained and output.checkpoint:
            with store.damage_reported(output.place):
                plan = TypeAdapter(Hyperparameters).validate_python(output.training["plan"])
            ids = trained.vocabulary.encode_long(dataset.training)
            _compile(trained, plan, workplace.device)
        else:
            trained, plan, ids = _new_run(dataset, settings, workplace)

        workplace.begin([ids], plan, trained.model.parameters)
        task, shape = LanguageTask(trained, plan, ids, dataset.validation, workplace), trained.model.shape
        watcher.say(
            f"{task.parameters.size:,} parameters: width {shape.width}, {shape.layers} layers, {shape.vocabulary:,} "
            f"different tokens, windows of {plan.window:,}. {announced(plan.recipe, plan.budget, plan.batch_tokens)}"
        )
        return run(task, output, watcher)


def spread(ids: np.ndarray, most: int, window: int) -> np.ndarray:
    """About so many of the ids at most, as whole windows from all over them."""
    if len(ids) < 2:
        raise InputError("The validation text is too short: it has one token.")
    if len(ids) <= max(most, window) + 1:
        return ids
    firsts = np.linspace(0, len(ids) // window - 1, max(1, most // window)).astype(int) * window
    return np.concatenate([ids[first : first + window] for first in firsts])


def _same_settings(given: Settings, shape: Shape, kind: str, output: Output) -> Settings:
    plan = output.training["plan"]
    chosen = {
        **asdict(shape),
        **plan["recipe"],
        "batch_tokens": plan["batch_tokens"],
        "context": plan["window"],
    }
    chosen |= {"norm": shape.norm_operation, "tokens": kind, "kv_heads": shape.key_heads or shape.heads}
    chosen |= {"positions": "rotary" if shape.rotary_base else "learned", "preset": given.preset}
    mend = "start a new run from this model with --init-from"
    return given.resumed(Settings(**output.training["settings"]), chosen, output.place, mend)


def _check_same_text(dataset: Dataset, output: Output) -> None:
    for key, part in ("sha256", "text"), ("valid_sha256", "validation text"):
        if dataset.record[key] != output.training["data"][key]:
            raise InputError(
                f"The run in {output.place} began with another {part}. Give the one that it began with, or start a "
                "new run from this model with --init-from."
            )


def _new_run(
    dataset: Dataset, settings: Settings, workplace: Workplace
) -> tuple[TextModel, Hyperparameters, np.ndarray]:
    trained, ids = _first_model(dataset.training, settings, workplace)
    shape = trained.model.shape
    storage.check_own(shape, workplace.device.user_ops)
    if unknown := int((ids == trained.vocabulary.unknown).sum()):
        workplace.watcher.say(f"{unknown:,} of the text's characters have no token, and become <unk>.")
    window = defaults.choose_window(settings, shape, len(ids))
    is_large = trained.model.parameters.size > defaults.LARGE

    def batches(tokens: int, seed: int) -> Iterator[WindowBatch]:
        return windows(ids, window, max(tokens, window * workplace.threads), seed)

    plan = defaults.choose_hyperparameters(
        settings, shape, len(ids), window, lambda: workplace.speed(trained.model, batches, settings)
    )
    _compile(trained, plan, workplace.device)
    ending = 1 + is_large * trained.model.parameters.size / LAST_SAVE
    plan = replace(plan, budget=workplace.left_of(plan.budget, ending))
    training = {"settings": settings.given(), "plan": asdict(plan), "data": dataset.record}
    if "revision" in trained.description:
        training["origin"] = {key: trained.description[key] for key in ("published", "revision")}
    return (
        trained._replace(description={"training": training, "needs": trained.description.get("needs", [])}),
        plan,
        ids,
    )


def _first_model(text: str, settings: Settings, workplace: Workplace) -> tuple[TextModel, np.ndarray]:
    """With the text in its tokens."""
    device = workplace.device
    if settings.init_from:
        trained = open_model(settings.init_from, device.user_ops, COPIES)
        return trained, trained.vocabulary.encode_long(text)
    if len(text) < LITTLE_TEXT:
        workplace.watcher.say(
            "So short a text cannot teach a language: expect scraps of words, or these lines by heart. To adapt a "
            "model that knows the language already, use --init-from."
        )
    tokens = Learned.of(text, defaults.kind_of_tokens(settings, text), settings.vocab)
    ids, laptops = tokens.encode_long(text), GPU_WORTH * workplace.ranks.count if "cuda" in device.name else 1
    shape = defaults.choose_shape(settings, device.user_ops, len(tokens), len(ids), laptops)
    require_memory("That model", parameter_count(shape), COPIES)
    model = GPT(shape)
    model.parameters.initialise(settings.seed or 0)
    return TextModel(model, tokens, {}), ids


def _compile(trained: TextModel, plan: Hyperparameters, device: Device) -> None:
    """A step, a score and a token on a miniature, so that compiling the kernels takes nothing from the schedule."""
    model = GPT(replace(trained.model.shape, vocabulary=64, ffn=64, layers=1))
    model.parameters.initialise(0)
    writer, ids = (
        LanguageModel(model, Learned.of("a", "character", None), device=device),
        np.zeros(plan.window + 1, int),
    )
    trainer = Trainer(model, replace(plan.recipe, lr=0), device.training_ops(plan.float32))
    list(trainer.train([WindowBatch.of([ids]).moved(device.move)], Budget(1)))
    writer.loss(ids, plan.window)
    writer.warm_up()
