"""BRIDGE"""

from whygrad.web.views.cells import CellRequest as Clicked  # noqa: F401  # BRIDGE
from whygrad.web.views.cells import show_cell as opened  # noqa: F401  # BRIDGE
