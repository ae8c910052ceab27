"""A user's own operations and models: reading them from a file, and putting them in a back end."""

import copy
import dis
import inspect
import os
import sys
import traceback
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward
from whygrad.core.operation import (
    Operation,
    Operations,
    adding,
    argument_names,
    as_tuple,
    defined_in,
    is_chain,
    is_operand,
    name_of,
    place_of,
    takes,
)
from whygrad.errors import InputError
from whygrad.ops import BUILT_IN, WITH_BACKWARD, Ops

# A file, a module, a function or class, several of those, or functions by the names that they are to have.
OpsSource = str | os.PathLike[str] | ModuleType | Operation | Iterable[Any] | Mapping[str, Any] | None
# Users' files may have had these names before we did. With other arguments than ours, they replace nothing.
NEWER = (
    "rms_norm",
    "rotate",
    "look_up",
    "gelu_tanh",
    "multiply",
    "gated",
    "repeat_heads",
    "attend_in_groups",
    "attend_by_distance",
    "add_by_distance",
)
NORMS = ("layer_norm", "rms_norm")
MODULE = "whygrad_ops"  # the name under which a user's file runs


@dataclass(frozen=True)
class UserOps:
    operations: dict[str, Operation] = field(default_factory=dict)
    classes: dict[str, type] = field(default_factory=dict)
    file: str | None = None

    @classmethod
    def of(cls, source: "OpsSource | UserOps") -> "UserOps":
        if isinstance(source, UserOps) or source is None:
            return source or UserOps()
        if isinstance(source, str | os.PathLike):
            return replace(cls.of(run_file(Path(source).expanduser())), file=os.fspath(source))
        if isinstance(source, ModuleType):
            if not (named := defined_in(source)):
                raise InputError(f"{getattr(source, '__file__', source)} defines no operation and no class.")
            if unwritten := [name for name, f in named.items() if name in BUILT_IN and is_unwritten(f)]:
                warnings.warn(
                    f"Not written yet, so whygrad's are used: {', '.join(unwritten)}.", stacklevel=2
                )
                named = {name: thing for name, thing in named.items() if name not in unwritten}
        elif callable(source):
            named = {name_of(source): source}
        elif isinstance(source, Mapping) and all(map(callable, source.values())):
            named = dict(source)
        elif isinstance(source, list | tuple | set):
            return sum(map(cls.of, source), UserOps())
        else:
            raise InputError("Give `ops` a Python file, a module, a function, or a list of them.")
        classes = {name: thing for name, thing in named.items() if inspect.isclass(thing)}
        operations = {name: thing for name, thing in named.items() if name not in classes}
        for name, operation in operations.items():
            _check_signature(name, operation)
        return cls(operations, classes)

    def __add__(self, other: "UserOps") -> "UserOps":
        return UserOps(
            self.operations | other.operations, self.classes | other.classes, self.file or other.file
        )

    def naming(self, settings: Mapping[str, Any], *keys: str) -> tuple["UserOps", dict[str, Any]]:
        """From Python, these settings may be the function or class itself. It joins us, and leaves its name."""
        things = {key: settings[key] for key in keys if callable(settings.get(key))}
        user_ops = self + UserOps.of([thing for thing in things.values() if thing not in BUILT_IN.values()])
        return user_ops, {**settings, **{key: name_of(thing) for key, thing in things.items()}}

    def without(self, names: Iterable[str]) -> "UserOps":
        return replace(self, operations={n: f for n, f in self.operations.items() if n not in set(names)})

    def flags(self) -> list[str]:
        return ["--ops", self.file] if self.file and (self.operations or self.classes) else []

    def require(self, needed: Iterable[str], where: object) -> None:
        """A model never runs with our operations in the place of those that it was trained with."""
        if missing := [name for name in needed if name not in self.operations and name not in self.classes]:
            mend = (
                f"{self.file} does not define that"
                if self.file
                else "Name the file that defines that with --ops"
            )
            raise InputError(f"{where} was trained with your own {', '.join(missing)}. {mend}.")

    def model_class(self, name: str) -> type:
        if name not in self.classes:
            known = f"There are: {', '.join(self.classes)}" if self.classes else "Name its file with --ops"
            raise InputError(f"There is no model class {name!r}. {known}.")
        return self.classes[name]

    def within(self, ops: Operations) -> Operations:
        """That back end with these operations. A kernel gives way only if it fuses one that is replaced.

        Its `used` gathers the names of those that are called.
        """
        if not self.operations:
            return ops
        unfused = [name for name, fused in ops.fuses.items() if not self.operations.keys().isdisjoint(fused)]
        members = {name: _method(name, BUILT_IN[name], self) for name in unfused}
        for name, operation in self.operations.items():  # Settings are read in lower case.
            members[name] = members[name.lower()] = _method(name, operation, self)
        result = copy.copy(ops)
        result.__class__, vars(result)["used"] = type(type(ops).__name__, (type(ops),), members), set()
        return result


def is_unwritten(function: Operation) -> bool:
    """Whether the first thing that it does is to raise NotImplementedError, as an exercise of the course does."""
    steps = dis.get_instructions(function) if inspect.isfunction(function) else ()
    preamble = ("RESUME", "NOP", "MAKE_CELL", "COPY_FREE_VARS")
    return next((step.argval for step in steps if step.opname not in preamble), None) == "NotImplementedError"


def used_in(*sets: Operations) -> list[str]:
    """The names of the user's operations that these have called."""
    return sorted({name for ops in sets for name in getattr(ops, "used", ())})


def activations(user_ops: UserOps) -> list[str]:
    """Every operation of one argument can be an activation."""
    names = [name for name, f in (WITH_BACKWARD | user_ops.operations).items() if takes(f, 1)]
    return [*(name.lower().replace("_", "-") for name in names), "linear"]


def check_known(names: Iterable[str], user_ops: UserOps) -> None:
    """Of the operations that a stored model calls by name."""
    known = {name.lower() for name in WITH_BACKWARD | user_ops.operations}
    if odd := [name for name in names if str(name).replace("-", "_") not in known]:
        raise ValueError(f"it names an unknown operation, {odd[0]!r}")


def check_activation(name: str, user_ops: UserOps, flag: str) -> None:
    if name not in activations(user_ops):
        elsewhere = "" if user_ops.operations else ", or name a file of your own with --ops"
        raise InputError(
            f"{flag} cannot be {name!r}. Choose from {', '.join(activations(user_ops))}{elsewhere}.",
            f"{flag} 不能是 {name!r}。可选的有：{'、'.join(activations(user_ops))}。",
        )
    if name != "linear":
        _check_keeps_shape(name.replace("-", "_"), user_ops)


def norm_parameters(name: str, user_ops: UserOps) -> int:
    """How many parameters a norm takes after its input."""
    norms = {n.lower(): f for n, f in ({n: BUILT_IN[n] for n in NORMS} | user_ops.operations).items()}
    if name not in norms or not 0 <= (count := len(argument_names(norms[name], required=True)) - 1) <= 2:
        raise InputError(
            f"--norm cannot be {name!r}. Give {' or '.join(NORMS)}, or an operation from --ops that takes "
            "(x, gain, bias), (x, gain) or (x)."
        )
    _check_keeps_shape(name, user_ops, *np.ones((count, 4)))
    return count


def blame(error: BaseException) -> InputError | None:
    """If a user's file had a hand in this error, the message that says where."""
    frames = [
        (f, line)
        for f, line in traceback.walk_tb(error.__traceback__)
        if f.f_globals.get("__name__") == MODULE
    ]
    if not frames:
        return None
    code, line = frames[-1][0].f_code, frames[-1][1]
    return InputError(
        f"{code.co_filename}, line {line}, in {code.co_qualname}: {type(error).__name__}: {error}",
        f"{code.co_filename} 第 {line} 行，{code.co_qualname} 中：{type(error).__name__}: {error}",
    )


def run_file(path: Path) -> ModuleType:
    """As Python runs a script: from its source, and with its own folder first on the path."""
    if not path.is_file():
        raise InputError(
            f"There is no file {path}. Give --ops a Python file that defines operations.",
            f"没有 {path} 这个文件。请用 --ops 给出定义了运算的 Python 文件。",
        )
    module = sys.modules[MODULE] = ModuleType(MODULE)
    module.__file__ = str(path)
    sys.path.insert(0, folder := str(path.parent.resolve()))
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        line = f", line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) else f": {error}"
        raise blame(error) or InputError(
            f"{path}{line}. It must be a Python file, saved as UTF-8."
        ) from error
    finally:
        sys.path.remove(folder)
    return module


def _check_signature(name: str, operation: Operation) -> None:
    if hasattr(Operations, name) or name in ("used", "packed_form", "is_ours"):
        raise InputError(
            f"{place_of(operation)}: an operation cannot be named {name}. Start its name with _."
        )
    if name in BUILT_IN and name not in NEWER:
        check_replaces(name, operation)


def replaces(name: str, operation: Operation, optional: int = 0) -> bool:
    """Whether it can be called as ours of that name is, with so many of its optional arguments."""
    if not (ours := BUILT_IN.get(name)):
        return False
    return takes(operation, len(argument_names(ours, True)) + optional - is_chain(ours) + is_chain(operation))


def check_replaces(name: str, operation: Operation, optional: int = 0) -> None:
    if not replaces(name, operation, optional):
        wanted = argument_names(BUILT_IN[name], required=not optional)
        raise InputError(
            f"{place_of(operation)}: {name} replaces whygrad's, so it must take ({', '.join(wanted)}). "
            "To add an operation instead, give it another name."
        )


def _check_keeps_shape(name: str, user_ops: UserOps, *parameters: np.ndarray) -> None:
    operation, x = getattr(user_ops.within(Ops()), name), np.linspace(0.1, 1, 12).reshape(3, 4)
    if (shape := operation(x, *parameters)[0].shape) != x.shape:
        raise InputError(
            f"{place_of(operation)}: {name} must keep its input's shape, but [3, 4] became {list(shape)}.",
            f"{place_of(operation)}：{name} 必须保持输入的形状，而 [3, 4] 变成了 {list(shape)}。",
        )


def _method(name: str, operation: Operation, user_ops: UserOps) -> Operation:
    """The operation as a back end's method. Whatever NumPy code makes is put in the form that kernels need,
    and a wrong shape is refused, since a kernel would read past its end."""
    has_links, is_checked = is_chain(operation), not replaces(name, operation)

    @wraps(operation)
    def method(ops: Operations, *given: Any) -> Any:
        nonlocal is_checked
        if user_ops.operations.get(name) is operation:
            ops.used.add(name)
        arguments = [ops.to_host(argument) for argument in given]
        is_moved = any(a is not b for a, b in zip(arguments, given, strict=True))
        links = [user_ops.within(Ops()) if is_moved and has_links else ops] * has_links
        made = operation(*links, *arguments)
        if is_moved and has_links:
            ops.used.update(used_in(*links))
        if name in BUILT_IN and name not in WITH_BACKWARD:
            return _without_backward(ops, made, given, arguments)
        if not (isinstance(made, tuple) and len(made) == 2 and callable(made[1])):
            raise InputError(
                f"{place_of(operation)}: {name} must return its output and a backward function. If it is only a "
                "helper, start its name with _.",
                f"{place_of(operation)}：{name} 必须返回输出和一个 backward 函数。"
                "如果它只是辅助函数，名字请以 _ 开头。",
            )
        if not is_checked and np.shape(made[0]) != (shape := np.shape(getattr(Ops(), name)(*arguments)[0])):
            raise InputError(
                f"{place_of(operation)}: {name} gave the shape {list(np.shape(made[0]))}, and not {list(shape)}."
            )
        is_checked = True
        return _with_backward(ops, name, *made, arguments)

    return method


def _with_backward(ops: Operations, name: str, y: Any, backward: Backward, arguments: list[Any]) -> Any:
    operands = [argument for argument in arguments if is_operand(argument)]
    dtype = operands[0].dtype if operands else next((a for a in arguments if isinstance(a, np.dtype)), None)

    def fitted(array: Any) -> Array:
        return ops.from_host(np.asarray(array, dtype, order="C"))

    def fitted_backward(dy: Array, *dparameters: Array) -> Any:
        shares, inputs = (
            [np.zeros(tuple(d.shape), dtype) for d in dparameters],
            len(operands) - len(dparameters),
        )
        # dy may be on its way down another path too, so the operation gets a copy that it is free to change.
        dinputs = as_tuple(adding(backward)(np.array(ops.to_host(dy), dtype), *shares))[:inputs]
        wanted = inputs - (name in ("squared_error", "binary_cross_entropy"))  # whose targets get no gradient
        if [np.shape(dx) if dx is not None else None for dx in dinputs[:wanted]] != [
            x.shape for x in operands[:wanted]
        ]:
            raise InputError(
                f"{place_of(backward)}: the backward of {name} must return a gradient for each input, of that "
                f"input's shape: {', '.join(str(list(x.shape)) for x in operands[:wanted])}."
            )
        for dparameter, share in zip(dparameters, shares, strict=True):
            dparameter += fitted(share)
        sent = tuple(map(fitted, dinputs[:wanted]))
        return sent if len(sent) > 1 else sent[0] if sent else None

    return fitted(y), fitted_backward


def _without_backward(ops: Operations, made: Any, given: tuple[Any, ...], arguments: list[Any]) -> Any:
    """A choice returns arrays. An update returns nothing, and has changed its arguments."""
    if made is not None:
        return tuple(map(ops.from_host, made)) if isinstance(made, tuple) else ops.from_host(made)
    for theirs, changed in zip(given, arguments, strict=True):
        if is_operand(changed) and changed is not theirs:
            theirs[...] = ops.from_host(changed)
    return None
