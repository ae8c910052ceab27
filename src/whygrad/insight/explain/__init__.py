"""This package explains one forward and backward pass of any model, from its trace.

A *stage* is one named array that the pass made, such as `logits`. A *cell* is one number in a stage or a parameter,
such as `logits[0,5]`. `explanation` arranges the stages as a report, `cells` works out the arithmetic of a cell,
and `captions` says in words what a stage is for.
"""
