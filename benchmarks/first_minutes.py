"""What a new user waits for, once the kernels are compiled and also before: python benchmarks/first_minutes.py"""

import os
import subprocess
import sys
import tempfile
import time

from xor_story import BY_HAND

import whygrad


def timed(*words: str, **environment: str) -> str:
    began = time.perf_counter()
    command = [sys.executable, "-m", "whygrad", *words]
    done = subprocess.run(
        command, check=True, capture_output=True, encoding="utf-8", env=os.environ | environment
    )
    print(f"whygrad {words[0]}: {time.perf_counter() - began:.2f} s")
    return done.stdout


if __name__ == "__main__":
    whygrad.fit("xor", **BY_HAND)
    began = time.perf_counter()
    model = whygrad.fit("xor", **BY_HAND)
    print(f"30,000 epochs of XOR: {time.perf_counter() - began:.3f} s")
    with tempfile.TemporaryDirectory() as scratch:
        model.save(f"{scratch}/xor")
        timed("--help")
        timed("doctor", "-m", f"{scratch}/xor")
        print("With nothing compiled:")
        output = timed("demo", "--lang", "en", NUMBA_CACHE_DIR=f"{scratch}/empty")
        print(next(line for line in output.splitlines() if "exactly right" in line))
