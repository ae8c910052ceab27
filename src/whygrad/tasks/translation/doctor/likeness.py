"""BRIDGE"""

from whygrad.tasks.translation.doctor.similarity import idf_vectors as vectors  # noqa: F401  # BRIDGE
