"""This package defines what every model is made of.

That is operations (functions that return their own backward function), parameters, the `Run` (the context of one
pass) and the trace (a record of every value and gradient in a pass). It holds no formula and no model.
"""
