"""This package holds what `whygrad doctor`, which diagnoses a training run, does alike for both sequence tasks.

`measurements` reads the numbers that a run has saved. `causes` detects the failures that a translator and a language
model can both have. `patient` is the base class for a trained model with its data, which the doctor can retrain.
`without_data` checks the little that can be checked of a model whose training data is not at hand.
"""
