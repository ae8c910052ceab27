"""From one neuron to a Transformer translator, with every derivative written by hand."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whygrad.doctor.api import diagnose as diagnose
    from whygrad.doctor.gradient import check_gradient as check_gradient
    from whygrad.errors import InputError as InputError
    from whygrad.explanation.api import explain as explain
    from whygrad.explanation.api import learning_curve as learning_curve
    from whygrad.neuron import Layer as Layer
    from whygrad.neuron import Network as Network
    from whygrad.neuron import Neuron as Neuron
    from whygrad.tabular.fitting import fit as fit
    from whygrad.tabular.predictor import Predictor as Predictor
    from whygrad.translation.translator import Translator as Translator

# The public names. Each is imported on first use, so that importing whygrad costs no NumPy or Numba.
_HOMES = {
    "InputError": "errors",
    "Layer": "neuron",
    "Network": "neuron",
    "Neuron": "neuron",
    "Predictor": "tabular.predictor",
    "Translator": "translation.translator",
    "check_gradient": "doctor.gradient",
    "diagnose": "doctor.api",
    "explain": "explanation.api",
    "fit": "tabular.fitting",
    "learning_curve": "explanation.api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whygrad' has no attribute {name!r}")
    return getattr(import_module(f"whygrad.{_HOMES[name]}"), name)
