"""This package fits an MLP to a table, or to the truth table of a logic gate such as XOR, and predicts with it."""
