"""The precision of large matrix products in training."""

import functools

import torch


@functools.cache
def product_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively; elsewhere it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def summing_dtype(dtype: torch.dtype) -> torch.dtype:
    """The type in which floats of `dtype` are summed: float32, or float64 for itself."""
    return dtype if dtype is torch.float64 else torch.float32
