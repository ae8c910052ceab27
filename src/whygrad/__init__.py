"""From one neuron to a Transformer, with every derivative written by hand."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whygrad.api import check_gradient as check_gradient
    from whygrad.api import diagnose as diagnose
    from whygrad.api import explain as explain
    from whygrad.api import learning_curve as learning_curve
    from whygrad.api import train as train
    from whygrad.api import why as why
    from whygrad.errors import InputError as InputError
    from whygrad.neuron import Layer as Layer
    from whygrad.neuron import Network as Network
    from whygrad.neuron import Neuron as Neuron
    from whygrad.tasks.language.model import LanguageModel as LanguageModel
    from whygrad.tasks.tables.fit import fit as fit
    from whygrad.tasks.tables.predictor import Predictor as Predictor
    from whygrad.tasks.translation.translator import Translator as Translator

# The public names. Each is imported on first use, so that importing whygrad costs no NumPy or Numba.
_HOMES = {
    "InputError": "errors",
    "LanguageModel": "tasks.language.model",
    "Layer": "neuron",
    "Network": "neuron",
    "Neuron": "neuron",
    "Predictor": "tasks.tables.predictor",
    "Translator": "tasks.translation.translator",
    "check_gradient": "api",
    "diagnose": "api",
    "explain": "api",
    "fit": "tasks.tables.fit",
    "learning_curve": "api",
    "train": "api",
    "why": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whygrad' has no attribute {name!r}")
    return getattr(import_module(f"whygrad.{_HOMES[name]}"), name)
