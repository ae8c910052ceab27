"""This module says what a `LanguageModel` asks of its network, and answers that for our own `GPT`.

Only `GPTNetwork` knows that the network is a Transformer with an output layer and a KV cache. Another kind of network
needs a class with the same five members.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from whygrad.backends.devices import Device
from whygrad.core.arrays import to_numpy
from whygrad.core.run import Run
from whygrad.core.sentences import Sentences
from whygrad.decoding.sampling import sample_tokens
from whygrad.messages import Message
from whygrad.models.gpt import GPT
from whygrad.models.windows import WindowBatch

TokenChooser = Callable[[np.ndarray], int]  # picks the next token from its logits


class LanguageNetwork(Protocol):
    """A network that predicts the next token, on its device. Arrays come and go as NumPy's."""

    @property
    def context(self) -> int:
        """The most tokens that it reads at once."""

    def compute_logits(self, ids: Sequence[int]) -> np.ndarray:
        """Return the logits after each token of one text, as [tokens, vocabulary]."""

    def score_targets(self, batch: WindowBatch) -> np.ndarray:
        """Return the log-probability of each of the batch's targets."""

    def generate_ids(
        self, prompt: Sequence[int], count: int, choose: TokenChooser, threads: int
    ) -> Iterator[int]:
        """Yield the `count` tokens that follow the prompt."""

    def describe(self) -> Message:
        """Say in a sentence or two what kind of network this is."""


class GPTNetwork:
    """A `GPT` as a `LanguageNetwork`. Its weights must already be on the device."""

    def __init__(self, model: GPT, device: Device) -> None:
        self.model = model
        self.device = device

    @property
    def context(self) -> int:
        return self.model.shape.context

    def compute_logits(self, ids: Sequence[int]) -> np.ndarray:
        ops = self.device.ops
        text = Sentences.packed([len(ids)]).moved(self.device.move)
        output = self.model.infer(self.device.move(np.array(ids)), text, text, Run(ops))
        logits, _ = ops.linear(*output)
        return ops.to_host(logits)

    def score_targets(self, batch: WindowBatch) -> np.ndarray:
        ops = self.device.ops
        batch = batch.moved(self.device.move)
        output = self.model.infer(batch.input_ids, batch.windows, batch.windows, Run(ops))
        return to_numpy(ops.target_scores(*output, batch.target_ids))

    def generate_ids(
        self, prompt: Sequence[int], count: int, choose: TokenChooser, threads: int
    ) -> Iterator[int]:
        return sample_tokens(self.model.infer, self.device, prompt, count, self.context, choose, threads)

    def describe(self) -> Message:
        shape = self.model.shape
        return Message(
            "A decoder of width {width}. Layers: {layers}; heads: {heads}. It knows {vocabulary:,} different "
            "tokens, and reads up to {context:,} at once.",
            width=shape.width,
            layers=shape.layers,
            heads=shape.heads,
            vocabulary=shape.vocabulary,
            context=shape.context,
            zh="宽度为 {width} 的解码器：{layers} 层，{heads} 个头。词表大小为 {vocabulary:,}，一次最多读 {context:,} 个词元。",
        )
