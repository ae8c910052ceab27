"""This package is the Playground, in which a small network learns a table while the user watches.

`view.py` has the routes. `run.py` trains a network a frame at a time, `decision_plot.py` and `network.py` work out the
pictures of it, and `uploads.py` takes in a user's own table.
"""
