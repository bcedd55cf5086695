"""Resolution of the `compute.device` setting to the CPU or a usable CUDA GPU.

torch takes seconds to import, so it is imported only if the NVIDIA driver reports a GPU.
"""

import ctypes
import os
import sys
from dataclasses import dataclass
from functools import cache

CPU = "cpu"
CUDA = "cuda"
AUTO = "auto"
NETWORKS = "networks"  # `auto` for the neural networks, and `cpu` for the scans
TORCH_CPU = "torch-cpu"  # runs the GPU kernels on torch's CPU device, for tests

MIN_FREE_BYTES = 4 << 30
_DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


@dataclass(frozen=True)
class DeviceChoice:
    """The device that a setting resolves to.

    Attributes:
        name: `CPU` for the Numba kernels, or `CUDA` or `TORCH_CPU` for the torch kernels.
        note: Why a GPU that is present or requested is not used, or None.
    """

    name: str
    note: str | None = None


@cache
def resolve_device(setting: str, *, for_network: bool = False) -> DeviceChoice:
    """Choose the device for a setting, once per process.

    Args:
        setting: The value of `compute.device`: `networks`, `auto`, `cpu` or `cuda`.
        for_network: Whether the work is a neural network's, rather than a scan's.

    Raises:
        ValueError: If `setting` has any other value.
    """
    if setting == NETWORKS and not for_network:
        return DeviceChoice(CPU)
    if setting in (CPU, TORCH_CPU):
        return DeviceChoice(setting)
    if setting not in (NETWORKS, AUTO, CUDA):
        raise ValueError(
            f"`compute.device` is {setting!r}. Use `networks`, `auto`, `cpu` or `cuda`."
        )

    if count_cuda_devices() > 0:
        failure = probe_cuda_device()
    elif setting == CUDA:
        failure = "no NVIDIA driver reports a GPU"
    else:
        return DeviceChoice(CPU)
    if failure is None:
        return DeviceChoice(CUDA)
    note = (
        f"`compute.device` is `{setting}`, but the CPU was used because {failure}. "
        "Set `compute.device: cpu` to skip the GPU check."
    )
    return DeviceChoice(CPU, note)


def count_cuda_devices() -> int:
    """Return the number of GPUs that the NVIDIA driver reports, or 0 if there is no driver."""
    try:
        driver = ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError:
        return 0
    device_count = ctypes.c_int(0)
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(device_count)) != 0:
        return 0
    return device_count.value


def probe_cuda_device() -> str | None:
    """Run each kind of matrix product that the kernels use, and return why it failed, or None."""
    # cuBLAS reads this at its first call, and needs it for repeatable results.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    try:
        import torch

        if torch.version.cuda is None:
            return f"torch {torch.__version__} was built without CUDA"
        free_bytes, total_bytes = torch.cuda.mem_get_info()
        required_bytes = max(MIN_FREE_BYTES, total_bytes // 3)  # tiles scale with the total
        if free_bytes < required_bytes:
            return (
                f"the GPU has {free_bytes / 2**30:.1f} GiB of free memory, "
                f"and {required_bytes / 2**30:.1f} GiB are required"
            )
        ones = torch.ones((128, 128), dtype=torch.int8, device=CUDA)
        torch._int_mm(ones, ones.T)
        for dtype in (torch.float16, torch.float64):
            torch.mm(ones.to(dtype), ones.to(dtype))
        torch.cuda.synchronize()
    except (ImportError, OSError, RuntimeError) as error:
        first_line = str(error).strip().partition("\n")[0].rstrip(".")
        return f"a test computation on the GPU failed ({first_line})"
    return None
