"""This package is behind `whygrad why`, which finds out why a model gave an answer, for any task.

`case` defines what a task supplies: a `Case` (one answer, and the class, token or number in it to account for) and
`Examples` (the training data). `attribution` finds the inputs and parts of the model that made the answer, by gradients
and ablation. `influence` finds the training examples that taught it, and `unlearning` fine-tunes a copy of the model
until a wrong answer is corrected. `investigation` runs these in turn, `summary` words the results as sentences, and
`result` lays them out. `hooks` lets a task switch parts of its model off.
"""
