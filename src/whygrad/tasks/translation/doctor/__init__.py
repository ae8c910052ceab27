"""This package is what `whygrad doctor`, which diagnoses a training run, knows of translators.

It builds on `sequence/doctor`. `measurements` scores a run, `causes` detects known failures from those numbers, and
`patient` holds the trained model with its data, and retrains it with other settings. `alignment` finds lines of a
corpus that have slipped against their translations, and `suspects` finds single pairs that are wrong. `similarity`
compares texts with no model, for the alignment and for a nearest-neighbour baseline.
"""
