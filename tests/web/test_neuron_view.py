"""The Neuron view, and the frame around the views, in a real browser."""

import re
from decimal import Decimal

import pytest
from playwright.sync_api import expect


def test_a_step_is_the_one_that_is_done_by_hand(local, workbench):
    local.visit(f"{workbench}/neuron")
    expect(local("[data-node=loss]")).to_have_text("L0.25")
    local.press("2 Backward")
    expect(local(".graph")).to_contain_text("∂L/∂w₁ = 1")
    local.press("Take the step")
    expect(local("[data-node=w1]")).to_have_text("w₁0.4")
    expect(local("[data-node=loss]")).to_have_text("L0.04")
    local.type("h", "0.001")
    expect(local(".slope .result").first).to_contain_text("0.401")  # The tangent's slope is 0.4.
    local("[data-node=z]").press("Enter")
    expect(local(".working .result")).to_contain_text("1.2")


def test_each_press_is_a_step_from_what_is_on_screen(user, workbench):
    user.visit(f"{workbench}/neuron")
    user.type("w1", "1.5")
    user.press("Take the step")
    user.press("Take the step")
    # z is 2.5, and then 1.6, so each weight falls by 0.3 and then by 0.12.
    expect(user("[data-node=w1]")).to_have_text("w₁1.08")
    user.wait()
    assert [user(f"[type=text][name={name}]").input_value() for name in ("w1", "w2")] == ["1.08", "0.08"]

    user.type("b", "0,5")
    user.press("Take the step")
    expect(user(".alert")).to_contain_text("b must be a number")
    expect(user("[type=text][name=b]")).to_have_value("0,5")
    expect(user("[type=text][name=w1]")).to_have_value("1.08")


def test_what_cancels_by_hand_is_zero(user, workbench):
    user.visit(f"{workbench}/neuron?step=backward")
    for name, text in ("w1", "0.1"), ("w2", "0.2"), ("b", "-0.3"):
        user.type(name, text)
    user.wait()
    expect(user("[data-node=z]")).to_have_text("z0")
    expect(user(".formulas tr", has_text="ReLU′(0)").locator(".result")).to_have_text("=0")
    user.type("b", "0")
    user.type("y", "0.3")
    user.press("3 Update")
    expect(user(".formulas")).to_contain_text("L goes 0 → 0.")
    expect(user(".formulas")).not_to_contain_text("rose")


def test_the_secants_printed_numbers_give_its_printed_result(user, workbench):
    user.visit(f"{workbench}/neuron?activation=sigmoid&y=0&w1=0.003")
    user.type("h", "1e-6")
    user.wait()
    numbers = user(".slope .equations").first.locator("td:nth-child(n+3) mn").all_text_contents()
    further, now, h, result = (Decimal(text.replace("−", "-")) for text in numbers)
    assert (h, float((further - now) / h)) == (Decimal("1e-6"), pytest.approx(float(result), rel=2e-6))
    expect(user(".slope")).to_contain_text("closes on the tangent")

    user.visit(f"{workbench}/neuron?w2=0&b=0")
    user.type("w1", "0")
    expect(user(".slope")).to_contain_text(
        "relu's corner, where there is no tangent: the slope is 0 on the left and −2"
    )


def test_results_open_and_no_label_covers_another(user, workbench):
    user.visit(f"{workbench}/neuron?step=backward&activation=sigmoid&x1=-0.001234&w1=-0.001234&b=-7")
    boxes = [label.bounding_box() for label in user(".graph .under, .graph .node").all()]
    assert len(boxes) == 17
    for n, a in enumerate(boxes):
        for b in boxes[:n]:
            assert any(
                a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at]
                for at, size in [("x", "width"), ("y", "height")]
            )
    user(".formulas .result [data-cell^='layer.0.bias']").click()
    expect(user(".working")).to_have_attribute("data-cell", "layer.0.bias[0]")
    expect(user(".working")).to_have_attribute("data-backward", "true")
    user.press("3 Update")
    user(".formulas .result [data-cell^='layer.0.bias′']").click()
    expect(user(".working .equations").first).to_contain_text(re.compile("b′=b−η"))


def test_a_wrong_address_gets_a_page(user, workbench):
    user.visit(f"{workbench}/no/such/view")
    expect(user("main")).to_contain_text("There is no page at this address")
    user.go_to("Neuron")
    expect(user("[data-node=loss]")).to_have_text("L0.25")


@pytest.mark.parametrize(
    ("view", "ready"),
    [
        ("neuron", "[data-node=z]"),
        ("playground?data=moons", ".layers button"),
        ("transformer", ".own .picture img"),
        ("learning", ".attention img[tabindex]"),
        ("model", ".own .picture img"),
    ],
)
def test_each_view_fits_a_phone_in_chinese(local, bundled, view, ready):
    local.page.set_viewport_size({"width": 360, "height": 700})
    local.visit(f"{bundled[0]}/{view}")
    local.press("中文")
    local.wait()
    expect(local("header")).to_contain_text("神经元")
    expect(local(ready).first).to_be_visible()
    assert local.page.evaluate("document.documentElement.scrollWidth") <= 360
    prose = " ".join(local("main :is(p, h2, h3, label):not(:has(select))").all_text_contents())
    assert not re.findall(r"[A-Za-z]+ [a-z]+ [a-z]+", prose)


def test_only_a_chinese_page_fetches_translations_and_it_never_shows_english(user, workbench):
    requests = []
    user.page.on("request", lambda request: requests.append(request.url))
    user.visit(f"{workbench}/neuron")
    assert not [address for address in requests if "zh.json" in address]
    user.fail("zh.json")
    user.press("中文")
    expect(user(".alert")).to_contain_text("The server does not answer")
    expect(user("header")).to_contain_text("Neuron")

    user.page.goto(f"{workbench}/neuron?lang=zh")
    assert "神经元" in user.page.wait_for_selector("header").text_content()
