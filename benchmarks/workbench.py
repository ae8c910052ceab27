"""This benchmark measures how quickly the workbench answers in Chromium, and how the server does under load.

    python benchmarks/workbench.py                          the bundled translator, the Playground and the API
    python benchmarks/workbench.py openai-community/gpt2    a language model

Playwright drives the browser, and each time is taken inside the page, from an action until its result is drawn. The
load comes from many clients of the LibreTranslate API at once. docs/workbench.md has the figures.
"""

import argparse
import shutil
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import Page, sync_playwright
from served import served
from timing import BYTES_PER_MB

import whygrad
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.translation.explanation import SentenceExplanation

# The server remembers the texts that it has traced, so each timing needs a new one.
SENTENCES = [
    f"如果明天不下雨，我和{count}个朋友想早上去公园散步，然后一起回家吃午饭。" for count in "两三四五六七八"
]
TARGET = "If it doesn't rain tomorrow, my friends and I want to walk in the park in the morning."
PROMPTS = [
    f"The capital of France is Paris, and the capital of Germany is Berlin, and the capital of {country} is"
    for country in ("Italy", "Spain", "Japan", "China", "Peru", "Chile", "Egypt", "Kenya")
]
PLAYGROUND_QUERIES = ("data=xor&epochs=100000", "data=spiral&epochs=2000")
CLICKED_BLOCKS = (0, 1, 2, -3, -2, -1)  # the model's first three and last three
SLOW_CLICK_MS = 200
CLIENTS = 16
REQUESTS = 2000
MEMORY_POLL_SECONDS = 0.02

# This acts on an element, and gives the milliseconds until the map's pictures, or else the working of a cell, have
# changed and been drawn.
TIME_ACTION_SCRIPT = """([element, awaitsMap]) => new Promise((resolve) => {
  const start = performance.now();
  const observer = new MutationObserver(() => {
    const isStageLoading = document.querySelector("[aria-busy=true]")?.closest(".stage-view");
    if (isStageLoading && !awaitsMap) return;
    observer.disconnect();
    // A timer that is set in an animation frame fires once that frame has been drawn.
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
  });
  if (awaitsMap) {
    observer.observe(document.querySelector(".model-map"), { subtree: true, attributeFilter: ["src"] });
  } else {
    observer.observe(document.querySelector(".working"), { attributeFilter: ["data-cell", "data-backward"] });
  }
  if (element.matches("textarea")) {
    element.dispatchEvent(new Event("change"));
  } else {
    element.click();
  }
})"""

# This gives the frames a second of a running Playground, by the changes to its progress line.
FRAME_RATE_SCRIPT = """() => new Promise((resolve) => {
  const frames = 60;
  const times = [];
  const observer = new MutationObserver(() => {
    times.push(performance.now());
    if (times.length > frames) resolve(1000 * frames / (times[frames] - times[0]));
  });
  observer.observe(document.querySelector(".progress"), { subtree: true, characterData: true });
})"""


@contextmanager
def open_page() -> Iterator[Page]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1366, "height": 768})


def wait_until_idle(page: Page) -> None:
    page.wait_for_selector(".working")
    page.wait_for_selector("[aria-busy=true]", state="detached")


def print_times(label: str, milliseconds: list[float]) -> None:
    spread = f"{min(milliseconds):.0f}–{max(milliseconds):.0f}, of {len(milliseconds)}"
    print(f"{label}: {statistics.median(milliseconds):.0f} ms ({spread})")


def time_tracing(page: Page, field_name: str, texts: list[str], submit_selector: str) -> None:
    """Enter each text in a field, and time it until the model's map is drawn."""
    milliseconds = []
    for text in texts:
        wait_until_idle(page)
        page.fill(f"[name={field_name}]", text)
        milliseconds.append(page.evaluate(TIME_ACTION_SCRIPT, [page.query_selector(submit_selector), True]))
    print_times("Traced both ways, and the map drawn", milliseconds)


def time_clicks(page: Page) -> None:
    """Time a click on every stage and parameter of several blocks, in Values and in Gradients."""
    milliseconds_by_click = {}
    for direction in ("Values", "Gradients"):
        wait_until_idle(page)
        page.get_by_role("button", name=direction).click()
        for block in CLICKED_BLOCKS:
            wait_until_idle(page)
            page.locator(".model-map button").nth(block).click()
            wait_until_idle(page)
            milliseconds_by_click.update(time_chips(page, direction))

    print_times("A click", list(milliseconds_by_click.values()))
    slow_clicks = {name: round(ms) for name, ms in milliseconds_by_click.items() if ms > SLOW_CLICK_MS}
    print(f"  over {SLOW_CLICK_MS} ms:", slow_clicks)


def time_chips(page: Page, direction: str) -> dict[str, float]:
    """Click each of the open block's chips, which are the buttons of its stages and parameters."""
    chips = page.query_selector_all(".chips button[aria-pressed=false]")
    # A click on the chip that is pressed now changes something only after another has been pressed.
    if chips:
        chips += page.query_selector_all(".chips button[aria-pressed=true]")
    milliseconds_by_click = {}
    for chip in chips:
        name = chip.get_attribute("title")
        if name == "probabilities" and direction == "Gradients":  # This one leads to the logits.
            continue
        milliseconds_by_click[f"{name} in {direction}"] = page.evaluate(TIME_ACTION_SCRIPT, [chip, False])
    return milliseconds_by_click


def measure_playground(page: Page, address: str) -> None:
    for query in PLAYGROUND_QUERIES:
        page.goto(f"{address}/playground?{query}")
        page.wait_for_selector(".progress small")
        page.click(".play")
        print(f"Playground, {query}: {page.evaluate(FRAME_RATE_SCRIPT):.0f} frames a second")


def measure_api_load(address: str, server: psutil.Process) -> None:
    """Have many clients translate at once. Print the rate, the wrong answers, and the server's memory."""
    api = LibreTranslateAPI(address)
    texts = [source for source, _ in phrasebook(REQUESTS, seed=4)]
    expected_answers = whygrad.Translator.load().translate(texts)

    answers = []
    megabytes = []
    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        for answer in pool.map(lambda text: api.translate(text, "zh", "en"), texts):
            answers.append(answer)
            if len(answers) % (REQUESTS // 4) == 0:
                megabytes.append(f"{server.memory_info().rss / BYTES_PER_MB:.0f}")
    rate = REQUESTS / (time.perf_counter() - start)

    wrong_count = sum(answer != expected for answer, expected in zip(answers, expected_answers, strict=True))
    print(
        f"{CLIENTS} clients, {REQUESTS} requests: {rate:.0f} a second, {wrong_count} unlike the library's answer"
    )
    print(f"The server's memory after each quarter: {', '.join(megabytes)} MB")


def measure_report_size() -> None:
    """Print the size of the HTML report that explains one sentence."""
    explanation = whygrad.explain(None, SENTENCES[0], TARGET)
    assert isinstance(explanation, SentenceExplanation)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "report.html")
        explanation.save(path)
        megabytes = path.stat().st_size / BYTES_PER_MB
    print(f"{len(explanation.source.ids)} tokens; their report is {megabytes:.1f} MB")


@contextmanager
def sample_memory(process: psutil.Process) -> Iterator[list[int]]:
    """Yield a list to which a thread adds the process's resident bytes, until the `with` block ends."""
    samples: list[int] = []
    finished = threading.Event()

    def take_samples() -> None:
        while not finished.wait(MEMORY_POLL_SECONDS):
            samples.append(process.memory_info().rss)

    threading.Thread(target=take_samples).start()
    try:
        yield samples
    finally:
        finished.set()


def measure_translator() -> None:
    """Measure the bundled translator's page, the Playground, the API, and the size of a saved report."""
    with served() as (address, server):
        with open_page() as page:
            page.goto(f"{address}/transformer?lang=en&target={TARGET}")
            time_tracing(page, "text", SENTENCES, submit_selector="form button")
            time_clicks(page)
            measure_playground(page, address)
        measure_api_load(address, server)
    measure_report_size()


def measure_language_model(model: str) -> None:
    """Measure a language model's page, and the server's peak memory meanwhile."""
    with served("-m", model) as (address, server), open_page() as page, sample_memory(server) as samples:
        page.goto(f"{address}/language?lang=en")
        time_tracing(page, "prompt", PROMPTS, submit_selector="textarea")
        print(f"  of the shape {page.locator('.model-map small').first.text_content()}")
        time_clicks(page)
    print(f"The server's memory, at most: {max(samples) / BYTES_PER_MB:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", help="a language model [default: the bundled translator]")
    model = parser.parse_args().model
    if model:
        measure_language_model(model)
    else:
        measure_translator()


if __name__ == "__main__":
    main()
