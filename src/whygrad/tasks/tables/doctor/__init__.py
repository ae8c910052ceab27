"""This package tells the doctor in `whygrad.insight.doctor` about tables. docs/doctor.md lists the causes.

`measurements` judges a run against a `baseline`. The three files of causes each look for one kind of fault, with the
help of `probes`, and `suspects` finds the rows that are likely to be mislabelled. `patient` ties them all together.
"""
