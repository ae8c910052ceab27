"""This package holds what the doctor does alike for a translator and for a language model.

`measurements` reads a run's record, `causes` has the causes that any such run can have, and `patient` is the base of
both tasks' patients. `without_data` is the little that can be checked of a model whose training data is not at hand.
`insight/doctor/patient.py` defines the terms.
"""
