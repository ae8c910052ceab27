"""This module packs a translator or a language model into a model folder, and unpacks it again.

A *bundle* is a model with its tokenizers and its *description*, which is what model.json says of its training.
`ModelStore` stores what all bundles have: the shape (the architecture's sizes), the weights, the description, and the
names of any operations that the user wrote and the model *needs*. A subclass adds its tokenizers and anything else of
its own. files/folder.py does the reading and the writing. Every command that opens a model imports this file, so it
imports little.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

from whygrad.backends.user_ops import UserOps
from whygrad.core.arrays import Array
from whygrad.core.run import Model
from whygrad.files import folder


class SequenceModel(Model, Protocol):
    """This is all that shared code asks of a model's class: `parameters`, `loss`, and a `shape`."""

    @property
    def shape(self) -> Any:
        """A dataclass that has a `width`, and from which the task can build the model again."""


class ModelBundle(Protocol):
    """This is a model together with its tokenizers and its description. Each task has a class of its own."""

    @property
    def model(self) -> SequenceModel: ...

    @property
    def description(self) -> dict[str, Any]:
        """This says how the model was trained. Its entry "needs" names the user's own operations that it needs."""

    def with_weights(self, flat: Array) -> Self:
        """Return the same bundle with a model of its own, which is bound to these weights."""


Bundle = TypeVar("Bundle", bound=ModelBundle)


class PackedParts(NamedTuple):
    """This is what a task stores besides the shape, the weights and the record of the run."""

    entries: dict[str, Any]  # for model.json
    files: dict[str, bytes]  # by name


class ModelStore(ABC, Generic[Bundle]):
    """This stores one task's models."""

    kind: ClassVar[str]  # as model.json names it

    def save(self, path: Path, bundle: Bundle) -> None:
        folder.save(path, self.pack(bundle))

    def load(self, path: Path, user_ops: UserOps) -> Bundle:
        return self.unpack(folder.load(path, self.kind), path, user_ops)

    def pack(self, bundle: Bundle) -> folder.StoredModel:
        """Turn a model into the contents of its folder."""
        parts = self.pack_parts(bundle)
        description = {"architecture": asdict(bundle.model.shape), **parts.entries, **bundle.description}
        needs = description.pop("needs", ())
        weights = bundle.model.parameters.arrays()
        return folder.StoredModel(self.kind, description, weights, parts.files, needs)

    def unpack(self, stored: folder.StoredModel, path: Path, user_ops: UserOps) -> Bundle:
        """Make a model from the contents of the folder at `path`. Any fault is reported as a damaged folder."""
        user_ops.require(stored.needs, path)
        description = dict(stored.description)
        if stored.needs:
            description["needs"] = stored.needs
        with folder.damage_reported(path):
            self.check_description(description)
            model = self.build_model(description.pop("architecture"), user_ops)
            self.check_weights(model, stored.weights, path)
            model.parameters.load(stored.weights)
            return self.unpack_parts(model, description, stored.files)

    def check_weights(self, model: SequenceModel, weights: Mapping[str, Array], path: Path) -> None:
        """Refuse weights that do not fit the model for another reason than damage. By default there is none."""

    @abstractmethod
    def pack_parts(self, bundle: Bundle) -> PackedParts:
        """Return the task's own entries and files, such as its tokenizers."""

    @abstractmethod
    def check_description(self, description: dict[str, Any]) -> None:
        """Check the contents of model.json against the task's schema."""

    @abstractmethod
    def build_model(self, architecture: dict[str, Any], user_ops: UserOps) -> SequenceModel:
        """Make a model of the stored shape, which has no weights yet."""

    @abstractmethod
    def unpack_parts(self, model: Any, description: dict[str, Any], files: Mapping[str, bytes]) -> Bundle:
        """Make a bundle of `model` and what `pack_parts` stored. Remove the task's entries from `description`."""
