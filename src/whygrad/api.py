"""One way in, for any kind of model. A task is imported only when it is needed, so a neuron waits for no translator."""

import copy
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from whygrad.backends import open_device, require_host
from whygrad.backends.user_ops import OpsSource, UserOps
from whygrad.core.language import Language, Text, choose_language
from whygrad.core.parameters import Parameters
from whygrad.core.tracer import trace
from whygrad.data.tables.table import read_table
from whygrad.errors import InputError, Note, in_python
from whygrad.files import folder as store
from whygrad.insight import doctor
from whygrad.insight.check import check, is_plain
from whygrad.insight.explanation import Explanation
from whygrad.insight.findings import Diagnosis
from whygrad.insight.render.report import Report
from whygrad.insight.why.case import Case
from whygrad.insight.why.report import Why, investigate
from whygrad.models.mlp import MLP, RowBatch
from whygrad.notices import say
from whygrad.ops import Ops
from whygrad.tasks.kinds import kind_of
from whygrad.tasks.tables.blackboard import Blackboard
from whygrad.tasks.tables.dataset import prepare
from whygrad.tasks.tables.doctor.patient import BY_HAND, admit
from whygrad.tasks.tables.explanation import RowExplanation
from whygrad.tasks.tables.network import is_torch
from whygrad.tasks.tables.predictor import Predictor
from whygrad.tasks.tables.why import RowCase
from whygrad.training.progress import Watcher

if TYPE_CHECKING:
    from typing_extensions import TypeIs

    from whygrad.tasks.language.model import LanguageModel
    from whygrad.tasks.translation.translator import Translator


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

    `model` may be a folder, or None for the bundled translator. It is left unchanged. Print the result,
    `save` it as a web page, or let Jupyter show it. One with `parameters` and a `loss` takes its own batch.
    """
    language, cells = choose_language(lang), [cells] if isinstance(cells, str) else cells
    require_host(device, "Explanations are made")
    if is_bare(model):
        title = Text(f"A batch through {type(model).__name__}", f"一批数据经过 {type(model).__name__}")
        return Explanation(title, trace(model, input, UserOps.of(ops).within(Ops())), cells, language)
    model = open_any(model, ops, device)
    if isinstance(model, Predictor):
        if max_length is not None:
            raise InputError(
                "--max-length pads a sentence, and this model is not a translator.",
                "--max-length 用来补齐句子，而这个模型不是翻译模型。",
            )
        kind = Blackboard if isinstance(model.mlp, MLP) else RowExplanation
        return kind(model, input, target, lr, cells, language)

    name, unit = ("language model", "text") if is_language_model(model) else ("translator", "sentence")
    if lr is not None:
        raise InputError(
            f"--lr is for the update of a neuron or an MLP, and this model is a {name}.",
            "--lr 用于神经元或多层感知机的参数更新，而这个模型两者都不是。",
        )
    if not isinstance(input, str) or not isinstance(target, str | None):
        raise InputError(f"A {name} explains one {unit}: give it, and any target, as text.")
    if is_language_model(model):
        from whygrad.tasks.language.explanation import TextExplanation

        if max_length is not None:
            raise InputError(
                "--max-length pads a sentence, and this model is not a translator.",
                "--max-length 用来补齐句子，而这个模型不是翻译模型。",
            )
        return TextExplanation(model, input, target, cells, language)

    from whygrad.tasks.translation.explanation import SentenceExplanation

    translator, sentence = _at_last_leg(model, input)
    return SentenceExplanation(translator, sentence, target, max_length, cells, language)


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
    """Where an answer went wrong, and which inputs, parts of the model and training examples made it so.

    `target` is the right answer. `token` asks about that token of the answer, counted from 0. `data` says where the
    training data is, if it has moved. With `fix`, a copy unlearns the error and is saved in that folder.
    """
    language, folder = choose_language(lang), Path(fix).expanduser() if fix else None
    require_host(device, "Explanations are made")
    opened = open_any(model, ops, device)
    case: Case
    if isinstance(opened, Predictor):
        if token is not None:
            raise InputError("--token is for a translator or a language model, and this model has no tokens.")
        case = RowCase(opened, input, target)
    elif not isinstance(input, str) or not isinstance(target, str | None):
        raise InputError("Give the input, and any target, as text.")
    elif not isinstance(opened.model.parameters.flat, np.ndarray):
        raise InputError('Explanations are made on the CPU. Load the model with device="cpu".')
    elif is_language_model(opened):
        from whygrad.tasks.language.why import TextCase

        case = TextCase(opened, input, target, token)
    else:
        from whygrad.tasks.translation.why import SentenceCase

        opened, sentence = _at_last_leg(opened, input)
        case = SentenceCase(opened, sentence, target, token)
    named = os.fspath(model) if isinstance(model, str | os.PathLike) else "MODEL"
    naming = [*getattr(opened, "naming", ["-m", named] * (model is not None)), *UserOps.of(ops).flags()]
    with store.claim(folder, overwrite, flag="--fix") if folder else nullcontext():
        if folder:
            store.check_kind(folder, _kind(opened))
        return investigate(case, data, folder, language, naming)


@in_python
def learning_curve(model: Any, *, lang: str | None = None, ops: OpsSource = None) -> Report:
    """How the loss fell in training. Print it, `save` it as a web page, or let Jupyter draw it."""
    curves = open_any(model, ops, "reference").curves()
    if not any(points for _, points in curves.lines):
        raise InputError("This model has no learning curve: only `fit` and `train` record one.")
    return Report(Text("Learning curve", "学习曲线"), [curves], choose_language(lang))


def check_gradient(subject: Any, *arguments: Any, lang: str | None = None) -> Diagnosis:
    """Compare a hand-written `backward` with nudges, leaving the subject as it was. It may be:

    - a `Neuron`, `Layer` or `Network`, or your own class of that shape, with one or more lists of inputs;
    - a `torch.nn.Sequential`, with the same. It has no `backward` of its own, so its copy in whygrad is checked;
    - an operation, with its arguments;
    - a model, with a batch, and the `Ops` to run it with if they are your own.
    """
    if is_torch(subject) and arguments:
        predictor = Predictor.from_network(subject)
        rows = np.vstack(
            [predictor.typed(list(map(str, np.ravel(row).tolist()))).inputs for row in arguments]
        )
        subject, arguments = predictor.mlp, (RowBatch(rows, np.ones((len(rows), predictor.mlp.widths[-1]))),)
    return check(subject, arguments, choose_language(lang))


@in_python
def diagnose(
    model: Any,
    data: Any = None,
    *,
    lr: float = 0.01,
    epochs: int = 10_000,
    lang: str | None = None,
    ops: OpsSource = None,
    device: str = "cpu",
) -> Diagnosis:
    """Whether a model learned what its data allows, and if not, why.

    What `fit` or `train` made knows its data, unless that has moved or was given as rows. A network that you
    trained yourself needs its data, and the `lr` and `epochs` with which remedies are to be tried.
    """
    language = choose_language(lang)
    if is_bare(model):
        if data is None:
            raise InputError("Give a batch too, to check this model's derivatives on.")
        found = check_gradient(model, data, UserOps.of(ops).within(Ops()), lang=language)
        en, zh = found.verdict
        more = Text(
            " Only derivatives can be examined in a model that you trained yourself. For the rest, use `fit`.",
            "自己训练的模型只能检查导数。想做其余的检查，请用 `fit` 训练它。",
        )
        return replace(found, verdict=Text(en + more.en, zh + more.zh)) if found.healthy else found
    if is_torch(model):
        model = Predictor.from_network(model, data)
    if is_plain(model) and data is not None:
        data = read_table(data)
        rows = prepare(data, BY_HAND).training.inputs[:8].tolist()
        if not (gradients := check_gradient(model, *rows, lang=language)).healthy:
            return gradients
    return consult(model, data, language, "mended", ops, device, lr=lr, epochs=epochs)


def consult(
    model: Any,
    data: Any,
    language: Language,
    spare: str,
    ops: OpsSource | UserOps,
    device: str,
    fix: Path | None = None,
    watcher: Watcher | None = None,
    **by_hand: Any,
) -> Diagnosis:
    """Remedies name the folder `spare`. With `fix`, they are applied, and the best model is saved there."""
    opened, watcher = open_any(model, ops, device), watcher or Watcher()
    if isinstance(opened, Predictor):
        require_host(device, "A table is fitted")
        patient: doctor.Patient = admit(opened, data, device=device, **by_hand)
        watcher = Watcher()  # Its runs take a moment each.
    elif is_language_model(opened):
        from whygrad.tasks.language import patient as writers

        if "training" not in opened.description:
            _refuse_fix(fix)
            return writers.examine_without_data(opened, language)
        patient = writers.admit(opened, data, watcher if fix else Watcher())
    else:
        from whygrad.tasks.translation.doctor import patient as translators
        from whygrad.tasks.translation.models import is_bundled

        if "training" not in opened.description or (data is None and is_bundled(opened.description)):
            _refuse_fix(fix)
            return translators.examine_without_data(opened, language)
        name = "MODEL" if opened is model else str(model)
        patient = translators.admit(opened, data, name=name, keep=fix, watcher=watcher if fix else Watcher())
    if fix:
        store.check_kind(fix, _kind(opened))
    diagnosis = doctor.examine(patient, language, spare)
    if not fix:
        return diagnosis
    treatment, best = doctor.treat(patient, spare, watcher.say)
    best.save(fix)
    return replace(diagnosis, treatment=treatment)


def _at_last_leg(translator: "Translator", text: str) -> tuple["Translator", str]:
    """Of two models that go through English, the second is explained, on the English that the first gives it."""
    if not translator.into_pivot:
        return translator, text
    (english,) = translator.into_pivot.translate([text])
    first = translator.into_pivot.description["published"]
    say(
        Note(
            f"This pair goes through English. {first} gives “{english}”, and what follows is about the second model. "
            f"To ask about the first, give -m {first}.",
            f"这一对语言要经英语中转。{first} 给出“{english}”，下面讲的是第二个模型。要问第一个模型，请用 -m {first}。",
        )
    )
    return translator.last_leg(), english


def _kind(opened: Any) -> str:
    return (
        "mlp" if isinstance(opened, Predictor) else "language" if is_language_model(opened) else "translator"
    )


def _refuse_fix(fix: Path | None) -> None:
    if fix:
        raise InputError(
            "This model's training data is not at hand, so it cannot be trained again with --fix.",
            "这个模型的训练数据不在手边，所以不能用 --fix 重新训练。",
        )


def open_any(
    model: Any, ops: OpsSource | UserOps = None, device: str = "cpu"
) -> "Predictor | Translator | LanguageModel":
    """From a folder or a name, from a network that was built elsewhere, or as it is."""
    user_ops = UserOps.of(ops)
    if isinstance(model, Predictor):
        return replace(model, user_ops=model.user_ops + user_ops) if ops else model
    if model is None or isinstance(model, str | os.PathLike):
        if model and (kind := kind_of(model)) != "translator":
            if kind == "mlp":
                return Predictor.load(Path(model).expanduser(), ops=user_ops)
            from whygrad.tasks.language.model import LanguageModel

            return LanguageModel.load(model, device=device, ops=user_ops)
        from whygrad.tasks.translation.translator import Translator

        return Translator.load(model, device=device, ops=user_ops)
    if not hasattr(model, "source_tokenizer") and not is_language_model(model):
        return replace(Predictor.from_network(model), user_ops=user_ops)
    if ops:
        model = copy.copy(model)
        model.device = open_device(model.device.name.partition(":")[0], ops=model.device.user_ops + user_ops)
    return model


def is_language_model(model: Any) -> "TypeIs[LanguageModel]":
    return hasattr(model, "vocabulary") and hasattr(model, "prompt_ids")


def is_bare(model: Any) -> bool:
    """Whether it is a model that no task has made: just `parameters` and a `loss`."""
    return isinstance(getattr(model, "parameters", None), Parameters) and hasattr(model, "loss")
