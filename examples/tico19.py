"""This script fine-tunes the bundled model on the TICO-19 translation memory, whose texts are about COVID-19.

    python examples/tico19.py all.en-zh.tmx.zip EVERYDAY.tsv

It scores the model before and after, on held-out parts of that memory and on the everyday sentences.
"""

import subprocess
import sys
from pathlib import Path

FOLDER = Path("tico19")
# Neighbouring sentences share their words, so the test set is made of whole runs: the first 25 lines of every 250.
BLOCK_LINES = 250
TEST_LINES_PER_BLOCK = 25


def run_whygrad(*arguments: object) -> None:
    """Print a whygrad command, and run it."""
    print("$ whygrad", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "whygrad", *map(str, arguments)], check=True)


def split_corpus(corpus: Path, train: Path, test: Path) -> None:
    """Copy each line of the corpus to the training set or to the test set."""
    with corpus.open("rb") as lines, train.open("wb") as train_file, test.open("wb") as test_file:
        for number, line in enumerate(lines):
            if number % BLOCK_LINES < TEST_LINES_PER_BLOCK:
                test_file.write(line)
            else:
                train_file.write(line)


def main(memory: str, everyday: str) -> None:
    """Convert and split the translation memory, fine-tune on one part, and evaluate both models."""
    FOLDER.mkdir(exist_ok=True)
    run_whygrad("corpus", memory, "--from", "zh", "--to", "en", "--write", FOLDER / "all.tsv")
    split_corpus(FOLDER / "all.tsv", FOLDER / "train.tsv", FOLDER / "test.tsv")

    run_whygrad(
        "train", FOLDER / "train.tsv", "--init-from", "bundled", "--epochs", 5, "-o", FOLDER / "model"
    )
    for model in ("bundled", FOLDER / "model"):
        for test_set in (FOLDER / "test.tsv", everyday):
            run_whygrad("evaluate", test_set, "-m", model)


if __name__ == "__main__":
    main(*sys.argv[1:])
