"""This module lists the tasks, and is the only place that asks which kind a model is.

A *task* is one kind of model (for tables, translation or language modelling) with the code that loads, trains and
explains it. The commands get a `Task` from here and call its methods. A new task is one more entry in `TASKS`.

A model is named by its folder, or by a *published* name, as on the Hugging Face Hub. The *bundled* translator is the
one that comes with whygrad.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.errors import InputError
from whygrad.files import folder as store
from whygrad.messages import LIST_COMMA, Message, Option, join
from whygrad.pretrained.files import is_published
from whygrad.pretrained.loader import task_kind
from whygrad.tasks.language.task import LanguageTask
from whygrad.tasks.sequence.task import SequenceTask
from whygrad.tasks.tables.task import TableTask
from whygrad.tasks.task import Task
from whygrad.tasks.translation.task import TranslationTask

TABLES = TableTask()
TRANSLATION = TranslationTask()
LANGUAGE = LanguageTask()
TASKS: dict[str, Task] = {task.kind: task for task in (TABLES, TRANSLATION, LANGUAGE)}
# These are the tasks whose models write text: translation and language modelling.
SEQUENCE_TASKS = [task for task in TASKS.values() if isinstance(task, SequenceTask)]

# The options `source` and `target` are the flags --from and --to. The names differ as `from` is a keyword in Python.
FLAG_NAMES = {"source": "from", "target": "to"}


def task_of(model: object) -> Task:
    """Return the task of a loaded model, or of a folder or a published name. None means the bundled translator.

    Any other object is taken to be a network that was built elsewhere, which can only be a model of a table.
    """
    if _is_name(model):
        return _task_of_name(model)
    for task in TASKS.values():
        if task.owns(model):
            return task
    return TABLES


def open_model(model: Any, ops: OpsSource | UserOps = None, device: str = "cpu") -> tuple[Task, Any]:
    """Return the task and the loaded model for anything that `task_of` takes.

    `ops` holds operations that the user has written, with their derivatives, for the model to run with.
    """
    user_ops = UserOps.load(ops)
    task = task_of(model)
    if _is_name(model):
        return task, task.load(model, user_ops, device)
    if not task.owns(model):
        return task, TABLES.adopt_network(model, user_ops)
    if ops:
        return task, task.add_user_ops(model, user_ops)
    return task, model


def task_to_train(
    options: Mapping[str, Any], folder: str | os.PathLike[str] | None, resume: bool
) -> SequenceTask:
    """Return the task that `train` is asked for: by the preset, a user's class, or the model to resume or fine-tune.

    `options` are the command's flags, by name. If none of those tells the task, it is translation.
    """
    if options.get("preset"):
        task = _task_of_preset(options["preset"])
    elif options.get("model_class"):  # Only a language model can be of a class that the user wrote.
        task = LANGUAGE
    elif resume and folder and _holds_model(folder):
        task = _sequence_task_of(folder)
    else:
        task = _sequence_task_of(options.get("init_from"))
    _refuse_foreign_options(task, options, "train")
    return task


def task_to_evaluate(name: str | None, options: Mapping[str, Any]) -> SequenceTask:
    """Return the task of the model that `evaluate` is asked to score."""
    task = _sequence_task_of(name)
    _refuse_foreign_options(task, options, "evaluate")
    return task


def _is_name(model: object) -> bool:
    return model is None or isinstance(model, str | os.PathLike)


def _holds_model(folder: str | os.PathLike[str]) -> bool:
    return (Path(folder).expanduser() / store.DESCRIPTION).exists()


def _task_of_name(name: Any) -> Task:
    """Find the task of a folder or a name, without loading its model.

    A name that is neither published nor a model's folder is given to the translation task. Its loader knows the names
    `bundled` and `opus-mt`, and raises a helpful error for any other.
    """
    if not name:
        return TRANSLATION
    if is_published(name):
        return TASKS[task_kind(name)]
    if _holds_model(name):
        return TASKS[store.describe(Path(name).expanduser())["kind"]]
    return TRANSLATION


def _sequence_task_of(name: object) -> SequenceTask:
    """Return the task of a name that should be a translator's or a language model's.

    Anything else is given to the translation task, whose loader raises an error that names the right command.
    """
    task = _task_of_name(name) if _is_name(name) else TRANSLATION
    return task if isinstance(task, SequenceTask) else TRANSLATION


def _task_of_preset(preset: object) -> SequenceTask:
    """Return the task that has this preset."""
    presets: list[str] = []
    for task in SEQUENCE_TASKS:
        if preset in task.presets:
            return task
        presets += task.presets
    raise InputError(
        Message(
            "{--preset} cannot be {preset!r}. Choose from {presets}.",
            preset=preset,
            presets=join(presets, LIST_COMMA),
        )
    )


def _refuse_foreign_options(task: SequenceTask, options: Mapping[str, Any], command: str) -> None:
    """Raise an error if `command` was given an option that only another task takes."""
    own_names = task.option_names()
    for other in SEQUENCE_TASKS:
        for name in other.option_names():
            if name in own_names or options.get(name) in (None, (), []):
                continue
            raise InputError(
                Message(
                    "{option} is for a {noun}. {advice}",
                    option=Option.named(FLAG_NAMES.get(name, name)),
                    noun=other.noun,
                    advice=other.advise(command),
                )
            )
