"""BRIDGE"""

from whygrad.localize.documents.spans import merge_texts as merged  # BRIDGE
