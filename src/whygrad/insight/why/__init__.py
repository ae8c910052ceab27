"""This package is behind `whygrad why`, which finds out why a model gave an answer, for any task.

A task supplies a `Case` (one answer, and the class, token or number in it to account for) and `Examples` (its training
data), from `case`. `attribution` finds the inputs and parts of the model that made it, by gradients and
ablation. `influence` finds the training examples that taught it, and `unlearning` fine-tunes a copy of the model until
the error is gone. `investigation` runs these in turn, `summary` words the results as sentences, and `result` lays them
out. `hooks` lets a task switch parts of its model off.
"""
