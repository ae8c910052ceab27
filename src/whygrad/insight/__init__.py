"""This package looks inside a model, whatever its task.

- `explain` walks through one forward and backward pass, and shows the arithmetic behind any number in it.
- `why` attributes one answer to inputs, parts of the model and training examples.
- `gradient_check` compares hand-written derivatives with finite differences.
- `doctor` finds out why a run did not learn, and tries remedies. It and the gradient check both report their results as
  a `Diagnosis` (`diagnosis.py`).
- `render` draws all of these for a terminal, a web page and Jupyter.

A task (tables, translation, language modelling) plugs in by subclassing `Explanation` for `explain`, `Case` (one
answer) and `Examples` (the training data) for `why`, and `Patient` (a trained model with its data) for the doctor.
"""
