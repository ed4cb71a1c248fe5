"""Where and in what arithmetic PyTorch trains."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn


@cache
def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def has_bf16() -> bool:
    """Whether bf16 is done in hardware. Emulated, it is slower than f32."""
    if device().type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("amx_bf16") or capabilities.get("avx512_bf16"))


def fast_arithmetic() -> AbstractContextManager[Any]:
    return torch.autocast(device().type, torch.bfloat16, enabled=has_bf16())


def place(network: nn.Module) -> None:
    network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def tensor(array: NDArray[Any]) -> Tensor:
    values = torch.as_tensor(array, dtype=torch.float32, device=device())
    return values.contiguous(memory_format=torch.channels_last) if values.ndim == 4 else values
