"""This benchmark counts how often the doctor names a planted fault of a table's model, and its false alarms.

    python benchmarks/doctor_accuracy.py [FOLDER] [--seeds 10] [--first-seed 0]

Each *case* is a run of `whygrad fit` with a list of *fair causes*, any of which counts as a right first finding. A
healthy case has none, and should get no alarm. The cases are those of `doctor_cases.py`, or those of a FOLDER with
cases.json and its tables. Each unexpected outcome is printed, and then the totals. docs/doctor.md has the figures.
"""

import argparse
import json
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import doctor_cases
from doctor_cases import DoctorCase

import whygrad
from whygrad.insight.doctor import Patient, find_causes
from whygrad.tasks.tables.doctor.patient import admit_predictor

# A run that scores this, on its holdout too, has learned in spite of its planted fault.
MIN_LEARNED_SCORE = 0.9

TRUE_NEGATIVE = "healthy, no alarm"
FALSE_ALARM = "healthy, ALARM"
FAIR_CAUSE = "failing, fair cause"
MISSED = "failing, MISSED"
LEARNED_ANYWAY = "learned anyway"


class CaseOutcome(NamedTuple):
    """This is how the doctor did on one run."""

    kind: str  # one of the five constants above
    first_finding: str  # a cause, "healthy" or "no cause"


def parse_fit_flags(flags: list[str]) -> dict[str, Any]:
    """Turn flags such as `--lr 0.1 --no-scale` into `whygrad.fit`'s arguments. The default is no holdout."""
    settings: dict[str, Any] = {"holdout": 0}
    words = iter(flags)
    for flag in words:
        name = flag.removeprefix("--").replace("-", "_")
        if name.startswith("no_"):
            settings[name.removeprefix("no_")] = False
        else:
            settings[name] = next(words)
    return settings


def fit_case(case: DoctorCase, folder: Path, seed: int) -> whygrad.Predictor:
    path = folder / case["data"]
    data = path if path.exists() else case["data"]  # Otherwise it names a built-in table, such as "xor".
    return whygrad.fit(data, seed=seed, **parse_fit_flags(case["args"]))


def name_first_finding(patient: Patient) -> str:
    if patient.healthy:
        return "healthy"
    for finding, _ in find_causes(patient, folder=""):
        return finding.cause
    return "no cause"


def has_learned(model: whygrad.Predictor) -> bool:
    scores = [model.result["score"], model.result["holdout_score"]]
    return min(score for score in scores if score is not None) >= MIN_LEARNED_SCORE


def outcome(case: DoctorCase, folder: Path, seed: int) -> CaseOutcome:
    """Train the case's model on its table in `folder`, and judge the doctor's first finding."""
    model = fit_case(case, folder, seed)
    patient = admit_predictor(model, data=None)
    first_finding = name_first_finding(patient)
    if not case["causes"]:
        kind = TRUE_NEGATIVE if patient.healthy else FALSE_ALARM
    elif first_finding in case["causes"]:
        kind = FAIR_CAUSE
    elif patient.healthy and has_learned(model):
        kind = LEARNED_ANYWAY
    else:
        kind = MISSED
    return CaseOutcome(kind, first_finding)


def print_report(cases: list[DoctorCase], folder: Path, seeds: range) -> None:
    """Run every case with every seed. Print the unexpected outcomes of each, and then the totals."""
    totals: Counter[str] = Counter()
    for case in cases:
        unexpected = []
        for seed in seeds:
            kind, first_finding = outcome(case, folder, seed)
            totals[kind] += 1
            if kind not in (TRUE_NEGATIVE, FAIR_CAUSE):
                unexpected.append((seed, kind, first_finding))
        if unexpected:
            print(f"{case['name']} {case['causes']}: {unexpected}", flush=True)
    print(f"{len(cases)} cases × {len(seeds)} seeds: {dict(sorted(totals.items()))}")


def main() -> None:
    """Report on the cases of the folder that is given, or else on the generated ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="by default, the cases in doctor_cases.py")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    if arguments.folder:
        cases = json.loads((arguments.folder / "cases.json").read_bytes())
        print_report(cases, arguments.folder, seeds)
        return
    with tempfile.TemporaryDirectory() as scratch:
        doctor_cases.write_tables(Path(scratch))
        print_report(doctor_cases.cases(), Path(scratch), seeds)


if __name__ == "__main__":
    main()
