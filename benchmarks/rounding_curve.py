"""This benchmark shows whether rounding the factors of matrix products to 16 bits changes the loss curve.

    python benchmarks/rounding_curve.py CORPUS [STEPS]

It trains the same translator in float32, in bfloat16 and in int16, and prints each run's validation losses. A processor
with no instructions for a format emulates them, slowly, with the same rounding. docs/speed.md has the figures.
"""

import argparse
import tempfile

from whygrad import Translator
from whygrad.backends.cpu import CpuKernels, processor
from whygrad.backends.cpu.formats import BFLOAT16, FLOAT32, INT16, NumberFormat
from whygrad.backends.devices import Device
from whygrad.tasks.translation.settings import TranslationSettings
from whygrad.tasks.translation.train import train_translator

NUMBER_FORMATS: dict[str, NumberFormat] = {"float32": FLOAT32, "bfloat16": BFLOAT16, "int16": INT16}
BATCH_TOKENS = 512


def train_in_format(corpus: str, steps: int, number_format: NumberFormat) -> list[float]:
    """Train with this format in the matrix products, and return the validation losses."""
    device = Device("cpu", CpuKernels(), mixed_precision_ops=CpuKernels(number_format))
    settings = TranslationSettings(steps=steps, batch_tokens=BATCH_TOKENS)
    with tempfile.TemporaryDirectory() as folder:
        train_translator(corpus, folder, settings, device=device)
        validations = Translator.load(folder).description["validations"]
    return [validation["loss"] for validation in validations]


def main() -> None:
    """Print a line of losses for each format."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("steps", nargs="?", type=int, default=300)
    arguments = parser.parse_args()

    processor.enable_bfloat16_if_faster()  # On a processor with AMX, this also asks the system for leave to use it.
    for name, number_format in NUMBER_FORMATS.items():
        losses = train_in_format(arguments.corpus, arguments.steps, number_format)
        curve = " ".join(f"{loss:.3f}" for loss in losses)
        print(f"{name}: validation loss at each tenth {curve}", flush=True)


if __name__ == "__main__":
    main()
