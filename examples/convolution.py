"""This example builds a convolutional network for 8×8 digits, from two new operations and whygrad's layers.

    whygrad fit digits.csv -o digits --ops convolution.py --model-class ConvNet --no-scale --epochs 30
    whygrad serve -m digits --ops convolution.py

The table has 64 pixels from 0 to 16 and then the digit. `python convolution.py` trains on scikit-learn's copy
of those images, which are by Alpaydin and Kaynak (UCI).

Every operation and layer returns its output and a `backward`, which turns dy = ∂loss/∂output into ∂loss/∂input. The
first line of an operation's docstring is its caption in explanations. docs/own-code.md gives the rules.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import whygrad
from whygrad.layers import Dense, he, in_turn, normal, zeros


def convolve(x, weight, bias):
    """each 3×3 patch times a filter's weights, plus its bias"""
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])  # [rows, channels, height, width]
    patches = sliding_window_view(padded, (3, 3), axis=(2, 3))  # [rows, channels, height, width, 3, 3]
    # n is the row, c the channel, f the filter, (h, w) the pixel, and (i, j) a place in its patch.
    y = np.einsum("nchwij,fcij->nfhw", patches, weight, optimize=True) + bias[:, None, None]

    def backward(dy, dweight, dbias):
        dweight += np.einsum("nfhw,nchwij->fcij", dy, patches, optimize=True)
        dbias += dy.sum(axis=(0, 2, 3))
        dpatches = np.einsum("nfhw,fcij->ijnchw", dy, weight, optimize=True)
        height, width = x.shape[2:]
        dpadded = np.zeros_like(padded)
        for i, j in np.ndindex(3, 3):  # A pixel lies in nine patches, so it has nine paths to add up.
            dpadded[:, :, i : i + height, j : j + width] += dpatches[i, j]
        return dpadded[:, :, 1:-1, 1:-1]

    return y, backward


def pool(x):
    """the mean of each 2×2 square"""
    rows, channels, height, width = x.shape
    y = x.reshape(rows, channels, height // 2, 2, width // 2, 2).mean(axis=(3, 5))

    def backward(dy):
        return dy.repeat(2, axis=2).repeat(2, axis=3) / 4  # Each pixel is a quarter of its square's mean.

    return y, backward


class Convolution:
    """This layer holds a convolution's parameters, and applies the convolution and then ReLU."""

    def __init__(self, parameters, name, channels, filters, initialiser=he):
        self.name = name
        self.weight = parameters.add(f"{name}.weight", (filters, channels, 3, 3), initialiser)
        self.bias = parameters.add(f"{name}.bias", (filters,), zeros)

    def __call__(self, x, run):
        z, convolve_backward = run.apply(f"{self.name}.z", convolve, x, self.weight, self.bias)
        y, relu_backward = run.apply(self.name, "relu", z)

        def backward(dy):
            return convolve_backward(relu_backward(dy))

        return y, backward


class ConvNet:
    """This model has two convolutions, average pooling, and a dense layer that scores each digit."""

    def __init__(self, parameters, inputs, outputs):
        first = Convolution(parameters, "first", 1, 16, normal(0.05))  # small, as the pixels reach 16
        second = Convolution(parameters, "second", 16, 32)
        self.layers = [first, second]
        self.scores = Dense(parameters, "scores", 32 * 4 * 4, outputs)  # Pooling leaves 32 maps of 4×4.

    def __call__(self, x, run):
        """Return a score for each row and digit, and the backward function."""
        images = x.reshape(-1, 1, 8, 8)
        maps, maps_backward = in_turn(self.layers, images, run)
        pooled, pool_backward = run.apply("pooled", pool, maps)
        scores, scores_backward = self.scores(pooled.reshape(len(x), -1), run)

        def backward(dscores):
            dpooled = scores_backward(dscores).reshape(pooled.shape)
            dmaps = pool_backward(dpooled)
            return maps_backward(dmaps)

        return scores, backward


if __name__ == "__main__":
    from sklearn.datasets import load_digits

    model = whygrad.fit(load_digits(return_X_y=True), model_class=ConvNet, scale=False, epochs=30)
    print(f"{model.result['holdout_score']:.1%} of the held-out digits are right.")
