"""This module defines `UserOps`, the operations and model classes that a user has supplied.

An *operation* is a function, such as `relu`, that returns its output and its `backward` function. A user gives their
own with `--ops FILE.py` or `ops=`. A *back end* is the object that holds all the operations for a model to call.
"""

import inspect
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from whygrad.backends.user_ops.loading import find_definitions, run_file
from whygrad.backends.user_ops.overlay import overlay_operations
from whygrad.backends.user_ops.signatures import check_signature
from whygrad.core.operation import Operation, Operations, name_of
from whygrad.errors import InputError
from whygrad.messages import LIST_COMMA, Message, join
from whygrad.ops import BUILT_IN

# What `ops=` accepts: a file, a module, a function or class, a list of those, or a dictionary from names to functions.
OpsSource = str | os.PathLike[str] | ModuleType | Operation | Iterable[Any] | Mapping[str, Any] | None


@dataclass(frozen=True)
class UserOps:
    """This holds a user's operations and model classes by name. It is empty if they gave none."""

    operations: dict[str, Operation] = field(default_factory=dict)
    classes: dict[str, type] = field(default_factory=dict)
    file: str | None = None  # the path that they came from, as the user typed it

    @classmethod
    def load(cls, source: "OpsSource | UserOps") -> "UserOps":
        """Gather the operations and classes from anything that `ops=` accepts. A file is run to find them."""
        if source is None:
            return cls()
        if isinstance(source, UserOps):
            return source
        if isinstance(source, str | os.PathLike):
            module = run_file(Path(source).expanduser())
            return replace(cls.load(module), file=os.fspath(source))
        if isinstance(source, ModuleType):
            return cls._from_definitions(find_definitions(source))
        if callable(source):
            return cls._from_definitions({name_of(source): source})
        if isinstance(source, Mapping) and all(callable(value) for value in source.values()):
            return cls._from_definitions(source)
        if isinstance(source, list | tuple | set):
            return sum((cls.load(item) for item in source), start=cls())
        raise InputError(Message("Give `ops` a Python file, a module, a function, or a list of them."))

    @classmethod
    def _from_definitions(cls, definitions: Mapping[str, Operation]) -> "UserOps":
        """Sort definitions into classes and operations, and check each operation's signature."""
        operations = {}
        classes = {}
        for name, definition in definitions.items():
            if inspect.isclass(definition):
                classes[name] = definition
            else:
                check_signature(name, definition)
                operations[name] = definition
        return cls(operations, classes)

    def __add__(self, other: "UserOps") -> "UserOps":
        """Merge two collections. Where both have a name, `other` wins."""
        return UserOps(
            operations=self.operations | other.operations,
            classes=self.classes | other.classes,
            file=self.file or other.file,
        )

    def adopt_callables(self, settings: Mapping[str, Any], *keys: str) -> tuple["UserOps", dict[str, Any]]:
        """Move functions and classes out of the settings, where Python may give them in the place of their names.

        For `activation=mish`, return this collection with `mish` added, and the settings with `activation="mish"`.
        """
        user_ops = self
        named_settings = dict(settings)
        for key in keys:
            value = settings.get(key)
            if not callable(value):
                continue
            named_settings[key] = name_of(value)
            if value not in BUILT_IN.values():  # whygrad's own operations need only their names.
                user_ops += UserOps.load(value)
        return user_ops, named_settings

    def without(self, names: Iterable[str]) -> "UserOps":
        """Return a copy that lacks the named operations, so that the built-in ones are used again."""
        removed = set(names)
        kept = {name: operation for name, operation in self.operations.items() if name not in removed}
        return replace(self, operations=kept)

    def to_flags(self) -> list[str]:
        """Return the flags that load this collection in a command, or none if it is empty or came from no file."""
        if self.file and (self.operations or self.classes):
            return ["--ops", self.file]
        return []

    def require(self, needed: Iterable[str], model: object) -> None:
        """Raise an error unless this collection has every name in `needed`: the user's code that trained `model`.

        A built-in operation of the same name does not count. `model` is only printed in the error.
        """
        missing = [name for name in needed if name not in self.operations and name not in self.classes]
        if not missing:
            return
        if self.file:
            raise InputError(
                Message(
                    "{model} was trained with your own {names}. {path} does not define that.",
                    model=model,
                    names=join(missing, LIST_COMMA),
                    path=self.file,
                )
            )
        raise InputError(
            Message(
                "{model} was trained with your own {names}. Name the file that defines that with {--ops}.",
                model=model,
                names=join(missing, LIST_COMMA),
            )
        )

    def model_class(self, name: str) -> type:
        """Return the user's class of that name, or raise an error that lists the classes there are."""
        if name in self.classes:
            return self.classes[name]
        if self.classes:
            raise InputError(
                Message(
                    "There is no model class {name!r}. There are: {names}.",
                    name=name,
                    names=join(self.classes, LIST_COMMA),
                )
            )
        raise InputError(Message("There is no model class {name!r}. Name its file with {--ops}.", name=name))

    def put_over(self, backend: Operations) -> Operations:
        """Return the back end with these operations added, each in the place of any built-in one of its name."""
        if not self.operations:
            return backend
        return overlay_operations(backend, self.operations)
