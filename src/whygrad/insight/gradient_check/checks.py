"""`wrong-backward`: finding the first place, going backward, where a derivative disagrees with a nudge."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from whygrad.core.arrays import Array, Backward, to_numpy
from whygrad.core.language import Language, Text
from whygrad.core.operation import Operation, Operations, every_gradient, is_operand, name_of, named_operands
from whygrad.core.parameters import Parameters
from whygrad.core.run import Batch, Model, Run
from whygrad.core.trace import Call, Trace
from whygrad.core.tracer import Tracer
from whygrad.errors import InputError
from whygrad.insight.findings import Diagnosis, Finding
from whygrad.insight.nudges import Checked, Mismatch, check_array, check_arrays, check_operation, shaken
from whygrad.ops import Ops

Checks = Iterator[tuple[Text, Checked]]  # each place, and what was found there
RATE = 0.5  # large, so that it shows if `backward` reads weights that it has already changed
MOST_NAMED = 8

LEFT_OUT = {
    "target": Text("a loss's target, which gets no gradient", "损失的目标，没有梯度"),
    "data": Text("data, which needs no gradient", "数据，不需要梯度"),
    "whole": Text("whole numbers, which cannot be nudged", "整数，无法扰动"),
    "setting": Text("taken as a setting", "被当作设置"),
}
FAULTS = {
    "missing": Text("backward gives no gradient for {name}", "backward 没有给出 {name} 的梯度"),
    "shape": Text("the gradient of {name} has the wrong shape", "{name} 的梯度形状不对"),
    "assigns": Text(
        "backward replaces the gradient of {name}, where it must add to it (= for +=)",
        "backward 覆盖了 {name} 的梯度，而它应当累加（把 += 写成了 =）",
    ),
    "slope": Text(
        "backward gives ∂loss/∂{name} = {claimed:.6g}, but a nudge measures {measured:.6g}",
        "backward 给出 ∂loss/∂{name} = {claimed:.6g}，而扰动测得 {measured:.6g}",
    ),
    "not a number": Text(
        "the output is not a finite number at these inputs, so there is no slope to check",
        "在这些输入处，输出不是有限的数，没有斜率可以检查",
    ),
    "rough": Text(
        "the output jumps about when {name} is nudged, so there is no slope to check",
        "扰动 {name} 时输出跳来跳去，没有斜率可以检查",
    ),
}
NO_SLOPE = ("not a number", "rough")
FORWARD_SLIPS = Text(
    "Look in the forward pass for an overflow, a division by 0, the logarithm or root of a negative number, or "
    "random numbers that are drawn anew at each call.",
    "请在前向计算里找：溢出、除以 0、对负数取对数或开方，或者每次调用都重新抽取的随机数。",
)
USUAL_SLIPS = Text(
    "Everything after this place is right. The usual slips are a missing factor or sign, a path left out "
    "of a sum, and a weight that is read after it has been updated.",
    "此处之后的部分都是对的。常见的失误有：漏掉一个因子或符号、求和时漏掉一条路径、用了已经更新过的权重。",
)


def check(subject: Any, arguments: Sequence[Any], language: Language) -> Diagnosis:
    if not arguments:
        raise InputError("Give some inputs too: a gradient is checked at a point.")
    if is_plain(subject):
        checks: Checks = (one for inputs in arguments for one in _check_network(subject, inputs))
    elif isinstance(getattr(subject, "parameters", None), Parameters):
        checks = check_model(subject, *arguments)
    elif callable(subject):
        checks = iter([(_same(name_of(subject)), _check_function(subject, arguments))])
    else:
        raise InputError(
            f"A {type(subject).__name__} cannot be checked. Give an operation, a network or a model."
        )
    return judge(checks, language)


def judge(checks: Checks, language: Language) -> Diagnosis:
    passed = []
    for place, checked in checks:
        if checked.mismatch:
            mismatch = checked.mismatch
            return Diagnosis(
                False, fault_verdict(place, mismatch), [fault_finding(place, mismatch)], language
            )
        passed.append((place, checked))
    return Diagnosis(True, _agreement(passed), [], language)


def fault_verdict(place: Text, mismatch: Mismatch) -> Text:
    if mismatch.kind in NO_SLOPE:
        return Text(f"The derivative of {place.en} could not be checked.", f"无法检查 {place.zh} 的导数。")
    return Text(f"The backward pass is wrong in {place.en}.", f"{place.zh} 的反向传播有误。")


def fault_finding(place: Text, mismatch: Mismatch) -> Finding:
    facts = mismatch._asdict() | {"name": mismatch.name + (str(list(mismatch.cell)) if mismatch.cell else "")}
    en, zh = (sentence.format(**facts) for sentence in FAULTS[mismatch.kind])
    why, what = (
        (FORWARD_SLIPS, "the forward pass") if mismatch.kind in NO_SLOPE else (USUAL_SLIPS, "backward")
    )
    evidence = Text(f"In {place.en}, {en}.", f"在 {place.zh} 中，{zh}。")
    return Finding("wrong-backward", evidence, why, f"# mend {what} in {place.en}, and check again")


def _agreement(passed: list[tuple[Text, Checked]]) -> Text:
    """Names what was checked, and what was not."""
    cells = sum(sum(checked.arrays.values()) for _, checked in passed)
    places = list(dict.fromkeys(place for place, _ in passed))
    what = _listed(places if len(places) > 1 else map(_same, passed[0][1].arrays))
    where = Text(f" in {places[0].en}", f"（{places[0].zh}）") if len(places) == 1 else _same("")
    en = f"Every derivative checked agrees with a nudge{where.en}: {what.en}; {cells:,} cell{'s' * (cells != 1)}."
    zh = f"检查过的导数都与扰动的结果一致{where.zh}：{what.zh}；共 {cells:,} 个格子。"
    for name, why in {name: why for _, checked in passed for name, why in checked.left_out.items()}.items():
        en, zh = (
            f"{en} Not checked: {name}, {LEFT_OUT[why].en}.",
            f"{zh}未检查：{name}（{LEFT_OUT[why].zh}）。",
        )
    if any(checked.corners for _, checked in passed):
        en += " Some cells sit at a corner, where any slope between its two sides passes, so it was checked nearby too."
        zh += "有些格子正好在折点上，两侧斜率之间的任何值都算对，所以在附近又查了一遍。"
    elif all(checked.is_flat for _, checked in passed):
        en += " But every slope is 0 here, which shows little: try other inputs too."
        zh += "不过这里的斜率全是 0，说明不了什么，请再试试别的输入。"
    return Text(en, zh)


def _listed(names: Iterable[Text]) -> Text:
    every = list(names)
    shown, more = every[:MOST_NAMED], len(every) - MOST_NAMED
    en, zh = ", ".join(name.en for name in shown), "、".join(name.zh for name in shown)
    return Text(f"{en} and {more:,} more", f"{zh} 等 {len(every):,} 处") if more > 0 else Text(en, zh)


def _same(text: str) -> Text:
    return Text(text, text)


def _check_function(operation: Operation, arguments: Sequence[Any]) -> Checked:
    """Beside an array of floats, a number or an array of whole numbers is a setting, unless it gets a gradient."""
    values = [np.array(a, float) if isinstance(a, list) else a for a in arguments]
    numbers = [n for n, a in enumerate(values) if not is_operand(a) and _holds_numbers(a)]
    floats = [np.array(a, float) if n in numbers else a for n, a in enumerate(values)]
    if not any(map(is_operand, floats)):
        raise InputError("There is nothing to nudge. Give the operation's inputs as arrays of floats.")
    if not numbers or not any(map(is_operand, values)):
        return check_operation(operation, floats)
    with suppress(TypeError, ValueError, IndexError):  # As floats, ids and sizes may not even be accepted.
        y, backward = operation(*copy.deepcopy(floats))
        operands = [value for value in floats if is_operand(value)]
        gradients = every_gradient(backward, np.ones(np.shape(y)), operands)
        if [np.shape(d) if d is not None else None for d in gradients] == [x.shape for x in operands]:
            return check_operation(operation, floats)
    names = [
        name
        for n, (name, _) in enumerate(named_operands(operation, [np.zeros(1)] * len(values)))
        if n in numbers
    ]
    why = ("whole" if isinstance(values[n], np.ndarray) else "setting" for n in numbers)
    checked = check_operation(operation, values)
    return replace(checked, left_out=dict(zip(names, why, strict=True)) | checked.left_out)


def _holds_numbers(value: Any) -> bool:
    return isinstance(value, int | float | np.ndarray | np.integer) and np.asarray(value).dtype.kind in "iuf"


def check_model(model: Model, batch: Batch, ops: Operations | None = None, dropout: float = 0.0) -> Checks:
    """Each operation alone; then each parameter, which shows a slip in how they are chained."""
    ops = ops or Ops()
    yield from ((place, checked) for _, place, checked in check_calls(model, batch, ops, dropout))
    yield check_chaining(model, batch, ops, dropout)


def check_calls(
    model: Model,
    batch: Batch,
    ops: Operations,
    dropout: float = 0.0,
    choose: Callable[[list[Call]], list[Call]] = list,
) -> Iterator[tuple[Call, Text, Checked]]:
    """From the last to the first, and a chain after its links."""
    model = _in_float64(model)
    tracer = Tracer(model.parameters, ops)
    with np.errstate(all="ignore"):
        tracer.forward(model, batch, dropout)
    records = {id(record.call): record for record in tracer.trace.values()}
    latest_first = choose(tracer.trace.calls)[::-1]
    for call in sorted(latest_first, key=lambda call: id(call) not in records):
        operands = records[id(call)].operands if id(call) in records else ()
        data = [n for n, name in enumerate(operands) if _is_data(tracer.trace, name)]
        place = _same(f"{call.site} ({call.name})" if call.site else call.name)
        yield call, place, check_operation(call.again, call.arguments, data, call.parameters)


def _is_data(records: Trace, name: str) -> bool:
    record = records[name]
    return record.operation == "input" or (
        record.operation == "reshaped" and _is_data(records, record.operands[0])
    )


def check_chaining(model: Model, batch: Batch, ops: Operations, dropout: float = 0.0) -> tuple[Text, Checked]:
    def checks(shake: float) -> list[Callable[[], Checked]]:
        moved = _in_float64(model, shake)
        run = Run(ops, np.zeros(moved.parameters.size), batch.size, dropout)
        moved.loss(batch, run)[1](1.0)
        return [
            partial(check_array, p.name, p.value, run.gradient(p), lambda: moved.loss(batch, run)[0])
            for p in reversed(list(moved.parameters))
        ]

    name = type(getattr(model, "body", model)).__name__
    return Text(f"the way that {name} chains its steps", f"{name} 串联各步的代码"), check_arrays(checks)


def _in_float64(model: Model, shake: float = 0.0) -> Model:
    model = copy.deepcopy(model)
    model.parameters.bind(shaken(to_numpy(model.parameters.flat), shake, 0))
    return model


def is_plain(subject: Any) -> bool:
    """Whether it is shaped like a `Neuron`, a `Layer` or a `Network`."""
    has_parts = any(hasattr(subject, name) for name in ("layers", "neurons", "weights"))
    return (
        has_parts
        and hasattr(subject, "forward")
        and hasattr(subject, "backward")
        and not isinstance(subject, type)
    )


def neurons_of(subject: Any) -> list[list[Any]]:
    """Layer by layer."""
    return [list(getattr(layer, "neurons", [layer])) for layer in getattr(subject, "layers", [subject])]


def _check_network(subject: Any, inputs: list[float]) -> Checks:
    """From the last layer to the first: its neurons alone, then together; and at last the whole chain."""
    subject = copy.deepcopy(subject)
    subject.forward(list(inputs))  # for its message, if they do not fit
    layers, seen = list(getattr(subject, "layers", [subject])), [list(inputs)]
    for layer in layers[:-1]:
        seen.append(list(layer.forward(seen[-1])))
    for n, layer in reversed(list(enumerate(layers))):
        en, zh = f"layer {n + 1} (`layer.{n}`)", f"第 {n + 1} 层（`layer.{n}`）"
        for j, neuron in enumerate(getattr(layer, "neurons", ())):
            kind = type(neuron).__name__
            yield (
                Text(f"{en}, neuron {j + 1} ({kind})", f"{zh}的第 {j + 1} 个神经元（{kind}）"),
                _check_plain(neuron, seen[n]),
            )
        if layer is not subject:
            yield (
                Text(f"{en} as a whole ({type(layer).__name__})", f"{zh}整体（{type(layer).__name__}）"),
                _check_plain(layer, seen[n]),
            )
    yield _same(type(subject).__name__), _check_plain(subject, seen[0])


def _check_plain(part: Any, inputs: list[float]) -> Checked:
    """Dresses it as an operation. The gradients of its parameters are read from how far they step."""
    part = copy.deepcopy(part)
    neurons = [neuron for layer in neurons_of(part) for neuron in layer]
    cuts = np.cumsum([len(neuron.weights) for neuron in neurons])[:-1]

    def parameters() -> tuple[np.ndarray, np.ndarray]:
        weights = [weight for neuron in neurons for weight in neuron.weights]
        return np.array(weights, float), np.array([neuron.bias for neuron in neurons], float)

    def operation(inputs: Array, weights: Array, bias: Array) -> tuple[Array, Backward]:
        for neuron, own, own_bias in zip(neurons, np.split(weights, cuts), bias.tolist(), strict=True):
            neuron.weights = own.copy() if isinstance(neuron.weights, np.ndarray) else own.tolist()
            neuron.bias = own_bias

        def backward(dy: Array, dweights: Array, dbias: Array) -> Array:
            dinputs = part.backward(dy.tolist(), RATE)
            for gradient, before, after in zip((dweights, dbias), (weights, bias), parameters(), strict=True):
                gradient += (before - after) / RATE
            return None if dinputs is None else np.array(dinputs, float)

        return np.array(part.forward(inputs.tolist()), float), backward

    # A whole network has nothing before it to hand a gradient to.
    return check_operation(operation, [np.array(inputs, float), *parameters()], [0] * hasattr(part, "layers"))
