"""The device on which this process's networks train and predict. Import this module lazily.

The choice is process-wide, as are the torch settings that make a seed repeatable on a GPU.
"""

import torch

from compute.device.selection import resolve_device
from compute.device.tensors import get_torch_device

_network_device = torch.device("cpu")


def get_network_device() -> torch.device:
    """Return the device that `select_network_device` last chose, or else the CPU."""
    return _network_device


def select_network_device(setting: str) -> torch.device:
    """Choose the networks' device and return it. Call this before loading a trained network.

    Args:
        setting: The value of `compute.device`: `networks`, `auto`, `cpu` or `cuda`.
    """
    global _network_device
    _network_device = get_torch_device(resolve_device(setting, for_network=True).name)
    if _network_device.type == "cuda":
        _require_repeatable_kernels()
    return _network_device


def _require_repeatable_kernels() -> None:
    """Exclude GPU kernels that add in a varying order, or that round inputs to TensorFloat-32."""
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # it only exposes bugs, at a cost
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.allow_tf32 = False
