"""Take the manual's pictures of the workbench again: python tools/pictures.py

It downloads GPT-2, if that is not at hand.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

import whygrad

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "benchmarks"))
from served import served  # noqa: E402

OPS, WRITER = ROOT / "examples" / "convolution.py", "openai-community/gpt2"
SENTENCE = {"text": "我妹妹每天早上喝一杯茶。"}
CELL = SENTENCE | {"cell": "decoder.2.cross_attention.scores[1,1,0]"}
GRADIENT = SENTENCE | {"cell": "decoder.2.feed_forward.output[4,7]", "backward": "true"}
PROMPT = {"prompt": "The Eiffel Tower stands in the city of", "temperature": 0.8, "top_k": 6}
# Each file's name, which ends with its language; the view and its address; the buttons to press; and what shows that
# it is ready.
PICTURES = [
    ("neuron-en", "neuron", {}, ["2 Backward"], ".slope .result"),
    ("neuron-zh", "neuron", {}, ["2 反向"], ".slope .result"),
    ("playground-en", "playground", {"data": "and"}, ["All weights 0.5", "To the end"], ".finding h3"),
    ("map-en", "transformer", SENTENCE, [], ".working .term"),
    ("map-zh", "transformer", SENTENCE, [], ".working .term"),
    ("transformer-en", "transformer", CELL, [], ".working .term"),
    ("gradient-en", "transformer", GRADIENT, [], ".way.to"),
    ("why-en", "transformer", SENTENCE, ["tea"], ".why"),
    ("learning-en", "learning", {}, ["To the end"], "text=Train again"),
    ("language-en", "language", PROMPT, [], ".working .result"),
    ("model-en", "model", {"row": 4}, [], ".working .term"),
]

with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    load_digits(as_frame=True).frame.astype(int).to_csv(table := Path(scratch, "digits.csv"), index=False)
    whygrad.fit(
        table, folder := Path(scratch, "digits"), ops=OPS, model_class="ConvNet", scale=False, epochs=4
    )
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    with served("-m", WRITER) as (plain, _), served("-m", folder, "--ops", OPS) as (own, _):
        for name, view, query, buttons, ready in PICTURES:
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.set_default_timeout(600_000)
            page.goto(f"{own if view == 'model' else plain}/{view}?{urlencode(query | {'lang': name[-2:]})}")
            for label in buttons:
                page.get_by_role("button", name=label, exact=True).click()
            page.wait_for_selector(ready, state="attached")
            page.wait_for_timeout(1000)
            page.screenshot(path=ROOT / "docs" / "pictures" / f"{name}.png")
            page.close()
