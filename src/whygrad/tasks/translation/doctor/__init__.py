"""This package is the doctor's knowledge of translators. It builds on `sequence/doctor`.

`measurements` scores a run, `causes` judges those numbers, and `patient` retrains. `alignment` finds lines of a corpus
that have slipped against their translations, and `suspects` single pairs that are wrong. `similarity` compares texts
with no model, for the alignment and for the baseline.
"""
