"""This module generates one text by sampling: each token is drawn at random from the model's distribution.

`Sampling` shapes that distribution with a temperature, top-k and top-p (nucleus sampling). `sample_tokens` is the loop
that feeds each chosen token back to the model, with a KV cache. A `Sentences` tells the model where a text's tokens
are: their rows and their positions.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from whygrad.backends.devices import Device
from whygrad.core.arrays import Array
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.decoding.kv_cache import KVCache
from whygrad.ops.activations import softmax

# A language model's forward pass. It takes the new ids, their positions, the cache rows that they attend to, and the
# KV cache. It returns the hidden states, and the weight and bias of the output layer that turns those into logits.
ForwardPass = Callable[[Array, Sentences, Sentences, Run], tuple[Array, Array, Array]]


@dataclass(frozen=True)
class Sampling:
    """These settings decide which tokens may be drawn, and with what probability."""

    temperature: float = 1.0  # Logits are divided by it. At 0, the likeliest token is always taken.
    top_k: int | None = None  # Only this number of the likeliest tokens are kept.
    top_p: float | None = None  # Of those, only the fewest that hold this share of the probability are kept.

    def distribution(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ids that may be drawn, and the probability of each."""
        if not self.temperature:
            return np.array([logits.argmax()]), np.ones(1)
        ids = np.arange(len(logits))
        if self.top_k and self.top_k < len(logits):
            likeliest = np.argpartition(-logits, self.top_k - 1)[: self.top_k]
            ids = np.sort(likeliest)
        shifted = (logits[ids] - logits.max()).astype(np.float64)
        with np.errstate(over="ignore"):  # A tiny temperature sends all but the best to minus infinity.
            probabilities, _ = softmax(shifted / self.temperature)
        if self.top_p and self.top_p < 1:
            kept = _find_nucleus(probabilities, self.top_p)
            return ids[kept], probabilities[kept] / probabilities[kept].sum()
        return ids, probabilities


def _find_nucleus(probabilities: np.ndarray, top_p: float) -> np.ndarray:
    """Return the indices of the fewest probabilities that add up to `top_p`, the largest first."""
    # Probabilities below this floor add up to less than 1 − top_p, so the nucleus never needs them. Leaving them out
    # makes the sort faster.
    floor = (1 - top_p) / len(probabilities)
    eligible = np.flatnonzero(probabilities >= floor)
    descending = eligible[np.argsort(-probabilities[eligible], kind="stable")]
    last = np.searchsorted(np.cumsum(probabilities[descending]), top_p)
    return descending[: last + 1]


def sample_tokens(
    forward: ForwardPass,
    device: Device,
    prompt: Sequence[int],
    count: int,
    context: int,
    choose: Callable[[np.ndarray], int],
    threads: int = 1,
) -> Iterator[int]:
    """Yield the `count` tokens that follow the prompt. `choose` picks each one from its logits.

    The first step is the prefill, which puts the whole prompt into the KV cache. After it, only the newest token goes
    through the model. When the text outgrows `context`, the most tokens that the model can read, the cache is emptied
    and refilled from the last `context` / 2 tokens.
    """

    def step(ids: Array, new: Sentences, past: Sentences, _owners: Array, run: Run) -> tuple[Array, ...]:
        """Adapt `forward` for `wrap_single_step`. `_owners` gives each id's text, and here there is only one."""
        return forward(ids, new, past, run)

    cache = KVCache(device.ops, room=min(context, len(prompt) + count))
    # The wrapped step returns just the last token's logits, and the device may speed it up.
    next_logits = device.ops.wrap_single_step(step, cache.room, threads)
    text = list(prompt)
    for _ in range(count):
        if len(text) > context:
            text = text[-max(1, context // 2) :]
            cache.used = 0
        past = Sentences.packed([len(text)])  # every token to attend to, the new ones included
        new_ids = np.array(text[cache.used :])
        new = Sentences.packed([len(new_ids)])._replace(positions=past.positions[cache.used :])
        owners = new.sentence  # All are 0, since there is one text.
        logits = next_logits(
            device.move(new_ids), new.moved(device.move), past.moved(device.move), owners, cache
        )
        cache.used = len(text)
        token = choose(logits)
        text.append(token)
        yield token
