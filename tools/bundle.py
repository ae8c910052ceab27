"""This script makes a trained translator the one that comes with whygrad.

    python tools/bundle.py FOLDER [EARLIER]

Give EARLIER if the model in FOLDER was fine-tuned from that one on the same pairs. A lexicon is the record that a
model folder keeps of the words in its training data, and the fine-tuned model's would count those pairs twice.
"""

import sys
from pathlib import Path

from whygrad.files import folder
from whygrad.files.tensors import quantize
from whygrad.localize.lexicon import Lexicon
from whygrad.tasks.translation.models import BUNDLED


def quantize_matrices(stored: folder.StoredModel) -> None:
    """Store every matrix as int8, so that the package stays under 25 MB."""
    weights = dict(stored.weights)
    for name, array in stored.weights.items():
        if array.ndim == 2:
            weights |= quantize(name, array)
    stored.weights = weights


def take_lexicons(stored: folder.StoredModel, earlier: folder.StoredModel) -> None:
    """Take the earlier model's files. The tokenizers are the same, so only the lexicons and the seen pairs change."""
    stored.files = earlier.files


def sort_lexicons(stored: folder.StoredModel) -> None:
    """Write each lexicon again, which puts its words in order. It then opens sooner."""
    files = dict(stored.files)
    for name, content in stored.files.items():
        if name.endswith("lexicon.json"):
            files[name] = Lexicon.from_bytes(content).to_bytes()
    stored.files = files


def shorten_paths(stored: folder.StoredModel) -> None:
    """Cut the recorded paths of the training data down to their file names."""
    data = stored.description["training"]["data"]
    for key in ("corpus", "valid"):
        data[key] = [Path(path).name for path in data[key]]


def main(model: str, earlier: str | None = None) -> None:
    """Prepare the model, and save it in the place of the bundled one."""
    stored = folder.load(Path(model), "translator")
    if earlier is not None:
        take_lexicons(stored, folder.load(Path(earlier), "translator"))
    quantize_matrices(stored)
    sort_lexicons(stored)
    shorten_paths(stored)
    folder.save(BUNDLED, stored)


if __name__ == "__main__":
    main(*sys.argv[1:])
