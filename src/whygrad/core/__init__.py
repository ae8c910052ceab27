"""This package defines what every model is made of.

The parts are operations (functions that return their output and a backward function), parameters, the `Run` (the
context of one pass) and the trace (a record of every value and gradient in a pass). The formulas and the models
themselves are in other packages.
"""
