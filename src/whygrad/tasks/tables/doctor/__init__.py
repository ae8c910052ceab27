"""This package holds what `whygrad doctor`, which diagnoses a training run, needs to know about models of tables.

`measurements` judges a run against a `baseline`. A *cause* is one known way for training to fail: `data_causes`,
`network_causes` and `rate_causes` detect them with the help of `probes`, and docs/doctor.md lists them. `suspects`
finds the rows that are likely to be mislabelled. `patient` hands all this to the doctor in `whygrad.insight.doctor`.
"""
