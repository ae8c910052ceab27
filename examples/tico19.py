"""Adapt the bundled model to texts about COVID-19: python examples/tico19.py all.en-zh.tmx.zip EVERYDAY.tsv

It scores the model before and after, on held-out parts of that translation memory and on everyday sentences.
"""

import subprocess
import sys
from pathlib import Path

FOLDER = Path("tico19")


def whygrad(*words: object) -> None:
    print("$ whygrad", *words, flush=True)
    subprocess.run([sys.executable, "-m", "whygrad", *map(str, words)], check=True)


memory, everyday = sys.argv[1:]
FOLDER.mkdir(exist_ok=True)
whygrad("corpus", memory, "--from", "zh", "--to", "en", "--write", FOLDER / "all.tsv")

# Neighbouring sentences share their words, so the test set is whole stretches: 25 in every 250.
with (FOLDER / "all.tsv").open("rb") as file:
    lines = list(file)
for name, is_test in (("train.tsv", False), ("test.tsv", True)):
    (FOLDER / name).write_bytes(b"".join(line for n, line in enumerate(lines) if (n % 250 < 25) == is_test))

whygrad("train", FOLDER / "train.tsv", "--init-from", "bundled", "--epochs", 5, "-o", FOLDER / "model")
for model in ("bundled", FOLDER / "model"):
    for test in (FOLDER / "test.tsv", everyday):
        whygrad("evaluate", test, "-m", model)
