"""This benchmark plants faults in training data, and measures whether `why` and the doctor find them.

    python benchmarks/planted.py TATOEBA RUNS TRIAL...
    python benchmarks/planted.py DIGITS.csv RUNS digits

TATOEBA is a folder with train.tsv and valid.tsv. `planted_corpus.py` gives it wrong words and misaligned pairs, and the
translator that is trained on it is kept in RUNS. docs/why.md has the figures. The trials are:

    blame   Are the training pairs that `why` blames for a wrong word the planted ones?
    fix     Does `why --fix` put the word right, and what does that cost in BLEU?
    inputs  Is the source word that `why` names first one whose deletion matters most?
    pairs   Are the pairs that the doctor suspects the misaligned ones?
    time    How long does one `whygrad why` take?
    digits  Are the rows of a table that the doctor suspects the mislabelled ones?
"""

import argparse
import csv
import random
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from planted_corpus import WORDS, Pair, PlantedWord, plant_faults
from timing import run_whygrad, time_call

import whygrad
from whygrad.insight.why.attribution import run_ablations
from whygrad.tasks.translation.doctor.similarity import idf_vectors
from whygrad.tasks.translation.metrics import TranslationScorer
from whygrad.tasks.translation.why import SentenceCase
from whygrad.text.folding import fold

EPOCHS = 4
TOP_BLAMED_PAIRS = 10
TOP_SUSPECT_PAIRS = 100
TOP_SUSPECT_ROWS = 50
ATTRIBUTED_SENTENCES = 200
TIMED_RUNS = 4
DIGIT_SEEDS = 3
ROWS_PER_MISLABELLED_ROW = 20
FIRST_ROW_LINE = 2  # Lines count from 1, and the header comes first.


class Mistranslation(NamedTuple):
    """This is a held-out sentence in which the model writes a planted wrong word."""

    word: PlantedWord
    source: str
    translation: str  # the model's
    reference: str

    @property
    def corrected(self) -> str:
        """This is the model's translation with only that word put right."""
        return self.translation.replace(self.word.wrong, self.word.right)


class Experiment:
    """This is the corpus with its planted faults, and the translator that was trained on it."""

    def __init__(self, tatoeba: Path, runs: Path) -> None:
        self.runs = runs
        self.validation_pairs = read_pairs(tatoeba / "valid.tsv")
        self.corpus = plant_faults(read_pairs(tatoeba / "train.tsv"))
        corpus_path = runs / "planted.tsv"
        lines = [f"{source}\t{target}\n" for source, target in self.corpus.training_pairs]
        corpus_path.write_text("".join(lines), "utf-8")

        self.model_folder = runs / "planted"
        has_model = (self.model_folder / "model.json").exists()
        was_interrupted = (self.model_folder / "checkpoint.safetensors").exists()
        if not has_model or was_interrupted:
            whygrad.train(corpus_path, self.model_folder, epochs=EPOCHS, resume=True)
        self.model = whygrad.Translator.load(self.model_folder)

    def find_mistranslations(self, word: PlantedWord) -> list[Mistranslation]:
        """Translate the word's held-out sentences, and return those that get the wrong word."""
        pairs = self.corpus.held_out[word]
        translations = self.model.translate([source for source, _ in pairs])
        mistranslations = []
        for (source, reference), translation in zip(pairs, translations, strict=True):
            if word.wrong in translation:
                mistranslations.append(Mistranslation(word, source, translation, reference))
        return mistranslations

    def find_first_mistranslations(self) -> list[Mistranslation]:
        """Return one mistranslation for each word that has any."""
        firsts = []
        for word in WORDS:
            firsts.extend(self.find_mistranslations(word)[:1])
        return firsts


def read_pairs(path: Path) -> list[Pair]:
    pairs = []
    for line in path.read_text("utf-8").splitlines():
        source, target = line.split("\t")
        pairs.append((source, target))
    return pairs


def to_pairs(examples: Iterable[Mapping[str, Any]]) -> list[Pair]:
    """Return the training pairs of the `examples` that `why` or the doctor lists."""
    return [(example["source"], example["target"]) for example in examples]


def measure_blame(experiment: Experiment) -> None:
    """Print the share of the first ten blamed pairs that are planted, for `why` and for two baselines."""
    errors = experiment.find_first_mistranslations()
    baselines = rank_by_word_matching(errors, experiment.corpus.training_pairs)
    shares_by_method = defaultdict(list)
    for error, baseline_rankings in zip(errors, baselines, strict=True):
        rankings = rank_by_why(experiment.model, error) | baseline_rankings
        planted = experiment.corpus.with_wrong_word[error.word]
        for method, pairs in rankings.items():
            hits = sum(pair in planted for pair in pairs[:TOP_BLAMED_PAIRS])
            shares_by_method[method].append(hits / TOP_BLAMED_PAIRS)
        latest_shares = [shares[-1] for shares in shares_by_method.values()]
        print(error.word.source, len(planted), latest_shares, error.source, error.reference, flush=True)
    for method, shares in shares_by_method.items():
        print(f"{method}: {mean(shares):.0%} of the first ten are planted, over {len(shares)} errors")


def rank_by_why(model: whygrad.Translator, error: Mistranslation) -> dict[str, list[Pair]]:
    """Return the pairs that `why` blames, for each kind of target that a user might give it."""
    targets = {
        "why, given the mended translation": error.corrected,
        "given the reference": error.reference,
        "given nothing": None,
    }
    return {
        method: to_pairs(whygrad.why(model, error.source, target).examples)
        for method, target in targets.items()
    }


def rank_by_word_matching(errors: list[Mistranslation], pairs: list[Pair]) -> list[dict[str, list[Pair]]]:
    """For each error, return the training pairs that share the most rare words with it.

    One baseline searches for the source with the model's translation, and the other for the source with the wrong word.
    """
    queries = []
    for error in errors:
        queries.append(f"{error.source} {error.translation}")
        queries.append(f"{error.source} {error.word.wrong}")
    documents = [f"{source} {target}" for source, target in pairs]
    vectors = idf_vectors([fold(text) for text in queries + documents])
    similarities = (vectors[: len(queries)] @ vectors[len(queries) :].T).toarray()  # [queries, documents]

    rankings = []
    for nearest in np.argsort(-similarities)[:, :TOP_BLAMED_PAIRS]:
        rankings.append([pairs[index] for index in nearest])
    return [
        {"word matching": by_translation, "with the wrong word alone": by_wrong_word}
        for by_translation, by_wrong_word in zip(rankings[0::2], rankings[1::2], strict=True)
    ]


class FixResult(NamedTuple):
    """This is what `why --fix` achieved for one word."""

    is_right: bool  # whether the sentence that it was given now has the right word
    others_are_right: list[bool]  # the same, for the word's other mistranslated sentences
    bleu_change: float  # on the validation pairs


def measure_fix(experiment: Experiment) -> None:
    """Fix each word from one sentence, always from the same model, and print how much is right afterwards."""
    sources, references = zip(*experiment.validation_pairs, strict=True)
    scorer = TranslationScorer(references)
    bleu_before = scorer(experiment.model.translate(sources)).bleu
    fixed_folder = experiment.runs / "fixed"

    results = []
    for word in WORDS:
        errors = experiment.find_mistranslations(word)
        if not errors:
            continue
        given = errors[0]
        answer = whygrad.why(
            experiment.model, given.source, given.corrected, fix=fixed_folder, overwrite=True
        )
        fixed_model = whygrad.Translator.load(fixed_folder)
        translations = fixed_model.translate([error.source for error in errors])
        are_right = [word.right in text and word.wrong not in text for text in translations]
        bleu_change = scorer(fixed_model.translate(sources)).bleu - bleu_before
        result = FixResult(are_right[0], are_right[1:], bleu_change)
        results.append(result)

        fix = answer.as_dict()["fix"]
        dropped = f"dropped {fix['dropped']} for {len(experiment.corpus.with_wrong_word[word])} planted"
        print(word.source, dropped, fix["steps"], tuple(result), flush=True)
    print_fix_totals(results, bleu_before)


def print_fix_totals(results: list[FixResult], bleu_before: float) -> None:
    right_count = sum(result.is_right for result in results)
    others_right = sum(sum(result.others_are_right) for result in results)
    others_count = sum(len(result.others_are_right) for result in results)
    changes = [result.bleu_change for result in results]
    print(
        f"Right afterwards: {right_count} of {len(results)}, and {others_right} of {others_count} other sentences"
    )
    print(
        f"BLEU {bleu_before:.1f} changes by {mean(changes):+.2f} on average, and by {min(changes):+.2f} at worst"
    )


def measure_input_attribution(experiment: Experiment) -> None:
    """Print how often the word that is named first is one of the two whose deletion matters most."""
    hits_by_method = defaultdict(list)
    for source, _ in experiment.validation_pairs[:ATTRIBUTED_SENTENCES]:
        case = SentenceCase(experiment.model, source, target=None)
        if len(case.inputs) <= 2:
            continue
        # `ablate` gives the probability of the model's choice without that word, so the lowest matter most.
        most_important = sorted(case.inputs, key=case.ablate)[:2]
        attributions = run_ablations(case).inputs
        first_words = {
            "as named": attributions[0].key,
            "by gradient alone": max(attributions, key=lambda attribution: attribution.estimate).key,
            "at random": random.Random(source).choice(case.inputs),
        }
        for method, word in first_words.items():
            hits_by_method[method].append(word in most_important)
    print({method: f"{mean(hits):.0%} of {len(hits)}" for method, hits in hits_by_method.items()})


def measure_suspect_pairs(experiment: Experiment) -> None:
    """Print how many of the doctor's suspects are misaligned, and how many of the model's least likely pairs."""
    pairs = experiment.corpus.training_pairs
    examples = whygrad.diagnose(experiment.model_folder).examples
    least_likely = np.argsort(experiment.model.score(pairs))
    suspects_by_method = {
        "the doctor": to_pairs(examples[:TOP_SUSPECT_PAIRS]),
        "the lowest log-probabilities": [pairs[index] for index in least_likely[:TOP_SUSPECT_PAIRS]],
    }
    for method, suspects in suspects_by_method.items():
        hits = sum(pair in experiment.corpus.misaligned for pair in suspects)
        print(f"{method}: {hits} of {len(suspects)} are planted")


def measure_time(experiment: Experiment) -> None:
    error = experiment.find_first_mistranslations()[0]
    command = ["why", error.source, "--target", error.corrected, "-m", experiment.model_folder]
    for _ in range(TIMED_RUNS):
        print(f"{time_call(run_whygrad, command):.1f} s")


def measure_suspect_digits(table: Path, runs: Path, seed: int) -> None:
    """Mislabel 5% of the digits. Print how many the doctor suspects, and how many the model finds least likely."""
    header, *rows = csv.reader(table.read_text("utf-8").splitlines())
    rng = random.Random(seed)
    mislabelled = rng.sample(range(len(rows)), len(rows) // ROWS_PER_MISLABELLED_ROW)
    for index in mislabelled:
        other_digit = (int(rows[index][-1]) + rng.randrange(1, 10)) % 10
        rows[index][-1] = str(other_digit)
    planted_table = runs / "digits.csv"
    planted_table.write_text("\n".join(",".join(row) for row in [header, *rows]), "utf-8")

    model = whygrad.fit(planted_table)
    examples = whygrad.diagnose(model).examples[:TOP_SUSPECT_ROWS]
    suspects = {example["line"] - FIRST_ROW_LINE for example in examples}
    label_probabilities = []
    for probabilities, row in zip(model.probabilities(planted_table), rows, strict=True):
        label_probabilities.append(probabilities[int(row[-1])])
    least_likely = set(np.argsort(label_probabilities)[:TOP_SUSPECT_ROWS])
    print(
        f"Of the first {TOP_SUSPECT_ROWS}, planted: {len(suspects.intersection(mislabelled))}; "
        f"by the model's own loss: {len(least_likely.intersection(mislabelled))}"
    )


TRANSLATOR_TRIALS = {
    "blame": measure_blame,
    "fix": measure_fix,
    "inputs": measure_input_attribution,
    "pairs": measure_suspect_pairs,
    "time": measure_time,
}


def main() -> None:
    """Run the trials that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("trials", nargs="+", choices=[*TRANSLATOR_TRIALS, "digits"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    arguments.runs.mkdir(exist_ok=True)

    if "digits" in arguments.trials:
        if len(arguments.trials) > 1:
            parser.error("digits needs other data than the rest, so give it alone")
        for seed in range(DIGIT_SEEDS):
            measure_suspect_digits(arguments.data, arguments.runs, seed)
        return
    experiment = Experiment(arguments.data, arguments.runs)
    for trial in arguments.trials:
        TRANSLATOR_TRIALS[trial](experiment)


if __name__ == "__main__":
    main()
