"""This package is the GPU back end: operations that train and run a Transformer on torch tensors, wherever those are.

PyTorch is only the array library here, and its autograd is never used: each operation returns its output and a
hand-written `backward`. The *reference* formulas in `whygrad.ops` run on torch's tensors as they are, and a formula is
overridden only where it needs another precision or less memory. No operation copies a number back to the CPU (the
*host*), so the host never waits for the GPU, unless it has a user's NumPy code to run.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from whygrad.backends.devices import FUSED_CHAINS
from whygrad.backends.gpu import attention, output, residual
from whygrad.core.arrays import Backward
from whygrad.core.parameters import Parameter, Parameters
from whygrad.core.sentences import Sentences
from whygrad.ops import Ops, dense, distances


class GpuKernels(Ops):
    """These operations work in mixed precision: matrix products take and give `dtype`, such as bfloat16.

    The master weights, their gradients, the norms and the residual sums stay in float32.
    """

    # For each fused kernel, the operations whose work it does without calling them. Unlike the CPU's, this
    # `output_loss` does call `linear`, so `linear` is left out of its entry.
    fuses = FUSED_CHAINS | {"output_loss": ("cross_entropy", "mean")}

    def __init__(self, torch_device: torch.device, dtype: torch.dtype) -> None:
        self.torch_device = torch_device
        self.dtype = dtype
        # A cache of how attention has packed the latest sentences into tiles, since every layer asks for the same.
        self.tilings: list[attention.Tiling] = []

    # These are methods: their first argument, `ops`, is this object.
    residual = residual.residual
    attend = attention.attend
    output_loss = output.output_loss
    target_scores = output.target_scores
    best_tokens = output.best_tokens

    def linear(self, x: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Backward]:
        """Run the reference's `linear` in `dtype`. The gradient of x comes back in the precision that x had."""
        z, linear_backward = dense.linear(x.to(self.dtype), weight.to(self.dtype), bias.to(self.dtype))
        input_dtype = x.dtype

        def backward(dz: Tensor, dweight: Tensor, dbias: Tensor) -> Tensor:
            return linear_backward(dz.to(self.dtype), dweight, dbias).to(input_dtype)

        return z, backward

    def attend_by_distance(self, q: Tensor, k: Tensor, v: Tensor, *rest: Any) -> tuple[Tensor, Backward]:
        """Run T5's attention, with its relative position bias, in float32. bfloat16 is too coarse for its scores."""
        return distances.attend_by_distance(self, q.float(), k.float(), v.float(), *rest)

    def prepare(self, parameters: Parameters) -> None:
        """Copy the buffer of all the weights to `dtype` in one kernel launch, and give each parameter its part."""
        rounded = parameters.flat.to(self.dtype)
        for parameter in parameters:
            parameter.prepared = (parameter.view(rounded), self._version_of(parameter))

    def weights(self, parameter: Parameter) -> Tensor:
        """Return a parameter's rounded copy, or its float32 value if that copy is missing or out of date.

        The copy is out of date if the weights have changed since `prepare`, as after a run's last update. `linear` then
        does the rounding itself.
        """
        if parameter.prepared is None:
            return parameter.value
        rounded, version = parameter.prepared
        return rounded if version == self._version_of(parameter) else parameter.value

    def _version_of(self, parameter: Parameter) -> tuple[torch.dtype, int]:
        return self.dtype, parameter.value._version  # torch counts the writes to a buffer.

    def to_host(self, argument: Any) -> Any:
        """Return an operation's argument as NumPy code takes it. NumPy has no bfloat16, so 16 bits become float32."""
        if isinstance(argument, Sentences):  # a tuple of index arrays, which may remember its NumPy original
            if argument.on_host is not None:
                return argument.on_host
            return argument.moved(self.to_host)
        if isinstance(argument, torch.dtype):
            return self.to_host(torch.empty(0, dtype=argument)).dtype
        if isinstance(argument, Tensor):
            on_host = argument.cpu()
            if on_host.dtype in (torch.bfloat16, torch.float16):
                on_host = on_host.float()
            return on_host.numpy()
        return argument

    def from_host(self, array: np.ndarray) -> Tensor:
        """Copy an array to the device without waiting.

        A copy from pinned memory joins the GPU's queue. A copy from ordinary memory would wait for the queue to empty.
        """
        dtype = getattr(torch, array.dtype.name)
        staged = torch.empty(array.shape, dtype=dtype, pin_memory=self.torch_device.type == "cuda")
        staged.numpy()[...] = array
        return staged.to(self.torch_device, non_blocking=True)
