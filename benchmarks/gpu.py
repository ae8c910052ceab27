"""This benchmark checks that a GPU computes what the reference does, and then races `base` against PyTorch on it.

    python benchmarks/gpu.py multi30k --from de --to en

The check is that of `parity.py`, on a shallow model of each preset. The race is that of `speed.py`, whose flags this
takes. With `--device torch-cpu`, the same code runs on CPU tensors.
"""

import sys
from dataclasses import replace

import parity
import speed

from whygrad.backends import open_device
from whygrad.errors import InputError
from whygrad.tasks.translation.presets import PRESETS

DEFAULT_FLAGS = ["--device", "cuda", "--shapes", "base", "--parts", "training", "--batch-tokens", "16384"]


def check_parity(device_name: str) -> bool:
    """Print how far the device is from the reference for each preset, and tell whether all are within the limits."""
    device = open_device(device_name)
    precision = str(device.ops.dtype).removeprefix("torch.")
    limits = parity.LIMITS[precision]
    all_agree = True
    for name, preset in PRESETS.items():
        shape = replace(
            preset.shape, source_vocabulary=500, target_vocabulary=500, encoder_layers=2, decoder_layers=2
        )
        errors = parity.gaps(device, shape, preset.optimizer)
        agrees = all(error <= limit for error, limit in zip(errors, limits, strict=True))
        figures = ", ".join(f"{quantity} {error:.1e}" for quantity, error in errors._asdict().items())
        verdict = "agrees" if agrees else "TOO FAR OFF"
        print(f"{name}: {figures}: {verdict}", flush=True)
        if not agrees:
            all_agree = False
    return all_agree


def main() -> None:
    """Run the race only if the device passes the check."""
    arguments = speed.build_parser().parse_args([*DEFAULT_FLAGS, *sys.argv[1:]])
    try:
        agrees = check_parity(arguments.device)
    except InputError as error:
        sys.exit(str(error))
    if not agrees:
        sys.exit(1)
    speed.main(arguments)


if __name__ == "__main__":
    main()
