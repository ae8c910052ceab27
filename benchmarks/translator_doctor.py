"""This benchmark counts how often the doctor names a translator's planted fault first, and its false alarms.

    python benchmarks/translator_doctor.py [--seeds 3] [--first-seed 1] [--cases NAME …]

Each case is a small run. The faults are those of the doctor's tests, which use seed 0, and fine-tuning on a dozen
terms. No remedy is tried. Beside each verdict stands the run's chrF, which shows how it really does. docs/doctor.md has
the figures.
"""

import argparse
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import whygrad
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.tasks.sequence.doctor import patient
from whygrad.tasks.translation.metrics import TranslationScorer

TESTS_FOLDER = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS_FOLDER))
DOCTOR_TESTS = runpy.run_path(str(TESTS_FOLDER / "tasks" / "translation" / "test_doctor.py"))

HEALTHY = "healthy"
UNSEEN_PAIRS = 100
MAX_TARGET_CHARACTERS = 29  # as in the pairs that the tests train on
TERMS = [
    ("微信", "WeChat"),
    ("支付宝", "Alipay"),
    ("淘宝", "Taobao"),
    ("抖音", "Douyin"),
    ("微博", "Weibo"),
    ("百度", "Baidu"),
    ("腾讯", "Tencent"),
    ("华为", "Huawei"),
    ("小米", "Xiaomi"),
    ("京东", "JD"),
    ("美团", "Meituan"),
    ("滴滴", "Didi"),
]

# A case is a set of changes to the tests' settings. Fine-tuning unsets them all, and starts from the bundled model.
FINE_TUNING = dict.fromkeys(DOCTOR_TESTS["SETTINGS"].given(), None) | {"init_from": "bundled"}
# A case's name is the finding that it should get. After a comma comes what sets it apart from others of that finding.
CASES: dict[str, dict[str, Any]] = {
    **DOCTOR_TESTS["PLANTED"],
    "forgotten": FINE_TUNING | {"pairs": TERMS, "forget": True},
    "forgotten, in 100 steps": FINE_TUNING | {"pairs": TERMS, "forget": True, "steps": 100},
    "healthy": {},
    "healthy, with dropout": {"dropout": 0.1, "steps": 600},
    "healthy, with words": {"tokens": "word"},
    "healthy, with Adam": {"optimizer": "adam", "lr": 0.01, "steps": 800},
    "healthy, fine-tuned": FINE_TUNING | {"steps": 60, "batch_tokens": 256},
}


class DiagnosedRun(NamedTuple):
    """This is one run of a case, with what the doctor should have said and what it did say."""

    seed: int
    expected: str
    first_finding: str  # a cause, "healthy" or "no cause"
    chrf: float

    @property
    def is_right(self) -> bool:
        return self.first_finding == self.expected


def list_unseen_pairs() -> list[tuple[str, str]]:
    """Return short pairs of the phrasebook whose sources no case trains on."""
    trained_sources: set[str] = set()
    for case in CASES.values():
        pairs = case.get("pairs", DOCTOR_TESTS["PAIRS"])
        trained_sources.update(source for source, _ in pairs)
    unseen = []
    for source, target in phrasebook(3000, seed=1):
        if len(target) <= MAX_TARGET_CHARACTERS and source not in trained_sources:
            unseen.append((source, target))
    return unseen[:UNSEEN_PAIRS]


def score_unseen_pairs(model: Path | str) -> float:
    """Return the chrF of the model's greedy translations, which is a measure that owes nothing to the doctor."""
    sources, references = zip(*list_unseen_pairs(), strict=True)
    translations = whygrad.Translator.load(model).translate(sources, beam=1)
    return TranslationScorer(references)(translations).chrf


def run_case(name: str, seed: int) -> DiagnosedRun:
    """Train the case's model, diagnose it, and score it."""
    with tempfile.TemporaryDirectory() as scratch:
        model = DOCTOR_TESTS["trained"](Path(scratch), **CASES[name], seed=seed)
        diagnosis = whygrad.diagnose(model)
        chrf = score_unseen_pairs(model)
    if diagnosis.healthy:
        first_finding = HEALTHY
    elif diagnosis.findings:
        first_finding = diagnosis.findings[0].cause
    else:
        first_finding = "no cause"
    expected = name.split(",")[0]
    return DiagnosedRun(seed, expected, first_finding, chrf)


def print_row(name: str, runs: list[DiagnosedRun]) -> None:
    right_count = sum(run.is_right for run in runs)
    mistakes = ", ".join(f"{run.first_finding} (seed {run.seed})" for run in runs if not run.is_right)
    scores = [run.chrf for run in runs]
    score_range = f"{min(scores):.0f}–{max(scores):.0f}"
    print(f"| {name} | {right_count} of {len(runs)} | {mistakes} | {score_range} |", flush=True)


def print_totals(runs: list[DiagnosedRun]) -> None:
    faulty = [run for run in runs if run.expected != HEALTHY]
    healthy = [run for run in runs if run.expected == HEALTHY]
    print(f"Planted cause named first: {sum(run.is_right for run in faulty)} of {len(faulty)}.")
    print(f"Healthy runs with an alarm: {sum(not run.is_right for run in healthy)} of {len(healthy)}.")
    print(f"Before any fine-tuning, the bundled model's chrF is {score_unseen_pairs('bundled'):.0f}.")


def main() -> None:
    """Print a row of a Markdown table for each case, and then the totals."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)

    # This turns the trials of remedies off. Each cause's evidence stands by itself, so none would change the order.
    patient.MAX_TRIAL_FLOPS = 0

    print("| Case | Right | Said instead | chrF on unseen sentences |")
    all_runs = []
    for name in arguments.cases:
        runs = [run_case(name, seed) for seed in seeds]
        print_row(name, runs)
        all_runs.extend(runs)
    print_totals(all_runs)


if __name__ == "__main__":
    main()
