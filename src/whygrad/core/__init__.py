"""This package defines what every model is made of: operations, parameters, the `Run` and the trace.

It holds no formula and no model, and relies only on NumPy.
"""
