"""This module holds the public functions that work on any kind of model.

A *task* is a kind of model with its data: tables, translation or language modelling. Most functions find the model's
task in `tasks/registry.py`, and let the task do what is particular to it. A `model` may be a loaded model, a folder, a
name on the Hugging Face hub, or None for the bundled translator. A model of a table is a `Predictor`: an MLP, with the
encoding of the table's columns. `ops` is the user's own code, such as an activation, and `lang` is the language of the
report. `@in_python` makes errors name arguments, and not flags.

The *doctor* diagnoses a training run. Its *patient* is the trained model with its data, and a *remedy* is a change of
settings that it tries by training again.
"""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from whygrad.backends import require_cpu
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.core.parameters import Parameters
from whygrad.core.tracer import trace
from whygrad.data.tables.table import read_table
from whygrad.errors import InputError, in_python
from whygrad.files import folder as store
from whygrad.insight import doctor
from whygrad.insight.diagnosis import Diagnosis
from whygrad.insight.explain.explanation import Explanation
from whygrad.insight.gradient_check.checks import check_derivatives
from whygrad.insight.gradient_check.plain_networks import is_plain_network
from whygrad.insight.render.report import Report
from whygrad.insight.why.investigation import investigate
from whygrad.insight.why.result import Why
from whygrad.messages import SENTENCE_SPACE, Language, Message, for_python, join
from whygrad.models.mlp import RowBatch
from whygrad.notices import choose_language
from whygrad.ops import Ops
from whygrad.tasks.registry import open_model, task_to_train
from whygrad.tasks.sequence.task import DataRequest, RunRequest
from whygrad.tasks.tables.conversion import is_torch
from whygrad.tasks.tables.dataset import prepare_dataset
from whygrad.tasks.tables.doctor.patient import LEARNER_LOOP_SETTINGS
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.task import DoctorRequest, ExplainRequest, Task
from whygrad.training.history import describe_failure
from whygrad.training.progress import ProgressReporter, PythonReporter

# A network that the user trained by hand has no record of its settings. The doctor retrains it with these defaults.
BY_HAND_LR = 0.01
BY_HAND_EPOCHS = 10_000
GRADIENT_CHECK_ROWS = 8  # how many rows of its data such a network's gradients are checked on


@in_python
def train(
    corpus: Any,
    folder: str | os.PathLike[str] | None = None,
    *,
    valid: Any = None,
    also: Any = (),
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    ops: OpsSource = None,
    device: str = "cpu",
    threads: int | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool = True,
    **settings: Any,
) -> Any:
    """Train a model, and return it. With no `folder`, nothing is kept on disk.

    A corpus or a list of pairs gives a `Translator`: `train(pairs, "zh-en", minutes=5)`. A text or its files give a
    `LanguageModel`, if `preset` is "gpt" or "llama", `model_class` is your own, or `init_from` names a language model.
    The other arguments and the settings are the flags of `whygrad train`. An `activation` or a `norm` may be a
    function.
    """
    user_ops, settings = UserOps.load(ops).adopt_callables(settings, "activation", "norm", "model_class")
    data = DataRequest(corpus, valid, also, source, target, columns, encoding, sheet)
    task = task_to_train(settings | vars(data), folder, resume)
    with ExitStack() as stack:
        run_folder = Path(folder or stack.enter_context(TemporaryDirectory())).expanduser()
        reporter = stack.enter_context(PythonReporter() if progress else ProgressReporter())
        outcome = task.train(
            data, run_folder, settings, RunRequest(device, threads, user_ops, resume, overwrite, reporter)
        )
        outcome.pass_signal_on()  # If Ctrl-C stopped the run, the caller gets its KeyboardInterrupt here.
        failure = describe_failure(outcome, run_folder)
        if failure:
            warnings.warn(for_python(failure), stacklevel=3)  # This points past `@in_python`, at the caller.
        return task.load(outcome.folder, user_ops, device, threads)


@in_python
def explain(
    model: Any,
    input: Any,
    target: str | float | Sequence[Any] | None = None,
    *,
    cells: str | Sequence[str] = (),
    lr: float | None = None,
    max_length: int | None = None,
    lang: str | None = None,
    ops: OpsSource | UserOps = None,
    device: str = "cpu",
) -> Explanation:
    """Follow one row, sentence or text through a model; and with its `target`, follow the gradient back.

    `model` may be a folder, or None for the bundled translator. It is left unchanged. If it is your own object with
    `parameters` and a `loss`, `input` is a batch for that loss. `cells` names single numbers or whole arrays to show.
    For a table's model, `lr` is the learning rate of the update that is shown. Print the result, `save` it as a web
    page, or let Jupyter show it.
    """
    language = choose_language(lang)
    if isinstance(cells, str):
        cells = [cells]
    require_cpu(device, "explain")
    if _is_bare(model):
        title = Message("A batch through {name}", name=type(model).__name__)
        operations = UserOps.load(ops).put_over(Ops())  # the plain NumPy ones, with any of the user's
        return Explanation(title, trace(model, input, operations), cells, language)
    task, loaded = open_model(model, ops, device)
    return task.explain(loaded, ExplainRequest(input, target, cells, lr, max_length, language))


@in_python
def why(
    model: Any,
    input: Any,
    target: str | float | Sequence[Any] | None = None,
    *,
    token: int | None = None,
    data: Any = None,
    fix: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    lang: str | None = None,
    ops: OpsSource | UserOps = None,
    device: str = "cpu",
) -> Why:
    """Say where an answer went wrong, and which inputs, parts of the model and training examples made it so.

    `target` is the right answer. `token` is the index of one token of the answer to ask about, counted from 0. `data`
    says where the training data is, if it has moved. With `fix`, a copy is fine-tuned to correct the error, and saved
    in that folder.
    """
    language = choose_language(lang)
    fix_folder = Path(fix).expanduser() if fix else None
    require_cpu(device, work="explain")  # `why` shares the refusal's wording with `explain`.
    task, loaded = open_model(model, ops, device)
    case = task.make_case(loaded, input, target, token)  # the one answer that is to be explained
    # The report suggests commands to run next. With these flags, the commands open this same model.
    flags = [*task.flags_to_open(loaded, _name_of(model)), *UserOps.load(ops).to_flags()]
    with claim_fix_folder(fix_folder, overwrite):
        _check_fix_folder(fix_folder, task)
        return investigate(case, data, fix_folder, language, flags)


@in_python
def learning_curve(model: Any, *, lang: str | None = None, ops: OpsSource = None) -> Report:
    """Show how the loss fell in training. Print the result, `save` it as a web page, or let Jupyter draw it."""
    _, loaded = open_model(model, ops, device="reference")  # plain NumPy, since the model is not run
    curves = loaded.curves()
    if not any(points for _, points in curves.lines):
        raise InputError(Message("This model has no learning curve: only `fit` and `train` record one."))
    return Report(Message("Learning curve"), [curves], choose_language(lang))


def check_gradient(subject: Any, *arguments: Any, lang: str | None = None) -> Diagnosis:
    """Compare a hand-written `backward` with finite differences, leaving the subject as it was. It may be:

    - a `Neuron`, `Layer` or `Network`, or your own class of that shape, with one or more lists of inputs;
    - a `torch.nn.Sequential`, with the same. It has no `backward` of its own, so its copy in whygrad is checked;
    - an operation, with its arguments;
    - a model, with a batch, and the `Ops` to run it with if they are your own.
    """
    language = choose_language(lang)
    if is_torch(subject) and arguments:
        predictor = Predictor.from_network(subject)
        return check_derivatives(predictor.mlp, (_batch_of_rows(predictor, arguments),), language)
    return check_derivatives(subject, arguments, language)


def _batch_of_rows(predictor: Predictor, rows: Sequence[Any]) -> RowBatch:
    """Make a batch of these rows of inputs. Any targets serve for a gradient check, so they are ones."""
    inputs = []
    for row in rows:
        # `typed` encodes a row from its values as a user would type them.
        texts = [str(value) for value in np.ravel(row).tolist()]
        inputs.append(predictor.typed(texts).inputs)
    stacked = np.vstack(inputs)
    return RowBatch(stacked, np.ones((len(stacked), predictor.mlp.widths[-1])))


@in_python
def diagnose(
    model: Any,
    data: Any = None,
    *,
    lr: float = BY_HAND_LR,
    epochs: int = BY_HAND_EPOCHS,
    lang: str | None = None,
    ops: OpsSource = None,
    device: str = "cpu",
) -> Diagnosis:
    """Say whether a model learned what its data allows, and if not, why.

    A model from `fit` or `train` records where its data is, so give `data` only if the file has moved, or if the model
    was trained on rows in memory. A network that you trained yourself needs its data, and the `lr` and `epochs` with
    which remedies are to be tried.
    """
    language = choose_language(lang)
    if _is_bare(model):
        return _diagnose_bare(model, data, ops, language)
    if is_torch(model):
        model = Predictor.from_network(model, data)
    if is_plain_network(model) and data is not None:
        # A hand-written network has its own `backward`. A bug there would explain any symptom, so it is checked first.
        data = read_table(data)
        # These settings leave the rows as a hand-written loop takes them: in order, and not scaled.
        rows = prepare_dataset(data, LEARNER_LOOP_SETTINGS).training.inputs[:GRADIENT_CHECK_ROWS].tolist()
        gradient_check = check_gradient(model, *rows, lang=language)
        if not gradient_check.healthy:
            return gradient_check
    return consult_doctor(
        model, data, language, remedy_folder="mended", ops=ops, device=device, lr=lr, epochs=epochs
    )


def _diagnose_bare(model: Any, batch: Any, ops: OpsSource, language: Language) -> Diagnosis:
    """Check the derivatives of a model that no task has made. Nothing else is known of it."""
    if batch is None:
        raise InputError(Message("Give a batch too, to check this model's derivatives on."))
    diagnosis = check_gradient(model, batch, UserOps.load(ops).put_over(Ops()), lang=language)
    if not diagnosis.healthy:
        return diagnosis
    caveat = Message(
        "Only derivatives can be examined in a model that you trained yourself. For the rest, use `fit`."
    )
    return replace(diagnosis, verdict=join([diagnosis.verdict, caveat], SENTENCE_SPACE))


def consult_doctor(
    model: Any,
    data: Any,
    language: Language,
    remedy_folder: str,
    ops: OpsSource | UserOps,
    device: str,
    *,
    fix: Path | None = None,
    reporter: ProgressReporter | None = None,
    lr: float = BY_HAND_LR,
    epochs: int = BY_HAND_EPOCHS,
) -> Diagnosis:
    """Diagnose a model, for `diagnose` and for `whygrad doctor`.

    The diagnosis suggests a command for each remedy, and `remedy_folder` is where those commands would save. With a
    `fix` folder, the remedies are applied while `reporter` shows their progress, and the best model is saved in it.
    """
    task, loaded = open_model(model, ops, device)
    # Progress is shown only for a fix, and only if the task's training takes long enough to be worth watching.
    if not fix or not reporter or not task.trains_slowly:
        reporter = ProgressReporter()  # This base class shows nothing.
    name_in_commands = _name_of(model) or "MODEL"  # An object has no name, so it gets a placeholder.
    request = DoctorRequest(data, name_in_commands, device, fix, reporter, lr, epochs)
    patient = task.admit_patient(loaded, request)
    if patient is None:  # The training data is not at hand.
        _refuse_fix_without_data(fix)
        return task.diagnose_without_data(loaded, language)
    _check_fix_folder(fix, task)
    diagnosis = doctor.examine(patient, language, remedy_folder)
    if not fix:
        return diagnosis
    treatment, best = doctor.treat(patient, remedy_folder, reporter.say)
    best.save(fix)
    return replace(diagnosis, treatment=treatment)


@contextmanager
def claim_fix_folder(folder: Path | None, overwrite: bool) -> Iterator[None]:
    """Lock the folder for a corrected model, if there is one, so that no other run writes to it meanwhile."""
    if folder is None:
        yield
        return
    with store.claim(folder, overwrite, flag="--fix"):
        yield


def _check_fix_folder(folder: Path | None, task: Task) -> None:
    """Refuse a folder that already holds a model of another task, before any time is spent on the fix."""
    if folder:
        store.check_kind(folder, task.kind)


def _refuse_fix_without_data(fix: Path | None) -> None:
    if fix:
        raise InputError(
            Message("This model's training data is not at hand, so it cannot be trained again with {--fix}.")
        )


def _name_of(model: object) -> str | None:
    """Return the folder or published name that the model was given by, or None if it was given as an object."""
    return os.fspath(model) if isinstance(model, str | os.PathLike) else None


def _is_bare(model: object) -> bool:
    """Tell whether this is a model that no task has made: an object with just `parameters` and a `loss`."""
    return isinstance(getattr(model, "parameters", None), Parameters) and hasattr(model, "loss")
