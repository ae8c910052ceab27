"""This package holds whole models and their batches. A model chains its layers by hand, forward and then backward."""
