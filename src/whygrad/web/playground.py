"""BRIDGE"""

from whygrad.web.views.playground.view import Playground as Playground  # BRIDGE
from whygrad.web.views.playground.view import SetupRequest as Setup  # noqa: F401  # BRIDGE
