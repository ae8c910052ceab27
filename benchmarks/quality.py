"""BLEU against corpus size, and from `classic` to `tiny` at equal time: python benchmarks/quality.py TATOEBA RUNS

TATOEBA is a folder with train.tsv and test.tsv. The models and the plot go into RUNS, and a finished run is kept.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure

MINUTES = {500: 0.5, 1_500: 1, 5_000: 2.5, 15_000: 5}  # for so many pairs; the whole corpus gets ten
CHANGES = {
    "classic": "--preset classic",
    "classic-muon": "--preset classic --optimizer muon",
    "classic-muon-subwords": "--preset classic --optimizer muon --tokens subword",
    "tiny": "--preset tiny",
}


def whygrad(*words: object) -> dict:
    command = [sys.executable, "-m", "whygrad", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout)


def bleu(corpus: Path, test: Path, model: Path, flags: str) -> float:
    run = whygrad("train", corpus, "-o", model, "--resume", *flags.split())
    scores = whygrad("evaluate", test, "-m", model)
    print(
        f"{model.name}: BLEU {scores['bleu']:.1f}, chrF {scores['chrf']:.1f}, "
        f"{run['parameters']:,} parameters, {run['steps']:,} steps, {run['ended']}",
        flush=True,
    )
    return scores["bleu"]


def plot(points: dict[int, float], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(list(points), list(points.values()), marker="o")
    for pairs, score in points.items():
        axes.annotate(f"{score:.1f}", (pairs, score), xytext=(-4, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Sentence pairs", ylabel="BLEU", ylim=(0, 1.2 * max(points.values())))
    axes.set_xticks(list(points), [f"{pairs:,}" for pairs in points])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    data, runs = map(Path, sys.argv[1:])
    train, test = data / "train.tsv", data / "test.tsv"
    runs.mkdir(exist_ok=True)
    lines = train.read_bytes().splitlines()
    random.Random(0).shuffle(lines)
    points = {}
    for count, minutes in MINUTES.items():
        (part := runs / f"{count}.tsv").write_bytes(b"\n".join(lines[:count]))
        points[count] = bleu(part, test, runs / str(count), f"--minutes {minutes}")
    points[len(lines)] = bleu(train, test, runs / "all", "--minutes 10")
    plot(points, runs / "corpus-size.png")
    for name, flags in CHANGES.items():
        bleu(train, test, runs / name, f"{flags} --minutes 1.5")
