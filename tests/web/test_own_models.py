"""A user's own operations and models in the workbench."""

import json
import math
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest
from fastapi.testclient import TestClient
from language_models import story
from playwright.sync_api import expect
from served import served

import whygrad
from whygrad.web.app import create_app

EXAMPLES = Path(__file__).parents[2] / "examples"
MISH = """
import numpy as np

def mish(z):
    t = np.tanh(np.logaddexp(0, z))
    return z * t, lambda dy: dy * (t + z * (1 - t * t) / (1 + np.exp(-z)))

def relu(z):
    return 3 * np.maximum(z, 0), lambda dy: 3 * dy * (z > 0)

def broken(z):
    return z, lambda dy: dy * missing
"""
GPT = """
from whygrad.layers import Architecture, Dense, Embedding, FeedForward, SelfAttention, Sentences, normal

class GPT:
    def __init__(self, parameters, inputs, outputs):
        shape = Architecture(width=8, ffn=16, heads=2)
        self.embedding = Embedding("tokens", parameters.add("table", (5, 8), normal(0.3)), "halves")
        self.attention = SelfAttention(parameters, "block.attention", shape, causal=True)
        self.feed_forward = FeedForward(parameters, "block.feed_forward", shape)
        self.scores = Dense(parameters, "scores", 8 * inputs, outputs)

    def __call__(self, x, run):
        rows = Sentences.packed([x.shape[1]] * len(x))
        h, embedding_backward = self.embedding(x.astype(int).ravel(), rows, run)
        h, attention_backward = self.attention(h, rows, rows, run)
        h, feed_forward_backward = self.feed_forward(h, rows, run)
        y, scores_backward = self.scores(h.reshape(len(x), -1), run)
        return y, lambda dy: embedding_backward(
            attention_backward(feed_forward_backward(scores_backward(dy).reshape(h.shape)))
        )
"""
OPAQUE = """
from whygrad.ops import Ops

def attend(q, k, v, queries, keys, heads, causal):
    return Ops().attend(q, k, v, queries, keys, heads, causal)

def output_loss(x, weight, bias, targets, smoothing, total):
    return Ops().output_loss(x, weight, bias, targets, smoothing, total)
"""


def fitted(folder, columns, most, **settings):
    rows = np.random.default_rng(0).integers(most, size=(40, columns)).tolist()
    lines = [[*(f"p{n}" for n in range(columns)), "kind"], *([*row, "abc"[row[0] % 3]] for row in rows)]
    (table := folder / "table.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    return whygrad.fit(table, folder / "model", scale=False, epochs=1, **settings), lines[1:]


def test_a_convolutions_cell_is_followed_to_its_kernel_and_back(local, tmp_path):
    ops = EXAMPLES / "convolution.py"
    model, rows = fitted(tmp_path, 64, 17, ops=ops, model_class="ConvNet")
    trace, working = whygrad.explain(model, rows[6][:-1], rows[6][-1]).trace, local(".working")
    with served("-m", tmp_path / "model", "--ops", ops) as (address, _):
        local.visit(address)
        expect(local(".own .picture")).to_have_count(16)
        local.page.get_by_label("Row of the table").fill("7")
        local.press("Follow it")
        expect(local(".result-line")).to_contain_text(f"the table says {rows[6][-1]}")
        expect(local(".result-line b")).to_have_text(f"kind = {model.predict([rows[6][:-1]])[0]}")
        local.press("second", ".model-map")
        local.press("z", ".chips")
        local('.own [data-name="second.z"] .picture img').nth(20).click(position={"x": 45, "y": 25})
        expect(working).to_have_attribute("data-cell", "second.z[20,2,4]")
        terms = [
            float(text.replace("−", "-").strip("= ")) for text in working.locator(".term").all_text_contents()
        ]
        assert math.fsum(terms) == pytest.approx(trace["second.z"].value[0, 20, 2, 4], abs=0.01)

        kernel = local('.operands [data-name="second.weight"] .map', has_text="20,3")
        kernel.locator("img").click(position={"x": 15, "y": 25})
        expect(working).to_have_attribute("data-cell", "second.weight[20,3,2,1]")
        local.press("Gradients")
        expect(local(".own figcaption")).to_contain_text("∂L/∂second.weight [32, 16, 3, 3]")
        local('.own img[tabindex="0"]').focus()
        for key in ("ArrowRight", "ArrowRight", "PageDown", "Enter"):
            local.page.keyboard.press(key)
        expect(working).to_have_attribute("data-cell", "second.weight[20,5,2,0]")
        local.page.reload()
        expect(working).to_have_attribute("data-cell", "second.weight[20,5,2,0]")
        gradient = trace["second.weight"].gradient[20, 5, 2, 0]
        assert float(working.get_attribute("data-value")) == pytest.approx(gradient)
        expect(local(".own output")).to_contain_text(f"{abs(gradient):.4g}".partition("e")[0])

        local.page.get_by_label("Go to a cell").fill("scores.weight[2,500]")
        local.page.keyboard.press("Enter")
        expect(local(".own output")).to_contain_text("∂L/∂scores.weight[2,500]")
        local.page.set_viewport_size({"width": 360, "height": 700})
        assert local.page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_users_activation_is_trained_diagnosed_and_explained(local, tmp_path, save):
    ops = save("my_ops.py", MISH)
    whygrad.fit("xor", tmp_path / "model", ops=ops, activation="mish", epochs=200, lr=0.05)
    with served("-m", tmp_path / "model", "--ops", ops, "--device", "reference") as (address, _):
        local.visit(address)
        expect(local(".verdict.good")).to_be_visible()
        expect(local("select[name=activation] option:checked")).to_have_text("(mish)")
        expect(local("pre")).to_contain_text(f"--ops {ops} --device reference")
        local("[name=epochs]").fill("1")
        local.press("Train again")
        expect(local(".verdict.bad")).to_be_visible()
        local('.layers button[title="layer.0[0,0]"]').click()
        expect(local(".working")).to_have_attribute("data-cell", "layer.0[0,0]")

        local.visit(f"{address}/neuron")
        expect(local("[data-node=output]")).to_have_text("ŷ4.5")  # The file's relu triples z = 1.5.
        local("select[name=activation]").select_option("mish")
        expect(local("[data-node=output]")).to_have_text("ŷ1.4")


def client_of(model, ops):
    return TestClient(create_app(model, ops=ops), base_url="http://127.0.0.1", raise_server_exceptions=False)


def test_an_error_in_a_users_file_is_reported_with_its_line(save):
    client = client_of(None, ops := save("my_ops.py", MISH))
    answer = client.post("/api/playground/start", json={"data": "xor", "settings": {"activation": "broken"}})
    answer = client.post("/api/playground/frame", json={"run": answer.json()["run"], "pace": "step"})
    assert answer.status_code == 400
    assert answer.json()["error"].startswith(f"{ops}, line 12, in broken")


def open_everything(client, view, example):
    """Returns the names of the stages and parameters."""
    outline = client.post(f"/api/{view}/trace", json=example).json()
    names = [member["name"] for part in outline["parts"] for member in part["stages"] + part["parameters"]]
    assert {part["start"] for part in outline["parts"]} <= set(names)
    for name in names:
        for backward in (False, True)[: 1 + outline["hasGradients"]]:
            answer = client.post(
                f"/api/{view}/cell", json=example | {"cell": name, "backward": backward}
            ).json()
            assert (
                name in ("loss", "probabilities")
                or f'data-name="{name}" data-gradient="{json.dumps(backward)}"' in answer["own"]
            )
    return names


def test_every_stage_of_a_users_gpt_opens(tmp_path, save):
    fitted(tmp_path, 6, 5, ops=(ops := save("gpt.py", GPT)), model_class="GPT")
    client = client_of(tmp_path / "model", ops)
    assert {"table", "block.attention.weights"} <= set(open_everything(client, "table", {"row": 40}))
    assert "head 1" in client.post("/api/table/cell", json={"cell": "block.attention.weights"}).json()["own"]
    assert client.post("/api/table/trace", json={"row": 41}).json() == {"error": "The table has 40 rows."}


def test_a_translator_with_opaque_steps_and_another_norm_opens(local, tmp_path, save):
    ops, sentence = (
        save("my_ops.py", (EXAMPLES / "rms_norm.py").read_text("utf-8") + OPAQUE),
        {"text": "他很忙。"},
    )
    pairs = [(f"他很忙{n}。", f"He is busy {n}.") for n in range(40)]
    shape = {"width": 8, "heads": 2, "ffn": 8, "layers": 1}
    whygrad.train(pairs, tmp_path / "model", ops=ops, norm="rms_norm", steps=2, device="reference", **shape)
    client = client_of(tmp_path / "model", ops)
    names = open_everything(client, "transformer", sentence | {"target": "He is busy."})
    assert "output.bias" in names
    assert not {"logits", "encoder.0.attention.weights", "encoder.norm.bias"} & set(names)
    with served("-m", tmp_path / "model", "--ops", ops, "--device", "reference") as (address, _):
        local.visit(f"{address}/transformer?{urlencode(sentence | {'cell': 'logits[0,0]'})}")
        expect(local(".own figcaption")).to_contain_text("source.embedding")
        local.press("The beam's choices")
        expect(local(".beam")).to_be_visible()


def test_a_state_of_a_users_gru_can_be_followed_to_the_weights(local, tmp_path):
    ops = EXAMPLES / "gru.py"
    whygrad.train(
        story(), tmp_path / "model", ops=ops, model_class="GRU", context=16, steps=3, progress=False
    )
    client = client_of(tmp_path / "model", ops)
    names = open_everything(client, "language", {"prompt": "the c", "target": "a"})
    assert {"embedding", "gru.update", "gru.state", "gru.state.u_update", "logits"} <= set(names)
    with served("-m", tmp_path / "model", "--ops", ops) as (address, _):
        local.visit(f"{address}/language?{urlencode({'prompt': 'the c', 'cell': 'gru.state[4,0]'})}")
        expect(local(".working")).to_have_attribute("data-cell", "gru.state[4,0]")
        local('.working [data-cell="gru.update[4,0]"]').first.click()
        expect(local(".working")).to_have_attribute("data-cell", "gru.update[4,0]")
        expect(local(".working")).to_contain_text("gru.update.weight")
