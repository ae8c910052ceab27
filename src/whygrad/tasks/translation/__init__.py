"""This package is the translation task: training a translator, translating with it, and scoring and diagnosing it."""
