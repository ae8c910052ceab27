"""BRIDGE"""

from whygrad.files.tensors import pack_arrays as pack_arrays  # BRIDGE
from whygrad.files.tensors import read_arrays as read_arrays  # BRIDGE
