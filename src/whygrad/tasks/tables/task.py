"""This module tells the general commands how to handle a model of a table. The registry of tasks lists it.

`explain` shows the arithmetic of one row. `whygrad why` attributes one answer (a *case*) to inputs, neurons and
training rows. `whygrad doctor` diagnoses a *patient*, which is a trained model with its data. `user_ops` holds any
operations and classes that the user wrote. Each method imports what it needs, so that a command starts quickly.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whygrad.backends import require_cpu
from whygrad.backends.user_ops import UserOps
from whygrad.errors import InputError
from whygrad.messages import Message
from whygrad.tasks.task import DoctorRequest, ExplainRequest, Task

if TYPE_CHECKING:
    from whygrad.insight.doctor import Patient
    from whygrad.insight.explain.explanation import Explanation
    from whygrad.insight.why.case import Case
    from whygrad.tasks.tables.predictor import Predictor


class TableTask(Task):
    """The task of predicting one column of a table from the others."""

    kind = "mlp"  # as a model folder records it
    view = "table"  # the page that shows such a model in `whygrad serve`
    model_class = "whygrad.tasks.tables.predictor.Predictor"  # what `load` returns

    def load(self, name: Any, user_ops: UserOps, device: str, threads: int | None = None) -> "Predictor":
        from whygrad.tasks.tables.predictor import Predictor

        return Predictor.load(Path(name).expanduser(), ops=user_ops)

    def adopt_network(self, network: object, user_ops: UserOps) -> "Predictor":
        """Wrap a network that was built elsewhere: a `Neuron`, a class of that shape, or PyTorch's `Sequential`."""
        from whygrad.tasks.tables.predictor import Predictor

        return replace(Predictor.from_network(network), user_ops=user_ops)

    def add_user_ops(self, model: "Predictor", user_ops: UserOps) -> "Predictor":
        return replace(model, user_ops=model.user_ops + user_ops)

    def explain(self, model: "Predictor", request: ExplainRequest) -> "Explanation":
        from whygrad.tasks.tables.blackboard import explain_row

        request.refuse_max_length()  # `--max-length` is only for a translator.
        return explain_row(model, request.input, request.target, request.lr, request.cells, request.language)

    def make_case(self, model: "Predictor", input: Any, target: Any, token: int | None) -> "Case":
        from whygrad.tasks.tables.why import RowCase

        if token is not None:
            raise InputError(
                Message("{--token} is for a translator or a language model, and this model has no tokens.")
            )
        return RowCase(model, input, target)

    def admit_patient(self, model: "Predictor", request: DoctorRequest) -> "Patient":
        from whygrad.tasks.tables.doctor.patient import admit_predictor

        require_cpu(request.device, work="fit")  # The doctor tests its diagnosis by fitting the model again.
        return admit_predictor(
            model, request.data, device=request.device, lr=request.lr, epochs=request.epochs
        )
