import numpy as np
import pytest

from whygrad.core.operation import is_chain, is_operand
from whygrad.core.parameters import Parameters
from whygrad.core.run import Noise
from whygrad.core.sentences import Sentences
from whygrad.core.trace import Cell
from whygrad.core.tracer import Tracer
from whygrad.ops import WITH_BACKWARD, Ops
from whygrad.ops.attention import _visible
from whygrad.ops.terms import has_written_formulas, paths, terms

normal = np.random.default_rng(0).normal
TWO, OTHER_TWO = Sentences.packed([3, 2]), Sentences.packed([2, 4])
EXTREME = np.array([[-1000.0, -2.0, 0.0, 0.5, 1000.0]])
MASKED = np.array([[1.0, -np.inf, 2.0], [-np.inf, -np.inf, -np.inf], [900.0, 901.0, -900.0]])
CASES = [
    ("linear", normal(size=(3, 4)), normal(size=(2, 4)), normal(size=2)),
    *((name, EXTREME) for name in ("relu", "leaky_relu", "sigmoid", "tanh", "gelu", "swish")),
    ("softmax", normal(size=(2, 2, 3, 4))),
    ("softmax", MASKED),
    ("embed", np.array([2, 0, 2]), normal(size=(4, 6))),
    ("sinusoids", np.array([0, 1, 7]), 6, "alternating", np.float64),
    ("sinusoids", np.array([0, 1, 7]), 6, "halves", np.float64),
    ("dropout", normal(size=(4, 5)), Noise(0.4, 7, 3)),
    ("add", normal(size=(2, 3)), normal(size=(2, 3))),
    ("add", *[normal(size=(2, 3))] * 2),
    ("layer_norm", normal(size=(3, 5)), normal(size=5), normal(size=5)),
    ("layer_norm", normal(size=(3, 5)), normal(size=5), normal(size=5), 0.3),
    ("rms_norm", normal(size=(3, 5)), normal(size=5)),
    ("rms_norm", normal(size=(3, 5)), normal(size=5), 0.3),
    ("gelu_tanh", EXTREME),
    ("look_up", np.array([2, 0, 2]), normal(size=(4, 6))),
    ("rotate", normal(size=(3, 8)), np.array([0, 1, 7]), 4, 100.0),
    ("repeat_heads", normal(size=(3, 4)), 2, 3),
    ("multiply", normal(size=(2, 3)), normal(size=(2, 3))),
    ("add_by_distance", normal(size=(1, 2, 2, 2)), normal(size=(3, 2)), np.array([[[0, 2], [1, 0]]])),
    ("split_heads", normal(size=(5, 6)), TWO, 2),
    ("compare", normal(size=(2, 2, 3, 5)), normal(size=(2, 2, 4, 5))),
    ("mask", normal(size=(2, 2, 3, 4)), _visible(TWO, OTHER_TWO, causal=False)),
    ("mix", normal(size=(2, 2, 3, 4)), normal(size=(2, 2, 4, 5))),
    ("join_heads", normal(size=(2, 2, 3, 3)), TWO),
    ("squared_error", normal(size=(3, 2)), normal(size=(3, 2))),
    ("binary_cross_entropy", EXTREME, np.array([[1.0, 0.0, 0.3, 1.0, 0.0]])),
    ("cross_entropy", normal(size=(3, 5)), np.array([4, 0, 2]), 0.1),
    ("cross_entropy", EXTREME, np.array([0]), 0.0),
    ("mean", normal(size=4), 7),
]
PARAMETERS = {"linear": 2, "embed": 1, "layer_norm": 2, "look_up": 1, "rms_norm": 1, "add_by_distance": 1}


@pytest.fixture(params=["worded", "read from backward"])
def traced(request):
    """A user's copy of one of our operations has no worded terms."""

    def traced(step, arguments):
        count, parameters, ours = PARAMETERS.get(step, 0), Parameters(), getattr(Ops, step)
        settings = arguments[-1:] if count and not is_operand(arguments[-1]) else ()
        arguments = arguments[: len(arguments) - len(settings)]
        learned = {f"parameter{n}": array for n, array in enumerate(arguments[len(arguments) - count :])}
        for name, array in learned.items():
            parameters.add(name, array.shape, None)
        parameters.load(learned, np.float64)
        tracer = Tracer(parameters, Ops())
        operation = ours if request.param == "worded" else lambda *given: ours(*given)
        y, backward = tracer.ops("y").apply(
            operation, *arguments[: len(arguments) - count], *(p.value for p in parameters), *settings
        )
        backward(normal(size=np.shape(y)), *map(np.zeros_like, learned.values()))
        assert has_written_formulas(tracer.trace["y"]) == (request.param == "worded")
        return tracer.trace

    return traced


def leaves(formula):
    return [leaf for part in formula.parts for leaf in leaves(part)] if formula.parts else [formula]


def test_every_step_has_a_case():
    assert {case[0] for case in CASES} == {name for name, f in WITH_BACKWARD.items() if not is_chain(f)}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_terms_add_up_to_the_cell_and_name_the_cells_that_they_read(case, traced):
    trace = traced(case[0], case[1:])
    for at, value in np.ndenumerate(trace["y"].value):
        found = terms(trace, Cell("y", at))
        assert sum(term.value for term in found) == pytest.approx(value, abs=1e-12)
        for leaf in (leaf for term in found for leaf in leaves(term) if leaf.cell):
            assert leaf.value == trace[leaf.cell.name].value[leaf.cell.at]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_paths_add_up_to_the_gradient(case, traced):
    trace = traced(case[0], case[1:])
    operands = trace["y"].operands[: 1 if case[0] in ("squared_error", "binary_cross_entropy") else None]
    for name in operands:
        for at, gradient in np.ndenumerate(trace[name].gradient):
            found = paths(trace, Cell(name, at))["y"]
            assert sum(p.gradient.value * p.slope.value for p in found) == pytest.approx(gradient, abs=1e-12)
