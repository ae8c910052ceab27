"""This package has a sub-package for each kind of model: tables, translation and language modelling.

Each supplies the data, the training and the diagnostics for its kind. `task.py` is their common interface.
"""
