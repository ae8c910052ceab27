"""Make a trained model the one that comes with whygrad: python tools/bundle.py FOLDER [EARLIER]

Its matrices are stored as int8, so that the package stays under 25 MB. The paths that it records are cut to their last
names. If it was tuned from the model in EARLIER on the same pairs, it gets that one's lexicons, since its own count
those pairs twice.
"""

import sys
from pathlib import Path

from whygrad.files import folder
from whygrad.files.quantized import quantize
from whygrad.localize.lexicon import Lexicon
from whygrad.tasks.translation.models import BUNDLED


def shrink(stored: folder.Stored) -> None:
    weights = dict(stored.weights)
    for name, array in stored.weights.items():
        if array.ndim == 2:
            weights |= quantize(name, array)
    stored.weights = weights


def take_lexicons(stored: folder.Stored, earlier: folder.Stored) -> None:
    """The two models have the same tokenizers, so only the lexicons and the record of seen pairs change."""
    stored.files = earlier.files


def sort_lexicons(stored: folder.Stored) -> None:
    """A lexicon opens sooner if its words are in order already."""
    names = [name for name in stored.files if name.endswith("lexicon.json")]
    stored.files = {
        **stored.files,
        **{name: Lexicon.from_bytes(stored.files[name]).to_bytes() for name in names},
    }


def hide_paths(stored: folder.Stored) -> None:
    data = stored.description["training"]["data"]
    for key in "corpus", "valid":
        data[key] = [Path(path).name for path in data[key]]


if __name__ == "__main__":
    stored = folder.load(Path(sys.argv[1]), "translator")
    if len(sys.argv) > 2:
        take_lexicons(stored, folder.load(Path(sys.argv[2]), "translator"))
    shrink(stored)
    sort_lexicons(stored)
    hide_paths(stored)
    folder.save(BUNDLED, stored)
