"""From one neuron to a Transformer translator, with every derivative written by hand."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whygrad.errors import InputError as InputError
    from whygrad.translation.translator import Translator as Translator

# The public names. Each is imported on first use, so that importing whygrad costs no NumPy or Numba.
_HOMES = {
    "InputError": "errors",
    "Translator": "translation.translator",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whygrad' has no attribute {name!r}")
    return getattr(import_module(f"whygrad.{_HOMES[name]}"), name)
