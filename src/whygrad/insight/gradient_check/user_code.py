"""What the doctor finds in a user's own operations and model, before it looks at the run."""

import copy
from dataclasses import dataclass, field

import numpy as np

from whygrad.backends.user_ops import UserOps, replaces
from whygrad.core.arrays import to_numpy
from whygrad.core.language import Text
from whygrad.core.operation import place_of
from whygrad.core.run import Batch, Model
from whygrad.core.trace import Call, Cell
from whygrad.core.tracer import reshaped
from whygrad.insight.check import NO_SLOPE, check_calls, check_chaining
from whygrad.insight.nudges import Mismatch
from whygrad.ops import WITH_BACKWARD, Ops

DROPOUT = 0.1  # so that a user's own is called


@dataclass
class OwnCode:
    fault: tuple[Text, Mismatch, str] | None = None  # where, what, and in which of the operations
    differences: dict[str, Text] = field(default_factory=dict)  # of replacements that compute something else
    checked: list[str] = field(default_factory=list)

    @property
    def remarks(self) -> list[Text]:
        names = ", ".join(self.checked)
        agrees = Text(
            f"The derivatives of your {names} agree with nudges.", f"你的 {names} 的导数与扰动的结果一致。"
        )
        return [] if self.fault or not names else [agrees, *self.differences.values()]


@np.errstate(all="ignore")
def check_own_code(trained: Model, batch: Batch, user_ops: UserOps) -> OwnCode:
    """At new weights, and then at the trained ones: those may be dead, or so wild that they have no slope."""
    ops, found, new = user_ops.within(Ops()), OwnCode(), copy.deepcopy(trained)
    new.parameters.initialise(0, np.float64)
    new.parameters.flat += np.random.default_rng(0).normal(0, 0.02, new.parameters.size)
    is_tame = np.abs(to_numpy(trained.parameters.flat)).max() < 1e3
    for model in [new, trained][: 1 + is_tame]:
        for call, _, checked in check_calls(model, batch, ops, DROPOUT, _first_and_last):
            if checked.mismatch and (model is new or checked.mismatch.kind not in NO_SLOPE):
                where = f"{call.name} ({place_of(call.definition)})"
                return OwnCode((Text(f"your {where}", f"你的 {where}"), checked.mismatch, call.name))
            found.checked += [call.name] * (call.name not in found.checked)
            if (
                call.name in user_ops.operations
                and replaces(call.name, user_ops.operations[call.name])
                and (difference := _difference(call))
            ):
                found.differences.setdefault(call.name, difference)
    if body := getattr(new, "body", None):
        place, checked = check_chaining(new, batch, ops)
        if checked.mismatch:
            return OwnCode((place, checked.mismatch, type(body).__name__))
        found.checked.append(type(body).__name__)
    return found


def _first_and_last(calls: list[Call]) -> list[Call]:
    """Of each operation that is not ours."""
    theirs = [call for call in calls if call.definition not in (WITH_BACKWARD.get(call.name), reshaped)]
    ends = {
        id(call) for order in (theirs, theirs[::-1]) for call in {c.definition: c for c in order}.values()
    }
    return [call for call in theirs if id(call) in ends]


def _difference(call: Call) -> Text | None:
    theirs, ours = (
        np.asarray(f(*copy.deepcopy(call.arguments))[0]) for f in (call.again, getattr(Ops(), call.name))
    )
    if call.name == "dropout":  # Any random mask is a right one.
        ours = call.arguments[0] * (theirs != 0) / (1 - call.arguments[1].rate)
    if np.allclose(theirs, ours, 1e-3, 1e-3):
        return None
    at = np.unravel_index(np.nan_to_num(np.abs(theirs - ours)).argmax(), ours.shape)
    cell = Cell(call.site, tuple(map(int, at)))
    return Text(
        f"Your {call.name} is not the same as whygrad's: for {cell} it gives {theirs[at]:.4g}, and not {ours[at]:.4g}.",
        f"你的 {call.name} 与 whygrad 自带的不同：在 {cell} 处它给出 {theirs[at]:.4g}，而不是 {ours[at]:.4g}。",
    )
