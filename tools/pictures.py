"""This script takes the manual's pictures of the workbench again: python tools/pictures.py

It starts two servers, one with GPT-2 and one with a convolutional network that it fits to scikit-learn's digits, and
drives Chromium through them. It downloads GPT-2, if that is not at hand.
"""

import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from playwright.sync_api import Browser, sync_playwright
from sklearn.datasets import load_digits

import whygrad

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "benchmarks"))
from served import served  # noqa: E402

CONVOLUTION_OPS = ROOT / "examples" / "convolution.py"
LANGUAGE_MODEL = "openai-community/gpt2"
TIMEOUT_MILLISECONDS = 600_000
SETTLING_MILLISECONDS = 1000  # for the rest of the page to be drawn, once the awaited element is there

SENTENCE = {"text": "我妹妹每天早上喝一杯茶。"}
CELL = SENTENCE | {"cell": "decoder.2.cross_attention.scores[1,1,0]"}
GRADIENT = SENTENCE | {"cell": "decoder.2.feed_forward.output[4,7]", "backward": "true"}
PROMPT = {"prompt": "The Eiffel Tower stands in the city of", "temperature": 0.8, "top_k": 6}


class Picture(NamedTuple):
    """One screenshot, and how to get the page into that state."""

    name: str  # of its file, which ends with its language
    view: str
    query: Mapping[str, object]  # of the page's address
    buttons: Sequence[str]  # to press, by their labels
    ready: str  # a selector for an element that shows that the page is ready


PICTURES = [
    Picture("neuron-en", "neuron", {}, ["2 Backward"], ".slope .result"),
    Picture("neuron-zh", "neuron", {"step": "backward"}, [], ".slope .result"),
    Picture("playground-en", "playground", {"data": "and"}, ["All weights 0.5", "To the end"], ".finding h3"),
    Picture("map-en", "transformer", SENTENCE, [], ".working .term"),
    Picture("map-zh", "transformer", SENTENCE, [], ".working .term"),
    Picture("transformer-en", "transformer", CELL, [], ".working .term"),
    Picture("gradient-en", "transformer", GRADIENT, [], ".way.to"),
    Picture("why-en", "transformer", SENTENCE, ["tea"], ".why"),
    Picture("learning-en", "learning", {}, ["To the end"], "text=Train again"),
    Picture("language-en", "language", PROMPT, [], ".working .result"),
    Picture("model-en", "model", {"row": 4}, [], ".working .term"),
]


def fit_digits(scratch: Path) -> Path:
    """Fit the example's convolutional network to the digits, and return the model's folder."""
    table = scratch / "digits.csv"
    folder = scratch / "digits"
    load_digits(as_frame=True).frame.astype(int).to_csv(table, index=False)
    whygrad.fit(table, folder, ops=CONVOLUTION_OPS, model_class="ConvNet", scale=False, epochs=4)
    return folder


def take_picture(browser: Browser, server_address: str, picture: Picture) -> None:
    """Open the picture's page, press its buttons, and save a screenshot in docs/pictures."""
    language = picture.name.rpartition("-")[2]
    query = urlencode({**picture.query, "lang": language})
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(TIMEOUT_MILLISECONDS)
    page.goto(f"{server_address}/{picture.view}?{query}")
    for label in picture.buttons:
        page.get_by_role("button", name=label, exact=True).click()
    page.wait_for_selector(picture.ready, state="attached")
    page.wait_for_timeout(SETTLING_MILLISECONDS)
    page.screenshot(path=ROOT / "docs" / "pictures" / f"{picture.name}.png")
    page.close()


def main() -> None:
    """Start the two servers, and take each picture from the one that has its model."""
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        digits_model = fit_digits(Path(scratch))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with (
            served("-m", LANGUAGE_MODEL) as (language_address, _),
            served("-m", digits_model, "--ops", CONVOLUTION_OPS) as (digits_address, _),
        ):
            for picture in PICTURES:
                address = digits_address if picture.view == "model" else language_address
                take_picture(browser, address, picture)


if __name__ == "__main__":
    main()
