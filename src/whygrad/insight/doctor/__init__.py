"""This package finds out why a run did not learn, for any task.

`patient` defines what a task must supply: a `Patient` (a trained model with its data) and the `Cause`s that it may
have. `examination` tests those causes by retraining, and `treatment` applies their remedies one after another.
"""

from whygrad.insight.doctor.examination import MAX_SUSPECT_EXAMPLES, examine, find_causes
from whygrad.insight.doctor.patient import Cause, Patient, Remedy, Suspicion, cause
from whygrad.insight.doctor.treatment import treat

__all__ = [
    "MAX_SUSPECT_EXAMPLES",
    "Cause",
    "Patient",
    "Remedy",
    "Suspicion",
    "cause",
    "examine",
    "find_causes",
    "treat",
]
