"""What the kernels are compiled for. NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can make it less than the processor has."""

import ctypes
import sys
from functools import cache

from numba.core.registry import cpu_target

_, NAME, _listed = cpu_target.target_context.codegen().magic_tuple()
FEATURES = frozenset(feature[1:] for feature in _listed.split(",") if feature.startswith("+"))

HAS_AVX2, HAS_AVX512 = {"avx2", "fma"} <= FEATURES, "avx512bw" in FEATURES
HAS_VNNI = ("avx512vnni" if HAS_AVX512 else "avxvnni") in FEATURES  # sums of products of bytes
HAS_BFLOAT16 = "avx512bf16" in FEATURES
HAS_AMX = "amx-bf16" in FEATURES and sys.platform == "linux"  # whole 16 × 16 tiles at once
LANES = 16 if HAS_AVX512 else 8 if HAS_AVX2 else 4  # float32 in a register
# Zen 3 multiplies int16 on two pipes and adds on two more. No other processor has been measured.
GAINS_BY_INT16 = HAS_AVX2 and NAME == "znver3"


@cache
def gains_by_bfloat16() -> bool:
    """Intel's processors do only with AMX, which Linux grants on request."""
    if HAS_AMX:
        arch_prctl, request_permission, tile_data = 158, 0x1023, 18
        return ctypes.CDLL(None).syscall(arch_prctl, request_permission, tile_data) == 0
    return HAS_BFLOAT16 and NAME.startswith("znver")
