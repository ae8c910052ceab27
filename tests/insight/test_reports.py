"""What a reader needs of a report: little enough, the right parts, and numbers that add up as printed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from language_models import batch_of, miniature
from tables import strokes

import whygrad
from whygrad.core.trace import Cell
from whygrad.insight.explain.cells import work_onward
from whygrad.insight.render.equations import difference_quotient
from whygrad.insight.render.formulas import format_number
from whygrad.ops.terms import paths, subscripted
from whygrad.ops.terms.formula import constant


def neurons_in(section):
    return {
        line.cell.at[1]
        for block in section.blocks
        for line in getattr(block, "lines", ())
        if line.cell and line.cell.name == "layer.0.z"
    }


def test_all_eight_of_xors_neurons_are_written_out():
    sections = whygrad.explain(whygrad.fit("xor"), "1,0").sections()
    assert neurons_in(sections["forward"]) == neurons_in(sections["backward"]) == set(range(8))


def test_of_a_wide_layer_those_that_add_most_are_written_out_both_ways():
    explanation = whygrad.explain(whygrad.fit("xor", hidden="20", epochs=20), "1,0")
    terms = np.abs(explanation.trace["layer.1.weight"].value[0] * explanation.trace["layer.0"].value[0])
    sections = explanation.sections()
    assert neurons_in(sections["forward"]) == neurons_in(sections["backward"]) == set(np.argsort(-terms)[:4])


def test_an_image_of_784_inputs_takes_a_few_pages(save):
    table = strokes(28, 8)
    *row, target = table.splitlines()[1].split(",")
    text = str(whygrad.explain(whygrad.fit(save("a.csv", table), epochs=1), row, target))
    assert "the row, as an image" in text
    assert text.count("\n") < 600


def test_what_rounding_leaves_of_a_sum_is_explained():
    assert "By hand, a sum above is 0" in str(whygrad.explain(whygrad.Neuron([0.1, 0.2], -0.3), [1, 1], 0))
    assert "By hand" not in str(whygrad.explain(whygrad.Neuron([0.1, 0.2], -0.2), [1, 1], 0))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.floats(0.001, 1000), st.floats(0.01, 10), st.sampled_from([1.0, 1e-3, 1e-6]))
def test_a_quotient_is_that_of_its_printed_numbers_and_near_the_true_one(loss, slope, h):
    block = difference_quotient("s", {"a": loss + slope * h, "b": loss}, constant("h", h))
    a, b = (float(format_number(n, block.digits).replace("−", "-")) for n in (loss + slope * h, loss))
    assert block.lines[0].value == pytest.approx((a - b) / h, rel=2e-5)
    assert block.lines[0].value == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize("family", ["gpt", "llama"])
def test_a_gradient_leads_on_to_every_operand_with_the_share_that_the_operand_counts(family):
    explanation = whygrad.explain(miniature(family), batch_of(5))
    trace = explanation.trace
    for record in (record for record in trace.values() if record.call and "layer.0" not in record.name):
        cell = explanation.work(explanation.representative_cell(record.name), True).cell
        lines = work_onward(trace, cell, subscripted).lines
        assert {line.cell.name for line in lines} == set(record.operands), record.name
        for line in lines:
            through = paths(trace, Cell(line.cell.name, line.cell.at))[record.name]
            assert line.value == pytest.approx(
                sum(path.value for path in through if path.gradient.cell == cell)
            )


def test_a_commands_errors_follow_its_lang(whygrad, tmp_path):
    whygrad("fit", "xor", "--hidden", "none", "-o", tmp_path)
    assert "1. 线性不可分（not-separable）" in whygrad("doctor", "-m", tmp_path, "--lang", "zh")[1]
    words = ["explain", "-m", tmp_path, "1,0", "--cell", "inputs[5]"]
    assert whygrad(*words, "--lang", "zh")[::2] == (
        2,
        "错误：没有 inputs[5] 这个格子：形状是 [1, 2]，下标从 0 数起。\n",
    )
    assert whygrad(*words)[2].startswith("Error: There is no cell")
