"""BRIDGE"""

from whygrad.data.tables import AmbiguousTable as Unsure  # BRIDGE
