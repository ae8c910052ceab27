"""What Jupyter shows of a model."""

import math
import subprocess
import sys

import pandas as pd
import pytest
from lxml import html

from whygrad import Layer, Network, Neuron, Translator, fit


@pytest.fixture(autouse=True)
def english(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "en")


def drawn(thing):
    page = html.fromstring(f"<div>{thing._repr_html_()}</div>")
    assert not page.xpath("//script | //img")
    assert len(repr(thing)) < 110
    return page.find("article")


def test_a_network_shows_every_weight_and_bias():
    hidden = Layer([Neuron([0.25, -2], 0.125, "tanh"), Neuron([math.nan, math.inf], 0, "tanh")])
    network = Network([hidden, Layer([Neuron([1, 0], 3)])])
    assert [len(drawn(part).xpath(".//line")) for part in (network, hidden, hidden.neurons[0])] == [6, 4, 2]
    page = drawn(network)
    assert {"layer.0.weight[0,0] = 0.25", "layer.0.bias[0] = 0.125"} <= set(page.xpath(".//title/text()"))
    positive, negative = page.xpath(".//line")[:2]
    assert positive.get("stroke") != negative.get("stroke")
    assert float(positive.get("stroke-width")) < float(negative.get("stroke-width"))
    assert repr(hidden.neurons[0]) == "Neuron([0.25, -2], 0.125, 'tanh')"


@pytest.mark.parametrize(
    "layers", [[], [Layer([])], [Layer([Neuron([1] * 784, 0)])], [Layer([Neuron([1], 0), Neuron([1, 2], 0)])]]
)
def test_a_large_or_ill_fitting_network_is_listed(layers):
    page = drawn(Network(layers))
    assert (len(page.xpath(".//tr")), page.xpath(".//svg")) == (1 + len(layers), [])


@pytest.mark.parametrize("hidden", [3, 40])
def test_a_predictor_shows_its_score_and_curve_and_escapes_its_columns(hidden):
    frame = pd.DataFrame(
        {"<img src=x>": [0, 1, 2, 3], "<script>": ["<img>", "<img>", "<script>", "<script>"]}
    )
    model = fit(frame, hidden=hidden)
    page = drawn(model)
    assert "From <img src=x> to <script>" in page.text_content()
    assert "accuracy 100.0%" in page.text_content()
    assert page.xpath(".//polyline")
    assert len(page.xpath(".//line")) == (6 if hidden == 3 else 0)
    assert ("weight 40×1, bias 40" in page.text_content()) == (hidden == 40)


def test_a_translator_accounts_for_every_parameter():
    translator = Translator.load()
    page = drawn(translator)
    counts = [int(count.replace(",", "")) for count in page.xpath(".//tr/td[last()]/text()")]
    assert sum(counts) == translator.model.parameters.flat.size
    assert all(words in page.text_content() for words in ("zh ⇄ en", "BLEU", "feed-forward"))


def test_a_neuron_loads_no_numpy_until_it_is_drawn():
    code = "import sys; from whygrad import Neuron; repr(Neuron([1], 0)); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
