"""The genetic relationship matrix (GRM), principal components, relatedness and identity."""

from compute.kinship.matrix import Kinship

__all__ = ["Kinship"]
