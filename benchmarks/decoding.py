"""Decoding against CTranslate2 on the same weights: python benchmarks/decoding.py CORPUS [-m MODEL]

Both sides go from text to text. CTranslate2 gets the fastest of several thread and batch settings.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import ctranslate2
import sentencepiece
from speed import ratio

from whygrad import Translator
from whygrad.localize import paragraphs
from whygrad.tasks.translation.evaluate import read_test_corpus
from whygrad.tasks.translation.export import export_ctranslate2
from whygrad.tasks.translation.metrics import Judge
from whygrad.tasks.translation.models import open_model
from whygrad.training.threads import core_count

BATCHES = (32, 64, 128, 256)  # sentences


class Peer:
    """An exported folder, used as its README says."""

    def __init__(self, folder: Path, workers: int, threads: int, batch: int, cap: int, fits: Any) -> None:
        self.fits = fits
        self.settings = f"{workers} workers of {threads} threads, batches of {batch}"
        self.engine = ctranslate2.Translator(str(folder), inter_threads=workers, intra_threads=threads)
        self.source, self.target = (
            sentencepiece.SentencePieceProcessor(str(folder / f"{side}.spm")) for side in ("source", "target")
        )
        self.limits = {"max_batch_size": batch, "max_decoding_length": cap}

    def translate(self, texts: list[str], beam: int) -> list[str]:
        """It is given the same sentences as ours: a text of several is split, and joined again."""
        lines = [paragraphs.split(text, self.fits) for text in texts]
        pieces = self.source.encode([sentence for line in lines for sentence in line], out_type=str)
        results = self.engine.translate_batch(pieces, beam_size=beam, **self.limits)
        found = iter(self.target.decode([result.hypotheses[0] for result in results]))
        return [paragraphs.join(next(found).strip() for _ in line) for line in lines]


def race(corpus: list[str], model: str | None = None, rounds: int = 5) -> Iterator[str]:
    sides = {kind: Translator.load(model, int8=kind == "int8") for kind in ("float32", "int8")}
    ours, cores = sides["float32"], core_count()
    # Each sentence once, since we translate a repeated one only once.
    pairs = dict(read_test_corpus(ours, corpus).pairs)
    texts, judge = list(pairs), Judge(list(pairs.values()))
    # The peer has one length cap for all sentences. It gets the tightest that cuts no reference short.
    cap = max(len(ours.target_tokenizer.encode(text)) for text in pairs.values())
    yield f"Decoding {len(texts):,} sentences; ours, then CTranslate2 {ctranslate2.__version__}"
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        splits = {(cores, 1), (1, cores), (max(1, cores // 2), min(2, cores))}
        for kind, side in sides.items():
            export_ctranslate2(open_model(model), folder := Path(scratch, kind), int8=kind == "int8")
            bare = Translator.load(model, int8=kind == "int8", protect=False)
            for beam in 1, 5:
                translations = side.translate(texts, beam)
                # Made one at a time, so that no loser's threads are left to disturb the race.
                peers = (
                    Peer(folder, *split, size, cap, ours.fits) for split, size in product(splits, BATCHES)
                )
                peer = min(
                    peers, key=lambda p: min(_seconds(partial(p.translate, texts, beam)) for _ in range(2))
                )
                turns = [
                    [_seconds(partial(one.translate, texts, beam)) for one in (side, peer, bare)]
                    for _ in range(rounds)
                ]
                mine, theirs, unprotected = map(list, zip(*turns, strict=True))
                tokens = sum(len(ours.target_tokenizer.encode(text)) for text in translations)
                found = peer.translate(texts, beam)
                same = statistics.mean(
                    a == b for a, b in zip(bare.translate(texts, beam), found, strict=True)
                )
                yield (
                    f"  {kind}, beam {beam}: {ratio(theirs, mine)} times its speed, or {ratio(theirs, unprotected)} "
                    f"with --no-protect; {tokens / statistics.median(mine):,.0f} and "
                    f"{tokens / statistics.median(theirs):,.0f} tokens/s; BLEU {judge(translations).bleu:.2f} and "
                    f"{judge(found).bleu:.2f}; {same:.1%} the same; its best: {peer.settings}"
                )
        commands = (
            ["-c", "import numpy"],
            ["-m", "whygrad", "translate", *["-m", model] * bool(model), texts[0]],
        )
        bare_cache = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/nothing compiled"}
        run = partial(subprocess.run, check=True, capture_output=True, env=bare_cache)
        turns = [
            [_seconds(partial(run, [sys.executable, *words])) for words in commands] for _ in range(rounds)
        ]
        numpy, sentence = map(list, zip(*turns, strict=True))
        seconds, times = statistics.median(sentence), ratio(sentence, numpy)
        yield f"  one sentence, nothing compiled: {seconds:.2f} s, {times} times NumPy's import"


def _seconds(job: Callable[[], Any]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+")
    parser.add_argument("-m", "--model", help="a model with subword tokens [default: the bundled one]")
    parser.add_argument("--rounds", type=int, default=5)
    for line in race(**vars(parser.parse_args())):
        print(line, flush=True)
