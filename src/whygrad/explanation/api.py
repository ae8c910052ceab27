"""One way in, for any kind of model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whygrad.errors import InputError
from whygrad.explanation.base import Explanation
from whygrad.explanation.row import RowExplanation
from whygrad.neuron import Layer, Network, Neuron
from whygrad.render.language import choose_language
from whygrad.store import folder
from whygrad.tabular.predictor import Predictor

if TYPE_CHECKING:
    from whygrad.translation.translator import Translator


def explain(
    model: "Neuron | Layer | Network | Predictor | Translator | str | os.PathLike[str] | None",
    input: str | Sequence[Any],
    target: str | float | Sequence[Any] | None = None,
    *,
    cells: str | Sequence[str] = (),
    lr: float | None = None,
    max_length: int | None = None,
    lang: str | None = None,
) -> Explanation:
    """Follow one row or sentence through a model; and with its `target`, follow the gradient back.

    `model` may be a folder, or None for the bundled translator. It is left unchanged. Print the result,
    `save` it as a web page, or let Jupyter show it.
    """
    language, cells = choose_language(lang), [cells] if isinstance(cells, str) else cells
    if isinstance(model, Neuron | Layer | Network):
        model = Predictor.from_network(model)
    elif isinstance(model, str | os.PathLike) and _holds_mlp(Path(model).expanduser()):
        model = Predictor.load(Path(model).expanduser())
    if isinstance(model, Predictor):
        if max_length is not None:
            raise InputError("--max-length pads a sentence, and this model is not a translator.")
        return RowExplanation(model, input, target, lr, cells, language)

    # Only now, so that a neuron does not wait for a translator's libraries.
    from whygrad.explanation.sentence import SentenceExplanation
    from whygrad.translation.translator import Translator

    if lr is not None:
        raise InputError("--lr is for the update of a neuron or an MLP, and this model is a translator.")
    if not isinstance(input, str) or not isinstance(target, str | None):
        raise InputError("A translator explains one sentence: give it, and any target, as text.")
    translator = model if isinstance(model, Translator) else Translator.load(model)
    return SentenceExplanation(translator, input, target, max_length, cells, language)


def _holds_mlp(path: Path) -> bool:
    return (path / folder.DESCRIPTION).exists() and folder.describe(path)["kind"] == "mlp"
