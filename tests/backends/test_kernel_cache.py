import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import whygrad

PROGRAM = """
import numpy as np
from whygrad.backends.cpu.gating import gelu_tanh
print(gelu_tanh(np.ones((1, 1), np.float32))[0].item())
"""


def test_a_kernel_is_compiled_again_when_a_constant_in_another_file_changes(tmp_path):
    package = Path(whygrad.__file__).parent
    copy = shutil.copytree(
        package, tmp_path / "whygrad", ignore=shutil.ignore_patterns("__pycache__", "zh-en")
    )

    def gelu_of_one():
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return float(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment))

    assert gelu_of_one() == pytest.approx(0.841, abs=1e-3)
    formulas = copy / "ops" / "activations.py"
    formulas.write_text(formulas.read_text("utf-8").replace("0.044715", "0.5"), "utf-8")
    assert gelu_of_one() == pytest.approx(0.916, abs=1e-3)
