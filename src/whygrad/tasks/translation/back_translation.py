"""Learning from plain text in the target language, by back-translation (Sennrich, Haddow and Birch 2016).

One model learns both directions from the pairs. As it goes, it translates the text backwards, and learns to write
the real sentences from those sources of its own.
"""

import hashlib
import unicodedata
from collections.abc import Callable
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whygrad.data.corpora.split import fingerprints, was_seen
from whygrad.errors import InputError
from whygrad.files.text import read_lines
from whygrad.localize import paragraphs
from whygrad.tasks.translation.dataset import Dataset
from whygrad.tasks.translation.decoding import Decoder
from whygrad.tasks.translation.synthetic_pairs import Made, Maker, translated
from whygrad.text.languages import script_of_text

MOST_SENTENCES, LONGEST = 2_000_000, 500  # the second in characters


class Text(NamedTuple):
    sentences: list[str]
    sha256: str


def read_mono(name: str, dataset: Dataset, say: Callable[[str], None]) -> Text:
    """Its different sentences, without any that the run is validated on."""
    path = Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {name}. Give --mono a text file in the target language.")
    lines = (unicodedata.normalize("NFC", line).strip() for line in read_lines(path, None, say))
    first = list(islice(filter(None, lines), 300))
    if sum("\t" in line for line in first) > len(first) / 2:
        raise InputError(f"{name} has columns. Give --mono plain text, and give more pairs with --also.")
    each = (
        one
        for line in chain(first, lines)
        for one in paragraphs.split(line, lambda text: len(text) <= LONGEST)
    )
    sentences = list(dict.fromkeys(islice(each, MOST_SENTENCES)))
    if not (sentences := [one for one in sentences if any(map(str.isalpha, one))]):
        raise InputError(f"{name} holds no sentences. Give --mono a text in the target language.")
    sample = sentences[:: 1 + len(sentences) // 300]
    if _side_like(sample, dataset) != 1:
        raise InputError(
            f"{name} is not in the language of the targets, as --mono must be. It has: {sample[0][:60]}"
        )
    seen = was_seen(sentences, fingerprints(dataset.validation if dataset.is_validated else []))
    kept = [one for one, is_seen in zip(sentences, seen.tolist(), strict=True) if not is_seen]
    if not kept:
        raise InputError(f"Every sentence of {name} is in the validation pairs. Give --mono other text.")
    left_out = f" Left out: {len(sentences) - len(kept):,} that are in the validation pairs." * bool(
        seen.any()
    )
    unread = f" Only the first {MOST_SENTENCES:,} were read." * (next(each, None) is not None)
    say(f"{name}: {len(kept):,} sentences to translate backwards, such as {kept[0][:60]}{left_out}{unread}")
    return Text(kept, hashlib.sha256("\n".join(kept).encode(errors="replace")).hexdigest())


def _side_like(sample: list[str], dataset: Dataset) -> int | None:
    """The sources (0) if it shares far more of its words with those, or else the targets (1) if it has their script."""
    pairs = dataset.training[:: 1 + len(dataset.training) // 5000]
    sides, words = (
        [" ".join(pair[n] for pair in pairs).lower() for n in (0, 1)],
        " ".join(sample).lower().split(),
    )
    shared = [sum(map(set(side.split()).__contains__, words)) for side in sides]
    if shared[0] > max(len(words) / 4, 2 * shared[1]):
        return 0
    return 1 if script_of_text("".join(sample)) == script_of_text(sides[1]) else None


class BackTranslation(Maker):
    begins = 0.15

    def __init__(self, sentences: list[str], backward: Callable[[], Decoder], seed: int) -> None:
        """`backward` gives the other direction, with the weights as they are now."""
        self.sentences, self.backward = sentences, backward
        self.order = np.random.default_rng(seed).permutation(len(sentences))
        sample, encode = sentences[:: 1 + len(sentences) // 1000], backward().source_tokenizer.encode
        self.mean_length = sum(len(encode(one)) for one in sample) / len(sample)

    def make(self, tokens: int, done: int, draw: np.random.Generator) -> list[Made]:
        decoder, first = self.backward(), int(done / self.mean_length)
        places = self.order.take(range(first, int((done + tokens) / self.mean_length) + 1), mode="wrap")
        targets = (decoder.source_tokenizer.encode(self.sentences[n]) for n in places)
        fitting = [ids for ids in targets if len(ids) <= decoder.usage.longest_source]
        return [
            Made(made, real, decoder.source_tokenizer.start) for real, made, _ in translated(decoder, fitting)
        ]
