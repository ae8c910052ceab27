"""BRIDGE"""

from whygrad.web.views.learning import LearningView as Learning  # noqa: F401  # BRIDGE
