"""This package checks hand-written derivatives against finite differences. Its messages call such a step a "nudge".

`finite_differences` checks the gradient of one array, `operations` that of one operation, `models` every operation of
a model and their chaining, and `plain_networks` a learner's `Neuron`, `Layer` or `Network`. `checks` picks among them,
and `verdicts` words the result. `user_code` is what `whygrad doctor` runs on the operations in a user's `--ops` file.
"""
