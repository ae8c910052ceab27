"""This module reads the tensors of a `pytorch_model.bin`, without PyTorch and without running anything from the file.

Such a file is a pickle, and a pickle may name any function for the reader to call. Here it can reach only a few
stand-ins, which describe a tensor and do nothing else. The numbers lie beside the pickle: in the other members of a
zip archive, or before PyTorch 1.6, after it in the same file.
"""

import math
import os
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from whygrad.messages import Message

ZIP_MARK = b"PK\x03\x04"  # the first bytes of a zip archive
OLD_FORMAT_MARK = 0x1950A86A20F9469CFC6C  # the first pickle in a file of the old format
LENGTH_BYTES = 8  # In the old format, each storage starts with its length.
MAX_QUOTED_CHARACTERS = 100  # of a name from the file, in an error
STORAGE_TYPES: dict[str, type] = {
    "DoubleStorage": np.float64,
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ShortStorage": np.int16,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}


class NotOnlyTensorsError(ValueError):
    """The file asks for something that a set of weights has no need of."""


class Storage(NamedTuple):
    """A run of numbers in the file. Several tensors may be views of one."""

    key: str
    type_name: str
    length: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(STORAGE_TYPES[self.type_name])

    @property
    def byte_count(self) -> int:
        return self.length * self.dtype.itemsize


class Tensor(NamedTuple):
    """Where a tensor lies in its storage. The offset and the strides count numbers, and not bytes."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


StorageReader = Callable[[Storage], bytes]


class _TensorUnpickler(pickle.Unpickler):
    """This unpickler builds descriptions of tensors, and refuses every other class and function."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.storages: dict[str, Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        """Return the stand-in for a name that the pickle asks for.

        A pickle can set attributes on whatever it is given, so each stand-in is a new function, or for a type of
        storage, just its name.
        """
        if (module, name) == ("collections", "OrderedDict"):
            return lambda items=(): OrderedDict(items)
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: Tensor(storage, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module in ("torch", "torch.cuda") and name in STORAGE_TYPES:
            return name
        raise NotOnlyTensorsError(f"{module}.{name}"[:MAX_QUOTED_CHARACTERS])

    def persistent_load(self, reference: Any) -> Storage:
        """Return the storage that the pickle refers to, whose numbers lie outside it."""
        # A reference is, for example, ("storage", "FloatStorage", "0", "cpu", 768). The old format adds a last item,
        # which is None unless this storage is a view of another.
        _, type_name, key, _device, length, *view = reference
        if any(view) or not isinstance(length, int) or length < 0:
            raise ValueError(Message("it describes its numbers in a way that PyTorch does not"))
        return self.storages.setdefault(key, Storage(key, type_name, length))


def read_tensors(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each tensor with its name. A damaged file raises ValueError."""
    try:
        with path.open("rb") as file:
            is_archive = file.read(len(ZIP_MARK)) == ZIP_MARK
            file.seek(0)
            tensors, read_storage = _open_archive(file) if is_archive else _open_old_format(file)
            read_storage = cache(read_storage)  # Several tensors may share a storage.
            for name, tensor in tensors.items():
                if not isinstance(tensor, Tensor):
                    raise NotOnlyTensorsError(f"{name}, a {type(tensor).__name__}"[:MAX_QUOTED_CHARACTERS])
                numbers = np.frombuffer(read_storage(tensor.storage), tensor.storage.dtype)
                yield name, _view(numbers, tensor)
    except (pickle.UnpicklingError, zipfile.BadZipFile, EOFError, OverflowError, MemoryError) as error:
        raise ValueError(Message("{file} is cut short, or is not PyTorch's", file=path.name)) from error


def _open_archive(file: IO[bytes]) -> tuple[dict[str, object], StorageReader]:
    """Read the format of PyTorch 1.6 and later. Return the tensors by name, and a function that reads a storage."""
    archive = zipfile.ZipFile(file)
    # PyTorch compresses nothing. Refusing compressed members means that none can unpack to more than the file's size.
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise zipfile.BadZipFile
    folder = archive.namelist()[0].partition("/")[0]  # All members are in one folder, as in archive/data.pkl.
    if f"{folder}/byteorder" in archive.namelist() and archive.read(f"{folder}/byteorder") != b"little":
        raise ValueError(Message("it was saved on a big-endian machine"))
    with archive.open(f"{folder}/data.pkl") as description:
        tensors = _TensorUnpickler(description).load()
    return tensors, lambda storage: archive.read(f"{folder}/data/{storage.key}")


def _open_old_format(file: IO[bytes]) -> tuple[dict[str, object], StorageReader]:
    """Do as `_open_archive` does for the old format: five pickles, and then each storage's length and numbers."""
    if _TensorUnpickler(file).load() != OLD_FORMAT_MARK:
        raise pickle.UnpicklingError
    _version = _TensorUnpickler(file).load()
    _machine = _TensorUnpickler(file).load()
    unpickler = _TensorUnpickler(file)
    tensors = unpickler.load()
    keys_in_order = _TensorUnpickler(file).load()

    starts = {}
    position = file.tell()
    for key in keys_in_order:
        starts[key] = position + LENGTH_BYTES
        position = starts[key] + unpickler.storages[key].byte_count
    file_size = file.seek(0, os.SEEK_END)
    if position > file_size:
        raise EOFError

    def read_storage(storage: Storage) -> bytes:
        file.seek(starts[storage.key])
        return file.read(storage.byte_count)

    return tensors, read_storage


def _view(numbers: np.ndarray, tensor: Tensor) -> np.ndarray:
    """Lay the tensor over its storage. NumPy refuses an offset or strides that would reach outside it."""
    # With a stride of 0, a huge tensor could fit a tiny storage, and would then exhaust the memory when it is copied.
    if math.prod(tensor.shape) > len(numbers):
        raise ValueError(Message("a tensor is larger than its storage"))
    # NumPy counts the offset and the strides in bytes.
    return np.ndarray(
        tensor.shape,
        numbers.dtype,
        buffer=numbers.view(np.uint8),
        offset=tensor.offset * numbers.itemsize,
        strides=[stride * numbers.itemsize for stride in tensor.strides],
    )
