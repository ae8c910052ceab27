"""This package looks inside a model, whatever its task.

- `explain` walks through one forward and backward pass, and works out any number in it.
- `why` attributes one answer to inputs, parts of the model and training examples.
- `gradient_check` compares hand-written derivatives with finite differences.
- `doctor` finds out why a run did not learn, and tries remedies. It and the gradient check report a `Diagnosis`.
- `render` draws all of these for a terminal, a web page and Jupyter.

A task (tables, translation, language modelling) plugs in by subclassing `Explanation` for `explain`, `Case` and
`Examples` for `why`, and `Patient` for the doctor.
"""
