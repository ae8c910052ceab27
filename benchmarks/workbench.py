"""How quickly the workbench answers in Chromium, and the server under load.

python benchmarks/workbench.py                          the bundled translator, the Playground and the API
python benchmarks/workbench.py openai-community/gpt2    a language model
"""

import shutil
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import Page, sync_playwright
from served import served

import whygrad
from whygrad.data.corpora.phrasebook import phrasebook

SENTENCE = "如果明天不下雨，我和{}个朋友想早上去公园散步，然后一起回家吃午饭。"
TARGET = "If it doesn't rain tomorrow, my friends and I want to walk in the park in the morning."
CLIENTS, REQUESTS = 16, 2000
PROMPT = "The capital of France is Paris, and the capital of Germany is Berlin, and the capital of {}"
# Milliseconds from a click until something under `where` has changed, nothing is awaited, and all is drawn.
TIMED = """([target, where]) => new Promise((resolve) => {
  const began = performance.now(), watcher = new MutationObserver(() => {
    if (document.querySelector("[aria-busy=true]")?.closest(".stage-view") && where !== ".model-map") return;
    watcher.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - began)));
  });
  watcher.observe(document.querySelector(where), where === ".model-map"
    ? { subtree: true, attributeFilter: ["src"] } : { attributeFilter: ["data-cell", "data-backward"] });
  target.matches("textarea") ? target.dispatchEvent(new Event("change")) : target.click();
})"""
FRAMES = """() => new Promise((resolve) => {
  const times = [];
  new MutationObserver(() => times.push(performance.now()) > 60 && resolve(60000 / (times[60] - times[0])))
    .observe(document.querySelector(".progress"), { subtree: true, characterData: true });
})"""


def report(name: str, times: list[float]) -> None:
    print(f"{name}: {statistics.median(times):.0f} ms ({min(times):.0f}–{max(times):.0f}, of {len(times)})")


def settle(page: Page) -> None:
    page.wait_for_selector(".working")
    page.wait_for_selector("[aria-busy=true]", state="detached")


def maps(page: Page, field: str, texts: list[str], button: str) -> None:
    """Each text is new to the server, which remembers those that it has traced."""
    times = []
    for text in texts:
        settle(page)
        page.fill(f"[name={field}]", text)
        times.append(page.evaluate(TIMED, [page.query_selector(button), ".model-map"]))
    report("Traced both ways, and the map drawn", times)


def clicks(page: Page) -> None:
    """On every stage and parameter of the first three and the last three blocks, in Values and in Gradients."""
    times = {}
    for direction in "Values", "Gradients":
        settle(page)
        page.get_by_role("button", name=direction).click()
        for block in 0, 1, 2, -3, -2, -1:
            settle(page)
            page.locator(".model-map button").nth(block).click()
            settle(page)
            chips = page.query_selector_all(".chips button[aria-pressed=false]")
            for chip in [*chips, *page.query_selector_all(".chips button[aria-pressed=true]") * bool(chips)]:
                name = chip.get_attribute("title")
                if (name, direction) != ("probabilities", "Gradients"):  # which leads to the logits
                    times[f"{name} in {direction}"] = page.evaluate(TIMED, [chip, ".working"])
    report("A click", list(times.values()))
    print("  over 200 ms:", {name: round(one) for name, one in times.items() if one > 200})


def writing(page: Page, address: str, server: psutil.Process) -> None:
    sizes, is_over = [], threading.Event()

    def watch() -> None:
        while not is_over.wait(0.02):
            sizes.append(server.memory_info().rss)

    threading.Thread(target=watch).start()
    page.goto(f"{address}/language?lang=en")
    lands = ["Italy", "Spain", "Japan", "China", "Peru", "Chile", "Egypt", "Kenya"]
    maps(page, "prompt", [PROMPT.format(f"{land} is") for land in lands], "textarea")
    print(f"  of the shape {page.locator('.model-map small').first.text_content()}")
    clicks(page)
    is_over.set()
    print(f"The server's memory, at most: {max(sizes) / 1e6:.0f} MB")


def drawing(page: Page, address: str) -> None:
    page.goto(f"{address}/transformer?lang=en&target={TARGET}")
    maps(page, "text", [SENTENCE.format(count) for count in "两三四五六七八"], "form button")
    clicks(page)
    for query in ("data=xor&epochs=100000", "data=spiral&epochs=2000"):
        page.goto(f"{address}/playground?{query}")
        page.wait_for_selector(".progress small")
        page.click(".play")
        print(f"Playground, {query}: {page.evaluate(FRAMES):.0f} frames a second")


def load(address: str, server: psutil.Process) -> None:
    api, texts = LibreTranslateAPI(address), [source for source, _ in phrasebook(REQUESTS, seed=4)]
    expected, answers, memory = whygrad.Translator.load().translate(texts), [], []
    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        for answer in pool.map(lambda text: api.translate(text, "zh", "en"), texts):
            answers.append(answer)
            if len(answers) % (REQUESTS // 4) == 0:
                memory.append(f"{server.memory_info().rss / 1e6:.0f}")
    rate, wrong = REQUESTS / (time.perf_counter() - began), sum(map(str.__ne__, answers, expected))
    print(f"{CLIENTS} clients, {REQUESTS} requests: {rate:.0f} a second, {wrong} unlike the library's answer")
    print(f"The server's memory after each quarter: {', '.join(memory)} MB")


if __name__ == "__main__":
    with served(*["-m", *sys.argv[1:]] * bool(sys.argv[1:])) as (address, server):
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            writing(page, address, server) if sys.argv[1:] else drawing(page, address)
        if not sys.argv[1:]:
            load(address, server)
            explanation = whygrad.explain(None, SENTENCE.format("两"), TARGET)
            with tempfile.TemporaryDirectory() as scratch:
                explanation.save(path := Path(scratch, "report.html"))
                print(
                    f"{len(explanation.source.ids)} tokens; their report is {path.stat().st_size / 1e6:.1f} MB"
                )
