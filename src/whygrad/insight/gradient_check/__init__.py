"""This package checks hand-written derivatives against finite differences. The messages call one a "nudge".

`finite_differences` checks the gradient of one array, `operations` that of one operation, `models` every operation of a
model and the way that the model chains them, and `plain_networks` a beginner's list-based `Neuron`, `Layer` or
`Network`. `checks` picks among them, and `verdicts` words the result. `user_code` is what `whygrad doctor` runs on the
operations in a user's `--ops` file.
"""
