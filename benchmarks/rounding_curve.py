"""Train the same run in float32 and in 16 bits: python benchmarks/rounding_curve.py CORPUS [STEPS]

A processor with no instructions for a form emulates them, slowly, with the same rounding.
"""

import sys
import tempfile

from whygrad import Translator
from whygrad.backends.cpu import CpuKernels, processor, tiles
from whygrad.backends.devices import Device
from whygrad.tasks.translation.settings import Settings
from whygrad.tasks.translation.train import train_translator

if __name__ == "__main__":
    corpus, steps = [*sys.argv[1:], "300"][:2]
    processor.gains_by_bfloat16()  # It also asks the system for the use of the tiles.
    for name, form in {"float32": tiles.FLOAT32, "bfloat16": tiles.BFLOAT16, "int16": tiles.INT16}.items():
        device = Device("cpu", CpuKernels(), rough_ops=CpuKernels(form))
        with tempfile.TemporaryDirectory() as folder:
            train_translator(corpus, folder, Settings(steps=int(steps), batch_tokens=512), device=device)
            losses = [scores["loss"] for scores in Translator.load(folder).description["validations"]]
        print(f"{name}: validation loss at each tenth", *(f"{loss:.3f}" for loss in losses), flush=True)
