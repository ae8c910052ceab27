"""This package finds out why a model gave an answer, for any task.

A task supplies a `Case` (one answer, and the choice in it that matters) and `Examples` (its training data); both are
defined in `case`. `attribution` finds the inputs and parts of the model that made the choice, by gradients and
ablation. `influence` finds the training examples that taught it, and `unlearning` trains it away. `investigation` runs
these in turn, `summary` words the results as sentences, and `result` lays them out.
"""
