"""One way in, for any kind of model."""

import os
from typing import TYPE_CHECKING, Any

from whygrad.doctor.findings import Diagnosis
from whygrad.doctor.mlp.consult import diagnose_network
from whygrad.explanation.api import open_any
from whygrad.neuron import Layer, Network, Neuron
from whygrad.render.language import choose_language
from whygrad.tabular.predictor import Predictor

if TYPE_CHECKING:
    from whygrad.explanation.api import Model


def diagnose(
    model: "Model", data: Any = None, *, lr: float = 0.01, epochs: int = 10_000, lang: str | None = None
) -> Diagnosis:
    """Whether a model learned what its data allows, and if not, why.

    What `fit` or `train` made knows its data, unless that has moved or was given as rows. A network that you
    trained yourself needs its data, and the `lr` and `epochs` with which remedies are to be tried.
    """
    language = choose_language(lang)
    opened = model if isinstance(model, Neuron | Layer | Network) else open_any(model)
    if isinstance(opened, Neuron | Layer | Network | Predictor):
        return diagnose_network(opened, data, lr, epochs, language)
    from whygrad.doctor.translator.consult import admit, examine

    corpus = [os.fspath(data)] if isinstance(data, str | os.PathLike) else data
    return examine(admit(opened, corpus), language, "MODEL", "mended")
