"""BRIDGE"""

from whygrad.web.server.sessions import ItemKind as Kind  # noqa: F401  # BRIDGE
from whygrad.web.server.sessions import SessionStore as Shelves  # noqa: F401  # BRIDGE
from whygrad.web.server.sessions import Visitor as Visitor  # BRIDGE
