"""iFORM: forward selection of main effects and interactions under a heredity rule.

Reference: Gosik, Sun, Chinchilli and Wu, Current Genomics 19(5), 2018.
"""

from compute.iform.model import IformFit, fit_columns, fit_iform
from compute.iform.resampling import IformResampling, resample_search
from compute.iform.rules import Heredity, Procedure, Rules
from compute.iform.traits import IformTraitFit, fit_traits, resample_trait

__all__ = [
    "Heredity",
    "IformFit",
    "IformResampling",
    "IformTraitFit",
    "Procedure",
    "Rules",
    "fit_columns",
    "fit_iform",
    "fit_traits",
    "resample_search",
    "resample_trait",
]
