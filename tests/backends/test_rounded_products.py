"""Products in bfloat16 and in int16. A processor with no instructions for one runs the portable stand-in for them."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from miniatures import HEAD_WIDTH, SHAPES
from parity import LIMITS, gaps

from whygrad.backends.cpu import CpuKernels, formats, gemm, int16, processor
from whygrad.backends.devices import Device

FORMS = pytest.mark.parametrize("form", [formats.BFLOAT16, formats.INT16], ids=["bfloat16", "int16"])


def rounded(x, form, axis):
    """To the nearest number with 8 significant bits; or to whole steps of each row's or column's own."""
    x = x.astype(np.float64)
    if form is formats.INT16:
        step = np.linalg.norm(x, axis=axis, keepdims=True) / int16.LENGTH
        return np.round(x / step) * step
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.round(fraction * 256) / 256, exponent)


def in_int16(a, b):
    c = np.empty((len(a), b.shape[1]), np.float32)
    gemm.gemm(formats.INT16, c, c[:0], gemm.NO_FLOOR, a, gemm.AS_IS, b, gemm.AS_IS)
    return c


def test_int16_never_overflows_and_keeps_rows_of_any_size():
    """Parallel vectors give the largest sum, and a single number the largest factor."""
    a = np.zeros((5, 3000), np.float32)
    a[0], a[1], a[2, 7], a[3] = 1e9, -1e-9, -3, np.linspace(-1, 2, 3000)
    b = np.ascontiguousarray(a.T)
    lengths = np.linalg.norm(a.astype(np.float64), axis=1)
    assert (np.abs(in_int16(a, b) - a.astype(np.float64) @ b) <= 2e-3 * np.outer(lengths, lengths)).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_int16_shows_a_run_that_has_diverged(bad):
    a, b = np.ones((8, 40), np.float32), np.ones((40, 8), np.float32)
    a[2, 5] = bad
    assert np.isfinite(in_int16(a, b)).all(axis=1).tolist() == [n != 2 for n in range(8)]


@FORMS
@pytest.mark.parametrize(("seed", "turned"), list(enumerate(product([False, True], repeat=2))))
def test_the_product_is_that_of_the_rounded_matrices(form, seed, turned):
    processor.enable_bfloat16_if_faster()  # It also asks the system for the use of the tiles.
    random = np.random.default_rng(seed)
    for start_rows in ("none", "one", "all"):
        several_panels = np.array([130, 1600, 500]) * (not seed)
        rows, inner, columns = random.integers(2, 150, 3) + several_panels
        a, b, c = (
            random.standard_normal(s, np.float32) for s in ((rows, inner), (inner, columns), (rows, columns))
        )
        for factor in a, b:  # No number lies halfway, where it may be rounded either way.
            factor.view(np.uint32)[...] |= 1
        start = {"none": c[:0], "one": c[:1].copy(), "all": c}[start_rows]
        expected = np.maximum(-1, rounded(a, form, 1) @ rounded(b, form, 0) + (start if len(start) else 0))
        stored_a, stored_b = (
            np.ascontiguousarray(x.T if t else x) for x, t in zip((a, b), turned, strict=True)
        )
        gemm.gemm(
            form,
            c,
            start,
            np.float32(-1),
            stored_a,
            np.bool_(turned[0]),
            stored_b,
            np.bool_(turned[1]),
        )
        # In int16, a scale's last bit can tip a number that lies halfway to the other step.
        np.testing.assert_allclose(c, expected, atol=1e-3 if form is formats.BFLOAT16 else 1e-2)
        assert np.median(np.abs(c - expected)) < 1e-4


@FORMS
@pytest.mark.parametrize(("name", "optimizer"), [("tiny", "muon"), ("base", "adam")])
def test_a_whole_models_logits_gradients_and_ten_steps_are_near_the_references(form, name, optimizer):
    processor.enable_bfloat16_if_faster()
    sizes = {"width": 5 * HEAD_WIDTH, "heads": 5, "ffn": 72, "source_vocabulary": 50, "target_vocabulary": 50}
    found = gaps(Device("cpu", CpuKernels(form)), replace(SHAPES[name], **sizes), optimizer)
    assert all(gap < limit for gap, limit in zip(found, LIMITS["bfloat16"], strict=True)), found
    assert found.logits > 1e-4  # In float32, which narrower matrices get, it would be far less.
