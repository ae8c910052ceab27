"""The views of a translator, of its training and of a language model, in a real browser."""

import math
import re
from urllib.parse import urlencode

import numpy as np
import pytest
from language_models import SMALL, story
from playwright.sync_api import expect
from served import served

import whygrad

SENTENCE, TARGET = "我喜欢猫。", "Cats are dear to me."
MARKUP = '<img src=x onerror="alert(1)"><b id="made">'


def as_number(text):
    return float(text.replace("−", "-").lstrip("=").strip())


def at(bundled, **query):
    return f"{bundled[0]}/transformer?{urlencode({'text': SENTENCE} | query)}"


def is_open(user, cell, backward=False):
    expect(user(".working")).to_have_attribute("data-cell", cell)
    expect(user(".working")).to_have_attribute("data-backward", str(backward).lower())
    return float(user(".working").get_attribute("data-value"))


def test_a_block_of_the_map_leads_to_a_cell_that_adds_up_to_the_engines_value(local, bundled):
    local.visit(at(bundled))
    expect(local(".model-map")).to_be_in_viewport(ratio=1)
    expect(local(".model-map .side")).to_have_count(3)
    local.press("Encoder layer 1 (encoder.0): self-attention")
    local.press("heads")
    local('.own [data-name$=".heads"] .picture img').nth(1).click(position={"x": 12, "y": 30})
    is_open(local, "encoder.0.attention.heads[1,1,2]")
    expect(local(".model-map [aria-current=true]")).to_have_attribute(
        "title", re.compile(r"encoder\.0\): self")
    )
    trace = whygrad.explain(None, SENTENCE).trace
    terms = [as_number(text) for text in local(".working .term").all_text_contents()]
    assert len(terms) > 3
    assert math.fsum(terms) == pytest.approx(trace["encoder.0.attention.heads"].value[0, 1, 1, 2], abs=2e-3)

    operand = local('.working [data-cell*=".weights"][tabindex="0"]').first
    cell = operand.get_attribute("data-cell")
    operand.press("Enter")
    is_open(local, cell)
    for key in ("ArrowDown", "Enter"):
        local(".own .picture img").nth(1).press(key)
    is_open(local, cell.replace("[1,1,", "[1,2,"))


def test_gradients_are_of_the_typed_translation_at_the_chosen_cell(user, bundled):
    cell = "source.embedding[1,3]"
    user.visit(at(bundled, cell=cell))
    user.press("Gradients")
    is_open(user, cell, backward=True)
    expect(user(".result-line")).to_contain_text("loss on its own translation")
    expect(user("[name=target]")).to_have_value("")
    user.press("Values")
    user.type("target", TARGET)
    user.press("Gradients")
    user.wait()
    expect(user("[name=target]")).to_have_value(TARGET)
    expect(user(".result-line")).to_contain_text("loss on your translation")
    expected = whygrad.explain(None, SENTENCE, TARGET).work(cell, backward=True).value
    assert is_open(user, cell, backward=True) == pytest.approx(expected, rel=1e-3)


def test_a_case_is_there_on_coming_back_and_back_goes_one_step(user, bundled):
    first = "encoder.0.attention.weights[0,1,2]"
    user.visit(at(bundled, cell=first))
    user(".working [data-cell='encoder.0.attention.masked[0,1,2]']").last.click()
    is_open(user, "encoder.0.attention.masked[0,1,2]")
    user(".working [data-cell*=scores]").last.click()
    is_open(user, "encoder.0.attention.scores[0,1,2]")
    user.type("target", "Cats!")
    user.go_to("Neuron")
    user.go_to("Transformer")
    expect(user("[name=text]")).to_have_value(SENTENCE)
    expect(user("[name=target]")).to_have_value("Cats!")
    is_open(user, "encoder.0.attention.scores[0,1,2]")
    user.page.evaluate("history.go(-3)")
    is_open(user, "encoder.0.attention.masked[0,1,2]")
    user.page.evaluate("history.back()")
    is_open(user, first)


def test_a_gradient_is_followed_from_the_loss_to_a_weight_and_back(user, bundled):
    user.visit(at(bundled, target=TARGET, backward="true"))
    user.press("Loss", ".model-map")
    assert is_open(user, "loss", backward=True) == 1
    expect(user(".place h2")).to_have_text("Loss")
    ending = "decoder.2.feed_forward"
    way = ["losses", "logits", "decoder.norm", f"{ending}.sum", f"{ending}.output", f"{ending}.output.weight"]
    for stage in way:
        user.press(stage, ".way.to")
    expect(user(".place input")).to_have_value(re.compile(r"output\.weight\["))
    cell = user(".working").get_attribute("data-cell")
    expected = whygrad.explain(None, SENTENCE, TARGET).work(cell, backward=True).value
    assert is_open(user, cell, backward=True) == pytest.approx(expected, rel=1e-3)
    for stage in [*way[-2::-1], "loss"]:
        user.press(stage, ".way.from")
    is_open(user, "loss", backward=True)


def test_a_shared_cell_is_in_view_in_focus_and_named_by_its_tokens(user, bundled):
    text = "我妹妹每天早上喝两杯茶。"
    user.visit(at(bundled, text=text, cell="decoder.2.cross_attention.masked[3,7,4]"))
    expect(user(".own .cursor")).to_be_in_viewport(ratio=1)
    expect(user(".own .picture img").nth(3)).to_be_focused()
    expect(user(".working h3")).to_have_text("head 3 · row “▁every” · column “喝”")
    expect(user(".working .result")).to_be_in_viewport()
    while "scores" not in user.page.evaluate("document.activeElement.dataset.cell ?? ''"):
        assert user.page.evaluate("Boolean(document.activeElement.closest('.own, .working'))")
        user.key("Tab")
    user.key("Enter")
    is_open(user, "decoder.2.cross_attention.scores[3,7,4]")

    user.visit(at(bundled, text=text, cell="encoder.2.feed_forward.sum[1,5]", backward="true"))
    edge = "e => e.getBoundingClientRect().right <= e.closest('.equations').getBoundingClientRect().right"
    results = user(".working > div > .equations td:last-child").all()
    assert len(results) > 9
    assert all(result.evaluate(edge) for result in results)


def test_several_sentences_and_numbers_come_out_as_translate_gives_them(user, bundled):
    text = "我喜欢猫。请付1,250元给%s。"
    user.visit(at(bundled))
    user.type("text", text)
    user.key("Enter")
    expect(user(".result-line b")).to_have_text(whygrad.Translator.load().translate([text])[0])
    expect(user(".sentences button")).to_have_text(["我喜欢猫。", "请付1,250元给%s。"])
    expect(user(".model-map svg")).to_contain_text("猫")
    user(".sentences button").last.click()
    expect(user(".example")).to_contain_text("stand-in")
    expect(user(".model-map svg")).not_to_contain_text("猫")


def test_probabilities_the_beams_numbers_and_smaller_terms_open(user, bundled):
    explanation = whygrad.explain(None, SENTENCE)
    user.visit(at(bundled, cell="page.beam"))
    user(".choices tr").nth(2).get_by_role("button").first.click()
    token, _, chance = explanation.guesses[1][0]
    assert is_open(user, f"probabilities[1,{token}]") == pytest.approx(chance, rel=1e-3)
    user(".working [data-terms]").click()
    expect(user(".working [data-terms]")).to_have_text(
        f"{len(explanation.trace['logits'].value[0]) - 64:,} smaller terms"
    )

    user.press("The beam's choices")
    rival = user(".beam button:not(.wins)").nth(5)
    total = as_number(rival.locator("small").text_content())
    rival.click()
    user.wait()
    so_far = user(".working .equations", has_text="ln P").first.locator(".result")
    assert as_number(so_far.text_content()) == pytest.approx(total, rel=0.01)
    user.press("Back to the translation")
    user.press("Loss", ".model-map")
    user.press("losses", ".chips")
    expect(user(".own [data-name=losses] .columns")).to_have_text(" ".join(explanation.target.pieces))
    user.press("Tokens")
    expect(user(".page")).to_contain_text("▁ is the space before a word")


def test_a_failed_request_leaves_a_message_and_the_page_as_it_was(user, bundled):
    cell = "source.embedding[1,3]"
    user.visit(at(bundled, cell=cell))
    user.fail("cell")
    user.press("Gradients")
    expect(user(".alert")).to_contain_text("The server does not answer")
    user.wait()
    expect(user(".tools [aria-pressed=true]")).to_have_text("Values")
    is_open(user, cell)
    assert "backward" not in user.page.evaluate("location.search")
    user.fail(None)
    user.press("Gradients")
    is_open(user, cell, backward=True)
    expect(user(".alert")).to_be_empty()


def test_a_word_of_the_answer_says_why_and_leads_to_its_cell(local, bundled):
    local.visit(at(bundled))
    local.press("cats", ".result-line")
    found = whygrad.why(None, SENTENCE, token=2).as_dict()
    assert found["choice"]["name"] == "cats"
    expect(local(".why p").first).to_have_text(found["summary"][0].replace("`", ""))
    expect(local(".evidence section").first.locator("span").first).to_have_text(found["inputs"][0]["name"])
    local(".why p button").first.click()
    is_open(local, found["choice"]["cell"])


def test_the_arithmetic_stays_in_sight_under_tall_heat_maps(local, bundled):
    local.page.set_viewport_size({"width": 900, "height": 700})
    local.visit(at(bundled, text="我喜欢猫，" * 6, cell="encoder.0.attention.scores[0,0,0]"))
    expect(local(".own .cursor")).to_be_in_viewport()
    expect(local(".own output")).not_to_be_in_viewport()
    expect(local(".working")).to_be_in_viewport()


def test_markup_in_a_sentence_shows_as_text(local, bundled):
    local.visit(at(bundled, text=f"猫{MARKUP}", target=MARKUP, cell="page.tokens"))
    expect(local(".tokens")).to_have_count(3)
    expect(local("[name=text]")).to_have_value(f"猫{MARKUP}")
    assert not local("#made, img[src=x]").count()


def test_a_transformer_is_watched_as_it_learns_and_then_opened(local, bundled):
    local.visit(f"{bundled[0]}/learning?steps=150")
    expect(local(".progress")).to_contain_text("exactly right0%")
    first_map = local(".attention .picture img").first.get_attribute("src")
    local.press("One step")
    local.press("To the end")
    expect(local(".progress")).to_contain_text("step150")
    assert local(".translations b", has_text="✓").count() >= 2
    translation = local(".translations button span").nth(1).text_content()
    local("[name=past]").press("Home")
    expect(local(".progress")).to_contain_text("step0")
    expect(local(".attention .picture img").first).to_have_attribute("src", first_map)
    local(".attention .picture img").first.click(position={"x": 27, "y": 45})
    is_open(local, "decoder.0.cross_attention.weights[0,2,1]")
    expect(local(".example")).to_contain_text("at step 150")
    expect(local(".result-line b")).to_have_text(translation)


@pytest.fixture(scope="module")
def writer(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("writer")
    (folder / "story.txt").write_text(story(), "utf-8")
    model = whygrad.train(
        folder / "story.txt", folder / "model", preset="llama", steps=60, progress=False, **SMALL
    )
    with served("-m", folder / "model") as (address, _):
        yield address, model


def test_a_language_model_writes_a_token_at_a_time_as_the_sliders_say(user, writer):
    (address, model), prompt = writer, story()[:6]
    user.visit(address)
    user.type("prompt", prompt)
    user.type("top_k", "2")
    user.type("temperature", "2")
    user.wait()
    best = np.sort(model.logits(prompt)[-1])[::-1][:2]
    shares = [float(text.rstrip("%")) / 100 for text in user(".bars .chance").all_text_contents()]
    assert shares[:3] == pytest.approx([*np.exp(best / 2) / np.exp(best / 2).sum(), 0], abs=2e-3)
    user(".bars .chance").first.click()
    chance = user(".working .result").last
    expect(user(".working")).to_contain_text("Its chance c")
    assert as_number(chance.text_content()) == pytest.approx(shares[0], abs=2e-3)

    user.type("temperature", "0")
    for _ in range(3):
        user.press("Next token")
    expect(user(".written button")).to_have_count(3)
    assert user(".written").text_content() == model.generate(prompt, 3, temperature=0)
    user.press("Undo")
    expect(user(".written button")).to_have_count(2)
    user(".bars .out").first.click()  # one that the model would not have taken
    expect(user(".written button")).to_have_count(3)
    user(".written button").last.click()
    user(".why p button").first.click()
    expect(user(".working")).to_have_attribute("data-cell", re.compile(r"logits\["))
    taken = re.search(r"written=[\d%C]*?(\d+)&", user.page.evaluate("location.search").replace("%2C", "%C"))[
        1
    ]
    assert user(".working").get_attribute("data-cell").endswith(f",{taken}]")
