"""This module converts a `Predictor` to and from the contents of a model folder.

`docs/model-folder.md` describes the format, and `whygrad.files.folder` reads and writes the files. In the format,
"settings" are those that the user gave, and the "recipe" is the same with every default filled in. `needs` names the
operations and classes, written by the user, without which the model cannot be opened.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from whygrad.backends.user_ops import UserOps, check_stored_operations
from whygrad.data.tables.reading import Reading
from whygrad.files.folder import StoredModel, damage_reported
from whygrad.messages import Message
from whygrad.models.mlp import MLP, RowModel, UserModel
from whygrad.models.user_class import check_class_is_unchanged
from whygrad.tasks.tables.columns import Column
from whygrad.tasks.tables.settings import TableSettings

if TYPE_CHECKING:
    from whygrad.tasks.tables.predictor import Predictor

KIND = "mlp"  # as model.json names every model of a table, a user's own class included


def pack(predictor: "Predictor") -> StoredModel:
    """Return what the predictor's folder is to hold."""
    model = predictor.mlp
    description = {
        "network": {"widths": model.widths, "activations": model.activations, "loss": model.loss_name},
        "inputs": [column.model_dump(exclude_none=True) for column in predictor.inputs],
        "targets": [column.model_dump(exclude_none=True) for column in predictor.targets],
        "settings": predictor.settings.given(),
        "recipe": predictor.recipe.model_dump(),
        "data": predictor.data,
        "result": {name: _none_unless_finite(value) for name, value in predictor.result.items()},
        "curve": [(epoch, _none_unless_finite(loss)) for epoch, loss in predictor.curve],
    }
    return StoredModel(KIND, description, model.parameters.arrays(), needs=predictor.needs)


def _none_unless_finite(value: object) -> object:
    """Replace NaN and infinity, which JSON cannot hold, with None."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def unpack_fields(stored: StoredModel, folder: Path, user_ops: UserOps) -> dict[str, Any]:
    """Check a folder's contents, and return them as the arguments of `Predictor`."""
    user_ops.require(stored.needs, folder)
    description = stored.description
    with damage_reported(folder):
        settings = TableSettings(**description["settings"])
        recipe = TableSettings(**description["recipe"])
        network = description["network"]

    # `damage_reported` turns an error into "this folder is damaged". The user's class is built outside it, so that
    # an error in the user's code is not blamed on the folder.
    model: RowModel | None = None
    if recipe.model_class:
        model = UserModel(user_ops.model_class(recipe.model_class), **network)
        check_class_is_unchanged(model.parameters, recipe.model_class, stored.weights, folder)

    with damage_reported(folder):
        if model is None:
            model = MLP(**network)
        model.parameters.load(stored.weights, np.float64)
        inputs = tuple(Column(**column) for column in description["inputs"])
        targets = tuple(Column(**column) for column in description["targets"])
        _check_data_record(description["data"])
        # Each activation must be a known operation. "linear" means no activation, and so needs none.
        check_stored_operations(set(model.activations) - {"linear"}, user_ops)
        _check_width(inputs, model.widths[0])
        _check_width(targets, model.widths[-1])
        return {
            "mlp": model,
            "inputs": inputs,
            "targets": targets,
            "settings": settings,
            "recipe": recipe,
            "data": dict(description["data"]),
            "result": dict(description["result"]),
            "curve": [(epoch, np.nan if loss is None else loss) for epoch, loss in description["curve"]],
            "user_ops": user_ops,
            "needs": list(stored.needs),
        }


def _check_data_record(data: Mapping[str, Any]) -> None:
    """Raise an error if the record of the training table is malformed. A network from elsewhere has an empty one."""
    Reading(**data.get("reading", {}))  # Constructing it validates it.
    if data and "sha256" not in data:
        raise KeyError("sha256")


def _check_width(columns: Sequence[Column], width: int) -> None:
    if sum(len(column.names) for column in columns) != width:
        raise ValueError(Message("its columns do not match its weights"))
