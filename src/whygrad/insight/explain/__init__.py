"""This package is behind `whygrad explain`, which walks a person through one forward and backward pass of a model.

It reads a *trace*, the record of every value and gradient of that pass. A *stage* is one named array that the pass
made, such as `logits`. A *cell* is one number in a stage or a parameter, such as `logits[0,5]`. `explanation`
arranges the stages as a report, `cells` works out the arithmetic of a cell, `cell_names` reads a cell's name as it
is typed, and `captions` says in words what a stage is for.
"""
