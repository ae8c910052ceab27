"""This benchmark measures how fast whygrad translates, against CTranslate2 on the same weights.

    python benchmarks/decoding.py CORPUS [-m MODEL] [--rounds 5]

Both go from text to text, in float32 and in int8, greedily and with a beam of 5. CTranslate2 gets the fastest of
several thread and batch settings. The two take turns, and a ratio is the median over the rounds. The last line is the
time for one sentence from the command line, with no kernel compiled. docs/speed.md has the figures.
"""

import argparse
import os
import statistics
import tempfile
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

import ctranslate2
from sentencepiece import SentencePieceProcessor
from timing import format_ratio, run_python, run_whygrad, time_call

from whygrad import Translator
from whygrad.localize import paragraphs
from whygrad.tasks.translation.evaluate import read_test_corpus
from whygrad.tasks.translation.export import export_ctranslate2
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.models import open_model
from whygrad.training.threads import core_count

BEAMS = (1, 5)
BATCH_SIZES = (32, 64, 128, 256)  # in sentences
TRIALS_PER_SETTING = 2


class EngineSettings(NamedTuple):
    """This is one way for CTranslate2 to use the cores."""

    workers: int
    threads: int  # of each worker
    batch_size: int

    def describe(self) -> str:
        return f"{self.workers} workers of {self.threads} threads, batches of {self.batch_size}"


def list_engine_settings() -> Iterator[EngineSettings]:
    cores = core_count()
    core_splits = {(cores, 1), (1, cores), (max(1, cores // 2), min(2, cores))}
    for (workers, threads), batch_size in product(core_splits, BATCH_SIZES):
        yield EngineSettings(workers, threads, batch_size)


class ExportedTranslator:
    """This translates with CTranslate2 and an exported folder, as that folder's README says to."""

    def __init__(self, folder: Path, settings: EngineSettings, original: Translator, max_length: int) -> None:
        self.settings = settings
        self.max_length = max_length
        self.fits_model = original.decoder.fits
        self.engine = ctranslate2.Translator(
            str(folder), inter_threads=settings.workers, intra_threads=settings.threads
        )
        self.source_tokenizer = SentencePieceProcessor(str(folder / "source.spm"))
        self.target_tokenizer = SentencePieceProcessor(str(folder / "target.spm"))

    def translate(self, texts: list[str], beam: int) -> list[str]:
        """Split each text into the sentences that whygrad would, translate those, and join them again."""
        split_texts = [paragraphs.split(text, self.fits_model) for text in texts]
        sentences = [sentence for split_text in split_texts for sentence in split_text]
        results = self.engine.translate_batch(
            self.source_tokenizer.encode(sentences, out_type=str),
            beam_size=beam,
            max_batch_size=self.settings.batch_size,
            max_decoding_length=self.max_length,
        )
        translations = iter(self.target_tokenizer.decode([result.hypotheses[0] for result in results]))
        joined = []
        for split_text in split_texts:
            joined.append(paragraphs.join(next(translations).strip() for _ in split_text))
        return joined


class DecodingRace:
    """This compares the two engines on one test set, in one precision."""

    def __init__(self, model: str | None, precision: str, references: dict[str, str], scratch: Path) -> None:
        """`references` has the right translation of each text."""
        int8 = precision == "int8"
        self.precision = precision
        self.texts = list(references)
        self.scorer = TranslationScorer(list(references.values()))
        self.translator = Translator.load(model, int8=int8)
        # CTranslate2 does not protect numbers and the like, so this one does the same work as it does.
        self.unprotected = Translator.load(model, int8=int8, protect=False)
        # CTranslate2 has one length limit for all sentences. It gets the tightest that cuts no reference short.
        self.max_length = max(map(self._count_tokens, references.values()))
        self.export_folder = scratch / precision
        export_ctranslate2(open_model(model), self.export_folder, int8=int8)

    def run(self, beam: int, rounds: int) -> str:
        """Return a line with the ratios of speed, the tokens a second, and how alike the translations are."""
        translations = self.translator.translate(self.texts, beam)  # This also warms it up.
        exported = self._find_fastest_export(beam)

        seconds = []
        exported_seconds = []
        unprotected_seconds = []
        for _ in range(rounds):
            seconds.append(time_call(self.translator.translate, self.texts, beam))
            exported_seconds.append(time_call(exported.translate, self.texts, beam))
            unprotected_seconds.append(time_call(self.unprotected.translate, self.texts, beam))

        tokens = sum(map(self._count_tokens, translations))
        exported_translations = exported.translate(self.texts, beam)
        both = zip(self.unprotected.translate(self.texts, beam), exported_translations, strict=True)
        same_share = statistics.mean(first == second for first, second in both)
        return (
            f"  {self.precision}, beam {beam}: {format_ratio(exported_seconds, seconds)} times its speed, "
            f"or {format_ratio(exported_seconds, unprotected_seconds)} with --no-protect; "
            f"{tokens / statistics.median(seconds):,.0f} and "
            f"{tokens / statistics.median(exported_seconds):,.0f} tokens/s; "
            f"BLEU {self.scorer(translations).bleu:.2f} and {self.scorer(exported_translations).bleu:.2f}; "
            f"{same_share:.1%} the same; its best: {exported.settings.describe()}"
        )

    def _find_fastest_export(self, beam: int) -> ExportedTranslator:
        def time_best_trial(exported: ExportedTranslator) -> float:
            return min(time_call(exported.translate, self.texts, beam) for _ in range(TRIALS_PER_SETTING))

        # A generator makes them one at a time, so that no loser's threads are left to disturb the race.
        candidates = (
            ExportedTranslator(self.export_folder, settings, self.translator, self.max_length)
            for settings in list_engine_settings()
        )
        return min(candidates, key=time_best_trial)

    def _count_tokens(self, text: str) -> int:
        return len(self.translator.target_tokenizer.encode(text))


def measure_cold_start(model: str | None, text: str, rounds: int, scratch: Path) -> str:
    """Time `whygrad translate` on one text with an empty cache of kernels, against a bare import of NumPy."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "empty cache")}
    command = ["translate", text]
    if model:
        command += ["-m", model]
    numpy_seconds = []
    seconds = []
    for _ in range(rounds):
        numpy_seconds.append(time_call(run_python, ["-c", "import numpy"], environment))
        seconds.append(time_call(run_whygrad, command, environment))
    ratio = format_ratio(seconds, numpy_seconds)
    return (
        f"  one sentence, nothing compiled: {statistics.median(seconds):.2f} s, {ratio} times NumPy's import"
    )


def main() -> None:
    """Print a line for each precision and beam, and one for the cold start."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+")
    parser.add_argument("-m", "--model", help="a model with subword tokens [default: the bundled one]")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    # A dict keeps each source once. whygrad would translate a repeated one only once, which would flatter it.
    references = dict(read_test_corpus(Translator.load(arguments.model), arguments.corpus).pairs)
    print(
        f"Decoding {len(references):,} sentences; ours, then CTranslate2 {ctranslate2.__version__}",
        flush=True,
    )
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        for precision in ("float32", "int8"):
            race = DecodingRace(arguments.model, precision, references, Path(scratch))
            for beam in BEAMS:
                print(race.run(beam, arguments.rounds), flush=True)
        first_text = next(iter(references))
        print(measure_cold_start(arguments.model, first_text, arguments.rounds, Path(scratch)))


if __name__ == "__main__":
    main()
