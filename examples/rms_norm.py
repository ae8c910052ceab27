"""This example puts RMSNorm (Zhang and Sennrich 2019) in the place of every norm of the translator.

    whygrad train phrasebook -o rms --ops rms_norm.py --norm rms_norm --steps 300
    whygrad explain -m rms --ops rms_norm.py 那本书很便宜。 --cell "encoder.norm[0,0]"

`python rms_norm.py` checks the derivative, and then does the same from Python.

An operation returns its output and a `backward`, which turns dy = ∂loss/∂output into ∂loss/∂input and adds into its
parameters' gradients. The first line of its docstring is its caption in explanations. docs/own-code.md gives the rules.
"""

import numpy as np

import whygrad

EPSILON = 1e-6  # This keeps a row of zeros from being divided by 0.


def rms_norm(x, gain):
    """RMSNorm: each row over its root mean square, times a gain"""
    rms = np.sqrt((x * x).mean(axis=-1, keepdims=True) + EPSILON)
    normed = x / rms

    def backward(dy, dgain):
        dgain += (dy * normed).sum(axis=0)
        dnormed = dy * gain
        # A cell of x reaches the output directly, and through its row's root mean square.
        return (dnormed - normed * (dnormed * normed).mean(axis=-1, keepdims=True)) / rms

    return gain * normed, backward


if __name__ == "__main__":
    random = np.random.default_rng(0)
    x = random.normal(size=(3, 8))
    gain = random.normal(size=8)
    print(whygrad.check_gradient(rms_norm, x, gain))

    translator = whygrad.train("phrasebook", norm=rms_norm, steps=300, batch_tokens=500, width=64, layers=2)
    print(translator.translate(["那本书很便宜。"]))
    print(whygrad.explain(translator, "那本书很便宜。").work("encoder.norm[0,0]"))
