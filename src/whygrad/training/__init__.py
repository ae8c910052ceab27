"""This package trains any model that has `parameters` and `loss`, whatever its task.

Read it in this order:

- `step` is one step: forward, backward, clip, update. `optimizers` and `recipe` (the hyperparameters) say how
  the weights move.
- `trainer` repeats the step under a learning-rate schedule.
- `run` carries out a whole training run: it validates, keeps the best model and writes checkpoints. A `job` supplies
  it with one model and its data.
- `data_parallel`, `sharded_optimizer`, `threads` and `process_group` spread a step over cores and machines.
"""
