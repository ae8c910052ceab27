"""This module opens a `Device` whose arrays are torch tensors. It finds the GPU, or says why there is none."""

import os

import torch

from whygrad.backends.devices import Device
from whygrad.backends.gpu import GpuKernels
from whygrad.errors import InputError
from whygrad.messages import Message

# The most tokens × model width in one forward and backward pass (a micro-batch). It is a guess that suits a GPU of
# 8 GB: big passes keep the GPU busy, and training halves a pass that does not fit.
MAX_CELLS_PER_PASS = 1 << 22


def torch_device(torch_name: str, dtype: torch.dtype) -> Device:
    """Return a `Device` that runs the GPU back end on a torch device ("cuda:0" or "cpu"), with products in `dtype`."""
    name = "torch-cpu" if torch_name == "cpu" else torch_name
    ops = GpuKernels(torch.device(torch_name), dtype)
    return Device(name, ops, move=ops.from_host, threaded=False, cells=MAX_CELLS_PER_PASS)


def open_torch(name: str, threads: int | None) -> Device:
    """Open "torch-cpu" or "cuda". Under torchrun, each process takes the GPU of its local rank."""
    if threads:
        torch.set_num_threads(threads)
    if name == "torch-cpu":
        return torch_device("cpu", torch.float32)
    local_rank = int(os.environ.get("LOCAL_RANK", 0))
    _require_gpu(local_rank)
    torch.cuda.set_device(local_rank)
    has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch_device(f"cuda:{local_rank}", torch.bfloat16 if has_bfloat16 else torch.float32)


def _require_gpu(index: int) -> None:
    """Raise an error that says what to do, unless torch can use a GPU with this index."""
    if not torch.backends.cuda.is_built():
        raise InputError(
            Message(
                "{--device cuda} needs a CUDA build of PyTorch, and {version} is not one. With an NVIDIA GPU, install "
                "one as https://pytorch.org/get-started/locally/ says. Without, leave out {--device}.",
                version=torch.__version__,
            )
        )
    if not torch.cuda.is_available():
        raise InputError(
            Message(
                "{--device cuda} found no NVIDIA GPU. Check that `nvidia-smi` lists one, with a driver new enough for "
                "CUDA {version}, and that CUDA_VISIBLE_DEVICES does not hide it. Or leave out {--device}.",
                version=torch.version.cuda,
            )
        )
    gpu_count = torch.cuda.device_count()
    if index >= gpu_count:
        raise InputError(
            Message(
                "Each process needs a GPU of its own. Give torchrun {torchrun_option}.",
                torchrun_option=f"--nproc-per-node {gpu_count}",
            )
        )
