"""This package serves the Playground, the browser page on which a small network learns a table while the user watches.

`view.py` has the routes. `run.py` trains a network a few epochs at a time, `decision_plot.py` and `network.py` work out
the pictures of it, and `uploads.py` takes in a user's own table.
"""
