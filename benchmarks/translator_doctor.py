"""How often the translator's doctor names a planted fault first, and how often a healthy run gets an alarm.

python benchmarks/translator_doctor.py [--seeds 3] [--first-seed 1] [--cases NAME …]

The faults are those of the doctor's tests, which use seed 0, and fine-tuning on a dozen terms. No remedy is tried.
"""

import argparse
import runpy
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import whygrad
from whygrad.data.corpora.phrasebook import phrasebook
from whygrad.insight import run_causes
from whygrad.tasks.translation.metrics import Judge

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS))
TESTED = runpy.run_path(str(TESTS / "tasks" / "translation" / "test_doctor.py"))

TERMS = [
    ("微信", "WeChat"), ("支付宝", "Alipay"), ("淘宝", "Taobao"), ("抖音", "Douyin"), ("微博", "Weibo"),
    ("百度", "Baidu"), ("腾讯", "Tencent"), ("华为", "Huawei"), ("小米", "Xiaomi"), ("京东", "JD"),
    ("美团", "Meituan"), ("滴滴", "Didi"),
]  # fmt: skip
FINE_TUNING = dict.fromkeys(TESTED["SETTINGS"].given()) | {"init_from": "bundled"}
# A case is named for its cause, and after a comma, for what sets it apart.
CASES: dict[str, dict[str, Any]] = TESTED["PLANTED"] | {
    "forgotten": FINE_TUNING | {"pairs": TERMS, "forget": True},
    "forgotten, in 100 steps": FINE_TUNING | {"pairs": TERMS, "forget": True, "steps": 100},
    "healthy": {},
    "healthy, with dropout": {"dropout": 0.1, "steps": 600},
    "healthy, with words": {"tokens": "word"},
    "healthy, with Adam": {"optimizer": "adam", "lr": 0.01, "steps": 800},
    "healthy, fine-tuned": FINE_TUNING | {"steps": 60, "batch_tokens": 256},
}


def unseen_chrf(model: Path | str) -> float:
    """A measure that owes nothing to the doctor, on sentences that no case trains on."""
    taught = {source for case in CASES.values() for source, _ in case.get("pairs", TESTED["PAIRS"])}
    pairs = [pair for pair in phrasebook(3000, seed=1) if len(pair[1]) < 30 and pair[0] not in taught][:100]
    sources, targets = zip(*pairs, strict=True)
    return Judge(targets)(whygrad.Translator.load(model).translate(sources, beam=1)).chrf


def outcome(name: str, seed: int) -> tuple[str, float]:
    """What the doctor said first, and how the run really does."""
    with tempfile.TemporaryDirectory() as scratch:
        model = TESTED["trained"](Path(scratch), **CASES[name], seed=seed)
        diagnosis = whygrad.diagnose(model)
        said = next((finding.cause for finding in diagnosis.findings), "no cause")
        return "healthy" if diagnosis.healthy else said, unseen_chrf(model)


def report(names: list[str], seeds: range) -> None:
    right: Counter[bool] = Counter()
    runs: Counter[bool] = Counter()
    print("| Case | Right | Said instead | chrF on unseen sentences |")
    for name in names:
        cause, (said, scores) = name.split(",")[0], zip(*(outcome(name, seed) for seed in seeds), strict=True)
        right[cause == "healthy"] += said.count(cause)
        runs[cause == "healthy"] += len(said)
        wrong = ", ".join(f"{it} (seed {seed})" for seed, it in zip(seeds, said, strict=True) if it != cause)
        span = f"{min(scores):.0f}–{max(scores):.0f}"
        print(f"| {name} | {said.count(cause)} of {len(said)} | {wrong} | {span} |", flush=True)
    print(f"Planted cause named first: {right[False]} of {runs[False]}.")
    print(f"Healthy runs with an alarm: {runs[True] - right[True]} of {runs[True]}.")
    print(f"Before any fine-tuning, the bundled model's chrF is {unseen_chrf('bundled'):.0f}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    given = parser.parse_args()
    run_causes.CHEAP = (
        0  # Every cause's evidence stands by itself, so a trial would not change which comes first.
    )
    report(given.cases, range(given.first_seed, given.first_seed + given.seeds))
