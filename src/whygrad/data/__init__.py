"""This package reads users' tables and parallel corpora. It knows nothing of models or training."""
