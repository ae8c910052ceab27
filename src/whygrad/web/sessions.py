"""BRIDGE"""

from whygrad.web.server.sessions import SessionStore as Shelves  # noqa: F401  # BRIDGE
