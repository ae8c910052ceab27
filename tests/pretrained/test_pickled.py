"""PyTorch's own files, against PyTorch; and files that are damaged, or that try to run code."""

import io
import os
import pickle
import zipfile
from collections import OrderedDict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whygrad import InputError
from whygrad.pretrained.files import PublishedFiles
from whygrad.pretrained.pickled import OLD_FORMAT_MARK, NotOnlyTensorsError, read_tensors

BOTH_FORMATS = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "old"])


def saved(weights, zipped):
    file = io.BytesIO()
    pytest.importorskip("torch").save(weights, file, _use_new_zipfile_serialization=zipped)
    return file.getvalue()


@BOTH_FORMATS
def test_views_parameters_and_every_float_type_come_as_pytorch_has_them(tmp_path, zipped):
    torch = pytest.importorskip("torch")
    whole = torch.arange(24.0).reshape(4, 6) / 8
    weights = torch.nn.Linear(3, 2).state_dict()  # This has the attribute _metadata.
    weights |= {
        "whole": whole,
        "same": whole,
        "turned": whole.T,
        "part": whole[1:3, 2::2],
        "one": whole[2, 3],
    }
    weights |= {"half": whole.half(), "brain": whole.bfloat16(), "double": whole.double()}
    weights |= {"parameter": torch.nn.Parameter(whole + 1), "empty": whole[:0]}
    (path := tmp_path / "w.bin").write_bytes(saved(weights, zipped))
    found = dict(read_tensors(path))
    assert list(found) == list(weights)
    for name, tensor in weights.items():
        np.testing.assert_array_equal(found[name].astype(np.float32), tensor.detach().float(), strict=True)


class Payload:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("place", ["first", "weights", "archive"])
def test_code_in_a_file_is_refused_and_never_run(tmp_path, place):
    harmful = pickle.dumps({"weight": Payload(tmp_path / "ran")}, 2)
    path = tmp_path / "pytorch_model.bin"
    if place == "archive":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("archive/data.pkl", harmful)
    else:
        before = [OLD_FORMAT_MARK, 1001, {}] if place == "weights" else []
        path.write_bytes(b"".join(pickle.dumps(one, 2) for one in before) + harmful)
    with pytest.raises(InputError, match=r"more than weights \(\w+\.mkdir\).* Nothing in it has been run"):
        dict(PublishedFiles(tmp_path).weights())
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_that_holds_other_things_is_refused_by_name(tmp_path):
    (path := tmp_path / "w.bin").write_bytes(saved({"optimizer": OrderedDict()}, True))
    with pytest.raises(NotOnlyTensorsError, match="optimizer"):
        dict(read_tensors(path))


def test_a_tensor_cannot_reach_outside_its_storage(tmp_path):
    torch = pytest.importorskip("torch")
    content = saved({"w": torch.zeros(200)[:101:50]}, False)
    stride = b"K\x32\x85"  # the tuple (50,)
    assert content.count(stride) == 1
    (path := tmp_path / "w.bin").write_bytes(content.replace(stride, b"K\xff\x85"))
    with pytest.raises(ValueError, match="strides"):
        dict(read_tensors(path))


@BOTH_FORMATS
@settings(max_examples=150, derandomize=True, deadline=None)
@given(share=st.floats(0, 1, exclude_max=True), byte=st.none() | st.integers(0, 255))
def test_any_damage_gives_weights_or_one_message(tmp_path_factory, zipped, share, byte):
    content = bytearray(saved({"w": pytest.importorskip("torch").ones(2, 3)}, zipped))
    place = int(share * len(content))
    content[place : None if byte is None else place + 1] = b"" if byte is None else [byte]
    folder = tmp_path_factory.getbasetemp()
    (folder / "pytorch_model.bin").write_bytes(content)
    files = PublishedFiles(folder)
    try:
        with files.damage_reported("model"):
            arrays = [array for _, array in files.weights()]
    except InputError:
        return
    assert byte is not None
    assert all(array.size <= 6 for array in arrays)
