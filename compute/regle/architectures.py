"""The names of REGLE's networks, in a module that does not import torch."""

from typing import Literal

Architecture = Literal["vae", "pca_anchored"]
ArchitectureChoice = Literal["auto", Architecture]
