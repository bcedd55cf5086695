"""Coordinated epistasis: interaction between polygenic risk scores (PRS) of different chromosomes.

Reference: Sheppard, Rappoport et al., PNAS 118:e1922305118, 2021.
"""

from compute.coordinated.analysis import CoordinatedResult, analyse_coordinated_epistasis
from compute.coordinated.single_index import ScoreVariants
from compute.coordinated.trait import CoordinatedTrait

__all__ = [
    "CoordinatedResult",
    "CoordinatedTrait",
    "ScoreVariants",
    "analyse_coordinated_epistasis",
]
