"""Trained neural networks as safetensors files, which hold numbers and text but never code."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pipelines.readers.files import InputFile


@dataclass(frozen=True)
class SavedNetwork:
    """A trained network.

    Attributes:
        section: The study key of the method that trained it, such as `regle`.
        metadata: JSON-serializable details of its architecture and training.
        weights: Its arrays by name.
    """

    section: str
    metadata: dict[str, Any]
    weights: dict[str, np.ndarray]

    def to_bytes(self) -> bytes:
        """Return the content of a safetensors file."""
        arrays = {name: np.array(values, order="C") for name, values in self.weights.items()}
        return save(arrays, {f"interloci.{self.section}": json.dumps(self.metadata)})

    @classmethod
    def read(cls, file: InputFile, section: str) -> "SavedNetwork":
        """Read a file that `interloci weights` wrote.

        Args:
            file: The safetensors file.
            section: The study key of the method that must have trained it.

        Raises:
            InterlociError: If the file is damaged, or is from another program or method.
        """
        file.require_readable()
        try:
            with safe_open(file.path, "numpy") as archive:
                metadata = json.loads((archive.metadata() or {})[f"interloci.{section}"])
                return cls(section, metadata, archive.get_tensors())
        except (SafetensorError, KeyError, ValueError):
            raise file.make_error(
                f"it is not a complete file from `interloci weights STUDY {section} FILE`."
            ) from None
