"""This benchmark measures how a translator's BLEU depends on the size of its corpus, and on its recipe.

    python benchmarks/quality.py TATOEBA RUNS

TATOEBA is a folder with train.tsv and test.tsv. The first part trains on ever larger random subsets, and plots the
scores. The second goes from the `classic` preset to `tiny` one change at a time, with the same time for each run.
The models and the plot go into RUNS, and a run that has finished there is not repeated.
docs/results.md has the figures.
"""

import argparse
import json
import random
from pathlib import Path

from matplotlib.figure import Figure
from timing import run_whygrad

MINUTES_BY_PAIR_COUNT = {500: 0.5, 1_500: 1, 5_000: 2.5, 15_000: 5}
MINUTES_FOR_WHOLE_CORPUS = 10
MINUTES_PER_RECIPE = 1.5
RECIPE_FLAGS = {
    "classic": "--preset classic",
    "classic-muon": "--preset classic --optimizer muon",
    "classic-muon-subwords": "--preset classic --optimizer muon --tokens subword",
    "tiny": "--preset tiny",
}


def train_and_score(corpus: Path, test_set: Path, model: Path, minutes: float, flags: str = "") -> float:
    """Train a model into the folder `model`, print its scores on the test set, and return its BLEU."""
    train_command = ["train", corpus, "-o", model, "--resume", *flags.split(), "--minutes", minutes, "--json"]
    run = json.loads(run_whygrad(train_command))
    scores = json.loads(run_whygrad(["evaluate", test_set, "-m", model, "--json"]))
    print(
        f"{model.name}: BLEU {scores['bleu']:.1f}, chrF {scores['chrf']:.1f}, "
        f"{run['parameters']:,} parameters, {run['steps']:,} steps, {run['ended']}",
        flush=True,
    )
    return scores["bleu"]


def score_corpus_sizes(corpus: Path, test_set: Path, runs: Path) -> dict[int, float]:
    """Return the BLEU for each number of pairs. Each subset of the corpus contains the smaller ones."""
    lines = corpus.read_bytes().splitlines()
    random.Random(0).shuffle(lines)
    bleu_by_pair_count = {}
    for count, minutes in MINUTES_BY_PAIR_COUNT.items():
        subset = runs / f"{count}.tsv"
        subset.write_bytes(b"\n".join(lines[:count]))
        bleu_by_pair_count[count] = train_and_score(subset, test_set, runs / str(count), minutes)
    bleu_by_pair_count[len(lines)] = train_and_score(corpus, test_set, runs / "all", MINUTES_FOR_WHOLE_CORPUS)
    return bleu_by_pair_count


def plot_scores(bleu_by_pair_count: dict[int, float], path: Path) -> None:
    """Save a picture of BLEU against the number of pairs, on a logarithmic axis."""
    counts = list(bleu_by_pair_count)
    scores = list(bleu_by_pair_count.values())
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(counts, scores, marker="o")
    for count, score in bleu_by_pair_count.items():
        axes.annotate(f"{score:.1f}", (count, score), xytext=(-4, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Sentence pairs", ylabel="BLEU", ylim=(0, 1.2 * max(scores)))
    axes.set_xticks(counts, [f"{count:,}" for count in counts])
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)


def main() -> None:
    """Run both parts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tatoeba", type=Path)
    parser.add_argument("runs", type=Path)
    arguments = parser.parse_args()
    corpus = arguments.tatoeba / "train.tsv"
    test_set = arguments.tatoeba / "test.tsv"
    runs = arguments.runs
    runs.mkdir(exist_ok=True)

    plot_scores(score_corpus_sizes(corpus, test_set, runs), runs / "corpus-size.png")
    for name, flags in RECIPE_FLAGS.items():
        train_and_score(corpus, test_set, runs / name, MINUTES_PER_RECIPE, flags)


if __name__ == "__main__":
    main()
