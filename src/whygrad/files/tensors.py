"""This module stores named arrays in a safetensors file, with a checksum that shows when it has been damaged.

It can also quantize a matrix to int8 with a scale for each row, which takes a quarter of the room of float32.
That only makes the file smaller: `dequantize` gives float32 again.

A file's *note* is any JSON value that the caller stores beside the arrays, such as a checkpoint's counters.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from whygrad.messages import Message

# The note and the checksum share one key of the file's metadata, because safetensors would write several keys in
# an arbitrary order, and identical training runs must give identical files.
METADATA_KEY = "whygrad"
HEADER_LENGTH_BYTES = 8  # A safetensors file starts with the length of its JSON header.
SCALES_SUFFIX = ".scales"  # This follows a quantized matrix's name, for the array of its rows' scales.
INT8_MAX = 127


def pack_arrays(arrays: Mapping[str, np.ndarray], note: Any = None) -> bytes:
    """Return the bytes of a safetensors file of these arrays and this note."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = json.dumps({"note": note, "sha256": _checksum(contiguous, note)})
    return safetensors.numpy.save(contiguous, metadata={METADATA_KEY: metadata})


def read_arrays(path: Path) -> tuple[dict[str, np.ndarray], Any]:
    """Return a file's arrays and its note. Raise `ValueError` if the file is not as it was written."""
    content = path.read_bytes()
    try:
        arrays = safetensors.numpy.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(
            Message("{name} is cut short, or is not a safetensors file", name=path.name)
        ) from error
    metadata_json = _read_metadata(content).get(METADATA_KEY)
    if not metadata_json:  # Weights that were edited with other tools have no checksum, and are accepted.
        return arrays, None
    metadata = json.loads(metadata_json)
    if metadata["sha256"] != _checksum(arrays, metadata["note"]):
        raise checksum_error(path.name)
    return arrays, metadata["note"]


def checksum_error(name: str) -> ValueError:
    return ValueError(Message("{name} does not match its checksum", name=name))


def _read_metadata(content: bytes) -> dict[str, str]:
    length = int.from_bytes(content[:HEADER_LENGTH_BYTES], "little")
    header = json.loads(content[HEADER_LENGTH_BYTES : HEADER_LENGTH_BYTES + length])
    return header.get("__metadata__", {})


def _checksum(arrays: Mapping[str, np.ndarray], note: Any) -> str:
    digest = hashlib.sha256(json.dumps(note).encode())
    for name in sorted(arrays):
        digest.update(name.encode())
        digest.update(arrays[name].data)
    return digest.hexdigest()


def quantize(name: str, matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Return the two arrays that stand for a matrix: its values as int8, and its rows' scales."""
    largest = np.abs(matrix).max(axis=1, keepdims=True)
    scales = np.where(largest > 0, largest / INT8_MAX, 1).astype(np.float32)
    return {name: np.rint(matrix / scales).astype(np.int8), name + SCALES_SUFFIX: scales}


def dequantize(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Multiply each int8 matrix by its scales. Any other array stays as it is."""
    restored = dict(arrays)
    for name, array in arrays.items():
        if array.dtype == np.int8 and name + SCALES_SUFFIX in arrays:
            restored[name] = array * restored.pop(name + SCALES_SUFFIX)
    return restored
