import json

import numpy as np
import pytest
from lxml import html
from short_runs import train, write_corpus

from whygrad import InputError, Layer, Network, Neuron, explain, fit, learning_curve
from whygrad.insight.render.values import Values
from whygrad.tasks.translation.explanation import SentenceExplanation
from whygrad.web.views.cells import CellRequest, show_cell


@pytest.mark.parametrize(
    ("lang", "heading"), [("en", "Backward: the chain rule"), ("zh", "反向传播：链式法则")]
)
def test_the_step_by_hand_is_written_out(lang, heading):
    neuron = Neuron([0.5, 0.5], 0.5)
    explanation = explain(neuron, [1, 1], 1, lr=0.1, lang=lang)
    result = explanation.as_dict()
    assert (result["outputs"], result["loss"]) == ([1.5], 0.25)
    assert result["gradients"] == {"layer.0.weight": [[1, 1]], "layer.0.bias": [1]}
    assert result["updated"] == {"layer.0.weight": [[0.4, 0.4]], "layer.0.bias": [0.4]}
    assert result["nudge"]["slope"] == pytest.approx(1)
    assert heading in str(explanation)
    assert "0.5×1+0.5×1+0.5" in str(explanation).replace(" ", "")
    assert neuron.weights == [0.5, 0.5]


def test_the_explained_update_is_the_one_that_the_plain_classes_make():
    hidden = Layer([Neuron([0.3, -0.2], 0.1, "tanh"), Neuron([0.5, 0.4], 0.2, "tanh")])
    network = Network([hidden, Layer([Neuron([0.7, -0.6], 0.0, "sigmoid")])])
    explanation = explain(network, [1, 0.5], 1, lr=0.3)
    sent_back = network.backward([2 * (network.forward([1, 0.5])[0] - 1)], 0.3)
    np.testing.assert_allclose(
        explanation.as_dict()["updated"]["layer.0.weight"], [n.weights for n in hidden.neurons]
    )
    working = explanation.work("inputs[0]", backward=True)
    assert working.value == pytest.approx(sent_back[0])
    assert "2 paths" in str(working)


@pytest.mark.parametrize("preset", ["tiny", "base", "classic"])
def test_a_cell_of_every_stage_can_be_worked_out_both_ways(tmp_path, preset):
    train(write_corpus(tmp_path / "pairs.tsv"), tmp_path / "model", preset=preset, min_count=1, steps=2)
    explanation = explain(tmp_path / "model", "他很忙。", "He is busy.")
    assert isinstance(explanation, SentenceExplanation)
    for stage in explanation.stages.values():
        cell = explanation.representative_cell(stage.name)
        at = tuple(json.loads(cell[len(stage.name) :]))
        for backward, array in ((False, stage.value), (True, stage.gradient)):
            working = explanation.work(cell, backward)
            assert working.value == pytest.approx(0 if array is None else array[at])
            own = html.fromstring(show_cell(explanation, CellRequest(cell=cell, backward=backward))["own"])
            assert (own.get("data-name"), own.get("data-gradient")) == (stage.name, json.dumps(backward))


def test_the_command_names_stages_and_cells(whygrad, phrasebook_model):
    cell = "encoder.0.attention.scores[1,0,1]"
    flags = ["-m", phrasebook_model, "--target", "I like cats.", "--cell", cell, "--json"]
    result = json.loads(whygrad("explain", "我喜欢猫。", *flags)[1])
    length = len(result["source"]["ids"])
    assert {"name": "encoder.0.attention.scores", "shape": [2, length, length]} in result["stages"]
    assert [(c["cell"], c["backward"]) for c in result["cells"]] == [(cell, False), (cell, True)]


@pytest.mark.parametrize(
    ("cell", "reason"), [("layer.0.wieght[0,0]", "Did you mean"), ("layer.0.bias[9]", "shape is")]
)
def test_a_cell_that_is_not_there_is_explained(cell, reason):
    with pytest.raises(InputError, match=reason):
        explain(Neuron([1], 0), [1], cells=cell)


def test_results_draw_themselves_in_jupyter(phrasebook_model):
    assert "<math" in explain(Neuron([1], 0), [1], 0)._repr_html_()
    for model in (fit("xor"), phrasebook_model):
        assert "<polyline" in learning_curve(model)._repr_html_()


@pytest.mark.parametrize(
    ("shape", "stacked", "captions"),
    [
        ((5,), "", [""]),
        ((2, 3, 4), "head", ["head 0", "head 1"]),
        ((2, 3, 4), "", ["0", "1"]),
        ((2, 1, 2, 3, 4), "", ["0,0,0", "0,0,1", "1,0,0", "1,0,1"]),
    ],
)
def test_a_stage_of_any_rank_draws_itself_with_no_script(shape, stacked, captions):
    value = np.arange(np.prod(shape), dtype=float).reshape(shape)
    stage = Values("<b>", "<i>", value, None, [*"abcde"][: shape[-2:][0]], stacked=stacked, language="en")
    drawn = html.fromstring(stage._repr_html_())
    assert [caption.text_content() for caption in drawn.xpath("//*[@class='map']/b")] == captions
    assert not drawn.xpath("//script | //i")
    assert f"<b> {list(shape)}" in drawn.text_content()
    assert f"<b> {list(shape)} <i>" in repr(stage)
    assert ("head" in repr(stage)) == (stacked == "head")


def test_a_token_table_shows_only_its_first_corner(phrasebook_model):
    table = explain(phrasebook_model, "我喜欢猫。", "I like cats.").stage("target.table")
    assert len(table.value) > 100
    assert len(repr(table).splitlines()) < 15
    assert table.rows[5] in repr(table)
    labels = html.fromstring(table._repr_html_()).find_class("rows")
    assert [len(side.text.split("\n")) for side in labels] == [64, 64]  # the value's, and the gradient's
