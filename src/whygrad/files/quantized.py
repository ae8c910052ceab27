"""BRIDGE"""

from whygrad.files.tensors import quantize as quantize  # BRIDGE
