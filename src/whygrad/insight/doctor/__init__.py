"""This package is behind `whygrad doctor`, which finds out why a training run did not learn, for any task.

`patient` defines what a task must supply: a `Patient` (a trained model with its data) and the `Cause`s, or known
ways to fail, that it may have. `examination` tests each cause by retraining with its remedy (a change of settings),
and `treatment` applies the remedies one after another.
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
