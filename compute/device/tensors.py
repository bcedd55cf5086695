"""Transfer of arrays and packed genotypes to a torch device. Import this module lazily."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from compute.calls import DOSAGE_SCALE, MISSING_CALL, MISSING_DOSAGE, Calls
from compute.core.chunks import Runner, ThreadExecutor
from compute.device.selection import CUDA

_NOMINAL_CPU_BYTES = 4 << 30  # the memory budget of torch's CPU device


def get_torch_device(device_name: str) -> torch.device:
    """Return the torch device for a resolved device.

    Args:
        device_name: The `name` of a `DeviceChoice`.
    """
    return torch.device("cuda" if device_name == CUDA else "cpu")


def get_total_memory(device: torch.device) -> int:
    """Return the device's memory in bytes. It is constant, so chunk sizes may depend on it.

    Args:
        device: A CUDA device, or the CPU, for which the result is a nominal budget.
    """
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    return _NOMINAL_CPU_BYTES


def get_available_memory(device: torch.device) -> int:
    """Return the bytes that this process can still allocate, including those that torch caches.

    Args:
        device: A CUDA device, or the CPU, for which the result is a nominal budget.
    """
    if device.type != "cuda":
        return _NOMINAL_CPU_BYTES
    free_bytes, _ = torch.cuda.mem_get_info(device)
    return free_bytes + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def create_device_runner(runner: Runner, device: torch.device, max_threads: int) -> Runner:
    """Return a runner whose chunks run in this process, which holds the device's tensors.

    Args:
        runner: Supplies the checkpoints, the progress callback and the thread limit.
        device: Concurrent chunks may use half of its available memory.
        max_threads: The most chunks to run concurrently.
    """
    executor = ThreadExecutor(min(runner.threads, max_threads), get_available_memory(device) // 2)
    return replace(runner, executor=executor)


def copy_to_device(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Return an array as a tensor of the same type. On the CPU the two may share memory.

    Args:
        values: Any numeric or Boolean array. A read-only one is copied first, as torch requires.
        device: The destination.
    """
    return torch.from_numpy(np.require(values, requirements="W")).to(device)


@dataclass(frozen=True)
class DeviceCalls:
    """Packed genotypes on a torch device, in the encodings of `Calls`."""

    packed: torch.Tensor  # uint8, shape (n_variants, n_bytes)
    n_samples: int
    is_hard_called: bool

    @classmethod
    def from_calls(cls, calls: Calls, device: torch.device) -> "DeviceCalls":
        """Copy genotypes to a device without unpacking them.

        Args:
            calls: Hard calls or dosages.
            device: The destination.
        """
        return cls(copy_to_device(calls.packed, device), calls.n_samples, calls.is_hard_called)

    def decode_dosages(
        self, rows: slice | torch.Tensor = slice(None), samples: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Unpack some variants to exactly the values of `Calls.to_dosages`.

        Args:
            rows: The variants to unpack.
            samples: Indices of the samples to keep, or None for all.

        Returns:
            The dosages, with 0 for a missing call, and the mask of missing calls. Both have shape
            (n_rows, n_kept_samples). Dosages are uint8 for hard calls and float32 otherwise.
        """
        packed = self.packed[rows]
        if self.is_hard_called:
            shifts = torch.arange(0, 8, 2, dtype=torch.uint8, device=packed.device)
            codes = ((packed[:, :, None] >> shifts) & 3).flatten(1)[:, : self.n_samples]
        else:
            codes = packed[:, 0::2].int() * 256 + packed[:, 1::2]
        if samples is not None:
            codes = codes[:, samples]
        is_missing = codes == (MISSING_CALL if self.is_hard_called else MISSING_DOSAGE)
        codes = codes.masked_fill(is_missing, 0)
        if self.is_hard_called:
            return codes, is_missing
        return (codes.double() / DOSAGE_SCALE).float(), is_missing
