import json
import random
from pathlib import Path

import numpy as np
import pytest
from differences import slopes
from language_models import FLAGS, SMALL, story

import whygrad as package
from whygrad import InputError, LanguageModel
from whygrad.insight.why.investigation import investigate
from whygrad.tasks.language.explanation import TextExplanation
from whygrad.tasks.language.patient import examine_without_data
from whygrad.tasks.language.why import TextCase


@pytest.mark.parametrize("preset", ["gpt", "llama"])
def test_a_cell_of_every_stage_and_parameter_adds_up_both_ways(preset):
    model = package.train(story(), preset=preset, steps=3, progress=False, **SMALL)
    explanation = package.explain(model, "the c", "at")
    for name in explanation.trace:
        for backward in False, True:
            lines = explanation.work(explanation.representative_cell(name, backward), backward).as_dict()[
                "lines"
            ]
            assert sum(term["result"] for term in lines[-1]["terms"]) == pytest.approx(
                lines[-1]["result"], rel=1e-3, abs=1e-5
            )
            assert all(term["formula"] != "r" for term in lines[-1]["terms"]), name


def test_the_loss_is_the_targets_alone_and_a_gradient_is_its_slope(learned):
    model = LanguageModel.load(learned, device="reference")
    model.model.parameters.bind(model.model.parameters.flat.astype(float))

    def loss():
        logits = model.logits("the ci")[-2:]
        return (np.log(np.exp(logits).sum(axis=1)) - logits[[0, 1], model.vocabulary.encode("ig")]).mean()

    explanation, table = package.explain(model, "the c", "ig"), model.model.parameters["text.table"].value
    assert explanation.as_dict()["loss"] == pytest.approx(loss())
    row = model.vocabulary.encode("t")[0]  # which is read first
    assert explanation.work(f"text.table[{row},3]", True).value == pytest.approx(
        slopes(loss, table, [16 * row + 3])[0]
    )


def test_with_no_target_it_names_the_next_token_and_scores_the_text_itself(whygrad, learned):
    result = json.loads(whygrad("explain", "a tig", "-m", learned, "--cell", "logits[0,5]", "--json")[1])
    assert (result["next"], [cell["backward"] for cell in result["cells"]]) == ("e", [False, True])
    assert result["loss"] == pytest.approx(LanguageModel.load(learned).evaluate("a tig").loss, rel=1e-4)


@pytest.mark.filterwarnings("ignore:The model has no token")
def test_the_page_keeps_a_text_as_text(learned):
    page = package.explain(learned, "<b>小猫\n", lang="zh")._repr_html_()
    assert "&lt;b&gt;小猫↵" in page and "旋转位置编码" in page


def test_a_terminal_gets_the_first_layer_the_last_and_what_was_named_and_a_page_gets_all():
    model = package.train(story(), preset="llama", steps=1, progress=False, **SMALL | {"layers": 4})
    explanation = package.explain(model, "the c", cells=["layer.1.attention.sum[0,0]"], lang="en")
    assert [f"layer.{n}.attention.sum" in str(explanation) for n in range(4)] == [True, True, False, True]
    assert "Layers 2 to 3" in str(explanation) and "layer.2.attention.sum" in explanation._repr_html_()


def test_more_than_can_be_explained_is_refused(learned):
    with pytest.raises(InputError, match="with its target has more than 32 tokens"):
        package.explain(learned, "the cat " * 3, "the cat ate")


def test_a_model_that_is_no_transformer_is_explained_asked_why_and_examined():
    stored = Path(__file__).parents[2] / "store" / "format-4"
    model = LanguageModel.load(stored / "bigram", ops=stored / "bigram.py")
    model.description = {}
    prompt, (answer,) = model.vocabulary.encode("the c"), model.vocabulary.encode("a")
    scores = np.exp(model.model.body.table.value[prompt[-1]])
    probability = scores[answer] / scores.sum()

    explanation = TextExplanation(model, "the c", "a", (), "en")
    assert explanation.as_dict()["loss"] == pytest.approx(-np.log(probability))
    assert explanation.work(f"table[{prompt[-1]},{answer}]", True).value == pytest.approx(probability - 1)
    assert "Forward, worked out" in str(explanation) and "Attention" not in str(explanation)

    why = investigate(TextCase(model, "the c", None, 0, (prompt, [answer])), None, None, "en", ())
    found = why.as_dict()
    assert found["choice"]["probability"] == pytest.approx(probability)
    assert {word["name"]: word["gradient"] > 0 for word in found["inputs"]} == {"the": False, "c": True}
    assert found["layers"] == found["parts"] == []
    assert "The cells, worked out" in why._repr_html_()

    assert examine_without_data(model, "en").healthy


def test_a_run_that_has_learned_is_healthy(learned):
    assert package.diagnose(learned).as_dict()["findings"] == []


def letters(count, alphabet="abcdefghijklmnop"):
    return "".join(random.Random(0).choices(alphabet, k=count))


def words(count):
    draw = random.Random(0)
    return " ".join(
        "".join(draw.choice("bdgk") + draw.choice("aeiou") for _ in range(3)) for _ in range(count)
    )


PEEKING = "import numpy as np\n\ndef mask(scores, allowed):\n    return scores + 0, lambda dy: dy\n"


@pytest.mark.parametrize(
    "text, flags, cause",
    [
        (story(), ["--steps", 30, "--lr", 30], "lr-too-high"),
        (story(), ["--steps", 30, "--lr", 1e-5], "too-slow"),
        (story(), ["--steps", 30, "--vocab", 8], "unknown-words"),
        (story(), ["--steps", 10, "--ops", "OPS"], "future-leak"),
        (letters(20_000), ["--steps", 30], "no-better-than-counting"),
        (words(90), ["--steps", 250, "--dropout", 0, "--lr", 0.03], "overfit"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_the_doctor_names_the_cause_first(whygrad, tmp_path, save, monkeypatch, text, flags, cause):
    monkeypatch.setattr("whygrad.tasks.sequence.doctor.patient.MAX_TRIAL_FLOPS", 0)  # no trial runs
    flags = [save("ops.py", PEEKING) if flag == "OPS" else flag for flag in flags]
    whygrad("train", save("a.txt", text), "-o", tmp_path / "m", "--preset", "llama", *FLAGS, *flags)
    result = json.loads(
        whygrad("doctor", "-m", tmp_path / "m", "--json", *flags[-2:] * ("--ops" in flags))[1]
    )
    assert (result["healthy"], result["findings"][0]["cause"]) == (False, cause)


def test_fix_mends_a_run_and_saves_a_model_that_writes(whygrad, tmp_path, save):
    text = save("a.txt", story())
    whygrad("train", text, "-o", tmp_path / "m", "--preset", "llama", *FLAGS, "--steps", 150, "--lr", 1e-5)
    result = json.loads(whygrad("doctor", "-m", tmp_path / "m", "--fix", tmp_path / "n", "--json")[1])
    assert result["findings"][0]["confirmed"] and result["fix"]["healthy"]
    assert LanguageModel.load(tmp_path / "n").generate("a tig", 2, temperature=0) == "er"
