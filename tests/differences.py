import numpy as np


def slopes(loss, array, places=None, nudge=1e-6):
    """Central differences of `loss()` along these places of the flattened array, which it must read."""
    measured = []
    for place in range(array.size) if places is None else places:
        value = array.flat[place]
        array.flat[place] = value + nudge
        above = loss()
        array.flat[place] = value - nudge
        below = loss()
        array.flat[place] = value
        measured.append((above - below) / (2 * nudge))
    return np.array(measured)
