"""This module finds which instruction sets Numba compiles the kernels for, and which number formats are fast there.

It asks Numba and not the system, so the variables NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can hide some of the
processor's features. The tests use that to run the paths for older processors.
"""

import ctypes
import sys
from functools import cache

from numba.core.registry import cpu_target

# LLVM's name for the processor, such as "znver3" for AMD's Zen 3, and its features, such as "+avx2,-avx512f".
_, NAME, _feature_list = cpu_target.target_context.codegen().magic_tuple()
FEATURES = frozenset(feature[1:] for feature in _feature_list.split(",") if feature.startswith("+"))

HAS_AVX2 = {"avx2", "fma"} <= FEATURES
HAS_AVX512 = "avx512bw" in FEATURES
HAS_VNNI = ("avx512vnni" if HAS_AVX512 else "avxvnni") in FEATURES  # dot products of int8
HAS_BFLOAT16 = "avx512bf16" in FEATURES  # dot products of bfloat16
HAS_AMX = "amx-bf16" in FEATURES and sys.platform == "linux"  # products of whole tiles of bfloat16

# How many float32 one SIMD register holds.
if HAS_AVX512:
    REGISTER_LANES = 16
elif HAS_AVX2:
    REGISTER_LANES = 8
else:
    REGISTER_LANES = 4

# Whether matrix products are faster in int16 than in float32. Zen 3 has two execution units that multiply int16, and
# two more that add the products. No other processor has been measured.
INT16_IS_FASTER = HAS_AVX2 and NAME == "znver3"

# Linux lets a process use AMX only after arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA).
_SYS_ARCH_PRCTL = 158
_ARCH_REQ_XCOMP_PERM = 0x1023
_XFEATURE_XTILEDATA = 18


@cache
def enable_bfloat16_if_faster() -> bool:
    """Return whether matrix products are faster in bfloat16 than in float32.

    On Intel's processors they are faster only with AMX. This function also asks Linux for permission to use AMX, so it
    must be called before any product in bfloat16.
    """
    if HAS_AMX:
        return ctypes.CDLL(None).syscall(_SYS_ARCH_PRCTL, _ARCH_REQ_XCOMP_PERM, _XFEATURE_XTILEDATA) == 0
    return HAS_BFLOAT16 and NAME.startswith("znver")  # AMD's Zen
