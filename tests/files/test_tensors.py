import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from whygrad.files.tensors import dequantize, quantize

CELLS = st.integers(-(10**6), 10**6).map(lambda steps: steps / 2**20)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=2), elements=CELLS))
def test_a_cell_comes_back_within_half_a_step_of_its_row(matrix):
    bias = np.ones(3, np.float16)
    restored = dequantize(quantize("table", matrix) | {"bias": bias})
    half_step = np.abs(matrix).max(axis=1, keepdims=True) / 254
    assert restored.keys() == {"table", "bias"}
    assert (np.abs(restored["table"] - matrix) <= 1.001 * half_step).all()
    assert restored["bias"] is bias
