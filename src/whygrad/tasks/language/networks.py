"""This module chooses the `LanguageNetwork` subclass, which builds and runs a model: for our GPT, or a user's class."""

from collections.abc import Mapping
from typing import Any

from whygrad.backends.devices import Device
from whygrad.tasks.language.gpt_network import GPTNetwork
from whygrad.tasks.language.network import LanguageNetwork
from whygrad.tasks.language.user_network import UserNetwork
from whygrad.tasks.sequence.store import SequenceModel


def network_class_for(fields: Mapping[str, Any]) -> type[LanguageNetwork]:
    """Return the kind of network for a run's settings, or for the fields of a model's architecture (its shape)."""
    if fields.get("model_class"):  # This names a class that the user wrote.
        return UserNetwork
    return GPTNetwork


def network_class_of(model: SequenceModel) -> type[LanguageNetwork]:
    return network_class_for(vars(model.shape))


def open_network(model: SequenceModel, device: Device) -> LanguageNetwork:
    """Wrap a model that is to run on this device."""
    return network_class_of(model)(model, device)
